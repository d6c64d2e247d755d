"""Finds the system tests, runs them in one world against one daemon, and prints TAP."""

import argparse
import importlib
import signal
import sys
import time
import unittest
from typing import Iterator

from .case import BACKENDS, SystemTest
from .instance import Instance
from .settings import FORCED_BACKEND, IN_GUEST, SOURCE
from .world import World


class Report:
    def __init__(self) -> None:
        self.passed = 0
        self.failed = 0

    def add(self, name: str, problems: list[str]) -> None:
        self.passed += not problems
        self.failed += bool(problems)
        print("not ok" if problems else "ok", self.passed + self.failed, "-", name)
        for line in "\n".join(problems).splitlines():
            print("#  ", line)


def mark_of(test: SystemTest, name: str) -> object:
    method = getattr(test, test.id().rpartition(".")[2])
    return getattr(method, name, getattr(test, name, None))


def find_tests(filters: list[str]) -> Iterator[tuple[str, SystemTest]]:
    for path in sorted((SOURCE / "selftests/system").glob("test_*.py")):
        for suite in unittest.defaultTestLoader.loadTestsFromModule(
                importlib.import_module(path.stem)):
            assert isinstance(suite, unittest.TestSuite)
            for test in suite:
                assert isinstance(test, SystemTest), f"{test} is not a SystemTest"
                name = ".".join(part.removeprefix("test_") for part in test.id().split("."))
                if any(word in name or word in test.id() for word in filters):
                    yield name, test
                elif not filters and not (IN_GUEST and mark_of(test, "is_slow_in_guests")):
                    yield name, test


def applies(test: SystemTest, backend: str) -> bool:
    return mark_of(test, "only_on_backend") in (None, backend)


def run_test(test: SystemTest) -> list[str]:
    """Returns what went wrong. A test that did not run has not passed."""
    test.world.forget_traffic()
    logged = len(test.osh.daemon_log)
    result = unittest.TestResult()
    try:
        # By way of a suite, which is what calls setUpClass.
        unittest.TestSuite([test]).run(result)
    finally:
        # unittest leaves these undone when interrupted, and one may be a daemon's end.
        test.doCleanups()
    problems = [(f"{case}\n" if case is not test else "") + trace for case, trace in
                result.failures + result.errors + result.expectedFailures]
    problems += [f"skipped: {reason}" for _, reason in result.skipped]
    problems += ["marked as an expected failure" for _ in result.unexpectedSuccesses]
    if problems:
        problems += [f"oshd.log: {line}" for line in test.osh.daemon_log[logged:].splitlines()]
    return problems


def run_all(tests: list[tuple[str, SystemTest]], expected: str, report: Report) -> None:
    SystemTest.world = World()
    with Instance(SystemTest.world) as osh:
        SystemTest.osh = osh
        if expected and osh.backend != expected:
            raise AssertionError(f"the back end is {osh.backend}, not {expected}\n"
                                 f"{osh('doctor')}\n{osh.daemon_log}")
        tests = [(name, test) for name, test in tests if applies(test, osh.backend)]
        if not tests:
            raise AssertionError(f"no test on {osh.backend} matches")
        print(f"1..{len(tests)}\n# back end: {osh.backend}")
        for name, test in tests:
            started = time.monotonic()
            report.add(name, run_test(test))
            if (seconds := time.monotonic() - started) > 10:
                print(f"# took {seconds:.0f} s")


def main() -> int:
    parser = argparse.ArgumentParser(prog="selftests/system/run", description=__doc__)
    parser.add_argument("--backend", choices=BACKENDS,
                        default=FORCED_BACKEND or ("bpf-lsm" if IN_GUEST else None),
                        help="fail unless osh picks this one (in a guest: bpf-lsm)")
    parser.add_argument("filters", nargs="*", metavar="FILTER",
                        help="run the tests whose names contain any of these")
    arguments = parser.parse_args()

    # Under nohup or a shell's &, these come ignored, and every command would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in signal.SIGHUP, signal.SIGQUIT:
        signal.signal(number, signal.SIG_DFL)

    report = Report()
    print("TAP version 13")
    try:
        run_all(list(find_tests(arguments.filters)), arguments.backend, report)
    except (AssertionError, OSError, KeyboardInterrupt) as error:
        report.failed += 1
        print("Bail out!", str(error).replace("\n", "\n# ") or "interrupted")
    print(f"{report.passed} passed, {report.failed} failed")
    return 1 if report.failed else 0


if __name__ == "__main__":
    sys.exit(main())
