"""Driving osh through its commands, as a user does."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, Iterable, Mapping, Optional

from . import commands
from .commands import Argument, Process, Result, Shell, finish, wait_until
from .policies import Policy, policy_text
from .settings import BUILD, FORCED_BACKEND
from .world import USER_ID, World

Record = dict[str, Any]


class Instance:
    """One OSH_STATE_DIR, and so one daemon, which the first command starts."""

    def __init__(self, world: World, backend: Optional[str] = FORCED_BACKEND) -> None:
        self.world = world
        self.state = world.directory("state")
        self.environment = {
            "OSH_STATE_DIR": str(self.state),
            "SSL_CERT_FILE": str(world.authority.path),
            **({"OSH_BACKEND": backend} if backend else {}),
        }

    def __enter__(self) -> "Instance":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __call__(self, *arguments: Argument, input: str = "", **options: Any) -> Result:
        """Runs osh to its end."""
        return finish(self.start(*arguments, **options), input)

    def start(self, *arguments: Argument, program: str = "osh",
              env: Optional[Mapping[str, str]] = None, **options: Any) -> Process:
        options.setdefault("cwd", self.world.root)
        return commands.start(BUILD / "bin" / program, *arguments,
                              env={**self.environment, **(env or {})}, **options)

    @cached_property
    def backend(self) -> str:
        report = self("doctor", "--json")
        if not report.stdout:
            raise AssertionError(str(report))
        return str(json.loads(report.stdout)["backend"])

    @property
    def pid(self) -> int:
        return int((self.state / "oshd.pid").read_text())

    def proxies(self) -> set[int]:
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text()
        return {int(pid) for pid in children.split()
                if Path(f"/proc/{pid}/comm").read_text() == "osh-proxy\n"}

    @property
    def daemon_log(self) -> str:
        path = self.state / "oshd.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def sandboxes(self) -> dict[str, Record]:
        return {each["name"]: each for each in json.loads(self("ls", "--json").check().stdout)}

    def logs(self, *arguments: Argument) -> list[Record]:
        output = self("logs", *arguments, "--json").check().stdout
        return [json.loads(line) for line in output.splitlines()]

    def remove_sandboxes(self) -> None:
        for name in self.sandboxes():
            result = self("rm", name)
            # One that `osh run` made can end by itself in the meantime.
            if result.status != 0 and name in self.sandboxes():
                result.check()

    def close(self) -> None:
        # Even a dead daemon may have left programs and cgroups, which only a new one can remove.
        if any(self.state.iterdir()):
            self.remove_sandboxes()
            self("daemon", "stop").check()


class Sandbox:
    """A name and a work directory. It exists in osh once load or run has made it."""

    def __init__(self, osh: Instance, name: str, workdir: Optional[Path] = None) -> None:
        self.osh = osh
        self.name = name
        self.workdir = workdir or osh.world.directory("work", USER_ID)

    def policy_file(self, policy: Policy) -> Path:
        if isinstance(policy, Path):
            return policy
        path = self.osh.world.directory("policy") / "policy.yaml"
        path.write_text(policy_text(policy))
        return path

    def load(self, policy: Policy, *flags: Argument) -> Result:
        """osh-load: creates the sandbox or replaces its policy."""
        return self.osh(self.policy_file(policy), "--name", self.name, *flags,
                        program="osh-load", cwd=self.workdir)

    def start_run(self, *command: Argument, policy: Optional[Policy] = None,
                  flags: Iterable[Argument] = (), **options: Any) -> Process:
        chosen: list[Argument] = [] if policy is None else ["--policy", self.policy_file(policy)]
        options.setdefault("cwd", self.workdir)
        return self.osh.start("run", "--name", self.name, *chosen, *flags, "--", *command,
                              **options)

    def run(self, *command: Argument, input: str = "", **options: Any) -> Result:
        """osh run: the sandbox lasts for this command."""
        return finish(self.start_run(*command, **options), input)

    def start_exec(self, *command: Argument, **options: Any) -> Process:
        options.setdefault("cwd", self.workdir)
        return self.osh.start("exec", self.name, "--", *command, **options)

    def exec(self, *command: Argument, input: str = "", **options: Any) -> Result:
        return finish(self.start_exec(*command, **options), input)

    def run_shell(self, **options: Any) -> Shell:
        """osh run of a shell: the sandbox lasts until the shell is closed."""
        return Shell(self.start_run("sh", **options))

    def exec_shell(self) -> Shell:
        return Shell(self.start_exec("sh"))

    def logs(self, *flags: Argument) -> list[Record]:
        return self.osh.logs(self.name, *flags)

    def wait_for_event(self, **fields: Any) -> Record:
        """The first logged event with these values. A callable value is a test of the field."""
        events: list[Record] = []

        def matches(event: Record) -> bool:
            return all(wanted(event[key]) if callable(wanted) else event[key] == wanted
                       for key, wanted in fields.items())

        def find() -> Optional[Record]:
            events[:] = self.logs()
            return next((event for event in events if matches(event)), None)

        try:
            return wait_until(find, f"an event with {fields}")
        except AssertionError as error:
            raise AssertionError("\n".join(map(str, [error, "The log has:", *events]))) from None
