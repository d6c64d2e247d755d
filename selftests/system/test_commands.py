"""The commands as a user types them: their output, their errors and their exit statuses."""

import json
import os
import re
import shutil

from harness import USER_ID, SystemTest, endpoint, execute, network_policy
from harness.commands import finish
from harness.settings import BUILD
from test_files import AS_USER, FileTest, file_policy, make, next_line

DEFAULT = file_policy()
NOT_UTF8 = os.fsdecode(b"\xff")


class Run(SystemTest):
    def test_sandbox_is_listed_only_while_its_command_runs(self):
        sandbox = self.sandbox()
        shell = sandbox.run_shell()
        wanted = {"state": "running", "backend": self.osh.backend, "lasting": False,
                  "uid": USER_ID, "workdir": str(self.workdir), "processes": 1}
        self.assertLessEqual(wanted.items(), self.osh.sandboxes()[sandbox.name].items())
        self.assertRegex(self.osh("ls").check().stdout,
                         rf"(?m)^{sandbox.name} +running +{self.osh.backend} .* {self.workdir}$")
        self.assert_fails(sandbox.run("true"), "exists already", 125)
        self.assert_succeeds(shell.close())
        self.assertNotIn(sandbox.name, self.osh.sandboxes())
        self.assert_succeeds(sandbox.run("true"))

    def test_policy_may_be_a_shipped_ones_name(self):
        self.assert_succeeds(self.sandbox().run("true", flags=["--policy", "default"]))
        self.assert_fails(self.sandbox().run("true", flags=["--policy", "defualt"]), "default", 125)

    def test_one_off_paths_are_relative_to_the_current_directory(self):
        path = self.world.outside_file("text\n")
        for flag, status in ("--read", 2), ("--write", 0):
            result = self.sandbox().run("sh", "-c", f"pwd; cat {path}; : >> {path}",
                                        cwd=path.parent,
                                        flags=["--workdir", self.workdir, flag, path.name])
            self.assertEqual((result.status, result.stdout), (status, f"{self.workdir}\ntext\n"))


class ExecAndRemove(SystemTest):
    def test_commands_share_the_sandbox_and_start_in_its_work_directory(self):
        sandbox = self.sandbox(DEFAULT)
        self.assert_fails(sandbox.exec("sh", "-c", "echo kept > /tmp/note; exit 4"), status=4)
        self.assert_succeeds(
            self.osh("exec", sandbox.name, "--env", "A=b", "--", "sh", "-c",
                     "cat /tmp/note; pwd; echo $A"), f"kept\n{self.workdir}\nb\n")
        self.assertEqual(self.osh.sandboxes()[sandbox.name]["state"], "idle")

    def test_removal_ends_commands_and_drops_private_files_only(self):
        sandbox = self.sandbox(DEFAULT)
        shell = sandbox.exec_shell()
        shell.run("touch work ~/private; ln -s $PWD ~/link").check()
        self.assert_succeeds(self.osh("rm", sandbox.name), "")
        self.assertNotEqual(shell.close().status, 0)
        self.assert_fails(sandbox.exec("true"), sandbox.name, 125)
        self.assertEqual(os.listdir(self.workdir), ["work"])
        self.assertEqual(list(self.osh.state.rglob("private")), [])
        sandbox.load(DEFAULT).check()
        self.assert_succeeds(sandbox.exec("sh", "-c", "ls -A ~"), "")

    def test_unknown_name_does_not_stop_the_removal_of_others(self):
        sandbox = self.sandbox(DEFAULT)
        self.assert_fails(self.osh("rm", "unknown", sandbox.name), "unknown", 1)
        self.assertNotIn(sandbox.name, self.osh.sandboxes())


