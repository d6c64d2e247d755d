"""Starting, stopping and killing oshd, and what it leaves on the host."""

import array
import contextlib
import ctypes
import json
import mmap
import os
import select
import shutil
import signal
from pathlib import Path

from harness import PATIENCE, SystemTest, wait_until
from harness.commands import finish
from test_files import file_policy
from test_processes import pairs

LIBC = ctypes.CDLL(None, use_errno=True)
SYS_BPF, BPF_MAP_GET_NEXT_KEY, BPF_OBJ_GET, BPF_MAP_GET_FD_BY_ID = 321, 4, 7, 14


def cgroup_of(osh):
    return Path(json.loads(osh("doctor", "--json").check().stdout)["cgroup"])


def child_cgroups(cgroup):
    return {path for path in cgroup.iterdir() if path.is_dir()}


def bpf(command, *words):
    """The system call itself, as bpftool takes many seconds to start in a guest."""
    attributes = (ctypes.c_uint64 * len(words))(*words)
    result = LIBC.syscall(SYS_BPF, command, attributes, ctypes.sizeof(attributes))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"bpf command {command}")
    return result


def pinned_map(osh, name):
    [path] = osh.state.glob(f"pins/*/{name}")
    text = ctypes.create_string_buffer(bytes(path))
    return open(bpf(BPF_OBJ_GET, ctypes.addressof(text)), "rb", buffering=0)


def map_facts(file):
    return pairs(Path(f"/proc/self/fdinfo/{file.fileno()}").read_text(), ":")


def has_entries(osh, name):
    key = ctypes.create_string_buffer(512)
    with pinned_map(osh, name) as file, contextlib.suppress(FileNotFoundError):
        return bpf(BPF_MAP_GET_NEXT_KEY, file.fileno(), 0, ctypes.addressof(key)) == 0
    return False


