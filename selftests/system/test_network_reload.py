"""What a new policy, and a sandbox's end, do to connections."""

import queue
import select
import socket
import struct

from harness import PATIENCE, endpoint, wait_until
from test_network_support import (ABORTED, CONNECTED, DENIED, DIRECT, OTHER, NetworkTest, hello,
                                  outcome, pack)


class Reload(NetworkTest):
    def reload(self, probe, *endpoints):
        self.assert_succeeds(probe.sandbox.load(self.policy(*endpoints)))

    def test_no_connect_sees_half_of_a_policy(self):
        def policy(*rules):
            return {"version": 1, "network_policies": {
                f"r{number}": {"binaries": binaries, "endpoints": [endpoint(host, 7)]}
                for number, (binaries, host) in enumerate(rules)}}

        # The binaries trade group numbers, so a mix of the two would turn both verdicts round.
        rules = [([str(self.program)], "direct.test"), (["/usr/bin/curl"], OTHER)]
        policies = [policy(*rules), policy(rules[0], (["/usr/sbin/zic"], OTHER))]
        probe = self.probe(endpoint("direct.test", 7))
        held = probe.connect("direct.test")
        probe.ask("alternate", address=pack(DIRECT, 7), data=pack(OTHER, 7))
        for number in range(10):
            self.assert_succeeds(probe.sandbox.load(policies[number % 2]))
        probe.ask("nothing")
        self.assertGreater(probe.answer().result, 0)
        probe.answer()
        self.assertTrue(held.echoes())
        self.assert_arrivals(("tcp", DIRECT, 7))

    def test_only_revoked_connections_end_and_idle_ones_at_once(self):
        ends = queue.Queue()
        self.world.servers.tcp(OTHER, 5432, lambda peer: ends.put(outcome(peer.recv, 1)))
        kept = [endpoint("direct.test", 7), endpoint("shared-a.test", 7)]
        dropped = [{"host": "other.test", "ports": [7, 5432]}, endpoint("shared-b.test", 7)]
        probe = self.probe(*kept, *dropped, endpoint("api.test", 80))
        staying = [probe.connect("direct.test"), probe.connect("shared-a.test")]
        ending = [
            probe.connect("shared-b.test"), probe.connect("other.test", 5432),
            probe.connect("2001:db8::12"), probe.connect(f"::ffff:{OTHER}"),
            probe.socket().set(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"veth0")
            .connect(OTHER, 7),
            probe.connect("api.test", 80),
        ]
        self.assertTrue(staying[1].echoes(hello(b"shared-a.test")))
        self.assertTrue(ending[0].echoes(hello(b"shared-b.test")))

        self.reload(probe, *kept, endpoint("api.test", 80, access="read-only"))
        self.assertEqual([each.is_readable for each in ending], [True] * len(ending))
        self.assertEqual([outcome(each.receive, 1) for each in ending], [ABORTED] * len(ending))
        self.assertEqual(ends.get(timeout=PATIENCE), "ECONNRESET")
        self.assertTrue(all(each.echoes() for each in staying))
        self.assertEqual(probe.tries(OTHER), DENIED)
        self.assert_denials(probe.sandbox, dict.fromkeys(
            ["other.test:5432", "shared-b.test:7", "api.test:80"], "the policy changed"),
            binary=str(self.program))

    def test_direct_connection_survives_an_inspected_name_on_its_address(self):
        endpoints = endpoint("shared-a.test", 7), endpoint("shared-b.test", 7, access="read-only")
        probe = self.probe(*endpoints)
        direct = probe.connect("shared-a.test")
        self.assertTrue(direct.echoes(hello(b"shared-a.test")))
        probe.resolve("shared-b.test")
        self.reload(probe, *endpoints, endpoint("other.test"))
        self.assertTrue(direct.echoes())

    def test_first_rule_can_be_added_to_a_running_sandbox(self):
        probe = self.probe()
        self.assertEqual(probe.tries("direct.test"), DENIED)
        self.reload(probe, endpoint("direct.test", 7, protocol="tcp"))
        self.assertEqual(probe.tries("direct.test"), CONNECTED)


class QueuedData(NetworkTest):
    def fill(self, probe, port):
        """The server's end of a connection, and how much is on the way to it."""
        with self.world.server_network.entered(), socket.create_server((DIRECT, port)) as listener:
            size = probe.connect(DIRECT, port).set(
                socket.SOL_SOCKET, socket.SO_SNDBUF, struct.pack("i", 200000))("fill").result
            server = self.enterContext(listener.accept()[0])
        server.settimeout(PATIENCE)
        self.assertLess(len(server.recv(size, socket.MSG_PEEK)), size)
        return server, size

    def test_data_still_queued_when_the_run_ends_is_delivered(self):
        probe = self.probe(endpoint(DIRECT, 5002))
        server, size = self.fill(probe, 5002)
        probe.end()
        wait_until(lambda: probe.sandbox.name not in self.osh.sandboxes(), "the sandbox to end")
        self.assertEqual(sum(map(len, iter(lambda: server.recv(65536), b""))), size)

    def test_quarantine_holds_queued_data_back_until_the_thaw(self):
        probe = self.probe(endpoint(DIRECT, 5003), osh={"quarantine": {"hosts": ["other.test"]}})
        server, left = self.fill(probe, 5003)
        probe.ask("connect", probe.socket().fd, address=pack(probe.resolve("other.test"), 7))
        probe.sandbox.wait_for_event(kind="finding")
        while select.select([server], [], [], 0)[0]:
            left -= len(server.recv(left))
        self.assertGreater(left, 0)

        self.assert_succeeds(self.osh("thaw", probe.sandbox.name))
        while left:
            left -= len(server.recv(left))

    def test_client_that_closes_before_the_proxy_accepts_is_still_known(self):
        probe = self.probe(endpoint(DIRECT, 80, access="read-only"))
        # No name is looked up, so this connection is what starts the proxy.
        client = probe.socket()
        probe.ask("connect", client.fd, address=pack(DIRECT, 80))
        probe.ask("send", client.fd, data=f"GET /last HTTP/1.1\r\nHost: {DIRECT}\r\n\r\n".encode())
        probe.ask("close", client.fd)
        probe.sandbox.wait_for_event(action="allow", binary=str(self.program),
                                     target=lambda target: target.endswith("/last"))
