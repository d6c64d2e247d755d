"""osh policy set, update, get, list and rollback, on running sandboxes."""

import json

from harness import CURL, endpoint, network_policy
from harness.commands import finish
from test_network_support import ABORTED, CONNECTED, DENIED, NetworkTest, outcome


class PolicyTest(NetworkTest):
    def verb(self, verb, sandbox, *flags):
        return sandbox.osh("policy", verb, sandbox.name, *flags)

    def update(self, sandbox, *flags):
        self.assert_succeeds(self.verb("update", sandbox, *flags))

    def read(self, verb, sandbox, *flags):
        return json.loads(self.verb(verb, sandbox, "--json", *flags).check().stdout)

    def origins(self, sandbox):
        return [each["origin"] for each in self.read("list", sandbox)]

    def request(self, probe, method, path):
        client = probe.connect("api.test", 80)
        client.send(f"{method} {path} HTTP/1.1\r\nHost: api.test\r\n\r\n".encode())
        status = int(client.receive(12)[9:])
        client.close()
        return status


class Changes(PolicyTest):
    def test_each_verb_holds_when_it_returns_and_is_in_the_history(self):
        probe = self.probe(endpoint("direct.test", 7))
        sandbox = probe.sandbox
        self.assertEqual(probe.tries("other.test"), DENIED)
        self.update(sandbox, "--add-endpoint", "other.test:7", "--binary", self.program, "--wait")
        kept, revoked = probe.connect("other.test"), probe.connect("direct.test")

        self.update(sandbox, "--remove-endpoint", "direct.test:7", "--timeout", "60")
        self.assertEqual(outcome(revoked.receive, 1), ABORTED)
        self.assertEqual(probe.tries("direct.test"), DENIED)
        self.assert_succeeds(self.verb("rollback", sandbox))
        self.assertEqual(probe.tries("direct.test"), CONNECTED)
        self.assertTrue(kept.echoes())

        file = sandbox.policy_file(self.policy(endpoint("api.test", 7)))
        self.assert_succeeds(self.verb("set", sandbox, "--policy", file))
        self.assert_verdicts(probe, {("api.test",): CONNECTED, ("other.test",): DENIED})

        self.assert_succeeds(self.osh("rm", sandbox.name))
        self.assertEqual(self.origins(sandbox),
                         ["set", "rollback to 2", "update", "update", "load"])
        self.assertEqual(len(self.verb("list", sandbox, "--limit", "2").stdout.splitlines()), 3)
        self.assertEqual(self.read("get", sandbox, "--rev", "1"),
                         self.policy(endpoint("direct.test", 7)))
        self.assert_fails(self.verb("set", sandbox, "--policy", file), "no sandbox", status=1)

    def test_request_rules_reach_a_running_proxy(self):
        probe = self.probe(endpoint("api.test", 80, access="read-only"))
        requests = [("POST", "/echo"), ("POST", "/other"), ("GET", "/private"), ("GET", "/")]
        self.assertEqual([self.request(probe, *each) for each in requests], [403, 403, 200, 200])
        self.update(probe.sandbox, "--add-allow", "api.test:80:POST:/echo",
                    "--add-deny", "api.test:80:GET:/private")
        self.assertEqual([self.request(probe, *each) for each in requests], [200, 403, 403, 200])

    def test_links_are_followed_afresh_and_never_stored(self):
        link = self.world.directory("links") / "tool"
        link.symlink_to(self.program)
        written = network_policy(endpoint("direct.test", 7), binaries=[link])
        sandbox = self.sandbox(written)
        probe = self.watch(sandbox.start_exec(self.program), sandbox)
        self.assertEqual(probe.tries("direct.test"), CONNECTED)

        printed = self.verb("get", sandbox, "--full", "-o", "yaml").check().stdout
        self.assert_succeeds(sandbox.load(printed))
        self.assertEqual(self.read("get", sandbox), written)

        link.unlink()
        link.symlink_to(CURL)
        self.update(sandbox, "--add-endpoint", "other.test:7", "--binary", self.program)
        self.assert_verdicts(probe, {("direct.test",): DENIED, ("other.test",): CONNECTED})

    def test_concurrent_updates_all_count(self):
        sandbox = self.sandbox({"version": 1})
        updates = [self.osh.start("policy", "update", sandbox.name, "--binary", CURL,
                                  "--add-endpoint", f"api.test:{port}") for port in range(1, 6)]
        for process in updates:
            self.assert_succeeds(finish(process))
        self.assertEqual(set(self.read("get", sandbox)["network_policies"]),
                         {f"allow_api_test_{port}" for port in range(1, 6)})

    def test_refusals_and_dry_runs_change_nothing(self):
        sandbox = self.sandbox(network_policy(endpoint("api.test")))
        adding = ["update", "--add-endpoint", "other.test:7"]
        for (verb, *flags), status, saying in [
                (adding, 1, "--binary PATH"),
                ([*adding, "--binary", "/usr/bin/crul"], 1, "No such file"),
                ([*adding, "--binary", CURL, "--for", "soon"], 2, "a duration"),
                ([*adding, "--binary", CURL, "--dry-run"], 0, "allow_other_test_7:"),
                (["rollback"], 1, "no earlier revision"),
                (["get", "--rev", "2"], 1, "no such revision")]:
            self.assert_fails(self.verb(verb, sandbox, *flags), saying, status=status)
        self.assertEqual(self.origins(sandbox), ["load"])
