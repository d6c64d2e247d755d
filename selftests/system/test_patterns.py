"""The `osh` key's rules for files and code, and file rules that change live."""

import os
import shutil

from harness import USER_ID, SystemTest, only_on, put

LOADER = "/lib64/ld-linux-x86-64.so.2"


def extended(**keys):
    return {"version": 1, "osh": keys}


def files(**lists):
    return {"version": 1, "filesystem_policy": {
        "include_workdir": True,
        "read_only": ["/usr", "/etc", "/proc", *map(str, lists.get("read_only", []))],
        "read_write": list(map(str, lists.get("read_write", [])))}}


class PatternTest(SystemTest):
    def shell(self, policy):
        self.box = self.sandbox(policy)
        shell = self.box.exec_shell()
        self.addCleanup(shell.close)
        return shell


@only_on("landlock")
class WithoutBpfLsm(SystemTest):
    def test_rules_that_need_it_are_refused_by_name(self):
        for key, rules in {
            "osh.files.deny": {"files": {"deny": ["**/.env"]}},
            "osh.files.by_binary": {"files": {"by_binary": [{"binaries": ["/usr/bin/cat"]}]}},
            "osh.exec": {"exec": {"deny": ["/usr/bin/id"]}},
            "osh.quarantine.paths": {"quarantine": {"paths": ["~/.ssh"]}},
        }.items():
            result = self.sandbox().run("true", policy=extended(**rules))
            self.assert_fails(result, f"{key} needs BPF-LSM", status=125)
            self.assertIn("lsm=", result.stderr)
        self.assert_succeeds(self.sandbox().run("true", policy=extended(limits={"pids": 64})))

    def test_file_rules_change_only_between_commands(self):
        path = self.world.outside_file()
        sandbox = self.sandbox(files())
        shell = sandbox.exec_shell()
        self.assert_fails(sandbox.load(files(read_only=[path])), "needs BPF-LSM")
        self.assert_fails(shell.run(f"cat {path}"), "Permission denied")
        shell.close()
        self.assert_succeeds(sandbox.load(files(read_only=[path])))
        self.assert_succeeds(sandbox.exec("cat", path), "outside\n")


@only_on("bpf-lsm")
class DenyGlobs(PatternTest):
    def test_glob_covers_every_depth_and_files_made_later(self):
        deep = self.workdir.joinpath(*["d"] * 100)
        put(deep / ".env")
        put(deep / ".envy", "fine\n")
        shell = self.shell(extended(files={"deny": ["**/.env", "/sandbox/**/*.{pem,key}"]}))
        for later in ".env", "a/b.pem", "c.key/inside":
            put(self.workdir / later)
        for path in deep / ".env", ".env", "a/b.pem", "c.key/inside":
            self.assert_fails(shell.run(f"read line < {path}"), "Permission denied")
        self.assert_succeeds(shell.run(f"cat {deep}/.envy"), "fine\n")
        self.box.wait_for_event(action="deny", kind="file", binary="/usr/bin/dash",
                                operation="read", target=str(self.workdir / ".env"),
                                reason="osh.files.deny covers this path")

    def test_denied_file_cannot_be_changed_or_given_another_name(self):
        put(self.workdir / ".env")
        put(self.workdir / "plain")
        shell = self.shell(extended(files={"deny": ["**/.env"]}))
        for command in ("chmod 600 {}", "touch -c -d 2001-01-01 {}", "echo x >> {}",
                        "ln {} linked", "ln -s {0} to{0} && cat to{0}",
                        "mv {0} moved && mv moved {0}", "rm {}"):
            self.assert_fails(shell.run(command.format(".env")), "Permission denied")
            self.assert_succeeds(shell.run(command.format("plain")))
        self.assertEqual((self.workdir / ".env").read_text(), "secret\n")
        self.box.wait_for_event(action="deny", operation="change-attributes",
                                target=str(self.workdir / ".env"))

    def test_rename_cannot_move_a_file_out_of_a_deny_rule(self):
        put(self.workdir / "conf/keys/a")
        put(self.workdir / "app/.env")
        shell = self.shell(extended(files={"deny": ["/sandbox/conf/*/a", "**/.env"]}))
        self.assert_fails(shell.run("mv conf other"), "Permission denied")
        self.assert_fails(shell.run("mv conf/keys keys"), "Permission denied")
        self.assert_succeeds(shell.run("mv conf/keys conf/still-covered && mv app renamed"))
        self.assert_fails(shell.run("cat conf/still-covered/a"), "Permission denied")
        self.assert_fails(shell.run("cat renamed/.env"), "Permission denied")

    def test_denied_path_in_the_home_is_reported_and_beats_a_grant(self):
        credentials = self.in_home(".aws/credentials")
        granted = files(read_only=["~/.aws/credentials"])
        self.assert_succeeds(self.sandbox().run("cat", credentials, policy=granted), "secret\n")
        for policy in extended(), granted:
            sandbox = self.sandbox()
            result = sandbox.run("cat", credentials,
                                 policy={**policy, "osh": {"files": {"deny": ["~/.aws"]}}})
            self.assert_fails(result, "Permission denied")
            sandbox.wait_for_event(action="deny", binary="/usr/bin/cat", target=str(credentials))


