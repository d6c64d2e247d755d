"""Grants that end by themselves. Each is set up with an hour to spare, and then cut short."""

import os
import signal
import time
from datetime import datetime

from harness import endpoint, wait_until
from test_daemon import kill_daemon
from test_network_support import ABORTED, CONNECTED, DENIED, DIRECT, OTHER, outcome
from test_policy_changes import PolicyTest

RULE = "allow_other_test_7"
SOON = "3s" if "OSH_GUEST_KERNEL" in os.environ else "1s"


class Expiry(PolicyTest):
    def grant(self, sandbox, duration, *flags):
        """Returns when the first grant ends."""
        self.update(sandbox, "--add-endpoint", "other.test:7", "--binary", self.program,
                    "--for", duration, *flags)
        return next(datetime.fromisoformat(min(each["expires"].values())).timestamp()
                    for each in self.read("list", sandbox) if each["expires"])

    def outlast(self, end):
        wait_until(lambda: time.time() > end + 0.01, "the grant to end")

    def test_idle_connection_is_reset_and_the_grant_never_returns(self):
        probe = self.probe(endpoint("direct.test", 7))
        sandbox = probe.sandbox
        self.grant(sandbox, "1h")
        until = self.read("get", sandbox)["osh"]["expires"][RULE]
        self.assertIn(f"{RULE} until {until}", self.verb("list", sandbox).stdout)
        kept, ending = probe.connect("direct.test"), probe.connect("other.test")
        self.update(sandbox, "--add-endpoint", "api.test:7", "--binary", self.program,
                    "--for", "2h")
        self.assertEqual(self.read("get", sandbox)["osh"]["expires"][RULE], until)
        self.assertTrue(ending.echoes())

        self.grant(sandbox, SOON)
        self.assertEqual(outcome(ending.receive, 1), ABORTED)
        self.assertTrue(kept.echoes())
        self.assertEqual(self.origins(sandbox)[0], "expiry")
        self.assert_succeeds(self.verb("rollback", sandbox, "--rev", "3"))
        self.assert_verdicts(probe, {("other.test",): DENIED, (OTHER,): DENIED,
                                     ("api.test",): CONNECTED})

    def test_kernel_ends_it_while_oshd_is_stopped(self):
        probe = self.probe(endpoint("direct.test", 7), endpoint("api.test", 80, access="read-only"))
        post = "--add-allow", "api.test:80:POST:/echo"
        self.grant(probe.sandbox, "1h", *post)
        self.assertEqual(self.request(probe, "POST", "/echo"), 200)
        kept, ending = probe.connect("direct.test"), probe.connect("other.test")
        inspected = probe.connect("api.test", 80)
        self.assertTrue(ending.echoes())

        end = self.grant(probe.sandbox, SOON, *post)
        daemon = self.osh.pid
        os.kill(daemon, signal.SIGSTOP)
        try:
            self.outlast(end)
            self.assertEqual(probe.tries(OTHER), DENIED)
            outcome(ending.send, b"late")
            inspected.send(b"POST /echo HTTP/1.1\r\nHost: api.test\r\n\r\n")
            self.assertTrue(all(kept.echoes() for _ in range(20)))
            self.assertEqual(len(self.world.web.requests), 1)
        finally:
            os.kill(daemon, signal.SIGCONT)
        self.assertNotEqual(outcome(ending.receive, 4, success="echoed"), "echoed")
        self.assertEqual(inspected.receive(12), b"HTTP/1.1 403")
        self.assertEqual(self.request(probe, "GET", "/echo"), 200)

    def test_it_ends_without_oshd_and_the_next_one_resets_its_connections(self):
        osh = self.separate_instance()
        sandbox = self.sandbox(self.policy(endpoint(DIRECT, 7)), osh)
        self.grant(sandbox, "1h")
        probe = self.watch(sandbox.start_exec(self.program), sandbox)
        # By address, since oshd may be killed before it has stored what a name resolved to.
        kept, ending = probe.connect(DIRECT), probe.connect("other.test")
        end = self.grant(sandbox, SOON)
        kill_daemon(osh)
        self.outlast(end)
        self.assertEqual(probe.tries(OTHER), DENIED)
        wait_until(lambda: self.origins(sandbox)[0] == "expiry", "the next oshd to tidy up")
        self.assertEqual(outcome(ending.receive, 1), ABORTED)
        self.assertTrue(kept.echoes())

    def test_it_outlives_a_restart_but_not_its_time(self):
        osh = self.separate_instance()
        sandbox = self.sandbox(self.policy(endpoint("direct.test", 7)), osh)
        self.update(sandbox, "--add-endpoint", "api.test:7", "--binary", self.program,
                    "--for", "1h")
        end = self.grant(sandbox, SOON)
        self.assert_succeeds(osh("daemon", "stop"))
        self.outlast(end)
        probe = self.watch(sandbox.start_exec(self.program), sandbox)
        self.assert_verdicts(probe, {("other.test",): DENIED, ("api.test",): CONNECTED})
        self.assertEqual(list(self.read("get", sandbox)["osh"]["expires"]), ["allow_api_test_7"])
