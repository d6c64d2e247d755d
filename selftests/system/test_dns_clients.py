"""The sandbox's resolver, as other resolvers and other kinds of host meet it."""

import os
from contextlib import ExitStack
from pathlib import Path

from harness import endpoint, execute, network_policy, slow_in_guests, wait_until
from harness.namespaces import bind
from test_dns import PYTHON, STAND_IN
from test_network_support import CONNECTED, DENIED, DIRECT, OTHER, NetworkTest

NODE = os.path.realpath("/usr/bin/node")
NAMES = ["api.test", "ipv4.test", "ipv6.test", "alias.test", "several.test"]

GLIBC = """
import socket, sys
for name in sys.argv[1:]:
    print(*{found[4][0] for found in socket.getaddrinfo(name, None)})
"""

C_ARES = """
const dns = require("dns").promises;
(async () => {
    for (const name of process.argv.slice(1)) {
        const answers = await Promise.allSettled([dns.resolve4(name), dns.resolve6(name)]);
        console.log(answers.flatMap(answer => answer.value ?? []).join(" "));
    }
})();
"""

NODE_CONNECTS = """
const dns = require("dns").promises, name = process.argv[1];
(async () => {
    console.log((await dns.lookup(name, 4)).address, ...await dns.resolve4(name));
    require("net").connect(443, name, () => process.exit(0));
})();
"""

# As getaddrinfo's default flags do, it asks only for the families that the host has.
CONNECTS = """
import socket, sys
for name in sys.argv[1:]:
    family, kind, _, _, address = socket.getaddrinfo(
        name, 443, type=socket.SOCK_STREAM, flags=socket.AI_ADDRCONFIG)[0]
    print(family.name, socket.socket(family, kind).connect_ex(address))
"""


