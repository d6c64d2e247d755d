"""Instructions that whole jobs take, in a guest whose clock counts them."""

import os
import shutil
from pathlib import Path
from typing import Iterator

from harness import USER_ID, Result, Sandbox, World, execute
from harness.commands import finish
from harness.settings import SOURCE
from rows import Row
from turn import osh_turn

UNIT = "M instr."
DIRECTORIES, FILES_EACH = 1000, 100
SECONDS = 600

JOBS = {
    "C build": "cd src; for c in base/*.c; do gcc -O2 -D_GNU_SOURCE -I. -c $c -o /dev/null; done",
    "find, 100,000 files": "find tree -name '*.c'",
    "du, 100,000 files": "du -s tree",
    "grep, 100,000 files": "grep -r x tree",
}


def _plant(workdir: Path) -> None:
    shutil.copytree(SOURCE / "userspace/base", workdir / "src/base")
    shutil.copytree(SOURCE / "include/osh", workdir / "src/osh")
    for number in range(DIRECTORIES):
        directory = workdir / f"tree/package{number // 30}/lib/part{number}"
        directory.mkdir(parents=True)
        for file in range(FILES_EACH):
            os.mknod(directory / f"file{file}.js", 0o644)


def _script(job: str) -> list[str]:
    """Times the job from inside, which leaves out the sandbox's start."""
    return ["bash", "-c", f"start=$EPOCHREALTIME; ({job}) >/dev/null; echo $start $EPOCHREALTIME"]


def _millions(result: Result) -> float:
    assert not result.check().stderr, str(result)
    start, end = map(float, result.stdout.split())
    return (end - start) * 1e3


def compare(world: World) -> Iterator[Row]:
    workdir = world.directory("work", USER_ID)
    _plant(workdir)

    def unsandboxed(job: str) -> float:
        return _millions(execute(*_script(job), user=USER_ID, cwd=workdir))

    # The first run of each fills the caches.
    native = {name: min(unsandboxed(job), unsandboxed(job)) for name, job in JOBS.items()}
    for backend in "bpf-lsm", "landlock":
        with osh_turn(world, backend) as osh:
            for name, job in JOBS.items():
                process = Sandbox(osh, "bench", workdir).start_run(*_script(job))
                judged = backend == "bpf-lsm" and not name.startswith("grep")
                yield Row(f"{name}, {backend}", UNIT, _millions(finish(process, timeout=SECONDS)),
                          "native", native[name], ("<=", 1.02) if judged else None)
