"""What a sandbox can do to files, and what it sees of the host's."""

import itertools
import json
import os
import select
import socket
from pathlib import Path

from harness import PATIENCE, USER_ID, SystemTest, execute, only_on
from harness.commands import finish

ALLOW, DENY = "allow", "deny"
# Under Landlock, mounts do part of the work and bring their own errors.
VERDICTS = {"ok": ALLOW, **dict.fromkeys(("EACCES", "EPERM", "EROFS", "EBUSY", "EXDEV"), DENY)}
AS_USER = {"user": USER_ID, "group": USER_ID, "extra_groups": []}


def file_policy(read_only=(), read_write=(), **sections):
    return {"version": 1, **sections, "filesystem_policy": {
        "include_workdir": True,
        "read_only": ["/usr", "/lib", "/etc", "/proc", *map(str, read_only)],
        "read_write": list(map(str, read_write))}}


def make(root, *names, content=b"text\n"):
    """Makes files, or with a final slash directories, that only a policy can keep from the user."""
    for name in map(str, names):
        path = root / name
        missing = itertools.takewhile(lambda each: not each.exists(), (path, *path.parents))
        for each in reversed(list(missing)):
            if each is path and not name.endswith("/"):
                each.write_bytes(content)
            else:
                each.mkdir()
            os.chown(each, USER_ID, USER_ID)
            each.chmod(0o755)
    return root / names[0]


def probe_input(operations):
    return "".join("\t".join(map(str, operation)) + "\n" for operation in operations)


def next_line(process):
    if not select.select([process.stdout], [], [], PATIENCE)[0]:
        raise AssertionError(f"{process.args} prints nothing")
    return process.stdout.readline().decode()


def ask(probe, *operation):
    probe.stdin.write(probe_input([operation]).encode())
    return next_line(probe).strip()


class FileTest(SystemTest):
    """Operations are tuples of the words that file_probe reads."""

    @property
    def probe(self):
        return self.world.program("file_probe")

    def tree(self, *names):
        root = self.world.directory("tree", USER_ID)
        make(root, *names)
        return root

    def answers(self, operations, run=None, **options):
        run = run or self.sandbox().run
        lines = run(self.probe, input=probe_input(operations), **options).check().stdout.split()
        self.assertEqual(len(lines), len(operations))
        return lines

    def assert_verdicts(self, expected, run=None, **options):
        """Each of EXPECTED is a verdict or an errno's name, and then an operation."""
        answers = self.answers([operation for _, *operation in expected], run, **options)
        wrong = [f"{' '.join(map(str, operation))}: {answer}, not {wanted}"
                 for (wanted, *operation), answer in zip(expected, answers)
                 if wanted not in (answer, VERDICTS.get(answer))]
        if wrong:
            self.fail("\n".join(wrong))

    def denials(self, sandbox):
        return {(event["operation"], event["target"]) for event in sandbox.logs("--denied")
                if event["binary"] == str(self.probe) and event["pid"]}


