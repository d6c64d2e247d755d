"""What the network tests share: sockets that live in a net_probe process."""

import errno
import os
import select
import socket
import struct
import sys
from collections import namedtuple
from contextlib import suppress
from pathlib import Path
from socket import AF_INET, AF_INET6, SOCK_STREAM

from harness import ECHO_PORT, PATIENCE, SystemTest, network_policy, wait_until
from harness.commands import finish, start

CONNECTED, DENIED, ABORTED = "connected", "EACCES", "ECONNABORTED"
TCP_FASTOPEN_NO_COOKIE = 34
DIRECT, OTHER = "100.128.0.11", "100.128.0.12"
HOST_ADDRESSES = ["100.128.0.1", "2001:db8::1", "10.77.0.1"]

Answer = namedtuple("Answer", "result data address")
Listed = namedtuple("Listed", "port peer_port state")


def family_of(address):
    return AF_INET6 if ":" in address else AF_INET


def pack(address, port):
    family = family_of(address)
    head = struct.pack("H", family) + port.to_bytes(2, "big")
    raw = socket.inet_pton(family, address)
    return head + (raw + bytes(8) if family == AF_INET else bytes(4) + raw + bytes(4))


def unpack(raw):
    family = int.from_bytes(raw[:2], sys.byteorder)
    if family not in (AF_INET, AF_INET6):
        return None
    return (socket.inet_ntop(family, raw[4:8] if family == AF_INET else raw[8:24]),
            int.from_bytes(raw[2:4], "big"))


def outcome(action, *arguments, success="done", **options):
    """SUCCESS, or the name of the errno."""
    try:
        action(*arguments, **options)
    except OSError as error:
        return errno.errorcode[error.errno]
    return success


def real_sockets(protocol):
    """As the host sees them."""
    rows = [line.split() for name in (protocol, protocol + "6")
            for line in Path("/proc/thread-self/net", name).read_text().splitlines()[1:]]
    return [Listed(int(row[1][-4:], 16), int(row[2][-4:], 16), int(row[3], 16)) for row in rows]


def sized(width, data):
    return len(data).to_bytes(width, "big") + data


def hello(*names, padding=0, record_size=16384, version=b"\3\1"):
    extensions = b"\0\x15" + sized(2, bytes(padding))
    if names:
        extensions += b"\0\0" + sized(2, sized(2, b"".join(b"\0" + sized(2, n) for n in names)))
    message = b"\1" + sized(3, b"\3\3" + bytes(32) + sized(1, bytes(32)) + sized(2, b"\x13\1")
                            + sized(1, b"\0") + sized(2, extensions))
    return b"".join(b"\x16" + version + sized(2, piece) for piece in split(message, record_size))


def split(data, size):
    return [data[start:start + size] for start in range(0, len(data), size)]


class Socket:
    def __init__(self, probe, fd):
        self.probe, self.fd = probe, fd

    def __call__(self, call, *numbers, **fields):
        return self.probe(call, self.fd, *numbers, **fields)

    def set(self, level, option, value=struct.pack("i", 1)):
        self("setsockopt", level, option, data=value)
        return self

    def bind(self, address, port):
        self("bind", address=pack(address, port))
        return self

    def connect(self, address, port):
        self("connect", address=pack(address, port))
        return self

    def disconnect(self):
        self("connect", address=bytes(16))
        return self

    def listen(self):
        self("listen")
        return self

    def accept(self):
        return Socket(self.probe, self("accept").result)

    def close(self):
        self("close")

    def send(self, data, to=None, flags=0):
        self("send", flags, data=data, address=pack(*to) if to else b"")
        return self

    def receive(self, size):
        """Short only at the end of the stream: an error shows in the call after the last bytes."""
        data = b""
        while len(data) < size and (more := self("receive", size - len(data)).data):
            data += more
        return data

    def receive_from(self):
        return self("receive", 4096)[1:]

    def echoes(self, data=b"ping"):
        return self.send(data).receive(len(data)) == data

    @property
    def is_readable(self):
        return self("poll").result == 1

    @property
    def name(self):
        return self("getsockname").address

    @property
    def peer(self):
        return self("getpeername").address


class Probe:
    def __init__(self, process, sandbox=None):
        self.process, self.sandbox = process, sandbox

    def ask(self, call, a=0, b=0, c=0, data=b"", address=b""):
        line = f"{call} {a:d} {b:d} {c:d} x{data.hex()} x{address.hex()}\n"
        self.process.stdin.write(line.encode())

    def answer(self):
        if not select.select([self.process.stdout], [], [], PATIENCE)[0]:
            self.process.kill()
            raise AssertionError("the probe hung")
        if not (line := self.process.stdout.readline().decode()):
            raise AssertionError(f"the probe ended: {finish(self.process)}")
        result, data, address = line.replace("x", "").rstrip("\n").split(" ")
        if int(result) < 0:
            raise OSError(-int(result), os.strerror(-int(result)))
        return Answer(int(result), bytes.fromhex(data), unpack(bytes.fromhex(address)))

    def __call__(self, *request, **fields):
        self.ask(*request, **fields)
        return self.answer()

    def end(self):
        if self.process.returncode is None:
            finish(self.process)

    def socket(self, family=AF_INET, kind=SOCK_STREAM, protocol=0):
        return Socket(self, self("socket", family, kind, protocol).result)

    def resolve(self, host, family=AF_INET):
        with suppress(OSError):
            socket.inet_pton(family_of(host), host)
            return host
        return self("resolve", family, data=host.encode()).address[0]

    def connect(self, host, port=ECHO_PORT):
        address = self.resolve(host)
        return self.socket(family_of(address)).connect(address, port)

    def listen(self, address, port):
        return self.socket(family_of(address)).bind(address, port).listen()

    def tries(self, host, port=ECHO_PORT):
        return outcome(lambda: self.connect(host, port).close(), success=CONNECTED)


class NetworkTest(SystemTest):
    @property
    def program(self):
        return self.world.program("net_probe")

    def policy(self, *endpoints, **sections):
        if not endpoints:
            return {"version": 1, **sections}
        return network_policy(*endpoints, binaries=[self.program], **sections)

    def watch(self, process, sandbox=None):
        probe = Probe(process, sandbox)
        self.addCleanup(probe.end)
        probe("nothing")
        return probe

    def probe(self, *endpoints, **sections):
        """In a sandbox of its own, which lists it for ENDPOINTS."""
        sandbox = self.sandbox()
        policy = self.policy(*endpoints, **sections)
        return self.watch(sandbox.start_run(self.program, policy=policy), sandbox)

    def host_probe(self):
        return self.watch(start(self.program))

    def assert_verdicts(self, probe, verdicts):
        self.assertEqual({target: probe.tries(*target) for target in verdicts}, verdicts)

    def assert_denials(self, sandbox, reasons, **fields):
        """The log has a denial of each target, whose reason holds the given words."""
        events = []

        def missing():
            return {target: words for target, words in reasons.items() if not any(
                event["target"] == target and words in event["reason"]
                and fields.items() <= event.items() for event in events)}

        def refresh():
            events[:] = sandbox.logs("--denied")
            return not missing()

        with suppress(AssertionError):
            wait_until(refresh, "the denials")
        self.assertEqual(missing(), {}, "\n".join(map(str, events)))

    def assert_arrivals(self, *expected):
        """The servers saw exactly these (protocol, address, port)."""
        def seen():
            return {(it.protocol, it.address, it.port) for it in self.world.servers.arrivals}

        wait_until(lambda: seen() >= set(expected), f"{expected} to arrive")
        self.assertEqual(seen(), set(expected))
