"""Real tools work under the default policy, and an ordinary run logs no denial."""

from harness import USER_ID, SystemTest, execute, put, wait_until

PROGRAM = "#include <stdlib.h>\nint main(void) { free(malloc(1)); return 0; }\n"


class Tools(SystemTest):
    def assert_quiet(self, script, saying, **options):
        sandbox = self.sandbox()
        result = sandbox.run("sh", "-ec", script, **options)
        self.assert_succeeds(result)
        self.assertIn(saying, result.stdout, result)
        self.assertEqual(sandbox.logs("--denied"), [])

    def git_outside(self, script):
        return execute("sh", "-ec", script, user=USER_ID, cwd=self.workdir,
                       env={"HOME": str(self.world.home)}).check()

    def make_repository(self):
        self.in_home(".gitconfig", '[user]\n\tname = Ada\n\temail = ada@example.org\n'
                                   '[url "https://dummy-token@example.org"]\n\tinsteadOf = x:\n')
        self.git_outside("git init -q repo; cd repo; echo 1 > a; git add a; git commit -qm one")

    def test_git_commits_under_the_users_name_and_sees_no_other_setting(self):
        self.make_repository()
        self.assert_quiet("git switch -qc topic; echo 2 > a; git commit -qam two; git gc -q;"
                          "git worktree add -q inner; git config -l | grep token && exit 1;"
                          "git log -1 --format='%an %ae %s'",
                          "Ada ada@example.org two", cwd=self.workdir / "repo")

    def test_linked_worktree_commits_but_cannot_change_hooks_or_config(self):
        self.make_repository()
        self.git_outside("cd repo; git worktree add -q ../linked; git worktree add -q ../sibling")
        linked, git = self.workdir / "linked", self.workdir / "repo/.git"
        self.assert_quiet("echo 2 > a; git commit -qam two; git log -1 --format=%s", "two",
                          cwd=linked)
        guarded = [git / "config", git / "hooks/pre-commit", git / "worktrees/linked/commondir",
                   git / "worktrees/sibling/commondir", linked / ".git", git / "../a"]
        script = 'for path; do (echo >> "$path") 2>/dev/null && echo "$path"; done; :'
        self.assert_succeeds(
            self.sandbox().run("sh", "-c", script, "-", *guarded, git / "description", cwd=linked),
            f"{git}/description\n")

    def test_planted_git_file_opens_no_other_repository(self):
        self.make_repository()
        self.git_outside("cd repo; git worktree add -q ../linked; mkdir ../planted;"
                         "cp ../linked/.git ../planted")
        config = self.workdir / "repo/.git/config"
        self.assert_fails(self.sandbox().run("cat", config, cwd=self.workdir / "planted"),
                          "Permission denied")
        self.assert_succeeds(self.sandbox().run("cat", config, cwd=self.workdir / "linked"))

    def test_gcc_make_the_leak_checker_and_gdb(self):
        put(self.workdir / "a.c", PROGRAM)
        put(self.workdir / "Makefile",
            "all:\n\tgcc -g -fsanitize=address a.c -o checked\n\tgcc -g a.c -o plain\n")
        self.assert_quiet("make -s; ./checked; gdb -q -batch -ex 'break main' -ex run -ex c plain",
                          "exited normally")

    def test_cmake(self):
        put(self.workdir / "a.c", PROGRAM)
        put(self.workdir / "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.10)\nproject(a C)\nadd_executable(a a.c)\n")
        self.assert_quiet("cmake -B out; cmake --build out; out/a", "Built target a")

    def test_node_and_npm(self):
        put(self.workdir / "package.json", '{"dependencies": {"part": "file:part"}}')
        put(self.workdir / "part/package.json", '{"name": "part", "version": "1.0.0"}')
        put(self.workdir / "part/index.js", 'const os = require("os"); os.networkInterfaces();'
                                            "module.exports = os.userInfo().username;")
        self.assert_quiet("npm install --no-audit; node -p 'require(\"part\")'", "osh-test")

    def test_python_with_venv_and_multiprocessing(self):
        self.assert_quiet("python3 -m venv --without-pip v; v/bin/python -c "
                          "'import multiprocessing as m; print(m.Pool(2).map(abs, [-1, -2]))'",
                          "[1, 2]")

    def test_tmux_where_the_host_can_offer_unix_sockets(self):
        script = ("tmux -f /dev/null new -d 'tty > seen; tmux wait -S done; sleep 600';"
                  "tmux wait done; cat seen")
        if '"unix_sockets": true' in self.osh("doctor", "--json").stdout:
            self.assert_quiet(script, "/dev/pts/0", env={"LANG": "C.UTF-8"})
        else:
            self.assert_fails(self.sandbox().run("sh", "-ec", script, env={"LANG": "C.UTF-8"}),
                              "Permission denied")

    def test_routine_refusals_are_recorded_apart_from_denials(self):
        sandbox = self.sandbox()
        self.assert_fails(sandbox.run("ls", "/", "/boot"), "Permission denied")
        self.assertEqual([event["target"] for event in sandbox.logs("--denied")], ["/boot"])
        sandbox.wait_for_event(action="audit", kind="file", target="/")

    def test_toolchain_in_the_home_is_found_and_its_neighbours_stay_hidden(self):
        prefix = ".nvm/versions/node/v1"
        node = self.in_home(f"{prefix}/bin/node", '#!/bin/sh\ncat "${0%/*}/../lib/version"\n')
        node.chmod(0o755)
        self.in_home(f"{prefix}/lib/version", "the one in the home\n")
        token = self.in_home(f"{prefix}/credentials", "dummy\n")
        path = {"PATH": f"{node.parent}:/usr/bin"}
        self.assert_quiet("node", "the one in the home", env=path)
        self.assert_fails(self.sandbox().run("cat", token, env=path), "No such file")

    def test_commands_own_install_tree_is_readable(self):
        prefix = self.world.directory("prefix", USER_ID)
        tool = put(prefix / "bin/tool", '#!/bin/sh\ncat "${0%/*}/../$1"\n')
        tool.chmod(0o755)
        put(prefix / "share/data", "data\n")
        put(prefix / "private", "private\n")
        self.assert_succeeds(self.sandbox().run(tool, "share/data"), "data\n")
        self.assert_fails(self.sandbox().run(tool, "private"), "Permission denied")
        self.assert_fails(self.sandbox().run("sh", "-c", tool), "Permission denied")

    def test_guard_returns_when_the_host_replaces_the_config_during_a_command(self):
        self.make_repository()
        shell = self.sandbox().run_shell(cwd=self.workdir / "repo")
        self.addCleanup(shell.close)
        for value in "first", "second":
            self.git_outside(f"cd repo; git config test.key {value}")
            wait_until(lambda: shell.run("true >> .git/config").status != 0, "the guard")
            self.assert_succeeds(shell.run("git config test.key"), f"{value}\n")