class Clients(NetworkTest):
    def point(self, name, addresses):
        self.world.dns.records[name] = addresses
        self.addCleanup(self.world.dns.records.pop, name, None)

    def assert_resolves(self, *command, many=30):
        """MANY addresses of 30 do not fit a datagram, so the client has to ask again over TCP."""
        several = [f"2001:db8::2:{index}" for index in range(1, many + 1)] + [DIRECT, OTHER]
        self.point("several.test", several)
        self.world.dns.aliases["alias.test"] = "direct.test"
        self.addCleanup(self.world.dns.aliases.clear)
        result = self.sandbox().run(*command, *NAMES, "other.test",
                                    policy=network_policy(*map(endpoint, NAMES)))
        self.assert_succeeds(result)
        *listed, unlisted = [set(line.split()) for line in result.stdout.splitlines()]
        self.assertEqual(listed, [set(self.world.addresses[name]) for name in
                                  NAMES[:3] + ["direct.test"]] + [set(several)])
        self.assertTrue(unlisted and all(STAND_IN in each for each in unlisted), unlisted)
        self.assertEqual({query.name for query in self.world.dns.queries}, set(NAMES))

    def test_glibc(self):
        self.assert_resolves(PYTHON, "-IS", "-c", GLIBC)

    @slow_in_guests
    def test_c_ares(self):
        self.assert_resolves(NODE, "-e", C_ARES)

    def test_musl(self):
        # Before 1.2.4 it has no TCP.
        self.assert_resolves(self.world.program("resolve_musl"), many=8)

    def test_go(self):
        self.assert_resolves(self.world.program("resolve_go"))

    @slow_in_guests
    def test_node_needs_no_variable(self):
        sandbox = self.sandbox(network_policy(endpoint("api.test"), binaries=[NODE]))
        command = ["env", "-i", NODE, "-e", NODE_CONNECTS]
        self.assert_succeeds(sandbox.exec(*command, "api.test"), "100.128.0.10 100.128.0.10\n")
        self.assert_fails(sandbox.exec(*command, "other.test"), saying="EACCES")
        sandbox.wait_for_event(action="deny", target="other.test:443", binary=NODE)
        self.assertEqual({query.name for query in self.world.dns.queries}, {"api.test"})

    def test_address_outlives_its_ttl(self):
        self.addCleanup(setattr, self.world.dns, "ttl", self.world.dns.ttl)
        self.world.dns.ttl = 0
        self.point("moving.test", [DIRECT])
        probe = self.probe(endpoint("moving.test", 7))
        self.assertEqual(probe.resolve("moving.test"), DIRECT)
        self.point("moving.test", [OTHER])
        wait_until(lambda: probe.resolve("moving.test") == OTHER, "the answer to expire")
        self.assert_verdicts(probe, {(DIRECT, 7): CONNECTED, (OTHER, 7): CONNECTED})

    def replace(self, path, text):
        """With another file, as a rename does."""
        replacement = self.world.directory("etc") / "file"
        replacement.write_text(text)
        bind(replacement, Path(path))
        self.addCleanup(execute, "umount", path)

    def test_running_proxy_follows_a_replaced_hosts_file(self):
        probe = self.probe(endpoint("hosts-file.test"))
        self.assertEqual(probe.resolve("hosts-file.test"), "100.128.0.18")
        self.replace("/etc/hosts", f"{OTHER} hosts-file.test\n")
        wait_until(lambda: probe.resolve("hosts-file.test") == OTHER, "the new address")

    def test_on_a_host_without_ipv4_a_denied_name_is_still_logged(self):
        self.replace("/etc/hosts", "2001:db8::10 api.test\n")
        with ExitStack() as restore:
            for address in "100.128.0.1/24", "10.77.0.1/24":
                execute("ip", "address", "del", address, "dev", "veth0").check()
                restore.callback(execute, "ip", "address", "add", address, "dev", "veth0")
            sandbox = self.sandbox()
            result = sandbox.run(PYTHON, "-IS", "-c", CONNECTS, "api.test", "other.test",
                                 policy=network_policy(endpoint("api.test"), binaries=[PYTHON]))
        self.assert_succeeds(result, "AF_INET6 0\nAF_INET6 13\n")
        sandbox.wait_for_event(action="deny", target="other.test:443", binary=PYTHON)

    def test_nameserver_cannot_point_an_allowed_name_at_the_host(self):
        own = "100.128.0.1"
        self.point("self.test", [DIRECT, own])
        service = self.host_probe().listen("::", 8242)
        for fields in {}, {"access": "full"}, {"allowed_ips": ["100.128.0.0/24"]}:
            probe = self.probe(endpoint("self.test", 8242, **fields))
            self.assert_verdicts(probe, {("self.test", 8242): DENIED, (own, 8242): DENIED})
            self.assert_denials(probe.sandbox, {"self.test:8242": f"the host's own {own}"})
        self.assertFalse(service.is_readable)

        self.point("self.test", [own])
        probe = self.probe(endpoint("self.test", 8242, allowed_ips=[own]))
        self.assertEqual(probe.tries("self.test", 8242), CONNECTED)
        self.replace("/etc/hosts", f"{own} self.test\n")
        probe = self.probe(endpoint("self.test", 8242))
        self.assertEqual(probe.tries("self.test", 8242), CONNECTED)

    def test_inspected_wildcard_does_not_cover_the_hosts_own_address(self):
        self.replace("/etc/hosts", "100.128.0.1 self.wild.test\n")
        service = self.host_probe().listen("::", 8241)
        request = b"GET / HTTP/1.1\r\nHost: self.wild.test:8241\r\n\r\n"
        rest = {"protocol": "rest", "access": "full"}
        probe = self.probe(endpoint("*.wild.test", 8241, **rest))
        self.assertIn(b"ssrf_denied",
                      probe.connect("self.wild.test", 8241).send(request).receive(4096))
        self.assertFalse(service.is_readable)
        probe = self.probe(endpoint("self.wild.test", 8241, **rest))
        probe.connect("self.wild.test", 8241).send(request)
        self.assertEqual(service.accept().receive(5), b"GET /")
