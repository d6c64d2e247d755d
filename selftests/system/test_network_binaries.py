"""Which programs a rule's `binaries` stand for."""

import os
import shutil
import tempfile
from pathlib import Path

from harness import CURL, endpoint, network_policy, put
from test_network_support import CONNECTED, DENIED, NetworkTest


class Binaries(NetworkTest):
    def setUp(self):
        # Beside the probe, where a sandbox can run files but not write them.
        self.tools = Path(tempfile.mkdtemp(dir=self.program.parent))
        self.tools.chmod(0o755)

    def install(self, name, source=None, text=None):
        path = self.tools / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text) if text else shutil.copyfile(source or self.program, path)
        path.chmod(0o755)
        return path

    def listing(self, *names):
        return network_policy(endpoint("direct.test", 7),
                              binaries=[self.tools / name for name in names])

    def shell(self, *names):
        self.box = self.sandbox()
        shell = self.box.run_shell(policy=self.listing(*names))
        self.addCleanup(shell.close)
        shell.run(f"cd {self.tools}")
        return shell

    def assert_commands(self, shell, verdicts):
        results = {line: shell.run(f"{line} direct.test 7") for line in verdicts}
        self.assertEqual({line: (result.stdout + result.stderr).strip()
                          for line, result in results.items()}, verdicts)

    def test_rule_follows_symlinks_and_globs(self):
        for name in "real", "v1/tool", "v1/deep/tool", "any/a/b", "unlisted":
            self.install(name)
        (self.tools / "listed-link").symlink_to("real")
        (self.tools / "any/link").symlink_to("../unlisted")
        shell = self.shell("listed-link", "v*/tool", "any/**", "later")
        self.install("later")
        self.assert_commands(shell, {
            "./listed-link": CONNECTED, "./real": CONNECTED, "v1/tool": CONNECTED,
            "any/a/b": CONNECTED, "./later": CONNECTED,
            "v1/deep/tool": DENIED, "any/link": DENIED, "any/../unlisted": DENIED,
        })
        # Each of them was gone before its event was read.
        self.assert_denials(self.box, {"direct.test:7": f"list {self.tools}/unlisted"},
                            binary=f"{self.tools}/unlisted")

    def test_rights_pass_to_descendants_but_not_to_a_parent(self):
        self.install("agent", "/bin/sh")
        self.install("tool")
        self.assert_commands(self.shell("agent"), {
            """./agent -c './tool "$@"; true' -""": CONNECTED,
            """./agent -c 'exec env sh -c "./tool $*; true"' -""": CONNECTED,
            """./agent -c '(./tool "$@" &) | cat' -""": CONNECTED,
            "./tool": DENIED,
        })

    def test_script_counts_only_when_the_kernel_runs_it(self):
        body = f'{self.install("tool")} "$@"\n'
        for name, first in [("plain", "/bin/sh"), ("by-env", "/usr/bin/env sh"),
                            ("unlisted", "/bin/sh"), ("scripts/one", "/bin/sh")]:
            self.install(name, text=f"#!{first}\n{body}")
        self.assert_commands(self.shell("plain", "by-env", "scripts/**"), {
            f"{self.tools}/plain": CONNECTED, "./plain": CONNECTED, "./by-env": CONNECTED,
            "scripts/one": CONNECTED,
            "sh plain": DENIED, "./unlisted": DENIED, "scripts/../unlisted": DENIED,
        })

    def test_stand_ins_for_a_listed_binary_gain_nothing(self):
        listed = self.install("listed")
        self.install("copy")
        self.install("gone")
        os.link(listed, self.tools / "hard-link")
        shell = self.shell("listed", "gone")
        shell.run("exec 3<gone")
        self.assert_commands(shell, {"/proc/self/fd/3": CONNECTED})
        (self.tools / "gone").unlink()
        self.assert_commands(shell, {
            "./listed": CONNECTED,
            "./copy": DENIED,
            "./hard-link": DENIED,
            "/proc/self/fd/3": DENIED,
            f"""bash -c 'exec -a {listed} ./copy "$@"' -""": DENIED,
            f"""bash -c 'exec -a {listed} ./copy from-memory "$@"' -""": DENIED,
        })

    def test_process_is_judged_anew_after_each_exec(self):
        self.install("agent", "/bin/bash")
        self.install("listed")
        result = self.shell("listed").run(
            "./agent -c 'true </dev/tcp/direct.test/7; exec ./listed direct.test 7'")
        self.assertEqual(result.stdout, f"{CONNECTED}\n")
        self.assertIn("Permission denied", result.stderr)

    def test_running_binary_keeps_its_rights_when_its_file_is_replaced(self):
        agent = self.install("agent")
        sandbox = self.sandbox()
        probe = self.watch(sandbox.start_run(agent, policy=self.listing("agent")))
        self.install("update", "/bin/true").rename(agent)
        self.assert_verdicts(probe, {("direct.test",): CONNECTED, ("other.test",): DENIED})

    def test_binary_in_a_writable_place_is_pinned(self):
        early, late = self.workdir / "early", self.workdir / "late"
        put(early)
        shutil.copy(CURL, early)
        policy = network_policy(endpoint("direct.test"), binaries=[early, "/sandbox/late"])
        sandbox = self.sandbox(policy)
        shell = sandbox.exec_shell()
        self.addCleanup(shell.close)

        def connects(path):
            return shell.run(f"{path} -sS http://direct.test:443").status != 7

        self.assert_succeeds(shell.run(f"cp {CURL} late"))
        self.assertEqual([connects(early), connects(late)], [True, True])
        self.assert_succeeds(shell.run(f"echo >> early; cp {CURL} new; mv new late"))
        self.assert_succeeds(sandbox.load(policy))
        self.assertEqual([connects(early), connects(late)], [False, False])
        sandbox.wait_for_event(action="deny", kind="net", binary=f"{early} (changed)")
        self.assert_succeeds(shell.run("""printf '#!/bin/sh\\ncurl "$@"' > early"""))
        self.assertFalse(connects(early))

        self.assert_succeeds(sandbox.load(network_policy(endpoint("direct.test"))))
        self.assert_succeeds(sandbox.load(policy))
        self.assertTrue(connects(late))
