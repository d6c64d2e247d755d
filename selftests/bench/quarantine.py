"""How long a sandbox runs on after it touches a quarantined host."""

import time
from statistics import median
from typing import Iterator

from harness import Sandbox, World, wait_until
from rows import Row
from turn import osh_turn

ROUNDS = 21

# The first long gap in its clock is the freeze.
TOUCH = """
import socket, sys, time
address = socket.gethostbyname("other.test")
client = socket.socket()
while sys.stdin.readline():
    client.connect_ex((address, 443))
    touched = last = time.perf_counter()
    while (now := time.perf_counter()) - last < 0.05:
        last = now
    print(last - touched, flush=True)
"""


def delay(world: World) -> Iterator[Row]:
    policy = {"version": 1, "osh": {"quarantine": {"hosts": ["other.test"]}}}
    samples = []
    with osh_turn(world) as osh:
        with Sandbox(osh, "bench").start_run("python3", "-ISc", TOUCH, policy=policy) as process:
            assert process.stdin and process.stdout
            for _ in range(ROUNDS):
                process.stdin.write(b"\n")
                time.sleep(0.1)
                wait_until(lambda: bool(osh.sandboxes()["bench"]["state"] == "frozen"),
                           "the freeze")
                time.sleep(0.06)
                osh("thaw", "bench").check()
                samples.append(float(process.stdout.readline()) * 1e3)
    yield Row("from touch to frozen", "ms", median(samples), "limit", 1, ("<=", 1))
