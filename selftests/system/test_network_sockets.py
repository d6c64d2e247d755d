"""The ways of sending that do not pass through a plain TCP connect."""

import socket
from pathlib import Path
from socket import AF_INET, AF_INET6, IPPROTO_TCP, SOCK_DGRAM, SOCK_RAW, SOCK_STREAM, SOL_SOCKET

from harness import PATIENCE, endpoint
from harness.commands import finish
from test_network_support import (CONNECTED, DENIED, DIRECT, OTHER, TCP_FASTOPEN_NO_COOKIE,
                                  NetworkTest, family_of, outcome, real_sockets)

TCP_FASTOPEN_CONNECT = 30


class Sockets(NetworkTest):
    def test_only_tcp_and_udp_sockets_exist(self):
        ping_groups = Path("/proc/sys/net/ipv4/ping_group_range")
        self.addCleanup(ping_groups.write_text, ping_groups.read_text())
        ping_groups.write_text("0 2147483647")
        probe = self.probe()
        for family, ping in (AF_INET, socket.IPPROTO_ICMP), (AF_INET6, socket.IPPROTO_ICMPV6):
            probe.socket(family, SOCK_STREAM)
            probe.socket(family, SOCK_DGRAM)
            for kind in [(SOCK_STREAM, socket.IPPROTO_MPTCP), (SOCK_STREAM, socket.IPPROTO_SCTP),
                         (socket.SOCK_SEQPACKET, 0), (SOCK_DGRAM, socket.IPPROTO_UDPLITE),
                         (SOCK_DGRAM, ping), (SOCK_RAW, socket.IPPROTO_UDP),
                         (SOCK_RAW, socket.IPPROTO_RAW)]:
                self.assertRaises(OSError, probe.socket, family, *kind)
        self.assertEqual(outcome(probe.socket, socket.AF_PACKET, SOCK_RAW), "EAFNOSUPPORT")
        self.assertEqual(outcome(probe, "io_uring"), "ENOSYS")
        self.assert_denials(probe.sandbox, {
            f"IP protocol {number}": "only TCP and UDP" for number in (1, 58, 262)})

    def test_fast_open_is_judged_as_a_connect(self):
        probe = self.probe(endpoint(DIRECT, 7))

        def by_send(address):
            return probe.socket().set(IPPROTO_TCP, TCP_FASTOPEN_NO_COOKIE).send(
                b"early", (address, 7), socket.MSG_FASTOPEN)

        def by_option(address):
            return probe.socket().set(IPPROTO_TCP, TCP_FASTOPEN_NO_COOKIE).set(
                IPPROTO_TCP, TCP_FASTOPEN_CONNECT).connect(address, 7).send(b"early")

        for way in by_send, by_option:
            self.assertEqual(outcome(way, OTHER), DENIED)
            self.assertEqual(way(DIRECT).receive(5), b"early")
        self.assert_arrivals(("tcp", DIRECT, 7))
        self.assert_denials(probe.sandbox, {f"{OTHER}:7": "no rule lists"})

    def test_udp_connects_but_does_not_leave(self):
        addresses = [DIRECT, f"::ffff:{DIRECT}", "2001:db8::11"]
        probe = self.probe(endpoint(DIRECT, 7), endpoint("2001:db8::11", 7))
        for address in addresses:
            datagrams = probe.socket(family_of(address), SOCK_DGRAM)
            self.assertEqual(outcome(datagrams.send, b"out", (address, 7)), DENIED)
            self.assertRaises(PermissionError, datagrams.connect(address, 7).send, b"out")
        self.assertTrue(probe.connect(DIRECT).echoes())
        self.assertTrue(self.host_probe().socket(AF_INET, SOCK_DGRAM).connect(OTHER, 7).echoes())
        self.assert_arrivals(("tcp", DIRECT, 7), ("udp", OTHER, 7))
        self.assert_denials(probe.sandbox, dict.fromkeys(
            [f"{DIRECT}:7", "[2001:db8::11]:7"], "only as DNS"), binary=str(self.program))

    def test_datagram_for_the_loopback_cannot_leave_by_another_device(self):
        probe = self.probe()
        own = probe.socket(AF_INET, SOCK_DGRAM).bind("0.0.0.0", 3000)
        sender = probe.socket(AF_INET, SOCK_DGRAM).send(b"in", ("127.0.0.1", 3000))
        self.assertEqual(own.receive_from()[0], b"in")
        sender.set(SOL_SOCKET, socket.SO_BINDTODEVICE, b"veth0")
        self.assertEqual(outcome(sender.send, b"out", ("127.0.0.1", 3000)), "EPERM")

    def test_socket_on_stdin_arrives_as_a_pipe(self):
        with socket.create_connection((OTHER, 7), PATIENCE) as outside:
            outside.setblocking(True)
            outside.sendall(b"line\n")
            result = finish(self.sandbox().start_run(
                "sh", "-c", 'test -p /dev/stdin && read -r text && echo "$text"', stdin=outside))
        self.assert_succeeds(result, stdout="line\n")

    def test_verdict_does_not_outlast_a_disconnect(self):
        probe = self.probe(endpoint(DIRECT, 7))
        reused = probe.connect(DIRECT)
        self.assertTrue(reused.echoes())
        self.assertEqual(outcome(reused.disconnect().connect, OTHER, 7), DENIED)
        self.assertTrue(reused.connect(DIRECT, 7).echoes())

        refused = probe.socket()
        self.assertEqual(outcome(refused.connect, OTHER, 7), DENIED)
        self.assert_listens_privately(refused.listen())
        # Recent kernels do not let a socket listen once it has been connected.
        if outcome(reused.disconnect().listen) != "EINVAL":
            self.assert_listens_privately(reused)

    def assert_listens_privately(self, listener):
        port = listener.name[1]
        with self.world.server_network.entered(), socket.socket() as remote:
            remote.setblocking(False)
            remote.connect_ex(("100.128.0.1", port))
            client = listener.probe.connect("127.0.0.1", port).send(b"own")
            accepted = listener.accept()
            self.assertEqual((accepted.receive(3), accepted.peer), (b"own", client.name))
            self.assertFalse(listener.is_readable)
            self.assertEqual(outcome(remote.getpeername), "ENOTCONN")

    def test_process_outside_every_sandbox_is_untouched(self):
        self.assertEqual(self.probe().tries(OTHER), DENIED)
        outside = self.host_probe()
        self.assertEqual(outside.tries(OTHER), CONNECTED)
        self.assertEqual(outside.resolve("other.test"), OTHER)
        outside.socket(AF_INET, SOCK_STREAM, socket.IPPROTO_MPTCP)
        outside.listen("0.0.0.0", 3001)
        self.assertIn(3001, [each.port for each in real_sockets("tcp")])