class Load(SystemTest):
    def generation(self, sandbox):
        return self.osh.sandboxes()[sandbox.name]["generation"]

    def test_name_and_work_directory_default_to_the_files_stem_and_the_current_one(self):
        policy = make(self.workdir, "my.agent.yaml", content=b"version: 1\n")
        self.addCleanup(self.osh, "rm", "my.agent")
        self.assert_succeeds(self.osh(policy, program="osh-load", cwd=self.workdir), "")
        self.assert_succeeds(self.osh("exec", "my.agent", "--", "pwd"), f"{self.workdir}\n")

    def test_name_is_a_plain_word(self):
        before = self.osh.sandboxes().keys()
        for name in "", "..", "a/b", "-a", "a b", "a\x1b", "n" * 300:
            result = self.osh("default", "--name", name, program="osh-load", cwd=self.workdir)
            self.assert_fails(result, "letters, digits")
            self.assertNotIn("\x1b", result.stderr)
        self.assertLessEqual(self.osh.sandboxes().keys(), before)

    def test_new_file_rules_replace_the_old(self):
        first, second = self.world.outside_file("first\n"), self.world.outside_file("second\n")
        sandbox = self.sandbox(file_policy([first]))
        self.assertEqual(sandbox.exec("cat", first, second).stdout, "first\n")
        self.assert_succeeds(sandbox.load(file_policy([second])))
        self.assertEqual(sandbox.exec("cat", first, second).stdout, "second\n")
        self.assertEqual(self.generation(sandbox), 2)

    def test_failed_load_names_its_cause_and_leaves_the_old_policy(self):
        old, new = self.world.outside_file("old\n"), self.world.outside_file("new\n")
        sandbox = self.sandbox(file_policy([old]))
        signed = network_policy(endpoint("api.test", access="read-only", signing_service="s3",
                                         credential_signing="sigv4"))
        for policy, flags, cause in (
                (signed | file_policy([new]), [], "credential_signing"),
                (file_policy([new, "/missing"], landlock={"compatibility": "hard_requirement"}),
                 [], "/missing"),
                (file_policy([new, self.osh.state]), [], "state"),
                (file_policy([new], process={"run_as_user": str(USER_ID + 1)}), [], "identity"),
                (file_policy([new]), ["--workdir", new.parent], "another work directory")):
            self.assert_fails(sandbox.load(policy, *flags), cause)
            self.assertEqual(sandbox.exec("cat", old, new).stdout, "old\n", cause)
        self.assertEqual(self.generation(sandbox), 1)

    def test_failed_first_load_leaves_no_sandbox(self):
        sandbox = self.sandbox()
        self.assert_fails(sandbox.load(file_policy([self.osh.state])), "state")
        self.assertNotIn(sandbox.name, self.osh.sandboxes())


class Logs(FileTest):
    def deny(self, sandbox, path):
        self.assert_fails(sandbox.exec("cat", path), "Permission denied")
        return str(path)

    def targets(self, *arguments):
        return [event["target"] for event in self.osh.logs(*arguments, "--denied")]

    def test_filters_choose_by_sandbox_verdict_and_time(self):
        one, other = self.sandbox(DEFAULT), self.sandbox(DEFAULT)
        first, second, third = (self.deny(sandbox, self.world.outside_file())
                                for sandbox in (one, other, one))
        self.assert_succeeds(self.osh("rm", one.name))

        self.assertEqual(self.targets(one.name), [first, third])
        self.assertEqual(self.targets()[-3:], [first, second, third])
        self.assertIn(("config", "allow"), [(each["kind"], each["action"]) for each in one.logs()])
        last = one.logs("--denied")[-1]
        self.assertLessEqual({"time", "sandbox", "kind", "action", "binary", "pid", "target",
                              "rule", "reason", "count"}, last.keys())
        for since, targets in ((last["time"], [third]), ("1d", [first, third]),
                               ("2001-01-01", [first, third]), ("2999-01-01T00:00:00Z", [])):
            self.assertEqual(self.targets(one.name, "--since", since), targets, since)
        self.assertRegex(self.osh("logs", other.name, "--denied").stdout,
                         rf"^\S+Z {other.name} deny +file /usr/bin/cat\[\d+\] read {second} \(")

    def test_follow_prints_the_past_and_then_what_happens(self):
        sandbox = self.sandbox(DEFAULT)
        past = self.deny(sandbox, self.world.outside_file())
        follower = self.osh.start("logs", sandbox.name, "--denied", "--follow", "--json")
        self.addCleanup(finish, follower)
        self.addCleanup(follower.terminate)
        self.assertEqual(json.loads(next_line(follower))["target"], past)
        new = self.deny(sandbox, self.world.outside_file())
        self.assertEqual(json.loads(next_line(follower))["target"], new)

    def test_long_trail_is_printed_whole(self):
        root = self.world.directory("tree", USER_ID)
        paths = [str(root / str(number)) for number in range(1200)]
        sandbox = self.sandbox()
        self.answers([("mkdir", path) for path in paths], sandbox.run)
        self.assertEqual(self.targets(sandbox.name), paths)

    def test_hostile_bytes_in_a_path_or_a_binarys_name_stay_text(self):
        name = f"a\n2001-01-01 forged\x1b[2J\r\x9b\u202e{NOT_UTF8}"
        path = self.tree(name) / name
        binary = shutil.copy("/usr/bin/cat", self.workdir / name)
        sandbox = self.sandbox()
        self.assert_fails(sandbox.run(binary, path), "Permission denied")

        [event] = sandbox.logs("--denied")
        [line] = self.osh("logs", sandbox.name, "--denied").check().stdout.splitlines()
        for text in line, event["target"], event["binary"]:
            self.assertTrue(text.isascii() and text.isprintable(), text)
            self.assertIn(r"a\x0a2001-01-01 forged\x1b[2J", text)


class Doctor(SystemTest):
    def test_report_names_the_back_end_and_how_to_get_a_better_one(self):
        report = json.loads(self.osh("doctor", "--json").check().stdout)
        self.assertEqual([report[key] for key in ("kernel", "pid", "state_directory")],
                         [os.uname().release, self.osh.pid, str(self.osh.state)])
        text = self.osh("doctor").check().stdout
        self.assertRegex(text, rf"files +{report['backend']}")
        self.assertEqual("lsm=" in text, report["backend"] == "landlock", text)


