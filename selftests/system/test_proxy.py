"""Inspected endpoints, as real clients meet them."""

import hashlib
import json
import os
import signal
from pathlib import Path

from harness import CURL, ECHO_PORT, SystemTest, endpoint, network_policy, wait_until
from harness.web import pattern

PYTHON = os.path.realpath("/usr/bin/python3")
READ_ONLY = {"protocol": "rest", "access": "read-only"}
FULL = {"protocol": "rest", "access": "full"}
SIZE = 3_000_000

# Requests are separated by "--next", and share connections where they can.
EACH = ["-sS", "-o", "/dev/null", "-w", "%{http_code} %{num_connects}\n"]

# Like many clients, http.client sends the whole body before it reads anything.
UPLOAD = f"""
import http.client, ssl
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
for path in "/echo/denied", "/echo/allowed":
    connection = http.client.HTTPSConnection("api.test", context=context)
    connection.request("PUT", path, bytes({SIZE}))
    print(connection.getresponse().read().decode())
"""

ECHO = f"""
import socket
with socket.create_connection(("shared-b.test", {ECHO_PORT})) as connection:
    connection.sendall(b"\\0ping")
    connection.shutdown(socket.SHUT_WR)
    print(connection.makefile("rb").read())
"""


def allowing(method, path):
    return {"protocol": "rest", "rules": [{"allow": {"method": method, "path": path}}]}


