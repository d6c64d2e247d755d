"""The files and the network that a run sees in place of the host's."""

import os
import shutil
import signal
import socket
import tempfile
from pathlib import Path
from typing import Optional

from . import namespaces
from .certificates import Certificate, create_authority, create_server
from .commands import wait_until
from .dns import NameServer
from .servers import Servers, echo_datagram, echo_stream
from .settings import BUILD, SOURCE
from .web import Web

USER_ID = 61000
ECHO_PORT = 7

# Policies count the first two as public and the others as internal. None is routed anywhere.
_CLIENT_ADDRESSES = ["100.128.0.1/24", "2001:db8::1/64", "10.77.0.1/24", "fd77::1/64"]
_NAME_SERVER = "100.128.0.53"
_HOSTS = {
    "api.test": ["100.128.0.10", "2001:db8::10"],
    "direct.test": ["100.128.0.11", "2001:db8::11"],
    "other.test": ["100.128.0.12", "2001:db8::12"],
    "shared-a.test": ["100.128.0.13"],
    "shared-b.test": ["100.128.0.13"],
    "api.github.com": ["100.128.0.14"],
    "ipv4.test": ["100.128.0.15"],
    "ipv6.test": ["2001:db8::16"],
    "*.wild.test": ["100.128.0.17"],
    "private.test": ["10.77.0.10", "fd77::10"],
    "private.wild.test": ["10.77.0.11"],
}
_HOSTS_FILE_ONLY = {"hosts-file.test": ["100.128.0.18"]}
_UNTRUSTED = {"untrusted.test": ["100.128.0.19"]}

# Under /usr, which policies let a sandbox read and execute.
_PROGRAMS = Path("/usr/local/sbin")


def _add_address(address: str) -> str:
    if "/" not in address:
        address += "/64" if ":" in address else "/24"
    return f"address add {address} dev veth0" + (" nodad" if ":" in address else "")


def _reachable(address: str) -> bool:
    try:
        with socket.create_connection((address, ECHO_PORT), timeout=0.2) as connection:
            connection.sendall(b".")
            return connection.recv(1) == b"."
    except OSError:
        return False


def put(path: Path, text: str = "secret\n") -> Path:
    """Writes a file that the sandbox's identity owns, with the directories that it lacks."""
    for directory in reversed(path.parents):
        if not directory.exists():
            directory.mkdir()
            os.chown(directory, USER_ID, USER_ID)
    path.write_text(text)
    os.chown(path, USER_ID, USER_ID)
    return path


class World:
    """Moves this process into namespaces of its own, for good; they vanish when it ends."""

    def __init__(self) -> None:
        # Cleanup has to run, because daemons and their cgroups outlive the namespaces.
        for number in signal.SIGTERM, signal.SIGHUP:
            signal.signal(number, signal.default_int_handler)
        os.umask(0o022)
        self._lay_out_files()
        self._link_networks()

        self.servers = Servers(self.server_network)
        self.web = Web()
        self.dns = NameServer()
        # Apart from the others, so that a look-up does not count as an arrival.
        name_servers = Servers(self.server_network)
        name_servers.udp(_NAME_SERVER, 53, self.dns.answer)
        name_servers.tcp(_NAME_SERVER, 53, self.dns.answer_stream)

        self._keys = self.directory("keys")
        self.authority = create_authority(self._keys, "osh test CA")
        self.addresses: dict[str, list[str]] = {}
        self.certificate = self.add_hosts(_HOSTS | _HOSTS_FILE_ONLY)
        self.add_hosts(_UNTRUSTED, trusted=False)
        for name in _HOSTS_FILE_ONLY:
            del self.dns.records[name]
        wait_until(lambda: all(map(_reachable, self.addresses["api.test"])), "the link to come up")
        self.forget_traffic()

    def add_hosts(self, hosts: dict[str, list[str]], trusted: bool = True) -> Certificate:
        """Gives names unused addresses, the standard servers, and the certificate returned."""
        addresses = sorted({address for each in hosts.values() for address in each})
        certificate = create_server(self._keys, next(iter(hosts)), hosts, addresses,
                                    self.authority if trusted else None)
        self.server_network.ip(*map(_add_address, addresses))
        for address in addresses:
            self.servers.tcp(address, 80, self.web.plain)
            self.servers.tcp(address, 443, self.web.tls(certificate))
            self.servers.tcp(address, 8443, self.web.tls(certificate))
            self.servers.tcp(address, ECHO_PORT, echo_stream)
            self.servers.udp(address, ECHO_PORT, echo_datagram)
        self.addresses.update(hosts)
        self.dns.records.update(hosts)
        return certificate

    def forget_traffic(self) -> None:
        self.servers.arrivals.clear()
        self.web.requests.clear()
        self.web.resume.clear()
        self.dns.queries.clear()

    def directory(self, purpose: str, owner: Optional[int] = None) -> Path:
        """A new directory that everyone may read, outside the default policy."""
        path = Path(tempfile.mkdtemp(prefix=f"{purpose}-", dir=self.root))
        path.chmod(0o755)
        if owner is not None:
            os.chown(path, owner, owner)
        return path

    def outside_file(self, text: str = "outside\n") -> Path:
        """A file that the sandbox's identity owns, so that only a policy can keep it out."""
        path = self.directory("outside", USER_ID) / "file"
        path.write_text(text)
        os.chown(path, USER_ID, USER_ID)
        return path

    def program(self, name: str) -> Path:
        """The path, valid in a sandbox too, of a program that the build left in selftests/."""
        if not (_PROGRAMS / name).exists():
            shutil.copyfile(BUILD / "selftests" / name, _PROGRAMS / name)
            (_PROGRAMS / name).chmod(0o755)
        return _PROGRAMS / name

    def _lay_out_files(self) -> None:
        namespaces.enter_private_mounts()
        # Not /tmp, which a sandbox does not share, and nowhere that would hide the project.
        self.root = next(path for path in map(Path, ("/srv", "/media", "/mnt"))
                         if not SOURCE.is_relative_to(path) and not BUILD.is_relative_to(path))
        namespaces.mount_tmpfs(self.root)
        namespaces.mount_tmpfs(_PROGRAMS)
        self.home = self.directory("home", USER_ID)

        etc = self.directory("etc")
        for name, text in {
            "hosts": "127.0.0.1 localhost\n::1 localhost\n" + "".join(
                f"{address} {host}\n" for host, each in _HOSTS_FILE_ONLY.items()
                for address in each),
            "resolv.conf": f"nameserver {_NAME_SERVER}\n",
            "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
            "passwd": Path("/etc/passwd").read_text()
            + f"osh-test:x:{USER_ID}:{USER_ID}::{self.home}:/bin/sh\n",
            "group": Path("/etc/group").read_text() + f"osh-test:x:{USER_ID}:\n",
        }.items():
            (etc / name).write_text(text)
            namespaces.bind(etc / name, Path("/etc", name))

    def _link_networks(self) -> None:
        self.server_network = namespaces.NetworkNamespace()
        client_network = namespaces.NetworkNamespace()
        links_up = ["link set lo up", "link set veth0 up"]
        client_network.ip(f"link add veth0 type veth peer veth0 netns {self.server_network.path}",
                          *map(_add_address, _CLIENT_ADDRESSES), *links_up)
        self.server_network.ip(_add_address(_NAME_SERVER), *links_up)