@only_on("bpf-lsm")
class ByBinary(PatternTest):
    def granted_shell(self, **paths):
        self.probe = self.world.program("code_probe")
        self.key = self.in_home(".ssh/key")
        shutil.copy("/usr/bin/true", self.workdir / "code")
        grant = {"binaries": [str(self.probe)], "read_only": ["~/.ssh/key"], **paths}
        return self.shell(extended(files={"by_binary": [grant]}))

    def test_grant_is_for_the_binary_alone(self):
        directory = self.world.directory("granted", USER_ID)
        shell = self.granted_shell(read_write=[str(directory)])
        other = put(self.world.home / ".ssh/other")
        self.assert_succeeds(
            shell.run(f"{self.probe} read {self.key} write {self.key} write {directory}/new "
                      f"child {self.key} child code read {other}"),
            "ok EACCES ok EACCES ok ENOENT")
        self.assert_fails(shell.run(f"cat {self.key}"), "Permission denied")
        self.assert_succeeds(shell.run(f"cp {self.probe} copy && ./copy read {self.key}"), "EACCES")
        self.assert_succeeds(shell.run(f"{LOADER} {self.probe} read {self.key}"), "EACCES")

    def test_foreign_code_and_the_grant_exclude_each_other(self):
        shell = self.granted_shell()
        for steps, outcome in {
            f"map /usr/bin/true read {self.key}": "ok ok",
            f"map code read {self.key}": "ok EACCES",
            f"protect code read {self.key}": "ok EACCES",
            f"read {self.key} map code": "ok EACCES",
            f"traced {self.key} traced code": "EACCES ok",
            f"trace {self.key} trace code": "EACCES ok",
        }.items():
            self.assert_succeeds(shell.run(f"{self.probe} {steps}"), outcome)
        library = shell.run("cp /usr/lib/x86_64-linux-gnu/libm.so.6 lib.so && "
                            f"LD_PRELOAD=./lib.so {self.probe} read {self.key}")
        self.assert_succeeds(library, "EACCES")
        self.box.wait_for_event(action="deny", target=str(self.key),
                                reason=lambda reason: "lost its by_binary grant" in (reason or ""))


@only_on("bpf-lsm")
class Exec(PatternTest):
    def test_denied_program_runs_by_no_route(self):
        probe = self.world.program("code_probe")
        self.assert_succeeds(self.sandbox().run(probe, "memfd", "/usr/bin/true"), "ok")
        shell = self.shell(extended(exec={"deny": ["/bin/true"]}))
        self.assert_fails(shell.run("/usr/bin/true"), "Permission denied", status=126)
        self.assert_fails(shell.run(f"{LOADER} /usr/bin/true"), "failed to map")
        self.assert_succeeds(shell.run(f"{probe} memfd /usr/bin/true"), "EACCES")
        self.assert_succeeds(shell.run(f"{LOADER} /usr/bin/echo ran"), "ran\n")
        self.box.wait_for_event(action="deny", kind="exec", binary="/usr/bin/dash",
                                target="/usr/bin/true")

    def test_only_listed_programs_run(self):
        for name in "listed/echo", "echo":
            put(self.workdir / name)
            shutil.copy("/usr/bin/echo", self.workdir / name)
        put(self.workdir / "script", "#!/bin/sh\necho ran\n").chmod(0o755)
        put(self.workdir / "listed/script", "#!/bin/sh\necho ran\n").chmod(0o755)
        shell = self.shell(extended(exec={
            "allow": ["/bin/sh", "/usr/bin/echo", LOADER, "/sandbox/listed/**"]}))
        for command in "/usr/bin/echo ran", "listed/echo ran", "listed/script":
            self.assert_succeeds(shell.run(command), "ran\n")
        for command in "/usr/bin/id", "./echo", "./script":
            self.assert_fails(shell.run(command), "Permission denied", status=126)
        for program in "/usr/bin/id", "./echo":
            self.assert_fails(shell.run(f"{LOADER} {program}"), "failed to map")


@only_on("bpf-lsm")
class LiveChanges(PatternTest):
    def test_access_is_given_and_taken_from_a_running_process(self):
        paths = [self.world.outside_file("secret\n"), self.in_home(".config/tool/settings")]
        directories = [path.parent for path in paths]
        shell = self.shell(files())

        def outcomes():
            return [shell.run(f"{command} {path}").status == 0
                    for path in paths for command in ("read line <", "echo secret >", "chmod 644")]

        self.assertEqual(outcomes(), [False] * 6)
        for policy, expected in [
            (files(read_only=directories), [True, False, False]),
            (files(read_write=directories), [True, True, True]),
            (files(), [False, False, False]),
            (files(read_only=directories), [True, False, False]),
            (files(read_write=directories) | extended(files={"deny": ["**/{file,settings}"]}),
             [False, False, False]),
        ]:
            self.assert_succeeds(self.box.load(policy))
            self.assertEqual(outcomes(), expected * 2, policy)

    def test_changed_rules_survive_a_restart_of_the_daemon(self):
        first, second = self.in_home(".first/file"), self.in_home(".second/file")
        osh = self.separate_instance()
        sandbox = self.sandbox(files(read_only=[first]), osh)
        shell = sandbox.exec_shell()
        self.addCleanup(shell.close)
        self.assert_succeeds(sandbox.load(files(read_only=[second])))
        os.kill(osh.pid, 9)
        self.assertEqual(osh.sandboxes()[sandbox.name]["state"], "running")
        self.assert_fails(shell.run(f"cat {first}"), "Permission denied")
        self.assert_succeeds(shell.run(f"cat {second}"), "secret\n")

    def test_failed_change_leaves_the_rules_in_force(self):
        granted, target = self.world.outside_file(), self.world.outside_file()
        shell = self.shell(files(read_only=[granted]))
        self.assert_succeeds(shell.run(f"ln -s {target.parent} planted"))
        self.assert_fails(self.box.load(files(read_only=["/sandbox/planted"])), "symlink")
        self.assert_succeeds(shell.run(f"cat {granted}"), "outside\n")
        self.assert_fails(shell.run(f"cat {target}"), "Permission denied")
