"""Each sandbox has a loopback of its own, and `osh.listen` is the only way in."""

import socket
import struct
from socket import AF_INET, AF_INET6, SOCK_DGRAM, SOL_SOCKET

from harness import PATIENCE, endpoint
from test_network_support import (ABORTED, DENIED, HOST_ADDRESSES, NetworkTest, family_of, outcome,
                                  real_sockets)

REFUSED = "ECONNREFUSED"
LOOPBACKS = ["127.0.0.1", "127.0.0.2", "0.0.0.0", "::1", "::", "::ffff:127.0.0.1", "::ffff:0.0.0.0"]
SPELLINGS = {
    "127.0.0.1": ["127.0.0.1", "0.0.0.0", "::ffff:127.0.0.1"],
    "0.0.0.0": ["127.0.0.1", "127.0.0.2", "0.0.0.0"],
    "::1": ["::1", "::"],
    "::": LOOPBACKS,
}
LISTEN = 10


def listening_ports():
    return {each.port for each in real_sockets("tcp") if each.state == LISTEN}


class LoopbackTest(NetworkTest):
    def knock(self, address, port):
        """Starts to connect from outside every sandbox."""
        client = self.enterContext(socket.socket(family_of(address)))
        client.setblocking(False)
        client.connect_ex((address, port))
        return client

    def assert_serves(self, listener, client):
        client.send(b"there")
        accepted = listener.accept()
        self.assertEqual(accepted.receive(5), b"there")
        self.assertEqual(accepted.peer[1], client.name[1])
        accepted.send(b"back").close()
        self.assertEqual(client.receive(4), b"back")
        client.close()

    def assert_nobody_got_in(self, listener, knocks):
        # The listener takes connections in order, so its own comes after any that got in.
        self.assert_serves(listener, listener.probe.connect("127.0.0.1", listener.name[1]))
        self.assertFalse(listener.is_readable)
        for client in knocks:
            self.assertEqual(outcome(client.getpeername), "ENOTCONN")


