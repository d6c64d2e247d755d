"""What an earlier run or the host leaves behind neither widens nor breaks a later one."""

from pathlib import Path

from harness import USER_ID, Instance, SystemTest, execute, only_on, put, wait_until
from harness.namespaces import bind
from test_files import file_policy


def replace(path, text):
    """As editors and package managers save a file."""
    put(path.with_name("replacement"), text).rename(path)


class EarlierRun(SystemTest):
    def run_script(self, script, *flags, **options):
        return self.sandbox().run("sh", "-ec", script, flags=flags, **options)

    def test_closed_directory_does_not_hide_a_stricter_rule(self):
        tree = self.world.directory("tree", USER_ID)
        kept = put(tree / "inner/kept")
        flags = "--write", tree, "--read", kept
        self.assert_succeeds(self.run_script(f"chmod 0 {tree}/inner", *flags))
        self.assert_fails(self.run_script(f"chmod 755 {tree}/inner; echo > {kept}", *flags),
                          f"cannot apply the rule for {kept}", status=125)
        self.assertEqual(kept.read_text(), "secret\n")

    def test_link_does_not_make_a_read_only_path_writable(self):
        put(self.workdir / "vendor/lib/code")
        flags = "--read", "vendor", "--write", "out"
        self.assert_succeeds(self.run_script("ln -s vendor/lib out; ln -s . here"))
        self.assert_fails(self.run_script("echo > out/code", *flags))
        self.assertEqual((self.workdir / "vendor/lib/code").read_text(), "secret\n")
        self.assert_succeeds(self.run_script("echo > here/new", "--write", "here"))

    def test_link_is_noticed_under_another_spelling_of_its_directory(self):
        alias = self.world.directory("alias") / "link"
        alias.symlink_to(self.workdir)
        flags = "--write", alias / "out"
        self.assert_succeeds(self.run_script("echo > out/file", *flags))
        elsewhere = self.world.outside_file().parent
        self.assert_succeeds(self.run_script(f"rm -r out; ln -s {elsewhere} out"))
        self.assert_fails(self.run_script("true", *flags), "symlink", status=125)

    def test_work_directory_that_became_a_link_is_refused(self):
        sandbox = self.sandbox({"version": 1})
        self.assert_succeeds(sandbox.exec("true"))
        self.workdir.rmdir()
        self.workdir.symlink_to(self.world.outside_file().parent)
        self.assert_fails(sandbox.exec("cat", "file"), "has become a symlink", status=125)

    def test_kept_home_follows_a_tool_to_its_new_version(self):
        link = self.in_home(".local/bin/tool")
        for version in "1", "2":
            tool = self.in_home(f".local/share/tool/{version}", f"#!/bin/sh\necho {version}\n")
            tool.chmod(0o755)
            link.unlink()
            link.symlink_to(tool)
            self.assert_succeeds(self.sandbox().run("tool", flags=["--home", "upgraded"],
                                                    env={"PATH": str(link.parent)}), f"{version}\n")


class HostChanges(SystemTest):
    def shell(self, sandbox, **options):
        shell = sandbox.run_shell(**options)
        self.addCleanup(shell.close)
        return shell

    def test_sandbox_runs_on_when_granted_files_are_replaced(self):
        settings, config = self.in_home(".tool/settings"), put(self.workdir / ".git/config")
        sandbox = self.sandbox(file_policy([settings]))
        shell = sandbox.exec_shell()
        self.addCleanup(shell.close)
        replace(settings, "new\n")
        replace(config, "new\n")
        wait_until(lambda: shell.run("true >> .git/config").status != 0, "the guard")
        self.assert_succeeds(sandbox.exec("cat", settings, config), "new\nnew\n")
        self.assert_succeeds(shell.run("true"))

    def test_command_starts_in_a_work_directory_that_was_made_again(self):
        sandbox = self.sandbox({"version": 1})
        self.assert_succeeds(sandbox.exec("true"))
        self.workdir.rename(f"{self.workdir}-old")
        put(self.workdir / "file")
        self.assert_succeeds(sandbox.exec("cat", "file"), "secret\n")

    def test_generated_file_returns_when_the_host_replaces_its_own(self):
        # A copy in this run's own mounts stands for the host's directory.
        certificates = Path("/etc/ssl/certs")
        bind(self.world.directory("certs"), certificates)
        self.addCleanup(execute, "umount", "--lazy", certificates)
        bundle = put(certificates / "ca-certificates.crt")
        shell = self.shell(self.sandbox())
        same = f"cmp {bundle} /run/osh/ca-bundle.pem"
        self.assert_succeeds(shell.run(same))
        replace(bundle, "the host's new one\n")
        wait_until(lambda: shell.run(same).status == 0, "the generated bundle")

    @only_on("bpf-lsm")
    def test_granting_its_parent_leaves_the_work_directory_usable(self):
        project = self.in_home("src/project/file").parent
        sandbox = self.sandbox()
        shell = self.shell(sandbox, cwd=project)
        neighbour = put(project.parent / "neighbour")
        self.assert_fails(shell.run(f"cat {neighbour}"), "No such file")
        self.assert_succeeds(sandbox.load(file_policy(["~/src"])))
        self.assert_succeeds(shell.run(f"cat {neighbour} > file; cat file"), "secret\n")
        self.assert_fails(shell.run(f"echo > {neighbour}"), "Permission denied")


