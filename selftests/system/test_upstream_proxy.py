"""A host whose only way out is a corporate proxy."""

import base64
import json
import os
import select
import socket
from contextlib import suppress
from pathlib import Path

from harness import CURL, ECHO_PORT, Instance, endpoint, network_policy, slow_in_guests
from harness.certificates import create_authority, create_server
from harness.servers import echo_stream
from harness.web import pattern
from test_network_support import DENIED, NetworkTest, hello, outcome

PROXY, HTTP_PORT, HTTPS_PORT = "100.128.0.40", 3128, 3129
ORIGIN, GREETING_PORT = "127.0.0.40", 25  # on the servers' loopback, which only the proxy reaches
PASSWORD = "dummy-pa55:word"
AUTHORIZATION = "Basic " + base64.b64encode(f"agent:{PASSWORD}".encode()).decode()
REST = {"protocol": "rest", "access": "read-only"}
POSTGRES_WANTS_TLS = bytes.fromhex("0000000804d2162f")
SIZE = 1_000_000


class CorporateProxy:
    """Takes *.outside.test, which no nameserver knows, to the origin. Both have a private CA."""

    def __init__(self, world):
        self.world, self.targets = world, []
        keys = world.directory("keys")
        self.authority = create_authority(keys, "corporate CA")
        certificate = create_server(keys, "corporate", ["proxy.test", "*.outside.test"], [],
                                    self.authority)
        self.context = certificate.server_context
        world.add_hosts({"proxy.test": [PROXY], "alias.wild.test": [PROXY]})
        world.servers.tcp(PROXY, HTTP_PORT, self.serve)
        world.servers.tcp(PROXY, HTTPS_PORT, self.serve_tls)
        world.servers.tcp(ORIGIN, 443, world.web.tls(certificate))
        world.servers.tcp(ORIGIN, ECHO_PORT, echo_stream)
        world.servers.tcp(ORIGIN, GREETING_PORT, lambda client: client.sendall(b"220 ready"))

    def serve_tls(self, connection):
        with self.context.wrap_socket(connection, server_side=True) as secured:
            self.serve(secured)

    def serve(self, client):
        with client.makefile("rb", buffering=0) as stream:
            head = list(iter(lambda: stream.readline().decode().strip(), ""))
        if not head:
            return
        self.targets.append(head[0].split()[1])
        host, _, port = self.targets[-1].rpartition(":")
        if f"Proxy-Authorization: {AUTHORIZATION}" not in head:
            client.sendall(f"HTTP/1.1 407 {head[-1]}\r\n\r\n".encode())
        elif host == "banned.outside.test":
            client.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")
        else:
            address = self.world.addresses.get(host, [host])[0]
            with self.world.server_network.entered():
                server = socket.create_connection(
                    (ORIGIN if host.endswith(".outside.test") else address, int(port)))
            with server:
                client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
                self.relay({client: server, server: client})

    @staticmethod
    def relay(peers):
        while True:
            for source in select.select(list(peers), [], [])[0]:
                if not (data := source.recv(65536)):
                    return
                peers[source].sendall(data)


