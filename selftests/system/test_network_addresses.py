"""Which hosts, addresses and ports a policy opens."""

import random
from socket import AF_INET6, SOCK_DGRAM, inet_ntoa

from harness import ECHO_PORT, endpoint, wait_until
from harness.servers import echo_stream
from harness.settings import IN_GUEST
from test_network_support import (CONNECTED, DENIED, DIRECT, OTHER, NetworkTest, family_of,
                                  real_sockets)

ESTABLISHED = 1


def within(*ranges, port=ECHO_PORT):
    return {"port": port, "allowed_ips": list(ranges)}


class Addresses(NetworkTest):
    def point(self, name, *addresses):
        self.world.dns.records[name] = list(addresses)
        self.addCleanup(self.world.dns.records.pop, name, None)

    def test_rule_opens_only_its_host_and_ports(self):
        probe = self.probe({"host": "direct.test", "ports": [7, 80]},
                           endpoint("api.test", 8443, protocol="tcp"))
        self.assert_verdicts(probe, {
            (DIRECT, 7): DENIED,  # until its name has been resolved
            ("direct.test", 443): DENIED,
            ("other.test", 7): DENIED,
            (OTHER, 7): DENIED,
            ("api.test", 7): DENIED,
            ("direct.test", 7): CONNECTED,
            ("DIRECT.test.", 80): CONNECTED,
            ("api.test", 8443): CONNECTED,
        })
        self.assert_arrivals(("tcp", DIRECT, 7), ("tcp", DIRECT, 80), ("tcp", "100.128.0.10", 8443))
        self.assert_denials(probe.sandbox, dict.fromkeys(
            ["direct.test:443", "other.test:7", f"{OTHER}:7", "api.test:7"], "no rule lists"),
            binary=str(self.program))
        probe.sandbox.wait_for_event(action="allow", target="direct.test:7", rule="test")

    def test_address_has_one_verdict_however_it_is_spelled(self):
        probe = self.probe(endpoint(DIRECT, 7), endpoint("2001:db8::11", 7),
                           endpoint("ipv6.test", 7), endpoint("api.test", 80, access="read-only"))
        self.assert_verdicts(probe, {
            (DIRECT,): CONNECTED, (f"::ffff:{DIRECT}",): CONNECTED, ("2001:db8::11",): CONNECTED,
            (OTHER,): DENIED, (f"::ffff:{OTHER}",): DENIED, ("2001:db8::12",): DENIED,
            (f"::{DIRECT}",): DENIED,
            (probe.resolve("ipv6.test", AF_INET6),): CONNECTED,
        })
        self.assert_denials(probe.sandbox, {f"{OTHER}:7": "no rule", "[2001:db8::12]:7": "no rule"})

        for address in "::ffff:" + probe.resolve("api.test"), probe.resolve("api.test", AF_INET6):
            for method, status in (b"POST", b"403"), (b"GET", b"200"):
                inspected = probe.connect(address, 80)
                self.assertEqual(inspected.peer, (address, 80))
                inspected.send(method + b" / HTTP/1.1\r\nHost: api.test\r\n\r\n")
                self.assertEqual(inspected.receive(12), b"HTTP/1.1 " + status)

    def test_wildcard_reaches_private_addresses_only_with_allowed_ips(self):
        probe = self.probe(endpoint("*.wild.test", 7), endpoint("private.test", 7),
                           endpoint("**.wild.test", 80, allowed_ips=["10.77.0.0/24"]))
        self.assert_verdicts(probe, {
            ("a.b.wild.test", 7): DENIED,
            ("wild.test", 7): DENIED,
            ("a.wild.test", 7): CONNECTED,
            ("a.wild.test", 80): DENIED,
            ("private.wild.test", 7): DENIED,
            ("private.wild.test", 80): CONNECTED,
            ("private.test", 7): CONNECTED,
        })
        self.assert_denials(probe.sandbox, {
            "a.b.wild.test:7": "no rule lists",
            "a.wild.test:80": "outside allowed_ips",
            "private.wild.test:7": "the address is private",
        })

    def test_allowed_ips_without_a_host_admit_any_name_within_them(self):
        probe = self.probe(within("10.77.0.0/24", "fd77::/64"), within("10.77.0.10/31", port=80))
        self.assert_verdicts(probe, {
            ("10.77.0.10", 7): CONNECTED, ("fd77::10", 7): CONNECTED, ("10.77.0.11", 80): CONNECTED,
            ("private.test", 7): CONNECTED,
            ("fd77::10", 80): DENIED, ("10.77.0.12", 80): DENIED, ("direct.test", 7): DENIED,
        })
        self.assert_denials(probe.sandbox, dict.fromkeys(
            ["10.77.0.12:80", "direct.test:7"], "outside allowed_ips"))

    def test_control_plane_port_is_open_only_to_a_wildcard(self):
        self.world.servers.tcp("100.128.0.17", 6443, echo_stream)
        probe = self.probe(endpoint("direct.test", 6443), endpoint("*.wild.test", 6443),
                           within("10.77.0.0/24", port=2379))
        self.assert_verdicts(probe, {("direct.test", 6443): DENIED, ("10.77.0.10", 2379): DENIED,
                                     ("a.wild.test", 6443): CONNECTED})
        self.assert_denials(probe.sandbox, dict.fromkeys(
            ["direct.test:6443", "10.77.0.10:2379"], "control plane"))

    def test_rebinding_gains_nothing(self):
        probe = self.probe(endpoint("*.wild.test", 7))
        self.assertEqual(probe.tries("good.wild.test"), CONNECTED)
        self.point("inward.wild.test", "10.77.0.10")
        self.point("mixed.wild.test", OTHER, "10.77.0.10")
        self.point("made-up.wild.test", "240.111.0.1")
        self.point("good.wild.test", "10.77.0.10")
        self.assert_verdicts(probe, dict.fromkeys(
            [("inward.wild.test",), ("mixed.wild.test",), ("made-up.wild.test",), ("10.77.0.10",),
             (OTHER,)], DENIED))
        # The resolver may still give its first answer, but never the second.
        self.assertNotEqual(probe.resolve("good.wild.test"), "10.77.0.10")
        self.assertEqual(probe.tries("10.77.0.10"), DENIED)
        self.assert_arrivals(("tcp", "100.128.0.17", 7))
        self.assert_denials(probe.sandbox, {"mixed.wild.test:7": "out of bounds at 10.77.0.10"})

    def test_resolver_answers_as_the_nameserver_that_was_asked(self):
        probe = self.probe(endpoint("direct.test", 7))
        question = b"\0\1\1\0\0\1" + bytes(6) + b"\6direct\4test\0\0\1\0\1"
        for address in OTHER, f"::ffff:{OTHER}", "2001:db8::12", "127.0.0.1":
            loose, connected = (probe.socket(family_of(address), SOCK_DGRAM) for _ in "12")
            for client, to in (loose, (address, 53)), (connected.connect(address, 53), None):
                answer, source = client.send(question, to).receive_from()
                self.assertEqual((inet_ntoa(answer[-4:]), source), (DIRECT, (address, 53)))

    def test_address_outlasts_its_ttl_and_many_later_answers(self):
        self.addCleanup(setattr, self.world.dns, "ttl", self.world.dns.ttl)
        self.world.dns.ttl = 0
        self.point("moving.test", DIRECT)
        probe = self.probe(endpoint("moving.test", 7))
        self.assertEqual(probe.resolve("moving.test"), DIRECT)
        for batch in "100.129.1.", "100.129.2.":
            self.point("moving.test", *(f"{batch}{last}" for last in range(1, 25)))
            wait_until(lambda: probe.resolve("moving.test").startswith(batch), "a new answer")
        self.assertTrue(probe.connect(DIRECT).echoes())


