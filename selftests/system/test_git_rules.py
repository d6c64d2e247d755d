"""Real git pushes to git-http-backend, judged by the refs that they change."""

import os
import random
import subprocess

from harness import (ECHO_PORT, USER_ID, SystemTest, endpoint, execute, network_policy,
                     slow_in_guests)

URL = "https://api.test/git/app.git"
GIT = "git -c user.name=agent -c user.email=agent@api.test"
CHANGE = f"git add . && {GIT} commit -q --allow-empty -m change"


@slow_in_guests
class GitRules(SystemTest):
    def serve(self, exchange):
        request = exchange.received
        path, _, query = request.path.removeprefix("/git").partition("?")
        output = subprocess.run(["git", "http-backend"], input=request.body, check=True, env={
            "PATH": "/usr/bin", "GIT_PROJECT_ROOT": str(self.root), "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "agent", "REQUEST_METHOD": request.method, "PATH_INFO": path,
            "QUERY_STRING": query, "CONTENT_TYPE": request.header("Content-Type") or "",
        }, stdout=subprocess.PIPE).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().splitlines())
        exchange.reply(body, content_type=fields["Content-Type"])

    def prepare(self, object_format="sha1", **rule):
        self.root = self.world.directory("git")
        self.remote = self.root / "app.git"
        init = f"git init -q -b main --object-format={object_format}"
        execute(*init.split(), "--bare", self.remote).check()
        execute("git", "-C", self.remote, "config", "receive.advertisePushOptions", "1").check()
        self.world.web.routes["git"] = self.serve
        self.addCleanup(self.world.web.routes.pop, "git")
        self.box = self.sandbox(network_policy(
            endpoint("api.test"), binaries=["/usr/bin/git"],
            osh={"git": [{"host": "api.test", "repositories": ["git/app"], **rule}]}))
        self.box.exec("sh", "-c", f"{init} app").check()
        self.assert_succeeds(self.shell(f"git remote add origin {URL} && {CHANGE}"))

    def shell(self, script):
        return self.box.exec("sh", "-c", f"cd app && {script}")

    def branches(self):
        return execute("git", "-C", self.remote, "for-each-ref",
                       "--format=%(refname:short)").check().stdout.split()

    def assert_refused(self, arguments, cause):
        self.assert_fails(self.shell(f"git push origin {arguments}"), "403")
        self.box.wait_for_event(kind="http", action="deny", reason=lambda text: cause in text)

    def test_only_listed_branches_are_pushed_and_none_is_deleted(self):
        self.prepare(push=["agent/*"], options=["ci.skip"])
        self.assert_refused("main main:agent/a", "pushing to refs/heads/main")
        self.assert_refused("-o merge main:agent/a", "push option merge")
        self.assertEqual(self.branches(), [])
        self.assert_succeeds(self.shell("git push -o ci.skip origin main:agent/a"))
        self.assert_refused(":agent/a", "deleting refs/heads/agent/a")
        self.assert_succeeds(self.shell(
            f"git clone -q --depth 1 -b agent/a {URL} ../shallow && cd ../shallow && {CHANGE} && "
            "git push origin HEAD:agent/b"))
        self.assertEqual(self.branches(), ["agent/a", "agent/b"])

    def test_a_listed_branch_is_deleted_under_sha256(self):
        self.prepare("sha256", push=["**"], delete=["agent/*"], deny=["main"])
        self.assert_refused("main", "denies pushing to refs/heads/main")
        self.assert_succeeds(self.shell("git push origin main:agent/a main:kept"))
        self.assert_succeeds(self.shell("git push origin :agent/a"))
        self.assertEqual(self.branches(), ["kept"])

    def test_a_large_push_is_judged_by_its_start_and_arrives_whole(self):
        self.prepare(push=["agent/*"])
        large = self.workdir / "app/large"
        large.write_bytes(random.Random(1).randbytes(8_000_000))
        os.chown(large, USER_ID, USER_ID)
        self.assert_succeeds(self.shell(CHANGE))
        self.assert_refused("main", "refs/heads/main")
        self.assert_succeeds(self.shell("git push origin main:agent/large"))
        self.assertEqual(self.branches(), ["agent/large"])
        self.assert_succeeds(execute("git", "-C", self.remote, "cat-file", "-s",
                                     "agent/large:large"), "8000000\n")

    def test_a_listed_host_carries_nothing_but_http(self):
        def echoed(osh):
            policy = network_policy(endpoint("api.test", ECHO_PORT), binaries=["/**"], osh=osh)
            return self.sandbox().run("bash", "-c", f"""
                exec 3<>/dev/tcp/api.test/{ECHO_PORT}
                printf '0020git-receive-pack /app.git\\0\\r\\n' >&3
                head -c 20 <&3""", policy=policy).stdout

        self.assertIn("receive-pack", echoed({}))
        self.assertNotIn("receive-pack", echoed({"git": [{"host": "api.test"}]}))