class LinksAndRenames(FileTest):
    def test_file_gains_no_rights_from_a_new_name(self):
        root = self.tree("unlisted/file", "read/file")
        make(self.workdir, "own", "other", "directory/")
        expected = []
        for file in root / "unlisted/file", root / "read/file":
            expected += [(DENY, operation, file, "new")
                         for operation in ("link", "link-by-magic-link", "rename")]
            expected += [(DENY, "exchange", file, "own"), (DENY, "exchange", "own", file),
                         (DENY, "rename", "own", file), (DENY, "rename", file.parent, "new"),
                         (DENY, "link", "own", file.with_name("new"))]
        self.assert_verdicts(expected + [
            (ALLOW, "link", "own", "directory/link"),
            (ALLOW, "link-by-magic-link", "own", "directory/magic"),
            (ALLOW, "exchange", "other", "directory/link"),
            (ALLOW, "rename", "own", "directory/own"),
            (ALLOW, "rename", "directory", "moved"),
        ], policy=file_policy([root / "read"]))

    def test_links_and_renames_between_writable_roots_work_or_ask_for_a_copy(self):
        cache = self.tree("linked", "moved")
        wanted = ALLOW if self.osh.backend == "bpf-lsm" else "EXDEV"
        self.assert_verdicts([(wanted, "link", cache / "linked", "linked"),
                              (wanted, "rename", cache / "moved", "moved")],
                             policy=file_policy(read_write=[cache]))

    def test_symlink_is_judged_by_where_it_leads(self):
        root = self.tree("unlisted/file", "read/file", "write/file")
        (root / "unlisted/way-in").symlink_to(root / "write")
        expected = [(ALLOW, "write", root / "unlisted/way-in/file")]
        for name, read, write in (("unlisted", DENY, DENY), ("read", ALLOW, DENY),
                                  ("write", ALLOW, ALLOW)):
            expected += [(ALLOW, "symlink", name, root / name),
                         (read, "read", f"{name}/file"), (write, "write", f"{name}/file"),
                         (write, "chmod", f"{name}/file"), (write, "create", f"{name}/new"),
                         (ALLOW, "unlink", name)]
        self.assert_verdicts(expected, policy=file_policy([root / "read"], [root / "write"]))

    def test_magic_links_and_dots_lead_to_the_same_verdict(self):
        root = self.tree("unlisted/file", "write/file")
        expected = []
        for name, verdict in ("unlisted", DENY), ("write", ALLOW):
            expected += [(ALLOW, "enter", root / name)] + [
                (verdict, operation, path) for operation in ("read", "write") for path in (
                    "file", "/proc/self/cwd/file", f"/proc/self/root{root}/{name}/file",
                    f"/usr/..{root}/write/../{name}/file")]
        self.assert_verdicts(expected, policy=file_policy(read_write=[root / "write"]))

    def test_listed_symlink_grants_what_it_leads_to(self):
        root = self.tree("real/file", "beside")
        (root / "link").symlink_to("real")
        self.assert_verdicts([(ALLOW, "read", root / "link/file"), (DENY, "read", root / "beside"),
                              (DENY, "write", root / "link/file")],
                             policy=file_policy([root / "link"]))


class Paths(FileTest):
    def areas(self, *names):
        """The policy, and each of NAMES in three areas with its verdicts for read and write."""
        root = self.world.directory("tree", USER_ID)
        return file_policy([root / "read"], [root / "write"]), [
            (make(root, f"{area}/{name}"), read, write)
            for area, read, write in (("unlisted", DENY, DENY), ("read", ALLOW, DENY),
                                      ("write", ALLOW, ALLOW))
            for name in names]

    def test_depth_and_length_do_not_change_a_verdict(self):
        policy, files = self.areas(*("d/" * depth + "file" for depth in (25, 32, 33, 100, 300)),
                                   "/".join(["n" * 255] * 12))
        sandbox = self.sandbox()
        self.assert_verdicts([
            step for file, read, write in files for step in (
                (read, "read", file), (write, "write", file), (write, "chmod", file),
                (write, "create", file.with_name("new")), (write, "unlink", file))
        ], sandbox.run, policy=policy)
        shallow = {("read", str(file)) for file, read, _ in files
                   if read == DENY and len(str(file)) < 1000}
        self.assertLessEqual(shallow, self.denials(sandbox))

    def test_path_longer_than_the_kernel_takes_at_once_gets_the_same_verdict(self):
        half = "/".join(["n" * 255] * 12)
        policy, files = self.areas(f"{half}/")
        expected = []
        for directory, read, write in files:
            (way := self.world.directory("way") / "link").symlink_to(directory)
            make(way, f"{half}/file")
            expected += [(ALLOW, "enter", directory), (read, "read", f"{half}/file"),
                         (write, "write", f"{half}/file"), (write, "chmod", f"{half}/file")]
        self.assert_verdicts(expected, policy=policy)

    @only_on("bpf-lsm")
    def test_past_the_deepest_walk_access_is_denied_and_the_log_says_why(self):
        sandbox = self.sandbox()
        answers = self.answers([("mkdir", "d"), ("enter", "d")] * 4200, sandbox.run)
        self.assertGreater(answers.index("EACCES"), 2 * 4000)
        sandbox.wait_for_event(action="deny", reason=lambda reason: "limit" in (reason or ""))

    def test_rule_covers_whole_names_only(self):
        # The kernel compares names in pieces of 24 bytes.
        lengths = 1, 23, 24, 25, 47, 48, 49, 254, 255
        root = self.tree(*(f"{parity}/{'n' * length}/file" for length in lengths
                           for parity in (0, 1)))
        listed = [root / str(index % 2) / ("n" * length) for index, length in enumerate(lengths)]
        self.assert_verdicts([(ALLOW if file.parent in listed else DENY, "read", file)
                              for file in root.glob("*/*/file")], policy=file_policy(listed))

    def test_missing_path_is_skipped_by_default(self):
        root = self.tree("present", "beside")
        for sections in {}, {"landlock": {"compatibility": "best_effort"}}:
            self.assert_verdicts(
                [(ALLOW, "read", root / "present"), (DENY, "read", root / "beside"),
                 (DENY, "mkdir", root / "missing")],
                policy=file_policy([root / "missing", root / "present"], **sections))

    def test_missing_path_is_fatal_under_a_hard_requirement(self):
        root = self.world.directory("tree")
        for key in "read_only", "read_write":
            policy = file_policy(**{key: [root / key]},
                                 landlock={"compatibility": "hard_requirement"})
            self.assert_fails(self.sandbox().run("touch", key, policy=policy), str(root / key), 125)
            self.assertFalse((self.workdir / key).exists())
            make(root, f"{key}/")
            self.assert_succeeds(self.sandbox().run("touch", key, policy=policy))

    def test_missing_writable_directory_is_made_as_the_user(self):
        cache = self.tree("beside") / "cache/tool"
        self.assert_verdicts([(ALLOW, "create", cache / "new"), (DENY, "list", cache.parent)],
                             policy=file_policy(read_write=[cache]))
        self.assertEqual([path.stat().st_uid for path in (cache, cache.parent)], [USER_ID] * 2)

    def test_writable_root_is_refused_even_through_a_symlink(self):
        (link := self.world.directory("tree") / "link").symlink_to("/")
        for path in "/", "/.", link:
            self.assert_fails(self.sandbox().run("true", policy=file_policy(read_write=[path])),
                              status=125)
        self.assert_succeeds(self.sandbox().run("true", policy=file_policy([link])))


