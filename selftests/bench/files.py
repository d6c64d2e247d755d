"""Instructions added to an open and a close, in a guest whose clock counts instructions."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from harness import USER_ID, Result, Sandbox, World, execute
from harness.commands import Argument
from rows import Row
from turn import osh_turn

DEPTHS = (4, 12, 30)
UNIT = "instr."


@dataclass
class Cost:
    # Of the two calls when they fail at once: a system call filter's cost, but no file check's.
    calls: float
    # The rest, at each depth.
    files: list[float]

    @staticmethod
    def parse(result: Result) -> "Cost":
        calls, *totals = map(float, result.check().stdout.split())
        return Cost(calls, [total - calls for total in totals])


def _plant_files(tree: Path) -> list[Path]:
    """The directories of files whose absolute paths have DEPTHS components."""
    directories = [tree.joinpath(*["d"] * (depth - len(tree.parts))) for depth in DEPTHS]
    for directory in directories:
        directory.mkdir(parents=True)
        (directory / "file").touch()
        os.chown(directory / "file", USER_ID, USER_ID)
    return directories


def opens(world: World) -> Iterator[Row]:
    trees = {"read": world.directory("read-only"), "write": world.directory("work", USER_ID)}
    directories = {mode: _plant_files(tree) for mode, tree in trees.items()}

    def command(mode: str, landlock_rule: Argument = "-") -> list[Argument]:
        return [world.program("bench-open"), mode, landlock_rule, *directories[mode]]

    def unsandboxed(mode: str, landlock_rule: Argument = "-") -> Cost:
        return Cost.parse(execute(*command(mode, landlock_rule), user=USER_ID))

    # Counts repeat, so one turn each is enough. These come before any program of osh is loaded.
    native = {mode: unsandboxed(mode) for mode in trees}
    landlock = {mode: unsandboxed(mode, tree) for mode, tree in trees.items()}
    with osh_turn(world) as osh:
        assert osh.backend == "bpf-lsm", f"the back end is {osh.backend}"
        sandbox = Sandbox(osh, "bench", trees["write"])
        inside = {mode: Cost.parse(sandbox.run(*command(mode), flags=["--read", trees["read"]]))
                  for mode in trees}
        shell = sandbox.run_shell()
        outside = unsandboxed("read")
        shell.close()

    for mode, rule in ("read", "read-only rule"), ("write", "work directory"):
        for depth, ours, theirs, base in zip(DEPTHS, inside[mode].files, landlock[mode].files,
                                             native[mode].files):
            yield Row(f"added to open, {rule}, depth {depth}", UNIT, ours - base,
                      "Landlock", theirs - base, ("<", 1))

    whole = native["read"].calls + native["read"].files[0]
    yield Row("seccomp's share, not counted above", UNIT,
              inside["read"].calls - native["read"].calls, "whole open", whole)
    yield Row("added to open outside every sandbox", UNIT,
              outside.calls + outside.files[0] - whole, "whole open", whole)


def rule_counts(world: World) -> Iterator[Row]:
    """One open at depth 12, as the rules beside its own grow in number and kind."""
    tree = world.directory("read-only")
    directory = _plant_files(tree)[1]
    neighbours = [str(world.directory("rule")) for _ in range(254)]
    command: list[Argument] = [world.program("bench-open"), "read", "-", directory]
    native = Cost.parse(execute(*command, user=USER_ID)).files[0]

    def added(sandbox: Sandbox, others: list[str], denied: int = 0) -> float:
        policy = {"version": 1,
                  "filesystem_policy": {"read_only": ["/usr", str(tree), *others]},
                  "osh": {"files": {"deny": [f"**/.secret{i}" for i in range(denied)]}}}
        return Cost.parse(sandbox.run(*command, policy=policy)).files[0] - native

    for backend in "bpf-lsm", "landlock":
        with osh_turn(world, backend) as osh:
            sandbox = Sandbox(osh, "bench")
            one = added(sandbox, [])
            yield Row(f"added to open, 256 rules, {backend}", UNIT, added(sandbox, neighbours),
                      "one rule", one, ("<=", 1.05) if backend == "bpf-lsm" else None)
            if backend == "bpf-lsm":
                yield Row("added to open, 15 deny globs", UNIT, added(sandbox, [], 15), "none", one)
