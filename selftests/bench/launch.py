"""The time to start and end a sandbox."""

import os
import time
from statistics import median
from typing import Iterator

from harness import USER_ID, Sandbox, World, endpoint, network_policy
from harness.settings import BUILD
from rows import Row, interleave
from turn import osh_turn

ROUNDS = 9
WARM_UP = 3
RUNS = 15

BUBBLEWRAP = ["/usr/bin/bwrap", "--ro-bind", "/", "/", "--unshare-pid", "--unshare-ipc",
              "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]


def _milliseconds(command: list[str], environment: dict[str, str]) -> float:
    samples = []
    for _ in range(WARM_UP + RUNS):
        # Both tools leave teardown running behind them, which is not the next start's cost.
        time.sleep(0.02)
        start = time.perf_counter()
        _, status = os.waitpid(os.posix_spawn(command[0], command, environment), 0)
        samples.append((time.perf_counter() - start) * 1e3)
        if status != 0:
            raise AssertionError(f"{' '.join(command)} failed")
    return median(samples[WARM_UP:])


def _compare(world: World, label: str, with_network: bool) -> Row:
    workdir = world.directory("work", USER_ID)
    search_path = {"PATH": "/usr/bin"}

    def osh_run() -> float:
        with osh_turn(world) as osh:
            command = [str(BUILD / "bin/osh"), "run", "--workdir", str(workdir)]
            if with_network:
                policy = network_policy(endpoint("api.test", protocol="rest", access="read-only"),
                                        endpoint("direct.test"))
                command += ["--policy", str(Sandbox(osh, "bench", workdir).policy_file(policy))]
            return _milliseconds([*command, "--", "true"], search_path | osh.environment)

    ours, theirs = interleave(
        ROUNDS, osh_run, lambda: _milliseconds([*BUBBLEWRAP, "--", "true"], search_path))
    return Row(label, "ms", ours, "bubblewrap", theirs, ("<=", 1.5))


def start(world: World) -> Iterator[Row]:
    yield _compare(world, "osh run -- true", with_network=False)


def start_with_network(world: World) -> Iterator[Row]:
    yield _compare(world, "osh run -- true, network policy", with_network=True)
