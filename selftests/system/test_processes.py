"""What a sandbox's processes are, and what they can do to others."""

import os
import resource
import signal

from harness import USER_ID, SystemTest, execute
from harness.commands import finish, start
from test_files import AS_USER, next_line

PROCESS_LIMIT = 2048
# A kernel can be built without these, and then answers as the filter does.
OPTIONAL_CALLS = {"io_uring_setup", "userfaultfd", "keyctl", "add_key", "fanotify_init",
                  "finit_module", "future"}


def pairs(text, separator=None):
    return {key: value.strip() for line in text.splitlines()
            for key, value in [line.split(separator, 1)]}


class ProcessTest(SystemTest):
    @property
    def probe(self):
        return self.world.program("process_probe")

    def inside(self, *group):
        return pairs(self.sandbox().run(self.probe, *group).check().stdout)

    def outside(self, *group):
        return pairs(execute(self.probe, *group, **AS_USER).check().stdout)


class Privileges(ProcessTest):
    def test_command_and_init_have_no_capability_and_can_gain_none(self):
        for process in "self", 1:
            status = pairs(self.sandbox().run("cat", f"/proc/{process}/status").check().stdout, ":")
            for key in "Uid", "Gid":
                self.assertEqual(status[key].split(), [str(USER_ID)] * 4)
            for key in "CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb":
                self.assertEqual(int(status[key], 16), 0, key)
            self.assertEqual((status["NoNewPrivs"], status["Seccomp"]), ("1", "2"))
            self.assertNotIn("0", status["Groups"].split())

    def test_root_cannot_be_taken(self):
        self.assertEqual(self.inside("become-root"),
                         {"setuid": "EPERM", "setgid": "EPERM", "setgroups": "EPERM", "stay": "ok"})

    def test_set_id_program_runs_as_its_caller(self):
        program = self.workdir / "id"
        execute("install", "-o", USER_ID + 1, "-m", "4755", "/usr/bin/id", program).check()
        self.assert_succeeds(self.sandbox().run(program, "-u"), f"{USER_ID}\n")
        self.assert_succeeds(execute(program, "-u", **AS_USER), f"{USER_ID + 1}\n")


class SystemCalls(ProcessTest):
    def test_unlisted_calls_do_not_exist(self):
        outside = self.outside("unlisted-calls")
        self.assertEqual(self.inside("unlisted-calls"), dict.fromkeys(outside, "ENOSYS"))
        self.assertLessEqual({name for name in outside if outside[name] == "ENOSYS"},
                             OPTIONAL_CALLS)

    def test_other_architectures_have_no_way_in(self):
        has_entry = self.outside("other-architectures")["i386"] == "ok"
        self.assertEqual(self.inside("other-architectures"),
                         {"native": "ok", "x32": "ENOSYS",
                          "i386": "ENOSYS" if has_entry else "absent"})

    def test_no_namespace_can_be_made(self):
        answers = self.inside("namespaces")
        self.assertEqual(answers, {**dict.fromkeys(answers, "EPERM"),
                                   "clone": "ok", "unshare": "ok"})

    def test_memory_files_and_nested_filters_work(self):
        self.assertEqual(self.inside("tool-calls"), {"memfd_create": "ok", "seccomp": "ok"})


