"""Running programs, always with an empty environment and a time limit."""

import os
import re
import select
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Mapping, Optional, TypeVar, Union

from .settings import PATIENCE

Argument = Union[str, int, Path]
Process = subprocess.Popen[bytes]
T = TypeVar("T")


@dataclass
class Result:
    command: str
    status: int
    stdout: str
    stderr: str

    def __str__(self) -> str:
        return f"{self.command}\nexited {self.status}\n{self.stdout}{self.stderr}".rstrip()

    def check(self) -> "Result":
        if self.status != 0:
            raise AssertionError(str(self))
        return self


def start(*command: Argument, env: Optional[Mapping[str, str]] = None, **options: Any) -> Process:
    """Starts a program on three pipes. OPTIONS are those of subprocess.Popen."""
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(
        [str(word) for word in command], env={"PATH": "/usr/sbin:/usr/bin", **(env or {})},
        bufsize=0, start_new_session=True, **{**pipes, **options})


def finish(process: Process, input: str = "", timeout: float = PATIENCE) -> Result:
    """Gives a started program the rest of its input, and waits for its end."""
    assert isinstance(process.args, list)
    command = " ".join(process.args)
    with process:
        try:
            output = process.communicate(input.encode(), timeout)
        except subprocess.TimeoutExpired as late:
            raise AssertionError(f"{command}\nhung after {late.stdout!r} {late.stderr!r}") from None
        finally:
            process.kill()
    stdout, stderr = ((stream or b"").decode(errors="replace") for stream in output)
    return Result(command, process.returncode, stdout, stderr)


def execute(*command: Argument, input: str = "", **options: Any) -> Result:
    return finish(start(*command, **options), input)


def wait_until(condition: Callable[[], Optional[T]], what: str) -> T:
    """Returns the first true value of CONDITION."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.05)
    return value


class Shell:
    """A started /bin/sh that stays alive between commands."""

    _END = re.compile(rb"(.*)\0end (\d+)\n", re.DOTALL)

    def __init__(self, process: Process) -> None:
        self.process = process
        # The first answer shows that the sandbox around the shell is complete.
        self.run("true")

    def run(self, line: str) -> Result:
        assert self.process.stdin and self.process.stdout and self.process.stderr
        self.process.stdin.write(
            f'{{ {line}\n}} </dev/null; printf "\\0end $?\\n"; printf "\\0end 0\\n" >&2\n'.encode())
        received = {self.process.stdout.fileno(): b"", self.process.stderr.fileno(): b""}
        while pending := [fd for fd, data in received.items() if not self._END.fullmatch(data)]:
            ready = select.select(pending, [], [], PATIENCE)[0]
            if not ready:
                raise AssertionError(f"{line}\nhung after {list(received.values())}")
            for fd in ready:
                if not (data := os.read(fd, 65536)):
                    raise AssertionError(f"the shell ended after {list(received.values())}: "
                                         f"{finish(self.process)}")
                received[fd] += data
        (stdout, status), (stderr, _) = (self._END.findall(data)[0] for data in received.values())
        return Result(line, int(status), stdout.decode(errors="replace"),
                      stderr.decode(errors="replace"))

    def close(self) -> Result:
        return finish(self.process)
