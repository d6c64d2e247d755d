"""The mount and network namespaces that keep a run away from the host."""

import ctypes
import os
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from .commands import execute

_CLONE_NEWNS = 0x20000
_CLONE_NEWNET = 0x40000000
_MS_BIND = 0x1000
_MS_REC = 0x4000
_MS_PRIVATE = 0x40000

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, what: str) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{what}: {os.strerror(ctypes.get_errno())}")


def _mount(source: Path, target: Path, kind: bytes, flags: int, options: bytes = b"") -> None:
    _check(_libc.mount(bytes(source), bytes(target), kind, ctypes.c_ulong(flags), options),
           f"mount on {target}")


def enter_private_mounts() -> None:
    _check(_libc.unshare(_CLONE_NEWNS), "new mount namespace")
    _mount(Path("none"), Path("/"), b"", _MS_REC | _MS_PRIVATE)


def mount_tmpfs(target: Path) -> None:
    _mount(Path("tmpfs"), target, b"tmpfs", 0, b"mode=755")


def bind(source: Path, target: Path) -> None:
    _mount(source, target, b"", _MS_BIND)


class NetworkNamespace:
    """Has no name, so it ends with this process. Creating one moves the calling thread into it."""

    def __init__(self) -> None:
        _check(_libc.unshare(_CLONE_NEWNET), "new network namespace")
        self._fd = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        self.path = f"/proc/{os.getpid()}/fd/{self._fd}"
        # Duplicate address detection would hold IPv6 back for a second or two.
        Path("/proc/sys/net/ipv6/conf/default/accept_dad").write_text("0")

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Sockets and processes made inside this block stay in the namespace."""
        with open("/proc/thread-self/ns/net") as previous:
            _check(_libc.setns(self._fd, _CLONE_NEWNET), "enter network namespace")
            try:
                yield
            finally:
                _check(_libc.setns(previous.fileno(), _CLONE_NEWNET), "leave network namespace")

    def ip(self, *lines: str) -> None:
        with self.entered():
            execute("ip", "-batch", "-", input="\n".join(lines) + "\n").check()