class MostSpecificRule(FileTest):
    def test_read_only_file_in_a_writable_directory_cannot_be_changed(self):
        kept = make(self.workdir, "AGENTS.md", "other", "spare")

        def attacks(verdict, name):
            return [(verdict, "append", name), (verdict, "truncate", name),
                    (verdict, "chmod", name), (verdict, "link", name, f"{name}.link"),
                    (verdict, "exchange", "spare", name), (verdict, "rename", "spare", name),
                    (verdict, "unlink", name)]

        self.assert_verdicts([(ALLOW, "read", kept), (DENY, "rename", kept, "moved"),
                              *attacks(DENY, kept), *attacks(ALLOW, "other")],
                             policy=file_policy([kept]))
        self.assertEqual(kept.read_text(), "text\n")

    def test_writable_file_in_a_read_only_directory_can_change_but_not_go(self):
        root = self.tree("file", "other")
        self.assert_verdicts([(ALLOW, "append", root / "file"), (ALLOW, "truncate", root / "file"),
                              (DENY, "append", root / "other"), (DENY, "unlink", root / "file"),
                              (DENY, "rename", root / "file", root / "moved")],
                             policy=file_policy([root], [root / "file"]))

    def test_directory_above_a_stricter_rule_cannot_be_moved(self):
        kept = make(self.workdir, "a/b/kept/file", "a/free/file", "spare/").parent
        self.assert_verdicts([
            step for name in ("a", "a/b", "a/b/kept") for step in (
                (DENY, "rename", name, "moved"), (DENY, "exchange", name, "spare"),
                (DENY, "exchange", "spare", name))
        ] + [(ALLOW, "create", "a/b/new"), (ALLOW, "rename", "a/free", "a/moved"),
             (DENY, "write", kept / "file")], policy=file_policy([kept]))

    def test_writable_rule_between_does_not_free_a_directory_to_move(self):
        kept = make(self.workdir, "a/b/kept", "a/free/")
        self.assert_verdicts([(DENY, "rename", "a/b", "a/c"), (DENY, "rename", "a", "moved"),
                              (ALLOW, "rename", "a/free", "a/moved")],
                             policy=file_policy([kept], [kept.parent]))

    def check_rules_follow_replaced_files(self, sandbox, start):
        granted = self.tree("file", "beside") / "file"
        kept = make(self.workdir, "kept", "free")
        run = start(sandbox, file_policy([granted, kept]))
        for path in granted, kept:
            path.rename(path.with_name("old"))
            make(path.parent, "new").rename(path)
        self.assert_verdicts([(ALLOW, "read", granted), (DENY, "read", granted.with_name("old")),
                              (DENY, "write", kept), (ALLOW, "write", "free")], run)

    def test_rule_follows_the_name_when_the_host_replaces_a_file_between_commands(self):
        def load(sandbox, policy):
            sandbox.load(policy).check()
            return sandbox.exec

        self.check_rules_follow_replaced_files(self.sandbox(file_policy()), load)

    @only_on("bpf-lsm")
    def test_rule_follows_the_name_when_the_host_replaces_a_file_during_a_command(self):
        def run_shell(sandbox, policy):
            self.addCleanup(sandbox.run_shell(policy=policy).close)
            return sandbox.exec

        self.check_rules_follow_replaced_files(self.sandbox(), run_shell)


