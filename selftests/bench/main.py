"""Measures osh beside its alternatives in one run, and prints each ratio with its target."""

import argparse
import os
import subprocess
import sys
from typing import Callable, Iterator

import files
import large_policy
import launch
import network
import proxy
import quarantine
import workloads
from harness import World
from harness.settings import SOURCE
from rows import HEADER, Row
from turn import osh_turn

Benchmark = Callable[[World], Iterator[Row]]

TIMED: dict[str, Benchmark] = {
    "start": launch.start,
    "start-network": launch.start_with_network,
    "quarantine": quarantine.delay,
    "revoke": large_policy.revocation,
    "throughput": network.throughput,
    "connect": network.connect,
    "connect-rules": large_policy.connect,
    "reload": large_policy.reload,
    "proxy": proxy.beside_haproxy,
    "proxy-rules": proxy.rule_counts,
    "proxy-memory": proxy.idle_memory,
}
# These run in a guest whose clock counts instructions.
COUNTED: dict[str, Benchmark] = {
    "open": files.opens,
    "open-rules": files.rule_counts,
    "workloads": workloads.compare,
}


def measure(benchmarks: list[Benchmark]) -> None:
    world = World()
    with osh_turn(world) as osh:
        print(f"Linux {os.uname().release}, {os.cpu_count()} CPU, {osh.backend}\n{HEADER}")
    for benchmark in benchmarks:
        for row in benchmark(world):
            print(row)
    print()


def main() -> int:
    known = [*TIMED, *COUNTED]
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)}")
    names = parser.parse_args().names or known
    if unknown := set(names) - set(known):
        parser.error(f"no benchmark {', '.join(unknown)}; there are: {', '.join(known)}")

    counted = [name for name in names if name in COUNTED]
    here = [TIMED[name] for name in names if name in TIMED]
    status = 0
    if "OSH_GUEST_ICOUNT" in os.environ:
        here += [COUNTED[name] for name in counted]
    elif counted:
        # First, while this process can still reach the network to fetch a kernel.
        status = subprocess.call([SOURCE / "scripts/vm", "--kernel", "6.12", "--icount", "--",
                                  SOURCE / "scripts/bench", *counted])
    try:
        if here:
            measure(here)
    except AssertionError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return status


if __name__ == "__main__":
    sys.exit(main())
