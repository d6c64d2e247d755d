"""Quarantine, limits, listed sockets, and the record of what was allowed."""

import json
import os
import socket
from pathlib import Path

from harness import USER_ID, SystemTest, endpoint, network_policy, only_on, wait_until
from harness.commands import finish


class Containment(SystemTest):
    @property
    def host(self):
        return json.loads(self.osh("doctor", "--json").check().stdout)


class Quarantine(Containment):
    def wait_until_frozen(self, sandbox, osh=None):
        cgroup = Path(json.loads((osh or self.osh)("doctor", "--json").check().stdout)["cgroup"])
        wait_until(lambda: any("frozen 1" in events.read_text()
                               for events in cgroup.glob("*/cgroup.events")), "the freeze")
        self.assertEqual(sandbox.osh.sandboxes()[sandbox.name]["state"], "frozen")

    def touching(self, touch, policy, osh=None):
        """Starts a command that goes on, after its touch, only once it gets a line."""
        sandbox = self.sandbox(osh=osh)
        process = sandbox.start_run("sh", "-c", f"{touch}; read go; echo went on > after",
                                    policy=policy)
        self.addCleanup(process.kill)
        return sandbox, process

    def test_host_freezes_the_sandbox_until_it_is_thawed(self):
        policy = network_policy(endpoint("*.wild.test"),
                                osh={"quarantine": {"hosts": ["bad.wild.test"]}})
        # With both families, curl's second try would be another touch, after the thaw.
        sandbox, process = self.touching(
            "curl -sS https://good.wild.test/; curl -4sS https://bad.wild.test/", policy)
        self.wait_until_frozen(sandbox)
        sandbox.wait_for_event(action="deny", binary="/usr/bin/curl", target="bad.wild.test:443")
        process.stdin.write(b"\n")
        self.assert_fails(sandbox.exec("true"), "in quarantine", status=125)
        self.assertFalse((self.workdir / "after").exists())
        self.assertEqual(len(self.world.web.requests), 1)

        self.assert_succeeds(self.osh("thaw", sandbox.name))
        result = finish(process)
        self.assert_succeeds(result, "hello from good.wild.test\n")
        self.assertIn("is frozen", result.stderr)
        self.assertTrue((self.workdir / "after").exists())

    def test_kill_ends_the_sandbox(self):
        policy = {"version": 1, "osh": {"quarantine": {"hosts": ["other.test"], "action": "kill"}}}
        sandbox, process = self.touching("curl -sS https://other.test/", policy)
        self.assertEqual(process.wait(), 125)
        self.assertIn("was killed", finish(process).stderr)
        sandbox.wait_for_event(kind="finding", operation="kill")
        self.assert_fails(self.sandbox().run("curl", "-sS", "https://api.test/", policy=policy),
                          status=7)

    def test_thaw_needs_a_frozen_sandbox(self):
        self.assert_fails(self.osh("thaw", self.sandbox({"version": 1}).name), "not frozen")

    @only_on("bpf-lsm")
    def test_path_shuts_everything_even_with_no_daemon(self):
        secret = self.world.outside_file()
        osh = self.separate_instance()
        sandbox = self.sandbox(network_policy(endpoint("100.128.0.11", 7), binaries=["/**"],
                                              osh={"quarantine": {"paths": [str(secret)]}}), osh)
        (self.workdir / "plain").write_text("plain\n")
        process = sandbox.start_exec("bash")
        self.addCleanup(process.kill)

        def attempt(script):
            process.stdin.write(f"{script}; echo $?\n".encode())
            return process.stdout.readline() == b"0\n"

        others = ["true < plain", "true <> /dev/tcp/100.128.0.11/7"]
        self.assertEqual(list(map(attempt, others)), [True, True])
        os.kill(osh.pid, 9)
        self.assertFalse(attempt(f"true < {secret}"))
        self.assertEqual(list(map(attempt, others)), [False, False])

        self.wait_until_frozen(sandbox, osh)
        sandbox.wait_for_event(action="deny", binary="/usr/bin/bash", target=str(secret))
        self.assert_succeeds(osh("thaw", sandbox.name))
        self.assertEqual(list(map(attempt, others)), [True, True])
        finish(process)