class Layouts(SystemTest):
    def test_refused_move_of_the_repository_is_logged(self):
        put(self.workdir / ".git/config")
        put(self.workdir / "other/config")
        sandbox = self.sandbox()
        self.assert_fails(sandbox.run("sh", "-ec", "mv other moved; mv .git gone"), ".git")
        self.assertEqual({(event["operation"], event["target"])
                          for event in sandbox.logs("--denied")},
                         {("rename", str(self.workdir / ".git"))})

    def test_toolchain_is_found_through_a_symlink_to_the_home(self):
        tool = self.in_home(".toolchain/bin/make", "#!/bin/sh\necho mine\n")
        tool.chmod(0o755)
        alias = self.world.directory("alias") / "home"
        alias.symlink_to(self.world.home)
        self.assert_succeeds(self.sandbox().run(
            "sh", "-c", "make", env={"PATH": f"{alias}/.toolchain/bin:/usr/bin"}), "mine\n")

    @only_on("bpf-lsm")
    def test_only_a_directory_can_be_set_group_id(self):
        script = "mkdir shared; chmod g+s shared; cp -a shared copy; stat -c %A copy"
        self.assertRegex(self.sandbox().run("sh", "-ec", script).check().stdout, "^d.....s")
        self.assert_fails(self.sandbox().run("sh", "-ec", "touch file; chmod g+s file"),
                          "not permitted")


class Devices(SystemTest):
    def test_gpu_nodes_are_granted_only_on_request(self):
        # This run's own /dev, with /dev/zero standing in for a GPU.
        devices = self.world.directory("dev")
        for name in "pts", "shm":
            (devices / name).mkdir()
        for name, minor in ("null", 3), ("urandom", 9):
            execute("mknod", "-m", "666", devices / name, "c", 1, minor).check()
        bind(devices, Path("/dev"))
        self.addCleanup(execute, "umount", "--lazy", "/dev")
        self.assert_fails(self.sandbox().run("true", flags=["--gpu"]), "no NVIDIA", status=125)

        execute("mknod", "-m", "666", "/dev/nvidia0", "c", 1, 5).check()
        use = "sh", "-c", "true <> /dev/nvidia0"
        self.assert_fails(self.sandbox().run(*use), "Permission denied")
        self.assert_succeeds(self.sandbox().run(*use, flags=["--gpu"]))


class FullDisk(SystemTest):
    def test_new_sandbox_is_refused_and_running_ones_go_on(self):
        osh = Instance(self.world)
        execute("mount", "-t", "tmpfs", "-o", "size=2m,mode=700", "state", osh.state).check()
        self.addCleanup(execute, "umount", "--lazy", osh.state)
        self.enterContext(osh)
        first = self.sandbox(osh=osh)
        shell = first.run_shell()
        self.addCleanup(shell.close)

        execute("dd", "if=/dev/zero", f"of={osh.state}/filler")
        for _ in range(2):
            self.assert_fails(self.sandbox(osh=osh).run("true"), "full", status=125)
        self.assert_fails(shell.run(f"cat {self.world.outside_file()}"), "Permission denied")

        (osh.state / "filler").unlink()
        self.assert_succeeds(self.sandbox(osh=osh).run("true"))
        first.wait_for_event(action="deny", binary="/usr/bin/cat")
