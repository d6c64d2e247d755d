"""Who a sandbox that root starts runs as."""

import os
import pwd

from harness import USER_ID, SystemTest
from test_files import file_policy
from test_filesystems import mount

BY_FLAG, BY_POLICY, BY_SUDO, GROUP = range(USER_ID + 1, USER_ID + 5)


class Identity(SystemTest):
    def ids(self, **options):
        """The user and groups, as the sandbox reports them; its files must agree."""
        self.workdir.chmod(0o777)
        script = "mktemp -p .; id -u; id -G"
        name, *ids = self.sandbox().run("sh", "-c", script, **options).check().stdout.split()
        made = (self.workdir / name).stat()
        self.assertEqual([str(made.st_uid), str(made.st_gid)], ids[:2])
        return list(map(int, ids))

    def test_flag_beats_policy_which_beats_sudo_which_beats_the_owner(self):
        wishes = {"flags": ["--user", BY_FLAG],
                  "policy": file_policy(process={"run_as_user": str(BY_POLICY)}),
                  "env": {"SUDO_UID": str(BY_SUDO)}}
        for key, user in ("flags", BY_FLAG), ("policy", BY_POLICY), ("env", BY_SUDO):
            self.assertEqual(self.ids(**wishes), [user, user])
            del wishes[key]
        self.assertEqual(self.ids(), [USER_ID, USER_ID])

    def test_user_sandbox_and_sudo_from_root_choose_nobody_in_particular(self):
        policy = file_policy(process={"run_as_user": "sandbox", "run_as_group": "sandbox"})
        self.assertEqual(self.ids(policy=policy, env={"SUDO_UID": "0"}), [USER_ID, USER_ID])

    def test_user_may_be_a_name_and_come_with_a_group(self):
        nobody = pwd.getpwnam("nobody")
        self.assertEqual(self.ids(flags=["--user", "nobody"]), [nobody.pw_uid, nobody.pw_gid])
        self.assertEqual(self.ids(flags=["--user", f"{BY_FLAG}:{GROUP}"]), [BY_FLAG, GROUP])
        self.assertEqual(self.ids(policy=file_policy(process={"run_as_group": str(GROUP)})),
                         [USER_ID, GROUP])

    def test_root_is_refused_however_it_is_spelled(self):
        self.workdir.chmod(0o777)
        for user in "0", "root", f"{USER_ID}:0", f"{USER_ID}:root", "4294967296", "-1", "", "none":
            self.assert_fails(self.sandbox().run("touch", "ran", flags=["--user", user]),
                              "--user", 125)
        for key in "run_as_user", "run_as_group":
            for name in "root", "0":
                policy = file_policy(process={key: name})
                self.assert_fails(self.sandbox().run("touch", "ran", policy=policy), key, 125)
        self.assertEqual(os.listdir(self.workdir), [])

    def test_roots_group_is_not_taken_from_the_work_directory(self):
        os.chown(self.workdir, BY_FLAG, 0)
        self.assertEqual(self.ids(), [BY_FLAG, BY_FLAG])

    def test_user_with_no_account_gets_a_name_and_a_home(self):
        os.chown(self.workdir, BY_FLAG, BY_FLAG)
        self.assert_succeeds(self.sandbox().run("sh", "-c", "id -un && touch ~/file"), "sandbox\n")

    def test_user_who_cannot_write_the_work_directory_is_refused(self):
        self.assert_fails(self.sandbox().run("true", flags=["--user", BY_FLAG]), "--user", 125)
        self.assertEqual(self.workdir.stat().st_uid, USER_ID)
        self.assert_succeeds(self.sandbox().run("true", flags=["--user", USER_ID]))

    def test_grant_does_not_lend_roots_rights(self):
        closed = self.world.directory("closed")
        (path := closed / "file").write_text("text\n")
        closed.chmod(0o700)
        self.assert_fails(self.sandbox().run("cat", path, flags=["--read", path]))
        closed.chmod(0o755)
        self.assert_succeeds(self.sandbox().run("cat", path, flags=["--read", path]), "text\n")

    def test_grant_in_the_home_does_not_lend_roots_rights(self):
        (closed := self.world.home / "closed").mkdir(0o700)
        (path := closed / "file").write_text("text\n")
        self.assertNotEqual(self.sandbox().run("cat", path, flags=["--read", path]).status, 0)
        closed.chmod(0o755)
        self.assert_succeeds(self.sandbox().run("cat", path, flags=["--read", path]), "text\n")


class DedicatedAccount(SystemTest):
    def test_roots_work_directory_is_mapped_and_stays_roots(self):
        disk = mount(self, "ext4")
        for name in "work", "beside":
            (disk / name).mkdir()
            (disk / name / "file").write_text("old\n")
        shell = self.sandbox().run_shell(cwd=disk / "work", flags=["--write", disk / "beside"])
        self.addCleanup(shell.close)

        user = int(shell.run("id -u").check().stdout)
        self.assertNotIn(user, [account.pw_uid for account in pwd.getpwall()])
        self.assert_succeeds(shell.run("echo new >> file && touch made && stat -c %u file"),
                             f"{user}\n")
        self.assert_fails(shell.run("echo new >> ../beside/file"), "Permission denied")
        self.assert_fails(shell.run("chmod u+s made"), "not permitted")
        self.assertEqual((disk / "work/file").read_text(), "old\nnew\n")
        self.assertEqual({path.stat().st_uid for path in disk.rglob("*")}, {0})

    def test_filesystem_that_cannot_map_asks_for_a_user(self):
        workdir = mount(self, "ramfs", "mode=755")
        self.assert_fails(self.sandbox().run("true", cwd=workdir), "--user", 125)
        self.assertEqual(workdir.stat().st_uid, 0)
        os.chown(workdir, USER_ID, USER_ID)
        self.assert_succeeds(self.sandbox().run("true", cwd=workdir))