class Proxy(SystemTest):
    def statuses(self, policy, *requests):
        """Makes the requests with one curl, and gives the status and new connections of each."""
        arguments = [word for request in requests for word in ["--next", *EACH, *request]]
        result = self.sandbox().run("curl", *arguments[1:], policy=policy)
        self.assert_succeeds(result)
        return result.stdout.splitlines()

    def served(self):
        return [request.line.removesuffix(" HTTP/1.1") for request in self.world.web.requests]

    def proxy_pid(self, sandbox):
        """Makes a request, and finds the proxy that this started."""
        before = self.osh.proxies()
        self.assert_succeeds(sandbox.exec("curl", "-fsS", "https://api.test/"))
        (pid,) = self.osh.proxies() - before
        return pid

    def test_every_request_on_a_connection_is_judged_in_canonical_form(self):
        self.assertEqual(self.statuses(
            network_policy(endpoint("api.test", **allowing("GET", "/public/**"))),
            ["--path-as-is", "https://api.test/private/../public/%61?q=1"],
            ["--head", "https://api.test/public/b"],
            ["--path-as-is", "https://api.test/public/%2e%2e/private"],
        ), ["200 1", "200 0", "403 0"])
        self.assertEqual(self.served(), ["GET /public/a?q=1", "HEAD /public/b"])
        self.assertEqual([arrival.port for arrival in self.world.servers.arrivals].count(443), 1)

    def test_last_request_of_a_run_is_logged_without_its_query(self):
        sandbox = self.sandbox()
        self.assert_succeeds(sandbox.run("curl", "-fsS", "https://api.test/last?token=1",
                                         policy=network_policy(endpoint("api.test", **READ_ONLY))))
        sandbox.wait_for_event(action="allow", kind="http", binary=CURL, rule="test",
                               target="GET https://api.test/last")

    def test_plain_http_ipv6_and_address_literals_are_inspected(self):
        literal = self.world.addresses["other.test"][0]
        urls = ["http://api.test/", "https://ipv6.test/", f"https://{literal}/"]
        policy = network_policy(endpoint("api.test", 80, **READ_ONLY),
                                endpoint("ipv6.test", **READ_ONLY), endpoint(literal, **READ_ONLY))
        requests = [request for url in urls for request in ([url], ["-X", "DELETE", url])]
        self.assertEqual(self.statuses(policy, *requests), ["200 1", "403 0"] * 3)
        self.assertEqual(self.served(), ["GET /"] * 3)

    def test_one_name_cannot_borrow_the_rules_or_the_address_of_another(self):
        policy = network_policy(endpoint("api.test", **READ_ONLY), endpoint("other.test", **FULL))
        self.assertEqual(self.statuses(
            policy,
            ["-d", "x", "https://other.test/"],
            ["-d", "x", "-H", "Host: other.test", "https://api.test/"],
            ["-d", "x", "--connect-to", "::api.test:", "https://other.test/"],
        ), ["200 1", "403 1", "403 1"])
        self.assertEqual(self.served(), ["POST /"])

    def test_server_that_fails_verification_gets_no_request(self):
        sandbox = self.sandbox(network_policy(endpoint("untrusted.test", **READ_ONLY),
                                              endpoint("api.test", **READ_ONLY)))
        result = sandbox.exec("curl", "-sS", "-w", "\n%{http_code}\n", "https://untrusted.test/",
                              "https://api.test/")
        self.assertRegex(result.stdout, r"self-signed certificate.*\n502\nhello from api.test")
        self.assertEqual([request.server_name for request in self.world.web.requests], ["api.test"])
        sandbox.wait_for_event(action="deny", binary=CURL,
                               reason=lambda reason: "self-signed" in reason)

    def test_large_bodies_arrive_whole_in_both_directions(self):
        digest = hashlib.sha256(pattern(SIZE)).hexdigest()
        result = self.sandbox().run(
            "curl", "-sS", "-o", "body", f"https://api.test/bytes/{SIZE}",
            "--next", "-sS", "-w", "\n", "-T", "body", "https://api.test/echo",
            "--next", "-sS", "-T", "body", "-H", "Transfer-Encoding: chunked",
            "https://api.test/echo", policy=network_policy(endpoint("api.test", **FULL)))
        self.assert_succeeds(result)
        self.assertEqual([json.loads(line)["sha256"] for line in result.stdout.splitlines()],
                         [digest, digest])

    def test_refusal_is_readable_after_a_large_upload(self):
        result = self.sandbox().run(PYTHON, "-IS", "-c", UPLOAD, policy=network_policy(
            endpoint("api.test", **allowing("PUT", "/echo/allowed")), binaries=[PYTHON]))
        self.assert_succeeds(result)
        refusal, echo = map(json.loads, result.stdout.splitlines())
        self.assertEqual((refusal["error"], echo["size"]), ("policy_denied", SIZE))
        self.assertEqual(self.served(), ["PUT /echo/allowed"])

    def test_stream_survives_a_reload_only_if_it_is_still_allowed(self):
        for rules, rest in (FULL, b"\ndata: last\n\n"), (allowing("GET", "/other"), b"\n"):
            self.world.web.resume.clear()
            sandbox = self.sandbox(network_policy(endpoint("api.test", **READ_ONLY)))
            with sandbox.start_exec("curl", "-sN", "https://api.test/events/held") as curl:
                self.assertEqual(curl.stdout.readline(), b"data: first\n")
                self.assert_succeeds(sandbox.load(network_policy(endpoint("api.test", **rules))))
                self.world.web.resume.set()
                self.assertEqual(curl.stdout.read(), rest)
                self.assertEqual(curl.wait() == 0, rules is FULL)

    def test_direct_name_on_an_inspected_address_is_not_decrypted(self):
        policy = network_policy(endpoint("shared-a.test", **READ_ONLY), endpoint("shared-b.test"))
        result = self.sandbox().run(
            "curl", "-sS", "-d", "x", "https://shared-a.test/",
            "--next", "-sS", "-d", "x", "-w", "%{certs}", "https://shared-b.test/", policy=policy)
        self.assert_succeeds(result)
        self.assertIn("policy_denied", result.stdout)
        self.assertIn(self.world.certificate.pem, result.stdout)
        self.assertEqual([request.server_name for request in self.world.web.requests],
                         ["shared-b.test"])

    def test_other_protocols_cannot_pass_an_inspected_endpoint(self):
        for rules, expected in (READ_ONLY, "unsupported_l7_protocol"), ({}, "ping"):
            result = self.sandbox().run(PYTHON, "-IS", "-c", ECHO, policy=network_policy(
                endpoint("shared-b.test", ECHO_PORT, **rules), binaries=[PYTHON]))
            self.assert_succeeds(result)
            self.assertIn(expected, result.stdout)

    def test_proxy_has_no_rights_and_sees_three_files(self):
        sandbox = self.sandbox(network_policy(endpoint("api.test", **READ_ONLY)))
        process = Path(f"/proc/{self.proxy_pid(sandbox)}")
        status = {key: value.split() for key, _, value in
                  (line.partition(":") for line in (process / "status").read_text().splitlines())}
        self.assertNotIn("0", status["Uid"] + status["Gid"])
        self.assertEqual([status[key] for key in ("Groups", "NoNewPrivs", "Seccomp")],
                         [[], ["1"], ["2"]])
        self.assertEqual({int(status[key][0], 16) for key in status if key.startswith("Cap")}, {0})
        # The kernel gives these files to root when a process may not be dumped or traced.
        self.assertEqual((process / "mem").stat().st_uid, 0)
        self.assertEqual(
            sorted(name for _, _, names in os.walk(f"{process}/root/") for name in names),
            ["hosts", "resolv.conf", "urandom"])
        self.assertEqual({line.split()[5][:2] for line in
                          (process / "mountinfo").read_text().splitlines()}, {"ro"})

    def test_new_proxy_knows_the_names_that_a_dead_one_gave_out(self):
        sandbox = self.sandbox(network_policy(endpoint("api.test", **READ_ONLY)))
        pid = self.proxy_pid(sandbox)
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not Path(f"/proc/{pid}").exists(), "oshd to notice")
        address = self.world.addresses["api.test"][0]
        self.assert_succeeds(sandbox.exec("curl", "-sS", "--resolve", f"api.test:443:{address}",
                                          "https://api.test/"), "hello from api.test\n")
