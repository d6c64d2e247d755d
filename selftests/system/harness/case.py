"""The base class of system tests."""

import itertools
import unittest
from functools import cached_property
from pathlib import Path
from typing import Callable, ClassVar, Optional, TypeVar

from .commands import Result, execute
from .instance import Instance, Sandbox
from .policies import Policy
from .settings import FORCED_BACKEND
from .world import USER_ID, World, put

BACKENDS = ("landlock", "bpf-lsm")

T = TypeVar("T")
_numbers = itertools.count(1)


def only_on(backend: str) -> Callable[[T], T]:
    """Marks a test or a class that has no meaning on the other back end."""
    if backend not in BACKENDS:
        raise ValueError(f"no back end {backend!r}")

    def mark(test: T) -> T:
        setattr(test, "only_on_backend", backend)
        return test

    return mark


def slow_in_guests(test: T) -> T:
    """Marks a test or a class that a guest lists only when a filter names it."""
    setattr(test, "is_slow_in_guests", True)
    return test


class SystemTest(unittest.TestCase):
    # The runner sets these, once for all tests.
    world: ClassVar[World]
    osh: ClassVar[Instance]

    maxDiff = None

    @cached_property
    def workdir(self) -> Path:
        """Its owner becomes the identity of this test's sandboxes."""
        return self.world.directory("work", USER_ID)

    def sandbox(self, policy: Optional[Policy] = None, osh: Optional[Instance] = None) -> Sandbox:
        """A fresh name on the test's work directory, loaded if there is a POLICY."""
        sandbox = Sandbox(osh or self.osh, f"test{next(_numbers)}", self.workdir)
        if policy is not None:
            self.addCleanup(sandbox.osh, "rm", sandbox.name)
            sandbox.load(policy).check()
        return sandbox

    def in_home(self, name: str, text: str = "secret\n") -> Path:
        """A file in the identity's real home, for the length of this test."""
        self.addCleanup(execute, "rm", "-rf", self.world.home / name.split("/")[0])
        return put(self.world.home / name, text)

    def separate_instance(self, backend: Optional[str] = FORCED_BACKEND) -> Instance:
        """A daemon of this test's own, to stop, kill or restart."""
        return self.enterContext(Instance(self.world, backend))

    def assert_succeeds(self, result: Result, stdout: Optional[str] = None) -> None:
        self.assertEqual(result.status, 0, result)
        if stdout is not None:
            self.assertEqual(result.stdout, stdout, result)

    def assert_fails(self, result: Result, saying: str = "", status: Optional[int] = None) -> None:
        """Without a STATUS, any failure will do except 125, which is osh's own."""
        if status is None:
            self.assertNotIn(result.status, (0, 125), result)
        else:
            self.assertEqual(result.status, status, result)
        self.assertIn(saying, result.stdout + result.stderr, result)
