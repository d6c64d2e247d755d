"""A sandboxed command feels like any other: terminal, streams, signals and exit status."""

import fcntl
import os
import re
import select
import signal
import termios

from harness import PATIENCE, SystemTest, wait_until
from harness.commands import finish
from test_files import ALLOW, DENY, FileTest, make, next_line
from test_processes import ProcessTest, pairs

CONTROL_C, CONTROL_D, CONTROL_Z = "\x03", "\x04", "\x1a"


class Terminal:
    """The user's side of a terminal on which osh runs in the foreground."""

    def __init__(self, test, *command, **streams):
        self.master, self.slave = os.openpty()
        test.addCleanup(os.close, self.master)
        test.addCleanup(os.close, self.slave)
        self.resize(24, 80)
        self.modes = termios.tcgetattr(self.slave)
        self.unread = ""
        self.process = test.sandbox().start_run(
            *command, **dict.fromkeys(("stdin", "stdout", "stderr"), self.slave) | streams,
            preexec_fn=lambda: fcntl.ioctl(self.slave, termios.TIOCSCTTY, 0))
        test.addCleanup(self.process.wait)
        test.addCleanup(self.process.kill)

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.master, (rows, columns))

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, pattern):
        """Returns what was shown up to the end of the first match."""
        while not (match := re.search(pattern, self.unread)):
            if not select.select([self.master], [], [], PATIENCE)[0]:
                raise AssertionError(f"no {pattern!r} in {self.unread!r}")
            self.unread += os.read(self.master, 4096).decode(errors="replace")
        shown, self.unread = self.unread[:match.end()], self.unread[match.end():]
        return shown

    def status(self):
        return self.process.wait(PATIENCE)


class Interactive(ProcessTest):
    def test_command_gets_a_terminal_of_its_own_and_the_callers_is_restored(self):
        terminal = Terminal(self, "sh", "-c", "stat -L -c %d /dev/stdin /dev/stdout /dev/stderr; "
                            "echo ready > /dev/tty; read line; echo got $line; stty raw; exit 3")
        filesystems = set(terminal.expect("ready\r\n").split()[:-1])
        self.assertEqual(len(filesystems), 1)
        self.assertNotIn(str(os.fstat(terminal.slave).st_dev), filesystems)
        terminal.type("word\r")
        self.assertEqual(terminal.expect("got word\r+\n"), "word\r\ngot word\r\n")
        self.assertEqual(terminal.status(), 3)
        self.assertEqual(termios.tcgetattr(terminal.slave), terminal.modes)

    def test_size_is_passed_on_at_the_start_and_when_it_changes(self):
        terminal = Terminal(self, "sh", "-c",
                            "trap 'stty size; exit' WINCH; sleep 1000 & stty size; wait")
        terminal.expect("24 80")
        terminal.resize(50, 132)
        terminal.expect("50 132")

    def test_control_c_interrupts_and_control_d_ends_the_input(self):
        for key, status in (CONTROL_C, 128 + signal.SIGINT), (CONTROL_D, 0):
            terminal = Terminal(self, "sh", "-c", "echo ready; exec cat")
            terminal.expect("ready")
            terminal.type(key)
            self.assertEqual(terminal.status(), status)

    def test_control_c_interrupts_a_command_whose_output_is_redirected(self):
        with (self.workdir / "out").open("w") as out:
            terminal = Terminal(self, "sh", "-c", "echo ready >&2; exec sleep 1000", stdout=out)
        terminal.expect("ready")
        terminal.type(CONTROL_C)
        self.assertEqual(terminal.status(), 128 + signal.SIGINT)

    def test_typed_input_reaches_a_command_whose_output_is_redirected(self):
        with (self.workdir / "out").open("w") as out:
            terminal = Terminal(self, "cat", stdout=out)
        terminal.type("word\r" + CONTROL_D)
        self.assertEqual(terminal.status(), 0)
        self.assertEqual((self.workdir / "out").read_text(), "word\n")

    def test_shell_has_job_control(self):
        terminal = Terminal(self, "env", "PS1=prompt:", "sh", "-i")
        for keys, shown in (("", "prompt:"), ("sed s/i/o/\rping\r", "pong"),
                            (CONTROL_Z, "(?s)Stopped.*prompt:"), ("fg\rping ping\r", "pong ping"),
                            (CONTROL_C, "prompt:")):
            terminal.type(keys)
            terminal.expect(shown)
        terminal.type("exit\r")
        self.assertEqual(terminal.status(), 128 + signal.SIGINT)

    def test_keys_cannot_be_injected(self):
        terminal = Terminal(self, self.probe, "inject")
        answers = pairs(terminal.expect(r"line-discipline \w+\r"))
        self.assertEqual(answers, {**dict.fromkeys(answers, "EPERM"), "ask-size": "ok"})

    def test_callers_terminal_is_never_handed_over(self):
        with (self.workdir / "out").open("w") as out:
            terminal = Terminal(self, "stat", "-L", "-c", "%d", "/dev/stdin", "/dev/stderr",
                                stdout=out)
        self.assertEqual(terminal.status(), 0)
        self.assertNotIn(str(os.fstat(terminal.slave).st_dev),
                         (self.workdir / "out").read_text().split())