class PlantedSymlinks(FileTest):
    def test_link_left_by_one_run_gives_the_next_no_grant(self):
        secrets = self.tree("keys/file")
        self.assert_verdicts([(ALLOW, "symlink", "cache", secrets)])
        for key in "read_only", "read_write":
            for name in "cache", "cache/keys":
                policy = file_policy(**{key: [self.workdir / name]})
                self.assert_fails(self.sandbox().run("true", policy=policy), "symlink", 125)
        self.sandbox().run("true", policy=file_policy(read_write=[self.workdir / "cache/new"]))
        self.assertEqual(os.listdir(secrets), ["keys"])
        self.assert_verdicts([(ALLOW, "read", "cache/keys/file")], policy=file_policy([secrets]))

    def test_link_in_place_of_a_git_guard_gives_no_grant(self):
        secrets = self.tree("file")
        self.assert_verdicts([(ALLOW, "mkdir", "planted"),
                              (ALLOW, "symlink", "planted/hooks", secrets),
                              (ALLOW, "symlink", "planted/config", secrets / "file")])
        (self.workdir / "planted").rename(self.workdir / ".git")
        self.assert_verdicts([(DENY, "read", ".git/config"), (DENY, "read", ".git/hooks/file"),
                              (ALLOW, "create", ".git/index")])

    def test_link_in_a_kept_home_does_not_steer_a_later_mount(self):
        granted = make(self.world.home, "steered/tool/file").parent
        victim = self.tree("file")
        sandbox = self.sandbox(file_policy())
        self.assert_verdicts([(ALLOW, "symlink", granted.parent, victim)], sandbox.exec)
        sandbox.load(file_policy([granted]))
        self.assertEqual(os.listdir(victim), ["file"])
        self.assert_verdicts([(DENY, "read", victim / "file"), (ALLOW, "list", ".")], sandbox.exec)


class View(FileTest):
    def test_scratch_directories_are_private_to_each_run(self):
        for directory in "/tmp", "/var/tmp", "/dev/shm":
            ours = make(Path(directory), f"osh-test-{self.workdir.name}")
            self.addCleanup(ours.unlink)
            theirs = ours.with_suffix(".inside")
            for _ in range(2):
                self.assert_verdicts([("ENOENT", "read", ours), (ALLOW, "create", theirs)])
            self.assertFalse(theirs.exists())
            self.assert_verdicts([(ALLOW, "read", ours), (DENY, "write", ours)],
                                 flags=["--read", ours])

    def test_run_holds_only_generated_files_which_cannot_change(self):
        listing = self.sandbox().run("ls", "-A", "/run", flags=["--read", "/run"])
        self.assert_succeeds(listing, "osh\n")
        self.assert_verdicts([(DENY, "create", "/run/new")] + [
            step for path in ("/run/osh/ca.pem", "/etc/hosts", "/etc/resolv.conf", "/etc/passwd")
            for step in ((ALLOW, "read", path), (DENY, "write", path))])

    def test_home_is_private_and_grants_show_through_it(self):
        home = self.world.home
        make(home, ".ssh/key", ".config/tool/settings", ".config/other", ".cache/tool/")
        self.assert_verdicts([
            ("ENOENT", "read", home / ".ssh/key"), ("ENOENT", "read", home / ".config/other"),
            (ALLOW, "read", home / ".config/tool/settings"),
            (DENY, "write", home / ".config/tool/settings"),
            (DENY, "chmod", home / ".config/tool/settings"),
            (DENY, "create", home / ".config/tool/new"),
            (ALLOW, "create", home / ".config/private"), (ALLOW, "create", home / "private"),
            (ALLOW, "create", home / ".cache/tool/shared"),
        ], policy=file_policy(["~/.config/tool"], ["~/.cache/tool"]))
        self.assertEqual([(home / name).exists() for name in (
            ".cache/tool/shared", ".config/private", "private")], [True, False, False])

    def test_grant_above_the_home_does_not_uncover_it(self):
        key = make(self.world.home, ".ssh/key")
        self.assert_verdicts([("ENOENT", "read", key), (ALLOW, "read", self.world.outside_file())],
                             flags=["--read", self.world.root])

    def test_work_directory_in_the_home_keeps_its_path(self):
        project = make(self.world.home, "code/project/", "code/other/file")
        self.assert_verdicts([(ALLOW, "create", project / "new"), ("ENOENT", "list", "../other")],
                             cwd=project)
        self.assertTrue((project / "new").exists())

    def test_root_and_home_are_work_directories_only_when_listed(self):
        for directory in Path("/"), self.world.home:
            flags = ["--user", USER_ID, "--workdir", directory]
            self.assert_fails(self.sandbox().run("true", flags=flags), "work directory", 125)
        self.assert_succeeds(self.sandbox().run("pwd", flags=[*flags, "--write", directory]),
                             f"{directory}\n")

    def test_state_is_hidden_whatever_the_policy_says(self):
        bait = make(self.osh.state, "bait")
        self.addCleanup(bait.unlink)
        for flag in "--read", "--write":
            self.assert_verdicts([(DENY, "list", self.osh.state), (DENY, "read", bait),
                                  (ALLOW, "read", self.world.outside_file())],
                                 flags=[flag, self.world.root])
            for path in self.osh.state, bait:
                self.assert_fails(self.sandbox().run("true", flags=[flag, path]), "state", 125)

    def test_devices_are_harmless_ones_only(self):
        self.assert_verdicts([(ALLOW, "write", "/dev/null"), (ALLOW, "read", "/dev/zero"),
                              (ALLOW, "read", "/dev/urandom"), (DENY, "write", "/dev/urandom"),
                              (DENY, "list", "/dev"), (DENY, "write", "/proc/self/oom_score_adj")])


