"""Every file operation against every kind of rule, on each filesystem."""

import contextlib
import os
from pathlib import Path

from harness import USER_ID, execute
from test_files import ALLOW, AS_USER, DENY, FileTest, file_policy, make

IMAGE_MEGABYTES = {"ext4": 32, "xfs": 300, "btrfs": 128}
PROGRAM = Path("/usr/bin/true").read_bytes()

# For each operation: what it acts on, and the words that the log may use for it. One that opens
# its file first can be stopped there.
FILE, DIRECTORY, NEW, TWO_FILES, FILE_AND_NEW = ["a"], ["a/"], [], ["a", "b"], ["a", None]
ATTRIBUTES = "change-attributes"
READS = {
    "read": (FILE, "read"),
    "list": (DIRECTORY, "read"),
    "execute": (FILE, "exec"),
    "map-code": (FILE, "read"),
    "reopen-to-read": (FILE, None),
}
CHANGES = {
    **dict.fromkeys(("write", "append", "update", "truncate-at-open"), (FILE, "write")),
    "truncate": (FILE, f"write {ATTRIBUTES}"),
    "reopen-to-write": (FILE, None),
    **dict.fromkeys(("create", "create-to-read"), (NEW, "create write")),
    "create-unnamed": (DIRECTORY, None),
    **dict.fromkeys(("mknod", "mkfifo", "mksocket", "mkdir", "symlink"), (NEW, "create")),
    "unlink": (FILE, "remove"),
    "rmdir": (DIRECTORY, "remove"),
    "link": (FILE_AND_NEW, "link"),
    "link-by-magic-link": (FILE_AND_NEW, None),
    "rename": (FILE_AND_NEW, "rename"),
    "exchange": (TWO_FILES, "rename"),
    **dict.fromkeys(("chmod", "chown", "set-times", "touch", "set-xattr", "remove-xattr",
                     "set-acl"), (FILE, ATTRIBUTES)),
    "fchmod": (FILE, f"read {ATTRIBUTES}"),
    "chmod-by-magic-link": (FILE, None),
    "set-flags": (FILE, None),
}
OPERATIONS = READS | CHANGES
# The older kernels' tmpfs has no user attributes, and their overlay no unnamed files.
OPTIONAL = {"create-unnamed", "set-xattr", "remove-xattr"}

AREAS = {
    "unlisted": (DENY, DENY),
    "read": (ALLOW, DENY),
    "write": (ALLOW, ALLOW),
    "write/read": (ALLOW, DENY),
    "read/write": (ALLOW, ALLOW),
}


def mount(test, kind, *options, point=None):
    """A new filesystem, which lasts for the test."""
    point = point or test.world.directory(kind)
    source = kind
    if kind in IMAGE_MEGABYTES:
        source = test.world.directory("image") / kind
        with source.open("w") as image:
            image.truncate(IMAGE_MEGABYTES[kind] << 20)
        test.addCleanup(source.unlink)
        execute(f"mkfs.{kind}", "-q", source).check()
        options += ("loop",)
    execute("mount", "-t", kind, "-o", ",".join(("rw", *options)), source, point).check()
    test.addCleanup(execute, "umount", "--lazy", point)
    return point


def operation_in(area, name):
    needs, _ = OPERATIONS[name]
    return (name, *(area / f"{name}-{suffix}" for suffix in "ab"[:len(needs) or 1]))


def populate(root):
    for area in "control", *AREAS:
        for name, (needs, _) in OPERATIONS.items():
            for suffix in filter(None, needs):
                make(root, f"{area}/{name}-{suffix}",
                     content=PROGRAM if name == "execute" else b"text\n")
        with contextlib.suppress(OSError):
            os.setxattr(root / area / "remove-xattr-a", "user.probe", b"x")
    return root


def snapshot(directory):
    """Overlayfs copies a directory up before the hook for O_TMPFILE runs, which moves its ctime."""
    return {entry.name: (status.st_mode, status.st_mtime_ns,
                         entry.is_dir() or (status.st_size, status.st_ctime_ns))
            for entry in os.scandir(directory) if entry.name not in AREAS
            for status in [entry.stat(follow_symlinks=False)]}


class Filesystems(FileTest):
    def supported_operations(self, root):
        answers = self.answers([operation_in(root / "control", name) for name in OPERATIONS],
                               execute, **AS_USER)
        lacking = {name: answer for name, answer in zip(OPERATIONS, answers) if answer != "ok"}
        self.assertLessEqual(set(lacking), OPTIONAL, lacking)
        return [name for name in OPERATIONS if name not in lacking]

    def check_every_operation(self, root, after_start=lambda: None, other_name=None):
        names = self.supported_operations(root)
        expected = [(read if name in READS else write, *operation_in(root / area, name))
                    for area, (read, write) in AREAS.items() for name in names]
        closed = [root / area for area, (_, write) in AREAS.items() if write == DENY]
        before = list(map(snapshot, closed))
        sandbox = self.sandbox(file_policy([root / "read", root / "write/read"],
                                           [root / "write", root / "read/write"]))
        after_start()

        self.assert_verdicts(expected, sandbox.exec)
        self.assertEqual(list(map(snapshot, closed)), before)
        logged = {(word, path.replace(str(other_name or root), str(root)))
                  for word, path in self.denials(sandbox)}
        self.assertEqual([
            (name, path) for verdict, name, path, *other in expected
            if verdict == DENY and (words := OPERATIONS[name][1])
            and not any((word, str(each)) in logged
                        for word in words.split() for each in (path, *other))
        ], [], "these denials are not in the log")

    def test_rules_hold_on_tmpfs(self):
        self.check_every_operation(populate(mount(self, "tmpfs")))

    def test_rules_hold_on_ext4(self):
        self.check_every_operation(populate(mount(self, "ext4")))

    def test_rules_hold_on_xfs(self):
        self.check_every_operation(populate(mount(self, "xfs")))

    def test_rules_hold_in_a_btrfs_subvolume(self):
        subvolume = mount(self, "btrfs") / "subvolume"
        execute("btrfs", "subvolume", "create", subvolume).check()
        self.check_every_operation(populate(subvolume))

    def test_rules_hold_on_overlay_when_its_inodes_are_renumbered(self):
        layers = mount(self, "ext4")
        make(layers, "upper/", "work/")
        lower = populate(self.world.directory("lower"))
        root = mount(self, "overlay", f"lowerdir={lower}", f"upperdir={layers}/upper",
                     f"workdir={layers}/work", "xino=off")
        # A remount drops this filesystem's cached inodes, and nobody else's.
        self.check_every_operation(root, lambda: execute(
            "mount", "--options-mode", "ignore", "-o", "remount", root).check())

    def test_rules_hold_through_a_bind_mount(self):
        source, point = populate(self.tree("file")), self.world.directory("bound")
        execute("mount", "--bind", source, point).check()
        self.addCleanup(execute, "umount", "--lazy", point)
        # Some hooks are not told the mount, and then either path names the file.
        self.check_every_operation(point, other_name=source)

    def test_rule_covers_the_mounts_below_it(self):
        root = self.tree("unlisted/inner/", "read/inner/", "write/inner/")
        expected = []
        for area in "unlisted", "read", "write":
            read, write = AREAS[area]
            file = make(mount(self, "tmpfs", f"uid={USER_ID}", point=root / area / "inner"), "file")
            expected += [(read, "read", file), (write, "write", file), (write, "chmod", file),
                         (write, "create", file.with_name("new"))]
        self.assert_verdicts(expected, policy=file_policy([root / "read"], [root / "write"]))
