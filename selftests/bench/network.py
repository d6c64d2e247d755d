"""What a sandbox costs a connection that no proxy inspects."""

from typing import Iterator

from harness import USER_ID, Sandbox, World, endpoint, execute, network_policy
from harness.commands import Argument, start
from rows import Row, interleave
from turn import osh_turn

ROUNDS = 21
HOST = "direct.test"
PORT = 5001


def _compare(world: World, mode: str) -> list[float]:
    program = world.program("bench-stream")
    client: list[Argument] = [program, mode, HOST, PORT]
    policy = network_policy(endpoint(HOST, PORT), binaries=[program])

    # No daemon exists during the native turns, or its host-wide tracepoints would slow those too.
    def sandboxed() -> float:
        with osh_turn(world) as osh:
            return float(Sandbox(osh, "bench").run(*client, policy=policy).check().stdout)

    def native() -> float:
        return float(execute(*client, user=USER_ID).check().stdout)

    with world.server_network.entered():
        server = start(program, "serve", world.addresses[HOST][0], PORT, stderr=None)
    with server:
        try:
            assert server.stdout and server.stdout.readline(), "the server did not start"
            return interleave(ROUNDS, sandboxed, native)
        finally:
            server.kill()


def throughput(world: World) -> Iterator[Row]:
    for mode in "download", "upload":
        ours, theirs = _compare(world, mode)
        yield Row(f"uninspected {mode}", "MB/s", ours / 1e6, "native", theirs / 1e6, (">=", 0.95))


def connect(world: World) -> Iterator[Row]:
    ours, theirs = _compare(world, "connect")
    yield Row("uninspected connect", "µs", ours / 1e3, "native", theirs / 1e3, ("<=", 1.15))
