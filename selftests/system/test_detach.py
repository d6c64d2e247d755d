"""Commands that outlive their client, and homes that outlive their sandbox."""

import os
import pty
import select

from harness import PATIENCE, SystemTest, wait_until
from harness.commands import finish


class Detach(SystemTest):
    def detached(self, script):
        sandbox = self.sandbox()
        self.addCleanup(self.osh, "rm", sandbox.name)
        self.assert_succeeds(sandbox.run("sh", "-c", script, flags=["--detach"]),
                             f"{sandbox.name}\n")
        return sandbox

    def attach(self, sandbox):
        terminal, inner = pty.openpty()
        self.addCleanup(os.close, terminal)
        process = self.osh.start("attach", sandbox.name, stdin=inner, stdout=inner, stderr=inner)
        self.addCleanup(process.kill)
        os.close(inner)
        return terminal, process

    def expect(self, terminal, text):
        seen = b""
        while text not in seen:
            self.assertTrue(select.select([terminal], [], [], PATIENCE)[0], seen)
            seen += os.read(terminal, 65536)

    def test_command_runs_unwatched_and_can_be_attached_again_and_again(self):
        sandbox = self.detached("seq 30000; touch started; read a; echo got $a; read b; exit $b")
        wait_until((self.workdir / "started").exists, "the command to get past its output")

        terminal, process = self.attach(sandbox)
        self.expect(terminal, b"30000")
        os.write(terminal, b"first\r")
        self.expect(terminal, b"got first")
        os.write(terminal, b"\x1d")
        self.assertEqual(process.wait(PATIENCE), 0)
        self.assertEqual(self.osh.sandboxes()[sandbox.name]["state"], "running")

        self.assertEqual(self.osh("attach", sandbox.name, input="7\n").status, 7)
        self.assertNotIn(sandbox.name, self.osh.sandboxes())

    def test_second_viewer_replaces_the_first(self):
        sandbox = self.detached("echo ready; read a; exit $a")
        terminal, first = self.attach(sandbox)
        self.expect(terminal, b"ready")
        self.assertEqual(finish(self.osh.start("attach", sandbox.name), "3\n").status, 3)
        self.assertEqual(first.wait(PATIENCE), 0)

    def test_only_a_detached_command_can_be_attached(self):
        self.assert_fails(self.osh("attach", self.sandbox({"version": 1}).name), "--detach",
                          status=125)


class KeptHome(SystemTest):
    def test_named_home_is_kept_between_runs_and_apart_from_others(self):
        def run(script, *flags):
            return self.sandbox().run("sh", "-c", script, flags=flags)

        self.assert_succeeds(run("echo kept > ~/note", "--home", "one"))
        self.assert_succeeds(run("cat ~/note", "--home", "one"), "kept\n")
        self.assert_fails(run("cat ~/note", "--home", "two"), "No such file")
        self.assert_fails(run("cat ~/note"), "No such file")
        self.assertFalse((self.world.home / "note").exists())
        self.assert_fails(run("true", "--home", "../one"), "not a valid name", status=125)