class WithoutRoot(SystemTest):
    def as_user(self, *arguments):
        # The build directory may be closed to other users.
        osh = shutil.copy(BUILD / "bin/osh", self.world.directory("bin"))
        return execute(osh, *arguments, env=self.osh.environment, cwd=self.workdir, **AS_USER)

    def policy(self, text):
        return self.sandbox().policy_file(text)

    def test_lint_exits_0_for_a_valid_file_warnings_or_not_and_else_2(self):
        self.assert_succeeds(self.as_user("policy", "lint", self.policy(DEFAULT)))
        cannot_fetch = network_policy(endpoint("github.com", protocol="rest", access="read-only"),
                                      binaries=["/usr/bin/git"])
        warned = self.as_user("policy", "lint", self.policy(cannot_fetch))
        self.assert_succeeds(warned)
        self.assertIn("warning", warned.stderr)
        wrong = self.policy("version: 1\nfilesystem_policy:\n  read_onyl: [/usr]\n")
        self.assert_fails(self.as_user("policy", "lint", wrong), f"{wrong}:3:3: ", 2)
        self.assert_fails(self.as_user("policy", "lint", "missing.yaml"), "missing.yaml", 2)

    def test_explain_exits_0_to_allow_1_to_deny_and_2_on_error(self):
        ask = "policy", "explain", self.policy(network_policy(
            endpoint("api.test", protocol="rest", access="read-only"))), "--binary", "/usr/bin/curl"
        for question, status, answer in (
                (["--read", "/etc/hosts"], 0, "allow\nread_only /etc"),
                (["--write", "/etc/hosts"], 1, "deny\nread_only /etc"),
                (["--url", "https://api.test/"], 0, "allow\n"),
                (["--url", "https://api.test/", "--method", "POST"], 1, "deny\n"),
                (["--url", "not a url"], 2, "$"), (["--read", "/a", "--write", "/b"], 2, "$")):
            result = self.as_user(*ask, *question)
            self.assertEqual(result.status, status, result)
            self.assertTrue(re.match(answer, result.stdout), result)

    def test_user_outside_the_group_is_not_served(self):
        sandbox = self.sandbox(DEFAULT)
        for arguments, status in ((["run", "--", "touch", "ran"], 125),
                                  (["exec", sandbox.name, "--", "touch", "ran"], 125),
                                  (["rm", sandbox.name], 1), (["logs"], 1),
                                  (["daemon", "stop"], 1)):
            result = self.as_user(*arguments)
            self.assert_fails(result, "root", status)
            self.assertEqual(result.stdout, "")
        self.assertEqual(os.listdir(self.workdir), [])
        self.assert_succeeds(sandbox.exec("true"))

    def test_client_cannot_be_used_from_inside_a_sandbox(self):
        osh = shutil.copy(BUILD / "bin/osh", self.workdir)
        sandbox = self.sandbox()
        self.assert_fails(sandbox.run(osh, "rm", sandbox.name, flags=[
            "--env", "OSH_STATE_DIR", "--read", self.world.root]), status=1)
        self.assert_succeeds(sandbox.run(osh, "--version"))


class Arguments(SystemTest):
    def test_wrong_ones_are_named_on_stderr(self):
        for line, status, saying in (
                ("", 2, "usage"), ("rnu", 2, "rnu"), ("run", 125, "command"),
                ("run --polcy x -- true", 125, "--polcy"), ("run --policy", 125, "--policy"),
                ("run --env =x -- true", 125, "--env"),
                ("run --read /missing -- true", 125, "/missing"),
                ("run --allow https://api.test -- true", 125, "--allow"),
                ("exec", 125, "sandbox"), ("exec name", 125, "command"), ("rm", 2, "sandbox"),
                (f"exec {NOT_UTF8} -- true", 125, "UTF-8"), (f"rm {NOT_UTF8}", 1, "UTF-8"),
                ("ls extra", 2, "extra"), ("ls -xy", 2, "-x"), ("logs a b", 2, "one sandbox"),
                ("logs never-was", 1, "never-was"), ("logs --since soon", 2, "soon"),
                ("daemon", 2, "stop"), ("policy", 2, "usage"), ("policy lint", 2, "usage")):
            with self.subTest(line=ascii(line)):
                result = self.osh(*line.split(), cwd=self.workdir)
                self.assert_fails(result, saying, status)
                self.assertEqual(result.stdout, "")
        self.assert_fails(self.osh(program="osh-load"), "usage", 2)

    def test_every_command_has_help(self):
        names = re.findall(r"(?m)^  (\w+) ", self.osh("--help").check().stdout)
        self.assertLessEqual({"run", "exec", "ls", "rm", "logs", "policy", "doctor"}, set(names))
        for name in names:
            self.assertIn(f"usage: osh {name}", self.osh(name, "--help").check().stdout)
        self.assertIn("usage: osh-load", self.osh("--help", program="osh-load").check().stdout)