class RandomPolicies(NetworkTest):
    # `explain` looks no name up, so names and ranges keep to addresses and ports of their own.
    NAMES = ["api.test", "direct.test", "a.wild.test"]
    LITERALS = ["10.77.0.10", "10.77.0.11", "fd77::10", "100.128.0.15"]
    RANGES = ["10.77.0.0/24", "10.77.0.10/32", "10.77.0.8/30", "fd77::/64", "100.128.0.14/31"]

    def random_rule(self, chance, binaries, ranges):
        if chance.random() < 0.3:
            chosen = within(*ranges, port=8443)
        else:
            host = chance.choice(self.NAMES + self.LITERALS + ["*.wild.test"])
            chosen = endpoint(host, chance.choice([7, 80]))
            if chosen["port"] == 80:
                chosen["access"] = "read-only"
        return {"endpoints": [chosen], "binaries": [{"path": chance.choice(binaries)}]}

    def kernel_verdict(self, probe, host, port):
        try:
            connection = probe.connect(host, port)
        except PermissionError:
            return "deny"
        own_port = connection.name[1]
        # A closed connection to another address may still hold the same port.
        real_ports = {each.peer_port for each in real_sockets("tcp")
                      if each.port == own_port and each.state == ESTABLISHED}
        connection.close()
        return "allow" if port in real_ports else "inspect"

    def test_kernel_agrees_with_explain(self):
        chance, seen = random.Random(1), set()
        binaries = [str(self.program), "/usr/local/*/net_*", "/usr/**", "/usr/*", "/usr/bin/curl"]
        probe = self.probe(endpoint("api.test"))
        targets = [(host, port) for host in self.NAMES for port in (7, 80)]
        targets += [(host, port) for host in self.LITERALS for port in (7, 80, 8443)]
        for _ in range(3 if IN_GUEST else 25):
            ranges = chance.sample(self.RANGES, 2)
            rules = {f"r{number}": self.random_rule(chance, binaries, ranges)
                     for number in range(14)}
            path = probe.sandbox.policy_file({"version": 1, "network_policies": rules})
            self.assert_succeeds(probe.sandbox.load(path))
            for host, port in chance.sample(targets, 10):
                url = f"tcp://[{host}]:{port}" if ":" in host else f"tcp://{host}:{port}"
                said = self.osh("policy", "explain", path, "--binary", self.program, "--url", url)
                expected = "inspect" if "is inspected" in said.stdout else said.stdout.split()[0]
                self.assertEqual(self.kernel_verdict(probe, host, port), expected, (url, rules))
                seen.add(expected)
        self.assertEqual(seen, {"allow", "deny", "inspect"})
