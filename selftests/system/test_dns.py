"""The sandbox's resolver, as the C library meets it."""

import json
import os

from harness import SystemTest, endpoint, network_policy

PYTHON = os.path.realpath("/usr/bin/python3")
STAND_IN = "240.111."

# Prints each name's addresses, or the name of the error.
RESOLVE = """
import json, socket, sys
def resolve(name):
    try:
        return sorted({found[4][0] for found in socket.getaddrinfo(name, None)})
    except socket.gaierror as error:
        return "no such name" if error.errno == socket.EAI_NONAME else str(error)
print(json.dumps([resolve(name) for name in sys.argv[1:]]))
"""


def listing(*hosts):
    return network_policy(*map(endpoint, hosts))


class Dns(SystemTest):
    def resolve(self, sandbox, *names, options=""):
        result = sandbox.exec("env", f"RES_OPTIONS={options}", PYTHON, "-IS", "-c", RESOLVE, *names)
        self.assert_succeeds(result)
        return json.loads(result.stdout)

    def asked_upstream(self):
        return sorted(query.name for query in self.world.dns.queries)

    def test_listed_names_get_their_real_addresses(self):
        sandbox = self.sandbox(listing("api.test", "ipv6.test", "hosts-file.test", "missing.test"))
        names = ["api.test", "ipv6.test", "hosts-file.test"]
        self.assertEqual(self.resolve(sandbox, *names, "missing.test"),
                         [self.world.addresses[name] for name in names] + ["no such name"])
        self.assertEqual(set(self.asked_upstream()), {"api.test", "ipv6.test", "missing.test"})

    def test_unlisted_name_reaches_the_nameserver_only_once_it_is_listed(self):
        sandbox = self.sandbox(listing("api.test"))
        ((stand_in, mapped), loopback) = self.resolve(sandbox, "other.test", "app.localhost")
        self.assertTrue(stand_in.startswith(STAND_IN), stand_in)
        self.assertEqual(mapped, "::ffff:" + stand_in)
        self.assertIn("127.0.0.1", loopback)
        self.assertEqual(self.asked_upstream(), [])

        self.assert_succeeds(sandbox.load(listing("other.test")))
        self.assertEqual(self.resolve(sandbox, "other.test"), [self.world.addresses["other.test"]])

    def test_the_same_holds_over_tcp(self):
        real, (stand_in, _) = self.resolve(self.sandbox(listing("api.test")), "api.test",
                                           "other.test", options="use-vc")
        self.assertEqual(real, self.world.addresses["api.test"])
        self.assertTrue(stand_in.startswith(STAND_IN), stand_in)
        self.assertEqual(self.asked_upstream(), ["api.test"] * 2)

    def test_answer_too_large_for_udp_arrives_whole(self):
        addresses = sorted(f"2001:db8::1:{index}" for index in range(1, 31))
        self.world.dns.records["many.test"] = addresses
        self.addCleanup(self.world.dns.records.pop, "many.test")
        self.assertEqual(self.resolve(self.sandbox(listing("many.test")), "many.test"), [addresses])
