"""Real clients reach real servers with no proxy setting, and only where a rule says."""

import shutil
import socket
import subprocess

from harness import (USER_ID, SystemTest, endpoint, execute, network_policy, put, slow_in_guests,
                     wait_until)
from harness.commands import start
from harness.settings import CACHE

AS_USER = {"user": USER_ID, "group": USER_ID, "extra_groups": []}
HOST, ADDRESS = "direct.test", "100.128.0.11"

JAVA = """
import java.io.FileInputStream;
import java.net.URL;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import javax.net.ssl.*;

class Get {
    public static void main(String[] arguments) throws Exception {
        KeyStore store = KeyStore.getInstance("PKCS12");
        store.load(null);
        store.setCertificateEntry("test", CertificateFactory.getInstance("X.509")
            .generateCertificate(new FileInputStream("ca.pem")));
        TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(store);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(null, trust.getTrustManagers(), null);
        HttpsURLConnection.setDefaultSSLSocketFactory(context.getSocketFactory());
        new URL(arguments[0]).openStream().transferTo(System.out);
    }
}
"""


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex((ADDRESS, port)) == 0


@slow_in_guests
class Clients(SystemTest):
    def serve(self, port, *command, **options):
        with self.world.server_network.entered():
            server = start(*command, stdout=subprocess.DEVNULL, **AS_USER, **options)
        self.addCleanup(server.communicate)
        self.addCleanup(server.terminate)

        def is_up():
            self.assertIsNone(server.poll(), server.poll() and server.stderr.read())
            return accepts(port)

        wait_until(is_up, f"{command[0]} to listen")

    def assert_needs_rule(self, port, binary, command, saying, opener=None, **fields):
        """Denied on the wrong port, and then allowed by a reload of the same sandbox."""
        def rule(listed_port):
            return network_policy(endpoint(HOST, listed_port, **fields), binaries=[binary])

        sandbox = self.sandbox(rule(port + 1))
        self.assert_fails(sandbox.exec(*command))
        sandbox.wait_for_event(action="deny", kind="net", target=f"{HOST}:{port}",
                               binary=lambda path: path.endswith(opener or binary))
        self.assert_succeeds(sandbox.load(rule(port)))
        result = sandbox.exec(*command)
        self.assert_succeeds(result)
        self.assertIn(saying, result.stdout, result)
        return sandbox

    def test_git_over_ssh(self):
        home = self.world.directory("sshd", USER_ID)
        execute("sh", "-ec", f"""
            ssh-keygen -q -t ed25519 -N '' -f host; ssh-keygen -q -t ed25519 -N '' -f user
            cp user {self.workdir}/key; echo "{HOST} $(cat host.pub)" > {self.workdir}/known
            git init -q repo; git -C repo -c user.name=a -c user.email=a@b commit -qm first \\
                --allow-empty""", cwd=home, **AS_USER).check()
        self.serve(2222, CACHE / "openssh-server/usr/sbin/sshd", "-Def", "/dev/null",
                   "-h", home / "host", "-o", f"ListenAddress={ADDRESS}:2222",
                   "-o", "StrictModes=no",
                   "-o", "PidFile=none", "-o", f"AuthorizedKeysFile={home}/user.pub")
        ssh = f"ssh -i {self.workdir}/key -o UserKnownHostsFile={self.workdir}/known"
        script = (f"git -c core.sshCommand='{ssh}' clone -q ssh://{HOST}:2222{home}/repo && "
                  "git -C repo log --format=%s")
        self.assert_needs_rule(2222, "/usr/bin/git", ["sh", "-c", script], "first", "/ssh")

    def test_psql_with_and_without_tls(self):
        programs = CACHE / "postgresql-15/usr/lib/postgresql/15/bin"
        data = self.world.directory("postgres", USER_ID)
        execute(programs / "initdb", "--no-sync", "--no-locale", "-A", "trust", "-U", "test", data,
                cwd=data, **AS_USER).check()
        put(data / "pg_hba.conf", "host all all all trust\n")
        put(data / "server.crt", self.world.certificate.pem)
        put(data / "server.key", self.world.certificate.key.read_text()).chmod(0o600)
        self.serve(5432, programs / "postgres", "-D", data, "-h", ADDRESS, "-k", "", "-l", "-F",
                   cwd=data)
        wait_until(lambda: execute("pg_isready", "-h", ADDRESS).status == 0, "PostgreSQL")

        def psql(settings):
            return ["psql", "-Atc", "select 'ssl ' || ssl from pg_stat_ssl "
                    "where pid = pg_backend_pid()", f"user=test dbname=postgres {settings}"]

        sandbox = self.assert_needs_rule(
            5432, "/usr/lib/postgresql/*/bin/psql",
            psql(f"host={HOST} sslmode=verify-full sslrootcert=/run/osh/ca-bundle.pem"),
            "ssl true", "/psql", protocol="tcp")
        self.assert_succeeds(sandbox.exec(*psql(f"host={HOST} sslmode=disable")), "ssl false\n")
        fronted = psql(f"host=other.test hostaddr={ADDRESS} sslmode=require")
        self.assert_fails(sandbox.exec(*fronted))
        sandbox.wait_for_event(action="deny", target="other.test:5432")

    def test_redis_cli(self):
        # The server is this same program under another name.
        self.serve(6379, "redis-server", "--bind", ADDRESS, "--protected-mode", "no", "--save", "",
                   executable="/usr/bin/redis-check-rdb", cwd=self.workdir)
        self.assert_needs_rule(6379, "/usr/bin/redis-cli", ["redis-cli", "-h", HOST, "ping"],
                               "PONG", protocol="tcp")

    def test_node(self):
        script = f"fetch('https://{HOST}/').then(answer => answer.text()).then(console.log)"
        self.assert_needs_rule(443, "/usr/bin/node", ["node", "-e", script], f"hello from {HOST}")

    def test_java(self):
        put(self.workdir / "Get.java", JAVA)
        shutil.copy(self.world.authority.path, self.workdir / "ca.pem")
        self.assert_needs_rule(443, "/usr/bin/java", ["java", "Get.java", f"https://{HOST}/"],
                               f"hello from {HOST}", "/java")
