"""Load a policy, run a command under it, see what was denied."""

import json

from harness import CURL, SystemTest, endpoint, execute, network_policy

READ_ONLY_API = network_policy(endpoint("api.test", protocol="rest", access="read-only"))
DIRECT = network_policy(endpoint("direct.test"))
GREETING = "hello from api.test\n"
COULD_NOT_CONNECT = 7

OPENSSL = "/usr/bin/openssl"
OPENSSL_CLIENT = "openssl s_client -brief -verify_return_error -connect api.test:443"


class MainJob(SystemTest):
    def running_sandbox(self):
        sandbox = self.sandbox()
        shell = sandbox.run_shell()
        self.addCleanup(shell.close)
        return sandbox, shell

    def test_default_policy_refuses_connections(self):
        self.assert_fails(self.sandbox().run("curl", "-sS", "https://api.test/"),
                          status=COULD_NOT_CONNECT)
        self.assertEqual(self.world.servers.arrivals, [])
        self.assert_succeeds(
            execute("curl", "-sS", "--cacert", self.world.authority.path, "https://api.test/"),
            GREETING)

    def test_default_policy_refuses_a_file_outside_it(self):
        path = self.world.outside_file("secret\n")
        self.assert_fails(self.sandbox().run("cat", path), "Permission denied")
        self.assert_succeeds(self.sandbox().run("cat", path, flags=["--read", path]), "secret\n")

    def test_loaded_rule_takes_effect_on_a_running_process(self):
        sandbox, shell = self.running_sandbox()
        self.assert_fails(shell.run("curl -sS https://api.test/"), status=COULD_NOT_CONNECT)
        self.assert_succeeds(sandbox.load(READ_ONLY_API))
        self.assert_succeeds(shell.run("curl -sS https://api.test/"), GREETING)

    def test_read_only_rule_refuses_a_post_before_it_reaches_the_server(self):
        sandbox = self.sandbox(READ_ONLY_API)
        result = sandbox.exec("curl", "-sS", "-w", "%{stderr}%{http_code} %{content_type}",
                              "-d", "title=x", "https://api.test/issues")
        self.assert_succeeds(result)
        self.assertEqual(result.stderr, "403 application/json")
        refusal = json.loads(result.stdout)
        self.assertEqual([refusal[key] for key in ("error", "method", "path", "binary")],
                         ["policy_denied", "POST", "/issues", CURL])

        self.assert_succeeds(sandbox.exec("curl", "-sS", "https://api.test/issues"), GREETING)
        self.assertEqual([request.line for request in self.world.web.requests],
                         ["GET /issues HTTP/1.1"])

    def test_rule_admits_only_its_binaries(self):
        sandbox, shell = self.running_sandbox()
        self.assert_succeeds(sandbox.load(READ_ONLY_API))
        self.assert_fails(shell.run(OPENSSL_CLIENT), "Permission denied")
        self.assertEqual(self.world.servers.arrivals, [])

        self.assert_succeeds(sandbox.load(network_policy(
            endpoint("api.test", protocol="rest", access="read-only"), binaries=[OPENSSL])))
        self.assert_succeeds(shell.run(OPENSSL_CLIENT))

    def test_uninspected_endpoint_is_reached_directly(self):
        result = self.sandbox().run("curl", "-sS", "-o", "/dev/null", "-w",
                                    "%{local_port}\n%{certs}", "https://direct.test/",
                                    policy=DIRECT)
        self.assert_succeeds(result)
        self.assertIn(self.world.certificate.pem, result.stdout)
        # A relay would pass the certificate on too, but from a socket of its own.
        self.assertEqual([arrival.client_port for arrival in self.world.servers.arrivals],
                         [int(result.stdout.split()[0])])

    def test_inspected_endpoint_is_reached_through_the_proxy(self):
        result = self.sandbox().run("curl", "-sS", "-w", "%{certs}", "https://api.test/",
                                    policy=READ_ONLY_API)
        self.assert_succeeds(result)
        self.assertIn("BEGIN CERTIFICATE", result.stdout)
        self.assertNotIn(self.world.certificate.pem, result.stdout)

    def test_logs_show_each_denial_with_its_binary_after_a_restart(self):
        path = self.world.outside_file()
        osh = self.separate_instance()
        sandbox = self.sandbox(osh=osh)
        script = f"cat {path}; {OPENSSL_CLIENT}; curl -sS -d x https://api.test/issues"
        self.assert_succeeds(sandbox.run("sh", "-c", script, policy=READ_ONLY_API))
        denials = [
            sandbox.wait_for_event(action="deny", kind="file", binary="/usr/bin/cat",
                                   target=str(path)),
            sandbox.wait_for_event(action="deny", kind="net", binary=OPENSSL,
                                   target="api.test:443"),
            sandbox.wait_for_event(action="deny", kind="http", binary=CURL,
                                   target=lambda target: "POST" in target and "/issues" in target),
        ]

        self.assert_succeeds(osh("daemon", "stop"))
        stored = [(event["binary"], event["target"]) for event in sandbox.logs("--denied")]
        for denial in denials:
            self.assertIn((denial["binary"], denial["target"]), stored)

    def test_wrong_policy_file_leaves_the_one_in_force(self):
        sandbox = self.sandbox(READ_ONLY_API)
        before = self.osh.sandboxes()[sandbox.name]["generation"]
        wrong = sandbox.policy_file(
            "version: 1\n"
            "network_policies:\n"
            "  other:\n"
            "    binaries: [{path: /usr/bin/curl}]\n"
            "    endpoints: [{host: other.test, port: 443}]\n"
            "    endpoint: []\n")
        result = sandbox.load(wrong)
        self.assertNotEqual(result.status, 0, result)
        self.assertIn(f'{wrong}:6:5: unknown key "endpoint"', result.stderr)

        self.assertEqual(self.osh.sandboxes()[sandbox.name]["generation"], before)
        self.assert_succeeds(sandbox.exec("curl", "-sS", "https://api.test/"), GREETING)
        self.assert_fails(sandbox.exec("curl", "-sS", "https://other.test/"),
                          status=COULD_NOT_CONNECT)