class UpstreamProxy(NetworkTest):
    corporate: CorporateProxy

    def setUp(self):
        if not hasattr(UpstreamProxy, "corporate"):
            UpstreamProxy.corporate = CorporateProxy(self.world)
        self.corporate.targets.clear()

    def configure(self, trusts=True, **fields):
        """Makes self.osh a new instance with these settings."""
        osh = self.enterContext(Instance(self.world))
        vars(self)["osh"] = osh
        osh.state.chmod(0o700)
        proxy = {"host": "proxy.test", "port": HTTP_PORT, "user": "agent", "password": PASSWORD}
        config = osh.state / "config.json"
        config.touch(0o600)
        config.write_text(json.dumps({
            "upstream_proxy": proxy | fields,
            **({"ca_file": str(self.corporate.authority.path)} if trusts else {})}))
        return config

    def assert_fetches(self):
        sandbox = self.sandbox(network_policy(endpoint("plain.outside.test"),
                                              endpoint("rest.outside.test", **REST)))
        for host, issuer in ("plain", "corporate CA"), ("rest", "osh sandbox CA"):
            result = sandbox.exec("curl", "-sSv", f"https://{host}.outside.test/bytes/{SIZE}")
            self.assertTrue(result.stdout == pattern(SIZE).decode(), result.stderr)
            self.assertIn(f"issuer: CN={issuer}", result.stderr)
        self.assertEqual(self.corporate.targets,
                         ["plain.outside.test:443", "rest.outside.test:443"])
        return sandbox

    def test_both_kinds_of_endpoint_chain_through_it_and_its_password_stays_outside(self):
        config = self.configure()
        sandbox = self.assert_fetches()
        self.assert_fails(sandbox.exec("curl", "-sS", "https://unlisted.outside.test/"))
        self.assertIn("policy_denied",
                      sandbox.exec("curl", "-sSd", "x", "https://rest.outside.test/").stdout)
        self.assertEqual(len(self.corporate.targets), 2)

        self.assert_fails(sandbox.exec("cat", config))
        doctor = self.osh("doctor").stdout
        self.assertIn(f"http://proxy.test:{HTTP_PORT}, with a password", doctor)
        shown = [doctor, self.osh("doctor", "--json"), sandbox.logs(), self.osh.daemon_log,
                 sandbox.exec("sh", "-c", "env; cat /run/osh/*"), self.world.web.requests]
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                if b"osh-proxy" in (line := path.read_bytes()):
                    shown.append(line)
        for secret in PASSWORD, AUTHORIZATION:
            self.assertNotIn(secret, str(shown))

    def test_it_may_speak_tls(self):
        self.configure(scheme="https", port=HTTPS_PORT)
        self.assert_fetches()

    def test_every_other_connection_goes_through_it_unless_it_is_bypassed(self):
        self.configure(bypass=["direct.test", "10.77.0.0/24"])
        service = self.host_probe().listen("127.0.0.1", 8240)
        hosts = ["a.outside.test", "ipv4.test", "100.128.0.12", "direct.test", "private.test"]
        probe = self.probe(*(endpoint(host, ECHO_PORT, protocol="tcp") for host in hosts[:2]),
                           *(endpoint(host, ECHO_PORT) for host in hosts[2:]),
                           endpoint("a.outside.test", GREETING_PORT),
                           endpoint("host.openshell.internal", 8240),
                           endpoint("*.wild.test", ECHO_PORT, allowed_ips=["100.128.0.17"]),
                           endpoint("b.outside.test", ECHO_PORT, allowed_ips=["100.128.0.17"]))
        for host in *hosts, "ranged.wild.test":
            self.assertTrue(probe.connect(host).echoes(), host)
        self.assertEqual(probe.connect("a.outside.test", GREETING_PORT).receive(9), b"220 ready")
        probe.connect("host.openshell.internal", 8240).send(b"own")
        self.assertEqual(service.accept().receive(3), b"own")
        self.assert_verdicts(probe, {("b.outside.test", ECHO_PORT): DENIED,
                                     ("a.outside.test", 443): DENIED})
        self.assertEqual(self.corporate.targets, [
            "a.outside.test:7", "ipv4.test:7", "100.128.0.12:7", "100.128.0.17:7",
            "a.outside.test:25"])
        self.assert_denials(probe.sandbox, {"b.outside.test:7": "allowed_ips cannot be checked"})

        for preamble in b"", POSTGRES_WANTS_TLS:
            for name, result in (b"a.outside.test", "done"), (b"c.outside.test", "ECONNRESET"):
                connection = probe.connect("a.outside.test")
                self.assertTrue(not preamble or connection.echoes(preamble))
                self.assertEqual(outcome(connection.echoes, hello(name)), result)
        self.assert_denials(probe.sandbox, {"c.outside.test:7": "TLS server name"})

    def test_sandbox_cannot_use_it_even_where_a_rule_lists_it(self):
        self.configure(bypass=["100.128.0.0/24"])
        hosts = ["proxy.test", "alias.wild.test", PROXY]
        sandbox = self.sandbox(network_policy(
            *({"host": host, "ports": [80, HTTP_PORT]} for host in hosts), binaries=[CURL]))
        for host in hosts:
            self.assert_fails(sandbox.exec("curl", "-sS", "-x", f"agent:{PASSWORD}@{host}:3128",
                                           "https://plain.outside.test/"))
        self.assertEqual(self.world.servers.arrivals, [])
        sandbox.wait_for_event(action="deny", reason=lambda text: "may not use it" in text)
        self.assert_succeeds(sandbox.exec("curl", "-sS", "http://proxy.test/"))

    def test_nor_can_it_use_one_that_runs_on_the_host(self):
        self.configure(host="127.0.0.1", port=8242)
        host = self.host_probe()
        proxy, other = host.listen("::", 8242), host.listen("::", 8243)
        probe = self.probe({"host": "host.openshell.internal", "ports": [8242, 8243]},
                           endpoint("100.128.0.1", 8242))
        for name in "host.openshell.internal", "100.128.0.1":
            outcome(probe.connect, name, 8242)
            self.assert_denials(probe.sandbox, {f"{name}:8242": "may not use it"})
        self.assertFalse(proxy.is_readable)
        probe.connect("host.openshell.internal", 8243).send(b"own")
        self.assertEqual(other.accept().receive(3), b"own")

    @slow_in_guests
    def test_each_failure_has_a_name(self):
        for fields, host, error, words in [
            ({"password": "dummy-wrong"}, "a", "upstream_proxy_authentication", "407"),
            ({}, "banned", "upstream_proxy_refused", "status 403"),
            ({"port": 3130}, "a", "upstream_proxy_unreachable", "Connection refused"),
            ({"scheme": "https", "port": HTTPS_PORT, "trusts": False}, "a",
             "upstream_proxy_unreachable", "certificate"),
        ]:
            with self.subTest(words):
                self.corporate.targets.clear()
                self.configure(**fields)
                host += ".outside.test"
                sandbox = self.sandbox()
                result = sandbox.run(
                    "curl", "-si", f"https://{host}/", f"http://{host}:7/",
                    policy=network_policy(endpoint(host, **REST), endpoint(host, ECHO_PORT)))
                for part in "HTTP/2 502", error, words:
                    self.assert_fails(result, saying=part)
                self.assert_denials(sandbox, {f"GET https://{host}/": words, f"{host}:7": words})
                self.assertNotIn("Basic", str([result, sandbox.logs()]))
                self.assertEqual(bool(self.corporate.targets), "unreachable" not in error)

    @slow_in_guests
    def test_bad_settings_stop_the_daemon_and_are_never_quoted(self):
        config = self.configure()
        good = config.read_text()
        for text, mode, owner, words in [
            (good, 0o640, 0, "others can read it"),
            (good, 0o600, 1, "root's"),
            (good.replace('"user"', '"usr"'), 0o600, 0, 'unknown key "upstream_proxy.usr"'),
            (good.replace("3128", '"3128"'), 0o600, 0, "port must be a number"),
            (good.replace("proxy.test", PASSWORD), 0o600, 0, "host must be a name"),
            (good.replace('"password":', '"password"'), 0o600, 0, "invalid JSON at line 1"),
            (good.replace(".pem", ".key"), 0o600, 0, "PEM certificates"),
        ]:
            config.write_text(text)
            config.chmod(mode)
            os.chown(config, owner, 0)
            result = self.osh("doctor")
            config.write_text(good)
            self.assert_fails(result, saying=words)
            self.assertNotIn(PASSWORD, str(result))
        self.assert_succeeds(self.osh("doctor"))