class Neighbours(ProcessTest):
    def test_own_child_can_be_signalled_and_traced(self):
        answers = self.inside("reach-child")
        self.assertIn("ptrace", answers)
        self.assertEqual(answers, dict.fromkeys(answers, "ok"))

    def test_process_of_the_same_user_outside_is_out_of_reach(self):
        neighbour = start("cat", **AS_USER)
        self.addCleanup(finish, neighbour)
        self.assertLessEqual(set(self.inside("reach", neighbour.pid).values()), {"ESRCH", "ENOENT"})
        self.assertEqual(self.outside("reach", neighbour.pid)["signal"], "ok")

    def test_signal_to_everyone_finds_only_the_same_sandbox(self):
        neighbour = self.sandbox()
        self.addCleanup(neighbour.run_shell().close)
        self.assertEqual(self.inside("signal-everyone"), {"everyone": "ESRCH"})
        self.assert_succeeds(neighbour.exec(self.probe, "signal-everyone"), "everyone ok\n")

    def test_init_cannot_be_traced_read_or_limited(self):
        allowed = {name for name, answer in self.inside("reach", 1).items() if answer == "ok"}
        self.assertLessEqual(allowed, {"pidfd_open", "signal"})

    def test_init_outlives_every_signal(self):
        script = "for number in $(seq 64); do kill -$number 1; done 2>/dev/null; exit 7"
        self.assert_fails(self.sandbox().run("sh", "-c", script), status=7)

    def test_only_its_own_processes_and_ipc_objects_are_visible(self):
        self.assert_succeeds(self.sandbox().run("sh", "-c", "echo /proc/[0-9]*"),
                             "/proc/1 /proc/2\n")
        owner = self.sandbox()
        shell = owner.run_shell()
        self.addCleanup(shell.close)
        shell.run("ipcmk -Q").check()
        count = "grep", "-c", "", "/proc/sysvipc/msg"
        self.assert_succeeds(owner.exec(*count), "2\n")
        self.assert_succeeds(self.sandbox().run(*count), "1\n")

    def test_fork_loop_stops_at_the_limit_and_starves_no_other_sandbox(self):
        filler = self.sandbox().start_run(self.probe, "fill")
        self.addCleanup(finish, filler)
        # The probe itself and osh-init are the other two.
        self.assertEqual(next_line(filler), f"{PROCESS_LIMIT - 2} EAGAIN\n")
        self.assert_succeeds(self.sandbox().run("sh", "-c", "echo forked | cat"), "forked\n")


class Inheritance(ProcessTest):
    def environment(self, **options):
        return pairs(self.sandbox().run("env", **options).check().stdout, "=")

    def test_environment_is_clean(self):
        harmless = {"TERM": "vt100", "LANG": "C.UTF-8", "LC_TIME": "C", "TZ": "UTC"}
        private = dict.fromkeys(("API_KEY", "SSH_AUTH_SOCK", "HOME", "TERMINAL", "PATHS"), "dummy")
        seen = self.environment(env=harmless | private)
        self.assertLessEqual(harmless.items(), seen.items())
        self.assertNotIn("dummy", seen.values())
        self.assertNotIn("OSH_STATE_DIR", seen)
        self.assertEqual([seen[name] for name in ("HOME", "USER", "PWD")],
                         [str(self.world.home), "osh-test", str(self.workdir)])

    def test_named_variables_are_passed(self):
        seen = self.environment(env={"COPIED": "a b"},
                                flags=["--env", "COPIED", "--env", "SET=x=y", "--env", "EMPTY="])
        self.assertEqual([seen[name] for name in ("COPIED", "SET", "EMPTY")], ["a b", "x=y", ""])
        self.assert_fails(self.sandbox().run("true", flags=["--env", "UNSET"]), "UNSET", 125)

    def test_only_the_three_streams_are_inherited(self):
        secret = self.enterContext(self.world.outside_file().open())
        command = "ls", "/proc/self/fd"
        options = {"pass_fds": [secret.fileno()]}
        self.assert_succeeds(self.sandbox().run(*command, **options), "0\n1\n2\n3\n")
        self.assertEqual(len(execute(*command, **options).stdout.split()), 5)

    def test_umask_and_limits_are_the_callers_but_cores_are_off(self):
        def lower_limits():
            resource.setrlimit(resource.RLIMIT_NOFILE, (100, 200))

        self.assert_succeeds(
            self.sandbox().run("sh", "-c", "umask; ulimit -Sn; ulimit -Hn; ulimit -Hc",
                               umask=0o027, preexec_fn=lower_limits), "0027\n100\n200\n0\n")

    def test_no_signal_is_blocked_or_ignored(self):
        status = pairs(self.sandbox().run("cat", "/proc/self/status").check().stdout, ":")
        for key in "SigBlk", "SigIgn":
            self.assertEqual([number for number in signal.valid_signals()
                              if int(status[key], 16) >> number - 1 & 1], [], key)

    def test_arguments_arrive_byte_for_byte(self):
        words = ["", "a b", "--help", "\n", os.fsdecode(b"\xff"), "x" * 100000]
        script = "printf '%s\\0' \"$@\" > arguments"
        self.assert_succeeds(self.sandbox().run("sh", "-c", script, "sh", *words))
        self.assertEqual((self.workdir / "arguments").read_bytes().split(b"\0")[:-1],
                         list(map(os.fsencode, words)))