class SafeDefaults(FileTest):
    def git_attacks(self, verdict):
        make(self.workdir, ".git/config", ".git/hooks/pre-commit", ".git/HEAD", "spare")
        return [(ALLOW, "read", ".git/config"), (ALLOW, "write", ".git/HEAD"),
                (ALLOW, "create", ".git/index.lock"), (ALLOW, "create", ".git/config.lock"),
                (ALLOW, "rename", ".git/index.lock", ".git/index"),
                (verdict, "append", ".git/config"), (verdict, "write", ".git/hooks/pre-commit"),
                (verdict, "chmod", ".git/hooks/pre-commit"), (verdict, "create", ".git/hooks/new"),
                (verdict, "rename", ".git/config.lock", ".git/config"),
                (verdict, "rename", ".git/hooks", ".git/old"), (verdict, "rename", ".git", "old")]

    def test_git_hooks_and_config_are_read_only(self):
        self.assert_verdicts(self.git_attacks(DENY))

    def test_git_hooks_and_config_are_writable_when_listed(self):
        self.assert_verdicts(self.git_attacks(ALLOW), flags=["--write", ".git"])

    def test_git_file_of_a_worktree_cannot_be_pointed_elsewhere(self):
        make(self.workdir, ".git", "spare", content=b"gitdir: /nowhere\n")
        self.assert_verdicts([(ALLOW, "read", ".git"), (DENY, "write", ".git"),
                              (ALLOW, "write", "spare"), (DENY, "rename", "spare", ".git")])

    @only_on("bpf-lsm")
    def test_repository_cannot_be_given_hooks_or_config_that_it_lacks(self):
        make(self.workdir, ".git/config", ".git/HEAD")
        # git takes hooks and config from the directory that commondir names.
        self.assert_verdicts([(DENY, "mkdir", ".git/hooks"), (DENY, "create", ".git/commondir"),
                              (ALLOW, "mkdir", ".git/refs")])

    @only_on("landlock")
    def test_hooks_or_config_that_a_repository_lacked_are_set_aside(self):
        git = make(self.workdir, ".git/", ".git/config", ".git/HEAD")
        script = ("mkdir .git/hooks .git/refs; while [ -e .git/hooks ]; do :; done;"
                  "echo ../evil > .git/commondir; chmod 500 .git")
        self.assert_succeeds(self.sandbox().run("sh", "-c", script))
        self.assertEqual(sorted(name.rpartition("-")[0] or name for name in os.listdir(git)),
                         ["HEAD", "commondir.set-aside-by-osh", "config", "hooks.set-aside-by-osh",
                          "refs"])

    def test_set_id_bits_and_capabilities_cannot_be_set(self):
        make(self.workdir, "file")
        self.assert_verdicts([(DENY, "set-capability", "file")] + [
            (verdict, operation, path, mode)
            for verdict, mode in ((DENY, "4755"), (DENY, "2755"), (ALLOW, "1755"))
            for operation, path in (("chmod", "file"), ("fchmod", "file"), ("create", "created"),
                                    ("mknod", "node"), ("create-unnamed", "."))])


