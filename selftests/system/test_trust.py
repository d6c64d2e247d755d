"""Real clients trust an inspected endpoint with no set-up, and cannot get the key behind it."""

import hashlib
import io
import json
import re
import tarfile
import zipfile
from pathlib import Path

from harness import Instance, SystemTest, endpoint, execute, network_policy, put, slow_in_guests
from harness.peers import HOST, NGINX_HTTP1, nginx

URL = "https://api.test/files"
GREETING = "hello from api.test\n"
HOST_BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")

JAVA = """
class Get {
    public static void main(String[] arguments) throws Exception {
        new java.net.URL(arguments[0]).openStream().transferTo(System.out);
    }
}
"""

STRICT_PYTHON = """
import ssl, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
print(urllib.request.urlopen("https://api.test/", context=context).read().decode(), end="")
"""


def tarball(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


class TrustTest(SystemTest):
    POLICY = network_policy(endpoint("api.test", protocol="rest", access="read-only"),
                            binaries=["/**"])

    def publish(self, files):
        """Serves FILES below URL."""
        def answer(exchange):
            body = files.get(exchange.argument)
            exchange.reply(body or b"", 404 if body is None else 200, "text/html")

        self.world.web.routes["files"] = answer
        self.addCleanup(self.world.web.routes.pop, "files")

    def assert_inspected(self, script, stdout):
        sandbox = self.sandbox()
        self.assert_succeeds(sandbox.run("sh", "-ec", script, policy=self.POLICY), stdout)
        sandbox.wait_for_event(action="allow", kind="http")


class Authority(TrustTest):
    def test_curl_needs_no_variable_and_fails_without_the_sandboxs_ca(self):
        self.assert_inspected("env -i curl -sS https://api.test/", GREETING)
        put(self.workdir / "server-ca.pem", self.world.authority.pem)
        self.assert_fails(self.sandbox().run("curl", "-sS", "--cacert", "server-ca.pem",
                                             "https://api.test/", policy=self.POLICY), status=60)

    def test_chain_passes_strict_verification(self):
        put(self.workdir / "strict.py", STRICT_PYTHON)
        self.assert_inspected(
            "openssl s_client -connect api.test:443 </dev/null >leaf.pem 2>/dev/null;"
            "openssl verify -x509_strict -check_ss_sig -auth_level 2 -purpose sslserver"
            " -verify_hostname api.test -trusted /run/osh/ca.pem leaf.pem;"
            "python3 strict.py", "leaf.pem: OK\n" + GREETING)

    def test_key_is_in_no_file_or_variable_that_a_sandbox_can_read(self):
        shell = self.sandbox(self.POLICY).exec_shell()
        self.addCleanup(shell.close)
        self.assert_succeeds(shell.run("curl -sS https://api.test/"), GREETING)

        def holding(label):
            return shell.run(
                f"grep -rlsa -D skip -e '-BEGIN.*{label}-' /run/osh /tmp /dev/shm ~ . "
                f"{self.osh.state} /proc/[0-9]*/environ /proc/[0-9]*/cmdline").stdout.split()

        self.assertIn("/run/osh/ca.pem", holding("CERTIFICATE"))
        self.assertEqual(holding("PRIVATE.KEY"), [])
        self.assertNotIn("osh-proxy", shell.run("cat /proc/[0-9]*/comm").stdout)


@slow_in_guests
class Resumption(SystemTest):
    def test_servers_session_is_resumed_only_for_the_name_that_it_proved(self):
        self.enterContext(nginx(self.world, self.workdir))
        self.world.dns.records["uncertified.test"] = self.world.addresses[HOST]
        sandbox = self.sandbox(network_policy(*(
            endpoint(host, NGINX_HTTP1, protocol="rest", access="read-only")
            for host in (HOST, "uncertified.test"))))

        def ask(host):
            return sandbox.exec("curl", "-fsS", f"https://{host}:{NGINX_HTTP1}/resumed")

        self.assertEqual([ask(HOST).stdout for _ in range(3)], [".\n", "r\n", "r\n"])
        self.assert_fails(ask("uncertified.test"), "502")


@slow_in_guests
class Clients(TrustTest):
    def test_git_with_and_without_variables(self):
        origin = self.world.directory("origin")
        execute("sh", "-ec", "git init -q; git -c user.name=a -c user.email=a@b commit -qm first"
                " --allow-empty; git update-server-info", cwd=origin).check()
        self.publish({str(path.relative_to(origin / ".git")): path.read_bytes()
                      for path in origin.glob(".git/**/*") if path.is_file()})
        self.assert_inspected(f"git clone -q {URL} a; env -i git clone -q {URL} b;"
                              "git -C a log --format=%s; git -C b log --format=%s",
                              "first\nfirst\n")

    def test_node(self):
        self.assert_inspected("""node -e 'fetch("https://api.test/").then(answer => answer.text())
            .then(text => process.stdout.write(text))'""", GREETING)

    def test_npm(self):
        manifest = {"name": "part", "version": "1.0.0"}
        self.publish({
            "part": json.dumps({"name": "part", "dist-tags": {"latest": "1.0.0"}, "versions": {
                "1.0.0": {**manifest, "dist": {"tarball": f"{URL}/part.tgz"}}}}).encode(),
            "part.tgz": tarball({"package/package.json": json.dumps(manifest),
                                 "package/index.js": "installed\n"}),
        })
        self.assert_inspected(f"npm install --silent --no-audit --registry {URL}/ part;"
                              "cat node_modules/part/index.js", "installed\n")

    def test_pip(self):
        wheel = "part-1-py3-none-any.whl"
        self.publish({
            "part/": f'<!DOCTYPE html><a href="../{wheel}">{wheel}</a>'.encode(),
            wheel: zipped({
                "part.py": "installed\n",
                "part-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: part\nVersion: 1\n",
                "part-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
                "part-1.dist-info/RECORD": ""}),
        })
        self.assert_inspected(f"python3 -m pip install -q -i {URL} -t . part; cat part.py",
                              "installed\n")

    def test_cargo(self):
        crate = tarball({"part-1.0.0/Cargo.toml": '[package]\nname = "part"\nversion = "1.0.0"\n',
                         "part-1.0.0/src/lib.rs": "installed\n"})
        self.publish({
            "config.json": json.dumps({"dl": URL}).encode(),
            "pa/rt/part": json.dumps({"name": "part", "vers": "1.0.0", "deps": [], "features": {},
                                      "cksum": hashlib.sha256(crate).hexdigest()}).encode(),
            "part/1.0.0/download": crate,
        })
        put(self.workdir / "src/lib.rs", "")
        put(self.workdir / "Cargo.toml", '[package]\nname = "a"\nversion = "1.0.0"\n'
            '[dependencies]\npart = { version = "1", registry = "test" }\n')
        # Debian 12's cargo still counts an index over plain HTTPS as unstable.
        self.assert_inspected(
            f"RUSTC_BOOTSTRAP=1 CARGO_REGISTRIES_TEST_INDEX=sparse+{URL}/ "
            "cargo -Z sparse-registry fetch; cat ~/.cargo/registry/src/*/part-1.0.0/src/lib.rs",
            "installed\n")

    def test_go(self):
        module = "module example.test/part\n"
        self.publish({
            "example.test/part/@v/v1.0.0.info": b'{"Version": "v1.0.0"}',
            "example.test/part/@v/v1.0.0.mod": module.encode(),
            "example.test/part/@v/v1.0.0.zip": zipped({"example.test/part@v1.0.0/go.mod": module}),
        })
        self.assert_inspected(f"GOPROXY={URL} GOSUMDB=off go mod download example.test/part@v1.0.0;"
                              "cat ~/go/pkg/mod/example.test/part@v1.0.0/go.mod", module)

    def test_java(self):
        put(self.workdir / "Get.java", JAVA)
        self.assert_inspected("env -i java Get.java https://api.test/", GREETING)

    def test_javas_store_holds_every_whole_certificate_of_the_bundle(self):
        whole = HOST_BUNDLE.read_text()
        cut_short = re.sub(r"\n.*\n.*\n-----END", "\n-----END", self.world.authority.pem)
        osh = self.enterContext(Instance(self.world))
        osh.environment["SSL_CERT_FILE"] = str(self.world.outside_file(cut_short + whole))
        sandbox = self.sandbox(self.POLICY, osh)
        listed = sandbox.exec("keytool", "-list", "-rfc", "-cacerts", "-storepass", "changeit")
        self.assert_succeeds(listed)

        def certificates(text):
            return set(re.findall("BEGINCERTIFICATE-+([^-]+)", "".join(text.split())))

        ours = sandbox.exec("cat", "/run/osh/ca.pem").stdout
        self.assertEqual(certificates(listed.stdout), certificates(whole + ours))