def has_slot(osh, cgroup_id):
    with pinned_map(osh, "sandboxes") as file:
        facts = map_facts(file)
        size = int(facts["value_size"]) * int(facts["max_entries"])
        with mmap.mmap(file.fileno(), size, prot=mmap.PROT_READ) as slots:
            return cgroup_id in array.array("Q", slots[:])[::int(facts["value_size"]) // 8]


def map_exists(map_id):
    with contextlib.suppress(FileNotFoundError):
        os.close(bpf(BPF_MAP_GET_FD_BY_ID, map_id))
        return True
    return False


def mounts():
    return Path("/proc/self/mountinfo").read_text()


def forget(osh):
    """Spares the cleanup from starting a daemon only to stop it, which is slow in a guest."""
    shutil.rmtree(osh.state)
    osh.state.mkdir()


def kill_daemon(osh):
    pidfd = os.pidfd_open(osh.pid)
    signal.pidfd_send_signal(pidfd, signal.SIGKILL)
    ended = select.select([pidfd], [], [], PATIENCE)[0]
    os.close(pidfd)
    assert ended, "oshd outlived SIGKILL"


class Lifetime(SystemTest):
    def test_parallel_first_runs_share_one_daemon_and_leave_nothing_behind(self):
        at_first = mounts()
        osh = self.separate_instance()
        script = "echo $OSH_SANDBOX; touch /tmp/file ~/file; sleep 1000 &"
        runs = [osh.start("run", "--", "sh", "-c", script, cwd=self.workdir) for _ in range(8)]
        names = {result.check().stdout.strip() for result in list(map(finish, runs))}
        self.assertEqual(len(names), len(runs))
        self.assertEqual({event["sandbox"] for event in osh.logs()}, names)

        cgroup = cgroup_of(osh)
        self.assertEqual((osh.sandboxes(), child_cgroups(cgroup)), ({}, set()))
        self.assertEqual(os.listdir(self.workdir), [])
        self.assertFalse(has_entries(osh, "processes"))
        with pinned_map(osh, "sandboxes") as file:
            map_id = int(map_facts(file)["map_id"])
        self.assertTrue(map_exists(map_id))

        self.assert_succeeds(osh("daemon", "stop"), "")
        self.assertFalse(cgroup.exists())
        self.assertEqual(mounts(), at_first)
        # Every program uses this map, so it goes only when they all have.
        wait_until(lambda: not map_exists(map_id), "the programs to leave the kernel")
        self.assert_succeeds(osh("daemon", "stop"))
        self.assertFalse(cgroup.exists())
        forget(osh)

    def test_sandbox_has_a_cgroup_and_a_slot_only_while_it_runs_and_never_a_host_mount(self):
        before, parent = mounts(), cgroup_of(self.osh)
        others = child_cgroups(parent)
        shell = self.sandbox().run_shell()
        [cgroup] = child_cgroups(parent) - others
        cgroup_id = cgroup.stat().st_ino
        self.assertTrue(has_slot(self.osh, cgroup_id))
        self.assertTrue(has_entries(self.osh, "processes"))
        self.assertEqual(mounts(), before)
        self.assert_succeeds(shell.close())
        wait_until(lambda: not cgroup.exists() and not has_slot(self.osh, cgroup_id),
                   "the cgroup and its slot to go")

    def test_loaded_sandbox_outlasts_a_stop_with_its_policy_and_home(self):
        allowed, denied = self.world.outside_file("allowed\n"), self.world.outside_file()
        osh = self.separate_instance()
        sandbox = self.sandbox(file_policy([denied]), osh)
        sandbox.load(file_policy([allowed])).check()
        shell = sandbox.exec_shell()
        shell.run("echo kept > ~/note").check()
        self.assert_fails(osh("daemon", "stop"), sandbox.name, 1)
        self.assert_succeeds(shell.close())

        stopped = osh.pid
        self.assert_succeeds(osh("daemon", "stop"))
        self.assertEqual(sandbox.exec("cat", self.world.home / "note", allowed, denied).stdout,
                         "kept\nallowed\n")
        self.assertNotEqual(osh.pid, stopped)
        self.assertEqual(osh.sandboxes()[sandbox.name]["generation"], 2)

    def test_state_directory_that_others_can_write_is_refused(self):
        state = self.world.directory("state")
        state.chmod(0o777)
        self.assert_fails(self.osh("ls", env={"OSH_STATE_DIR": str(state)}), "root alone", 1)
        self.assertEqual(os.listdir(state), [])

    def test_instances_keep_their_sandboxes_rules_and_logs_apart(self):
        ours, theirs = self.world.outside_file("ours\n"), self.world.outside_file("theirs\n")
        one = self.sandbox(file_policy([ours]))
        other = self.sandbox(osh=self.separate_instance())
        other.name = one.name
        other.load(file_policy([theirs])).check()
        for sandbox, text, denied in (one, "ours\n", theirs), (other, "theirs\n", ours):
            self.assertEqual(sandbox.exec("cat", ours, theirs).stdout, text)
            self.assertEqual([event["target"] for event in sandbox.logs("--denied")], [str(denied)])
        other.osh.close()
        forget(other.osh)
        self.assertEqual(one.exec("cat", ours, theirs).stdout, "ours\n")


class Crash(SystemTest):
    def test_denials_hold_without_the_daemon_and_a_new_one_adopts_the_sandboxes(self):
        allowed, denied = self.world.outside_file("allowed\n"), self.world.outside_file()
        policy = file_policy([allowed])
        osh = self.separate_instance()
        lasting, passing, ending = (self.sandbox(osh=osh) for _ in range(3))
        lasting.load(policy).check()
        shells = [lasting.exec_shell(), passing.run_shell(policy=policy)]
        last_words = ending.run_shell()
        cgroup = cgroup_of(osh)

        kill_daemon(osh)
        for shell in shells:
            self.assert_succeeds(shell.run(f"cat {allowed}"), "allowed\n")
            self.assert_fails(shell.run(f"cat {denied}"), "Permission denied")
        self.assert_fails(finish(last_words.process, "exit 5\n"), status=5)

        self.assertEqual({name: each["state"] for name, each in osh.sandboxes().items()},
                         {lasting.name: "running", passing.name: "running"})
        for sandbox, shell in zip((lasting, passing), shells):
            sandbox.wait_for_event(action="deny", binary="/usr/bin/cat", target=str(denied))
            self.assertEqual(sandbox.exec("cat", allowed, denied).stdout, "allowed\n")
            self.assert_succeeds(shell.close())
        self.assertEqual(list(osh.sandboxes()), [lasting.name])
        wait_until(lambda: len(child_cgroups(cgroup)) == 1, "the ended sandboxes' cgroups to go")

        kill_daemon(osh)
        self.assert_succeeds(osh("daemon", "stop"))
        self.assertFalse(cgroup.exists())
        forget(osh)
