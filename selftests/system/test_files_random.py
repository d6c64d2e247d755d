"""Holds the kernel's verdicts on random trees and policies against `osh policy explain`."""

import functools
import random

from harness import USER_ID
from harness.settings import IN_GUEST
from test_files import ALLOW, DENY, FileTest, file_policy, make

SEEDS = range(3 if IN_GUEST else 20)
# Prefixes of each other, and on both sides of the 24 bytes that the kernel compares at once.
NAMES = ["a", "ab", "a b", ".a", "é", *("n" * length for length in (23, 24, 25, 48))]


class Trial:
    """One tree and policy, and what explain's answers mean for operations on them."""

    def __init__(self, test, seed):
        self.test = test
        self.random = random.Random(seed)
        self.root = test.world.directory("tree", USER_ID)
        self.directories, self.files = [self.root], []
        for found, suffix in (self.directories, "/"), (self.files, ""):
            while len(found) < 9:
                parent = self.random.choice(self.directories[-5:] + [self.root])
                path = parent / self.random.choice(NAMES)
                if not path.exists():
                    found.append(make(parent, path.name + suffix))
        self.links = [self.random.choice(self.directories) / f"link{n}" for n in range(2)]
        for link in self.links:
            link.symlink_to(self.random.choice(self.files))

        listed = self.random.sample(self.directories, 5) + self.random.sample(self.files, 3)
        self.random.shuffle(listed)
        self.listed = {"read_only": listed[:4], "read_write": listed[4:]}
        self.sandbox = test.sandbox()
        self.policy = self.sandbox.policy_file(file_policy(**self.listed))
        self.allows = functools.cache(self.explain)

    def explain(self, flag, path):
        result = self.test.osh("policy", "explain", self.policy, "--binary", self.test.probe,
                               flag, path, cwd=self.test.workdir)
        self.test.assertIn((result.status, result.stdout.split("\n")[0]),
                           [(0, ALLOW), (1, DENY)], result)
        return result.status == 0

    def writable(self, *paths):
        return all(self.allows("--write", path) for path in paths)

    def movable(self, path):
        inside = [each for each in self.directories + self.files if each.is_relative_to(path)]
        return self.writable(path.parent, *inside)

    def landlock_mount(self, path):
        """What must stay in its place is a mount point there, and no file leaves its mount."""
        return self.landlock_mount(path.parent) if self.movable(path) else path

    def in_place(self):
        for path in self.files + self.links:
            yield self.allows("--read", path), "read", path
            for name in self.random.sample(["append", "truncate", "chmod", "set-times"], 2):
                yield self.writable(path), name, path
        for path in self.directories:
            yield self.allows("--read", path), "list", path
            yield self.writable(path), "touch", path
            yield self.writable(path), self.random.choice(["create", "mkdir"]), path / "new"

    def moves_of_files(self):
        for number, path in enumerate(self.files):
            name = self.random.choice(["link", "rename", "unlink"])
            to = self.random.choice([path.parent, self.random.choice(self.directories)])
            if name == "unlink":
                yield self.writable(path, path.parent), name, path
                continue
            allowed = self.writable(path, to) and (name == "link" or self.writable(path.parent))
            if allowed and self.test.osh.backend == "landlock":
                allowed = self.landlock_mount(path) == self.landlock_mount(to)
            yield allowed, name, path, to / f"moved{number}"

    def moves_of_directories(self):
        # Children first, so that each still has the path that explain was asked about.
        for path in reversed(self.directories[1:]):
            yield self.movable(path), "rename", path, f"{path}.moved"

    def expected(self):
        return [(ALLOW if allowed else DENY, *operation) for allowed, *operation in
                (*self.in_place(), *self.moves_of_files(), *self.moves_of_directories())]


class RandomTrees(FileTest):
    def test_kernel_agrees_with_explain(self):
        verdicts = []
        for seed in SEEDS:
            trial = Trial(self, seed)
            expected = trial.expected()
            verdicts += [verdict for verdict, *_ in expected]
            with self.subTest(seed=seed, policy=trial.listed):
                self.assert_verdicts(expected, trial.sandbox.run, policy=trial.policy)
        # Trials that were nearly all one verdict would show little.
        self.assertGreater(min(map(verdicts.count, (ALLOW, DENY))), len(verdicts) / 5)