class Reports(FileTest):
    def test_denial_names_the_process_as_the_host_knows_it(self):
        path = self.world.outside_file()
        sandbox = self.sandbox()
        process = sandbox.start_run(self.probe)
        self.addCleanup(finish, process)
        self.assertEqual(ask(process, "read", path), "EACCES")
        event = sandbox.wait_for_event(action="deny", kind="file", operation="read",
                                       target=str(path), binary=str(self.probe))
        self.assertEqual(Path(f"/proc/{event['pid']}/exe").readlink(), self.probe)

    def test_relative_path_is_reported_in_full(self):
        root = self.tree("a/file", "b/")
        sandbox = self.sandbox()
        self.assert_verdicts([(ALLOW, "enter", root / "b"), (DENY, "read", "../a/file")],
                             sandbox.run)
        self.assertEqual(self.denials(sandbox), {("read", str(root / "a/file"))})

    def test_allowed_and_missing_files_are_not_denials(self):
        sandbox = self.sandbox()
        self.assert_verdicts([(ALLOW, "create", "new"), (ALLOW, "read", "/etc/passwd"),
                              ("ENOENT", "read", self.world.root / "missing")], sandbox.run)
        self.assertEqual(sandbox.logs("--denied"), [])

    def test_flood_of_one_denial_is_counted_and_does_not_hide_another(self):
        root = self.tree("common", "rare")
        flood = [("read", root / "common")] * 1000
        sandbox = self.sandbox()
        self.answers([*flood, ("read", root / "rare"), *flood], sandbox.run)
        events = sandbox.logs("--denied")
        self.assertEqual([sum(event["count"] for event in events if event["target"] == str(path))
                          for path in (root / "common", root / "rare")], [2000, 1])


class UnixSockets(FileTest):
    @property
    def governed(self):
        return json.loads(self.osh("doctor", "--json").check().stdout)["unix_sockets"]

    def reach(self, verdict, stream, datagram):
        return [(verdict, "connect", stream), (verdict, "connect-datagram", datagram),
                (verdict, "send", datagram), (verdict, "send-from-pair", datagram)]

    def test_own_sockets_work_where_doctor_says_so(self):
        verdict = ALLOW if self.governed else DENY
        expected = [(ALLOW, "stream-pair")]
        for prefix in "", "/tmp/", f"@{self.workdir.name}-":
            expected += [(verdict, "listen", f"{prefix}s"), (verdict, "receive", f"{prefix}d"),
                         *self.reach(verdict, f"{prefix}s", f"{prefix}d")]
        self.assert_verdicts(expected)

    def test_sockets_outside_are_denied_even_in_a_writable_directory(self):
        pairs = [(f"{prefix}s", f"{prefix}d") for prefix in (
            f"{self.workdir}/", f"{self.tree('file')}/", f"@{self.workdir.name}-")]
        for pair in pairs:
            for name, kind in zip(pair, (socket.SOCK_STREAM, socket.SOCK_DGRAM)):
                server = self.enterContext(socket.socket(socket.AF_UNIX, kind))
                server.bind(name.replace("@", "\0"))
                if name[0] != "@":
                    os.chown(name, USER_ID, USER_ID)
                if kind == socket.SOCK_STREAM:
                    server.listen()
        sandbox = self.sandbox()
        for verdict, run, options in (DENY, sandbox.run, {}), (ALLOW, execute, AS_USER):
            self.assert_verdicts([step for pair in pairs for step in self.reach(verdict, *pair)],
                                 run, **options)
        if self.governed:
            self.assertLessEqual({("connect", f"unix:{stream}") for stream, _ in pairs},
                                 self.denials(sandbox))

    def test_sockets_of_another_sandbox_are_denied(self):
        verdict = ALLOW if self.governed else DENY
        names = "socket", f"@{self.workdir.name}"
        owner = self.sandbox()
        server = owner.start_run(self.probe)
        self.addCleanup(finish, server)
        for name in names:
            self.assertEqual(VERDICTS[ask(server, "listen", name)], verdict)
        self.assert_verdicts([(DENY, "connect", name) for name in names])
        self.assert_verdicts([(verdict, "connect", name) for name in names], owner.exec)
