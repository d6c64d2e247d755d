"""Shows osh at work on real programs, against servers in a network namespace of their own."""

import argparse
import json
import shlex
import sys
import textwrap
from contextlib import closing
from pathlib import Path
from typing import Optional

from harness import CURL, Instance, Result, Sandbox, Shell, World, execute

READ_ONLY_POLICY = """\
version: 1
network_policies:
  api:
    endpoints:
      - { host: api.test, port: 443, protocol: rest, access: read-only }
    binaries:
      - { path: /usr/bin/curl }
"""

DIRECT_POLICY = """\
version: 1
network_policies:
  downloads:
    endpoints:
      - { host: direct.test, port: 443 }
    binaries:
      - { path: /usr/bin/curl }
"""


def styled(code: int, text: str) -> str:
    return f"\033[{code}m{text}\033[0m" if sys.stdout.isatty() else text


def heading(text: str) -> None:
    print("\n" + styled(1, text))


def show(prompt: str, command: str, output: str) -> None:
    print(f"\n   {styled(36, prompt)} {command}")
    if output.strip():
        print(textwrap.indent(output.rstrip(), "     "))


def expect(holds: bool, claim: str) -> None:
    if not holds:
        raise AssertionError(f"this did not hold: {claim}")
    print(f"   {styled(32, 'ok:')} {claim}")


class Demo:
    def __init__(self, sandbox: Sandbox, shell: Shell, host: str) -> None:
        self.sandbox = sandbox
        self.shell = shell
        self.host = host
        self.world = sandbox.osh.world
        self.secret = self.world.outside_file("a secret\n")

    def inside(self, line: str) -> Result:
        result = self.shell.run(line)
        show("sandbox$", line, result.stdout + result.stderr)
        return result

    def load(self, policy: Path) -> None:
        show("host#", f"cat {policy.name}", policy.read_text())
        result = self.sandbox.load(policy)
        show("host#", f"osh-load {policy.name} --name {self.sandbox.name}",
             result.stdout + result.stderr)
        expect(result.status == 0, "the policy is in force, and the shell was not restarted")

    def default_policy(self) -> None:
        heading("1. The default policy: no network, only system files and the work directory")
        result = self.inside(f"curl -sS https://{self.host}/zen")
        expect(result.status == 7 and not self.world.servers.arrivals, "curl cannot connect")
        result = self.inside(f"cat {self.secret}")
        expect(result.status != 0 and "Permission denied" in result.stderr,
               "a file outside the policy cannot be read, although this user owns it")

    def read_only_rule(self, policy: Optional[Path]) -> None:
        heading("2. A read-only rule, loaded into the running sandbox")
        self.load(policy or self.sandbox.policy_file(READ_ONLY_POLICY))
        result = self.inside(f"curl -sS https://{self.host}/zen")
        expect(result.stdout == f"hello from {self.host}\n", "GET works")

        result = self.inside(f"curl -sS -d title=oops https://{self.host}/issues")
        expect(result.stdout.startswith("{")
               and json.loads(result.stdout).get("error") == "policy_denied", "POST is refused")
        seen = [request.line for request in self.world.web.requests]
        expect(seen == ["GET /zen HTTP/1.1"], f"the server has seen only {', '.join(seen)}")

        self.world.forget_traffic()
        result = self.inside(f"openssl s_client -connect {self.host}:443 2>&1 | tail -n 1")
        expect("errno=13" in result.stdout and not self.world.servers.arrivals,
               "another binary still cannot connect (13 is EACCES)")

    def uninspected_endpoint(self) -> None:
        heading("3. An endpoint with no HTTP rules: the kernel decides, and nothing is in between")
        self.load(self.sandbox.policy_file(DIRECT_POLICY))
        self.world.forget_traffic()
        formats = shlex.quote(r"from port %{local_port}\n%{stderr}%{certs}")
        result = self.inside(f"curl -sS -w {formats} https://direct.test/ 2>certificates")
        expect(result.stdout.startswith("hello from direct.test\n"), "the request works")
        ports = [str(arrival.client_port) for arrival in self.world.servers.arrivals]
        expect(ports == result.stdout.split()[-1:],
               f"the server's peer was curl's own socket, port {', '.join(ports)}")

        fingerprint = ["openssl", "x509", "-noout", "-fingerprint", "-sha256", "-in"]
        result = self.inside(shlex.join([*fingerprint, "certificates"]))
        own = execute(*fingerprint, self.world.certificate.path).check()
        expect(result.stdout == own.stdout, "that is the server's own certificate")

    def denials(self) -> None:
        heading("4. What was denied, from the log in SQLite")
        denied = [("net", CURL, self.host), ("file", "/usr/bin/cat", str(self.secret)),
                  ("http", CURL, "/issues"), ("net", "/usr/bin/openssl", self.host)]
        for kind, binary, subject in denied:
            self.sandbox.wait_for_event(action="deny", kind=kind, binary=binary,
                                        target=lambda target: subject in target)
        result = self.sandbox.osh("logs", self.sandbox.name, "--denied")
        show("host#", f"osh logs {self.sandbox.name} --denied", result.stdout + result.stderr)
        lines = result.stdout.splitlines()
        expect(all(any(binary in line and subject in line for line in lines)
                   for _, binary, subject in denied), "each denial is there, with its binary")


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--policy", metavar="FILE", type=lambda path: Path(path).resolve(),
                        help="use this in step 2; it must give curl read-only access to "
                             "api.github.com, which the demo's server then stands in for")
    policy = parser.parse_args().policy
    if policy and not policy.is_file():
        parser.error(f"no file {policy}")

    try:
        with Instance(World()) as osh:
            heading(f"A shell in a sandbox, with files guarded by {osh.backend}")
            sandbox = Sandbox(osh, "demo")
            with closing(sandbox.run_shell()) as shell:
                show("host#", "osh run --name demo -- sh", "")
                demo = Demo(sandbox, shell, "api.github.com" if policy else "api.test")
                demo.default_policy()
                demo.read_only_rule(policy)
                demo.uninspected_endpoint()
                demo.denials()
    except (AssertionError, OSError) as error:
        print(f"\n{styled(31, 'The demo failed:')} {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    heading("Everything held. The sandbox, the daemon and the servers are gone.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