class OtherTerminals(FileTest):
    def test_terminals_can_be_made_but_the_hosts_are_not_there(self):
        master, slave = os.openpty()
        self.addCleanup(os.close, master)
        self.addCleanup(os.close, slave)
        self.assert_verdicts([("ENOENT", "write", os.ttyname(slave)),
                              ("ENXIO", "write", "/dev/tty"), (ALLOW, "write", "/dev/ptmx")])


class Streams(FileTest):
    def test_pipes_carry_any_amount_and_stay_apart(self):
        text = "0123456789abcde\n" * 65536
        result = self.sandbox().run("sh", "-c", "cat; echo aside >&2", input=text)
        self.assertEqual((result.status, result.stdout == text, result.stderr),
                         (0, True, "aside\n"))

    def test_pipes_can_be_opened_by_name(self):
        result = self.sandbox().run(
            "sh", "-c", "cat /dev/stdin > /dev/stdout; echo aside > /dev/stderr", input="text\n")
        self.assertEqual((result.status, result.stdout, result.stderr), (0, "text\n", "aside\n"))

    def test_redirected_files_outside_the_policy_work_and_keep_their_order(self):
        text = "0123456789abcde\n" * 65536
        source, sink = self.world.outside_file(text), self.world.outside_file("old\n")
        script = "cat /dev/stdin; echo 1 > /dev/stderr; echo 2 > /dev/stdout; echo 3 >&2"
        with source.open() as stdin, sink.open("a") as out:
            self.assert_succeeds(
                self.sandbox().run("sh", "-c", script, stdin=stdin, stdout=out, stderr=out))
        self.assertTrue(sink.read_text() == f"old\n{text}1\n2\n3\n")

    def test_redirection_grants_nothing_more_on_its_file(self):
        path = self.world.outside_file("text\n")
        before = path.stat()
        script = "cat; echo changed > /dev/stdin; chmod 777 /dev/stdin; true"
        with path.open() as stdin:
            self.assert_succeeds(self.sandbox().run("sh", "-c", script, stdin=stdin), "text\n")
        self.assertEqual((path.read_text(), path.stat().st_mode), ("text\n", before.st_mode))
        with path.open("a") as stderr:
            self.assert_verdicts([(DENY, "read", path), (ALLOW, "write", "/dev/stderr")],
                                 stderr=stderr)

    def test_input_file_is_left_where_the_command_stopped(self):
        with self.world.outside_file("one\ntwo\n").open() as stdin:
            self.assert_succeeds(self.sandbox().run("sh", "-c", "read line", stdin=stdin))
            self.assertEqual(stdin.read(), "two\n")

    def test_closed_streams_are_harmless(self):
        self.assert_succeeds(self.sandbox().run("sh", "-c", "cat && echo text && touch ran",
                                                preexec_fn=lambda: os.closerange(0, 3)))
        self.assertTrue((self.workdir / "ran").exists())

    def test_reader_that_leaves_ends_the_writer(self):
        process = self.enterContext(self.sandbox().start_run("head", "-c", "1G", "/dev/zero"))
        process.stdout.read(1)
        process.stdout.close()
        self.assertEqual(process.wait(PATIENCE), 128 + signal.SIGPIPE)

    def test_output_that_cannot_be_written_is_a_failure(self):
        with open("/dev/full", "w") as full:
            result = self.sandbox().run("echo", "text", stdout=full)
        self.assertNotEqual(result.status, 0, result)
        self.assertIn("No space left", result.stderr)


class Endings(SystemTest):
    def started(self, script, start=None):
        process = (start or self.sandbox().start_run)("sh", "-c", script)
        self.assertEqual(next_line(process), "ready\n")
        return process

    def assert_no_writer_is_left(self, process):
        self.assertEqual(select.select([process.stdout], [], [], 0)[0], [process.stdout])
        self.assertEqual(process.stdout.read(), b"")

    def test_status_is_the_commands(self):
        for script, status in ("exit 0", 0), ("exit 255", 255), ("kill -KILL $$", 137):
            result = self.sandbox().run("sh", "-c", script)
            self.assertEqual((result.status, result.stdout, result.stderr), (status, "", ""))

    def test_failures_to_start_have_statuses_of_their_own_and_leave_stdout_alone(self):
        make(self.workdir, "data").chmod(0o644)
        for command, flags, status, saying in (
                ("true", ["--policy", "missing.yaml"], 125, "missing.yaml"),
                ("true", ["--workdir", "missing"], 125, "missing"),
                ("./data", [], 126, "./data"), ("missing", [], 127, "missing")):
            result = self.sandbox().run(command, flags=flags)
            self.assert_fails(result, saying, status)
            self.assertEqual(result.stdout, "")

    def test_signals_are_passed_on(self):
        for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1:
            process = self.started(f"trap 'exit 9' {number:d}; sleep 1000 & echo ready; wait")
            process.send_signal(number)
            self.assert_fails(finish(process), status=9)

    def test_leftovers_have_ended_when_osh_returns(self):
        with self.started("trap '' HUP TERM; setsid sleep 1000 & echo ready") as process:
            self.assertEqual(process.wait(PATIENCE), 0)
            self.assert_no_writer_is_left(process)

    def test_sandbox_ends_when_osh_is_killed(self):
        sandbox = self.sandbox()
        with self.started("trap '' HUP; echo ready; sleep 1000", sandbox.start_run) as process:
            process.kill()
            wait_until(lambda: sandbox.name not in self.osh.sandboxes(), "the sandbox to go")
            self.assert_no_writer_is_left(process)