class Loopback(LoopbackTest):
    def test_own_listener_answers_on_every_spelling(self):
        probe = self.probe()
        for bound, spellings in SPELLINGS.items():
            listener = probe.listen(bound, 3000)
            self.assertEqual(listener.name, (bound, 3000))
            for address in spellings:
                client = probe.connect(address, 3000)
                self.assertEqual(client.peer[1], 3000)
                self.assert_serves(listener, client)
            listener.close()
            self.assertEqual(probe.tries(spellings[0], 3000), REFUSED)

        for listener in probe.listen("127.0.0.1", 0), probe.socket().listen():
            self.assert_serves(listener, probe.connect("127.0.0.1", listener.name[1]))
        self.assertEqual(probe.sandbox.logs("--denied"), [])

    def test_own_datagrams_arrive_on_every_spelling(self):
        probe = self.probe()
        for bound, spellings in SPELLINGS.items():
            server = probe.socket(family_of(bound), SOCK_DGRAM).bind(bound, 3000)
            for address in spellings:
                if address == "127.0.0.2":
                    continue  # its answer would come from 127.0.0.1
                loose, connected = (probe.socket(family_of(address), SOCK_DGRAM) for _ in "12")
                connected.connect(address, 3000)
                for client, to in (loose, (address, 3000)), (connected, None):
                    client.send(b"there", to)
                    data, sender = server.receive_from()
                    server.send(b"back", sender)
                    answer, (_, port) = client.receive_from()
                    self.assertEqual((data, answer, port), (b"there", b"back", 3000))
            server.close()
        self.assertEqual(outcome(probe.socket(AF_INET, SOCK_DGRAM).send, b"for nobody",
                                 ("127.0.0.1", 3000)), "done")

    def test_port_is_shared_and_freed_by_the_usual_rules(self):
        probe = self.probe()
        first, second = (probe.socket().set(SOL_SOCKET, socket.SO_REUSEPORT)
                         .bind("127.0.0.1", 3000).listen() for _ in "12")
        self.assertEqual(outcome(probe.listen, "127.0.0.1", 3000), "EADDRINUSE")
        first.close()
        self.assert_serves(second, probe.connect("127.0.0.1", 3000))

        client, accepted = probe.connect("127.0.0.1", 3000), second.accept()
        second.close()
        self.assertEqual((client.peer, accepted.name), (("127.0.0.1", 3000),) * 2)
        self.assertEqual(probe.tries("127.0.0.1", 3000), REFUSED)
        self.assert_serves(probe.listen("127.0.0.1", 3000), probe.connect("127.0.0.1", 3000))

    def test_client_port_is_usable_while_its_last_connection_lingers(self):
        probe = self.probe()
        listener = probe.listen("127.0.0.1", 3000)
        held = probe.socket().set(SOL_SOCKET, socket.SO_REUSEADDR).bind("127.0.0.1", 4000)
        for _ in range(3):
            client = probe.socket().set(SOL_SOCKET, socket.SO_REUSEADDR).bind(*held.name)
            client.set(socket.IPPROTO_TCP, socket.TCP_SYNCNT, struct.pack("i", 1))
            self.assert_serves(listener, client.connect("127.0.0.1", 3000))

    def test_two_sandboxes_and_the_host_each_have_port_3000(self):
        probes = [self.host_probe(), self.probe(), self.probe()]
        listeners = [probe.socket().set(SOL_SOCKET, socket.SO_REUSEADDR).bind("0.0.0.0", 3000)
                     .listen() for probe in probes]
        for listener in listeners:
            self.assert_serves(listener, listener.probe.connect("127.0.0.1", 3000))
            self.assertFalse(any(each.is_readable for each in listeners))

    def test_nothing_gets_in_even_at_the_real_ports(self):
        before = listening_ports(), {each.port for each in real_sockets("udp")}
        probe = self.probe()
        listener = probe.listen("::", 3000)
        receiver = probe.socket(AF_INET6, SOCK_DGRAM).bind("::", 3000)
        tcp_ports = listening_ports() - before[0]
        udp_ports = {each.port for each in real_sockets("udp")} - before[1]
        self.assertGreater(len(tcp_ports), 1)  # the proxy's too

        knocks = [self.knock(address, port) for port in tcp_ports
                  for address in ["127.0.0.1", "::1", *HOST_ADDRESSES]]
        with self.world.server_network.entered():
            knocks += [self.knock(HOST_ADDRESSES[0], port) for port in tcp_ports]
        neighbour = self.probe({"host": "host.openshell.internal", "ports": sorted(tcp_ports)})
        host = neighbour.resolve("host.openshell.internal")
        for port in tcp_ports:
            self.assertEqual(neighbour.tries("127.0.0.1", port), REFUSED)
            through_the_host = neighbour.socket(AF_INET, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
            outcome(through_the_host.connect, host, port)
            self.assertEqual(outcome(through_the_host, "getpeername"), "ENOTCONN")
        self.assert_nobody_got_in(listener, knocks)

        for sender in neighbour, self.host_probe():
            for port in udp_ports:
                outcome(sender.socket(AF_INET, SOCK_DGRAM).send, b"foreign", ("127.0.0.1", port))
        probe.socket(AF_INET, SOCK_DGRAM).send(b"own", ("127.0.0.1", 3000))
        self.assertEqual(receiver.receive_from()[0], b"own")
        self.assertFalse(receiver.is_readable)


class HostServices(LoopbackTest):
    def test_host_loopback_is_reached_only_as_host_openshell_internal(self):
        host = self.host_probe()
        allowed, other = host.listen("::", 8200), host.listen("::", 8201)
        datagrams = host.socket(AF_INET6, SOCK_DGRAM).bind("::", 8200)
        probe = self.probe(endpoint("host.openshell.internal", 8200))
        self.assert_verdicts(probe, {
            **{(address, 8200): REFUSED for address in LOOPBACKS},
            **{(address, 8200): DENIED for address in HOST_ADDRESSES},
            ("host.openshell.internal", 8201): DENIED,
        })
        for address in LOOPBACKS + HOST_ADDRESSES:
            sender = probe.socket(family_of(address), SOCK_DGRAM)
            self.assertEqual(outcome(sender.send, b"in", (address, 8200)), DENIED)
            self.assertRaises(PermissionError, sender.connect(address, 8200).send, b"in")
        self.assertFalse(allowed.is_readable or other.is_readable or datagrams.is_readable)
        self.assert_serves(allowed, probe.connect("host.openshell.internal", 8200))
        self.assert_denials(probe.sandbox, {
            "127.0.0.1:8200": "allow it as host.openshell.internal",
            "[::1]:8200": "only as DNS",
            "host.openshell.internal:8201": "no rule lists",
        })

    def test_wildcard_or_range_does_not_cover_the_hosts_own_addresses(self):
        self.world.dns.records["self.wild.test"] = [HOST_ADDRESSES[0]]
        self.addCleanup(self.world.dns.records.pop, "self.wild.test")
        service = self.host_probe().listen("::", 8202)
        ranges = ["100.128.0.0/24", "10.77.0.0/24", "2001:db8::/64"]
        wide = [endpoint("*.wild.test", 8202, allowed_ips=ranges),
                {"port": 8202, "allowed_ips": ranges}]
        probe = self.probe(*wide)
        self.assertEqual(probe.tries("self.wild.test", 8202), DENIED)
        self.assert_verdicts(probe, {(host, 8202): ABORTED for host in HOST_ADDRESSES})
        self.assertFalse(service.is_readable)
        self.assert_denials(probe.sandbox, dict.fromkeys(
            ["self.wild.test:8202", "10.77.0.1:8202"], "the host's"))

        self.assert_succeeds(probe.sandbox.load(self.policy(endpoint("10.77.0.1", 8202))))
        self.assert_serves(service, probe.connect("10.77.0.1", 8202))


class Listen(LoopbackTest):
    def test_published_port_is_open_to_the_hosts_loopback_alone(self):
        probe = self.probe(osh={"listen": [5173]})
        listener, private = probe.listen("::", 5173), probe.listen("::", 5174)
        host = self.host_probe()
        for address in "127.0.0.1", "::1":
            self.assert_serves(listener, host.connect(address, 5173))
        self.assertEqual(host.tries("127.0.0.1", private.name[1]), REFUSED)
        self.assertEqual(self.probe().tries("127.0.0.1", 5173), REFUSED)

        knocks = [self.knock(address, 5173) for address in HOST_ADDRESSES]
        with self.world.server_network.entered():
            knocks += [self.knock(address, 5173) for address in HOST_ADDRESSES]
        self.assert_nobody_got_in(listener, knocks)

    def test_reload_that_drops_the_port_ends_only_the_hosts_connections(self):
        probe = self.probe(osh={"listen": [5175]})
        listener = probe.listen("127.0.0.1", 5175)
        own, own_end = probe.connect("127.0.0.1", 5175), listener.accept()
        visitor = self.enterContext(socket.create_connection(("127.0.0.1", 5175), PATIENCE))
        visited = listener.accept()

        self.assert_succeeds(probe.sandbox.load(self.policy(osh={"listen": [5175, 5176]})))
        visited.send(b"up")
        self.assertEqual(visitor.recv(2), b"up")

        self.assert_succeeds(probe.sandbox.load(self.policy()))
        self.assertEqual(outcome(visited.receive, 1), ABORTED)
        self.assertEqual(outcome(visitor.recv, 1), "ECONNRESET")
        own.send(b"up")
        self.assertEqual(own_end.receive(2), b"up")
        self.assert_nobody_got_in(listener, [self.knock("127.0.0.1", 5175)])
        self.assert_denials(probe.sandbox, {"127.0.0.1:5175": "the policy changed"})