class Limits(Containment):
    def limited(self, *command, **limits):
        return self.sandbox().run(*command, policy={"version": 1, "osh": {"limits": limits}})

    def test_process_limit_is_the_policys(self):
        script = "for i in 1 2 3 4 5 6 7 8; do sleep 600 & done"
        self.assert_fails(self.limited("sh", "-c", script, pids=6), "fork")
        self.assert_succeeds(self.limited("sh", "-c", script, pids=12))

    def test_memory_is_limited_or_refused_by_name(self):
        hog = ["dd", "if=/dev/zero", "of=/dev/null", "bs=64M", "count=1"]
        if self.host["memory_limit"]:
            self.assert_fails(self.limited(*hog, memory="32M"), status=137)
            self.assert_succeeds(self.limited(*hog, memory="128M"))
        else:
            self.assert_fails(self.limited(*hog, memory="32M"),
                              "osh.limits.memory needs cgroup v2's memory controller", status=125)
            self.assert_succeeds(self.limited(*hog))

    def test_cpu_is_limited_or_refused_by_name(self):
        spin = ("cd /sys/fs/cgroup; for i in $(seq 500); do "
                "grep -q '^nr_throttled [1-9]' cpu.stat && exec cat cpu.max; done")
        result = self.limited("sh", "-c", spin, cpu=0.2)
        if self.host["cpu_limit"]:
            self.assert_succeeds(result, "20000 100000\n")
        else:
            self.assert_fails(result, "osh.limits.cpu needs cgroup v2's cpu controller", status=125)


class Sockets(Containment):
    def serve(self, path):
        listener = self.enterContext(socket.socket(socket.AF_UNIX))
        listener.bind(str(path))
        listener.listen()
        os.chown(path, USER_ID, USER_ID)
        self.addCleanup(path.unlink)
        return path

    def test_only_listed_sockets_are_reached(self):
        directory = self.world.directory("sockets")
        listed = [self.serve(directory / "a"), self.serve(self.world.home / "agent")]
        unlisted = self.serve(directory / "b")
        script = ("import socket, sys\n"
                  "print(*(socket.socket(socket.AF_UNIX).connect_ex(p) for p in sys.argv[1:]))")
        sandbox = self.sandbox()
        result = sandbox.run("python3", "-ISc", script, *listed, unlisted,
                             policy={"version": 1, "osh": {"sockets": list(map(str, listed))}})
        if not self.host["unix_sockets"]:
            self.assert_fails(result, "osh.sockets needs BPF-LSM", status=125)
            return
        self.assert_succeeds(result, "0 0 13\n")
        sandbox.wait_for_event(action="deny", kind="net", target=f"unix:{unlisted}")


class Record(Containment):
    def opens(self, sandbox):
        return [event for event in sandbox.logs()
                if event["kind"] == "file" and event["action"] == "allow"]

    def test_every_exec_is_recorded(self):
        sandbox = self.sandbox()
        self.assert_succeeds(sandbox.run("sh", "-c", "/bin/true; env id -u; :"), f"{USER_ID}\n")
        self.assertEqual([event["target"] for event in sandbox.logs() if event["kind"] == "exec"],
                         ["/usr/bin/dash", "/usr/bin/true", "/usr/bin/env", "/usr/bin/id"])

    def test_allowed_opens_are_recorded_one_by_one_only_under_trace(self):
        script = "echo x > made; cat made"
        plain, traced = self.sandbox(), self.sandbox()
        self.assert_succeeds(plain.run("sh", "-c", script))
        self.assertEqual([event for event in self.opens(plain) if event["target"]], [])
        self.assert_succeeds(traced.run("sh", "-c", script, flags=["--trace"]))
        self.assertEqual([(event["binary"], event["operation"]) for event in self.opens(traced)
                          if event["target"] == str(self.workdir / "made")],
                         [("/usr/bin/dash", "write"), ("/usr/bin/cat", "read")])

    @only_on("bpf-lsm")
    def test_allowed_opens_are_counted_by_binary(self):
        def count(times):
            sandbox = self.sandbox()
            self.assert_succeeds(sandbox.run("cat", *["/etc/hosts"] * times))
            return sum(event["count"] for event in self.opens(sandbox)
                       if event["binary"] == "/usr/bin/cat")

        self.assertEqual(count(101) - count(1), 100)
