"""A direct connection's TLS server name. An echo server shows which bytes got out."""

import random
import socket
import ssl
import struct
from socket import IPPROTO_TCP

from harness import endpoint, network_policy, wait_until
from harness.servers import echo_stream
from test_network_support import (ABORTED, TCP_FASTOPEN_NO_COOKIE, NetworkTest, hello,
                                  outcome, sized, split)

SHARED = "100.128.0.13"
GOOD, WRONG = b"shared-a.test", b"shared-b.test"
POSTGRES_TLS, POSTGRES_GSS = (struct.pack("!II", 8, code) for code in (80877103, 80877104))


def openssl_hello(name):
    outgoing = ssl.MemoryBIO()
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), outgoing,
                                                              server_hostname=name.decode())
    try:
        client.do_handshake()
    except ssl.SSLWantReadError:
        return outgoing.read()


class ServerName(NetworkTest):
    def start(self, *endpoints):
        self.client = self.probe(endpoint("shared-a.test", 7), *endpoints)
        self.client.resolve("shared-a.test")

    def exchange(self, *pieces, connection=None):
        """Each piece is a segment of its own, as it is sent only when the last has come back."""
        connection = connection or self.client.connect(SHARED)
        result = outcome(lambda: [self.assertTrue(connection.echoes(each)) for each in pieces])
        connection.close()
        return result

    def assert_checked(self, pieces_for, connect=lambda: None):
        self.assertEqual([self.exchange(*pieces_for(name), connection=connect())
                          for name in (GOOD, WRONG)], ["done", ABORTED])

    def test_name_is_checked_however_the_hello_is_split(self):
        self.start()
        self.assert_checked(lambda name: [openssl_hello(name)])
        self.assert_checked(lambda name: split(hello(name), 1))
        self.assert_checked(lambda name: [hello(name, record_size=1)])
        self.assert_checked(lambda name: [hello(name, padding=9000)], lambda: (
            self.client.socket().set(IPPROTO_TCP, socket.TCP_MAXSEG, struct.pack("i", 200))
            .connect(SHARED, 7)))
        chance = random.Random(1)
        for _ in range(10):
            padding, record_size, size = (chance.randrange(1, most) for most in (300, 90, 200))
            self.assert_checked(lambda name: split(
                hello(name, padding=padding, record_size=record_size), size + 10))
        self.assert_denials(self.client.sandbox, {"shared-b.test:7": "TLS server name"},
                            binary=str(self.program))

    def test_name_is_checked_wherever_the_hello_begins(self):
        self.start()
        self.assert_checked(lambda name: [POSTGRES_TLS, hello(name)])
        self.assert_checked(lambda name: [*split(POSTGRES_GSS + POSTGRES_TLS, 3), hello(name)])
        self.assert_checked(lambda name: [hello(name, version=b"\2\0")])
        self.assert_checked(lambda name: [hello(name.upper() + b".")])
        self.assert_checked(lambda name: [hello(name)],
                            lambda: self.client.connect(f"::ffff:{SHARED}"))
        self.assert_checked(lambda name: [hello(name)], lambda: (
            self.client.socket().set(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"veth0")
            .connect(SHARED, 7)))

        def in_the_syn(name):
            early = self.client.socket().set(IPPROTO_TCP, TCP_FASTOPEN_NO_COOKIE)
            early.send(hello(name), (SHARED, 7), socket.MSG_FASTOPEN)
            self.assertEqual(early.receive(len(hello(name))), hello(name))

        self.assertEqual([outcome(in_the_syn, name) for name in (GOOD, WRONG)], ["done", ABORTED])

    def test_hello_that_a_server_could_read_differently_is_refused(self):
        self.start()
        warning = b"\x15\3\1" + sized(2, b"\1\x5a")
        records = split(hello(WRONG, record_size=20), 25)
        for opening in [hello(GOOD, WRONG), hello(GOOD + b"\0" + WRONG), hello(b""),
                        warning + hello(WRONG), records[0] + warning + b"".join(records[1:])]:
            self.assertEqual(self.exchange(opening), ABORTED, opening)
        urgent = self.client.connect(SHARED).send(b"x", flags=socket.MSG_OOB)
        self.assertEqual(self.exchange(hello(WRONG), connection=urgent), ABORTED)
        self.assertEqual(self.exchange(hello(GOOD)), "done")

    def test_connection_with_no_name_is_judged_by_its_address(self):
        def greet(connection):
            connection.sendall(b"SSH-2.0-test\r\n")
            echo_stream(connection)

        self.world.servers.tcp(SHARED, 22, greet)
        self.start(endpoint("shared-a.test", 22), endpoint("100.128.0.12", 7))
        greeted = self.client.connect(SHARED, 22)
        self.assertEqual(greeted.receive(14), b"SSH-2.0-test\r\n")
        self.assertTrue(greeted.echoes(b"SSH-2.0-client\r\n"))
        starts_with_its_length = struct.pack("<III", 0x116, 1, 0).ljust(0x116, b"\0")
        for opening in hello(), b"*1\r\n$4\r\nPING\r\n", starts_with_its_length:
            self.assertEqual(self.exchange(opening, b"more"), "done", opening)
        self.assertTrue(self.client.connect("100.128.0.12").echoes(hello(WRONG)))

    def test_name_that_only_another_binary_may_reach_never_gets_to_the_server(self):
        policy = network_policy(endpoint("shared-a.test"))
        policy["network_policies"]["second"] = self.policy(
            endpoint("shared-b.test"))["network_policies"]["test"]
        sandbox = self.sandbox()
        result = sandbox.run("sh", "-c", f"""
            {self.program} shared-b.test 443
            curl -sS https://shared-a.test/ --next https://shared-b.test/""", policy=policy)
        self.assert_fails(result, saying="hello from shared-a.test", status=35)
        wait_until(lambda: self.world.web.requests, "the request")
        self.assertEqual([each.server_name for each in self.world.web.requests], ["shared-a.test"])
        self.assert_denials(sandbox, {"shared-b.test:443": "server name"}, binary="/usr/bin/curl")
