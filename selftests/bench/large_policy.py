"""What a thousand rules cost a reload, and a connect from deep in a tree of processes."""

import shutil
import time
from pathlib import Path
from statistics import median
from typing import Iterator

from harness import ECHO_PORT, USER_ID, Sandbox, World, endpoint, execute, network_policy
from harness.commands import Argument, finish, start
from network import HOST, ROUNDS
from rows import Row, interleave
from turn import osh_turn

RULES = 1000
TOOLS = 50
ANCESTORS = 20
PORT = 5002
RESOLVED = ["api.test", "other.test", "shared-a.test", "shared-b.test", "ipv4.test"]


def _policy(client: Path) -> str:
    """Every fourth rule is inspected, and the rules are spread over fifty lists of binaries."""
    def rule(key: str, host: str, port: int, binary: Argument, more: str = "") -> str:
        return (f"  {key}:\n    endpoints:\n      - {{ host: {host}, port: {port}{more} }}\n"
                f"    binaries:\n      - {{ path: {binary} }}\n")

    hosts = RESOLVED + [f"service-{number}.example.org" for number in range(RULES)]
    return "".join([
        "version: 1\nnetwork_policies:\n", rule("measured", HOST, PORT, client),
        *(rule(f"rule_{number}", host, 443, client.with_name(f"tool-{number % TOOLS}"),
               "" if number % 4 else ", access: read-only")
          for number, host in enumerate(hosts[:RULES - 1]))])


def reload(world: World) -> Iterator[Row]:
    samples = []
    with osh_turn(world) as osh:
        sandbox = Sandbox(osh, "bench")
        file = sandbox.policy_file(_policy(world.program("bench-stream")))
        sandbox.load(file).check()
        shell = sandbox.exec_shell()
        shell.run(f"getent hosts {' '.join(RESOLVED)}").check()
        for _ in range(ROUNDS):
            began = time.perf_counter()
            sandbox.load(file).check()
            samples.append((time.perf_counter() - began) * 1e3)
        shell.close()
    yield Row("1,000 rules, from file to enforced", "ms", median(samples), "limit", 20, ("<=", 1))


def revocation(world: World) -> Iterator[Row]:
    """From before osh-load starts, so the kernel's part is less than this."""
    allowing = network_policy(endpoint("direct.test", ECHO_PORT), binaries=["/**"])
    idle = f"exec <>/dev/tcp/direct.test/{ECHO_PORT}; echo; read; echo $EPOCHREALTIME"
    samples = []
    with osh_turn(world) as osh:
        sandbox = Sandbox(osh, "bench")
        revoking = sandbox.policy_file({"version": 1})
        for _ in range(ROUNDS):
            sandbox.load(allowing).check()
            client = sandbox.start_exec("bash", "-c", idle)
            assert client.stdout and client.stdout.readline(), "the client did not connect"
            began = time.time()
            sandbox.load(revoking).check()
            samples.append((float(finish(client).stdout) - began) * 1e3)
    yield Row("from osh-load to a revoked socket", "ms", median(samples), "limit", 10, ("<=", 1))


def connect(world: World) -> Iterator[Row]:
    program = world.program("bench-stream")
    # Each copy of env is another binary, and one that the policy lists, so none is skipped.
    ancestors = [shutil.copy("/usr/bin/env", program.with_name(f"tool-{number}"))
                 for number in range(ANCESTORS)]
    client: list[Argument] = [*ancestors, program, "connect", HOST, PORT]

    def sandboxed() -> float:
        with osh_turn(world) as osh:
            return float(Sandbox(osh, "bench").run(*client, policy=_policy(program)).check().stdout)

    with world.server_network.entered():
        server = start(program, "serve", world.addresses[HOST][0], PORT, stderr=None)
    with server:
        try:
            assert server.stdout and server.stdout.readline(), "the server did not start"
            ours, theirs = interleave(
                ROUNDS, sandboxed, lambda: float(execute(*client, user=USER_ID).check().stdout))
        finally:
            server.kill()
    yield Row("connect, 1,000 rules and 20 ancestors", "µs", ours / 1e3, "native", theirs / 1e3,
              ("<=", 1.15))
