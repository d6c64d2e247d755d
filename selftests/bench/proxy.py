"""What inspection costs, in the proxy's own CPU time, with h2load as client and nginx as server."""

import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator

from harness import (USER_ID, Instance, Result, Sandbox, World, endpoint, execute, network_policy,
                     wait_until)
from harness.commands import Argument, start
from harness.peers import HOST, NGINX_HTTP1, NGINX_HTTP2, accepts, nginx
from harness.settings import CACHE
from rows import Row, interleave

ROUNDS = 5
RULES = 1000
LARGE_MB = 50
H2LOAD = "/usr/bin/h2load"

# Like osh-proxy, it listens on loopback, uses AES-128, and resumes sessions only with the server.
HAPROXY = """
global
    nbthread 1
    maxconn 200
    ssl-default-bind-ciphersuites TLS_AES_128_GCM_SHA256
    ssl-default-server-ciphersuites TLS_AES_128_GCM_SHA256
    ssl-default-bind-options no-tls-tickets
    tune.ssl.cachesize 0
defaults
    mode http
    timeout connect 30s
    timeout client 30s
    timeout server 30s
"""
HAPROXY_PORT = """
listen port{port}
    bind 127.0.0.1:{port} ssl crt {identity} alpn h2,http/1.1
    http-request deny unless {{ method GET }} {{ path_beg /files/ }}
    server nginx {address}:{port} ssl ca-file "{ca}" sni str({host}) alpn {protocol}
"""


@dataclass
class Load:
    label: str
    port: int
    requests: int
    options: list[Argument]
    file: str = "small"
    unit: str = "/s"
    units_per_request: int = 1


HTTP1 = Load("HTTP/1.1 requests", NGINX_HTTP1, 10000, ["--h1", "-c", 16])
HTTP2 = Load("HTTP/2 requests", NGINX_HTTP2, 10000, ["-c", 4, "-m", 16])
LOADS = [
    HTTP1,
    HTTP2,
    Load("HTTP/1.1 download", NGINX_HTTP1, 4, ["--h1"], "large", "MB/s", LARGE_MB),
    Load("HTTP/2 download", NGINX_HTTP2, 4, [], "large", "MB/s", LARGE_MB),
    Load("new connections", NGINX_HTTP1, 200, ["--h1", "-c", 4, "-H", "Connection: close"]),
]


@dataclass
class Contender:
    pid: int
    run_h2load: Callable[..., Result]

    def cpu_seconds(self) -> float:
        return int(Path(f"/proc/{self.pid}/schedstat").read_text().split()[0]) / 1e9

    def rate(self, load: Load) -> float:
        before = self.cpu_seconds()
        result = self.run_h2load("-n", load.requests, *load.options,
                                 f"https://{HOST}:{load.port}/files/{load.file}")
        spent = self.cpu_seconds() - before
        protocol = "h2" if load.port == NGINX_HTTP2 else "http/1.1"
        for proof in f" {load.requests} succeeded", f" {load.requests} 2xx", f": {protocol}\n":
            assert proof in result.stdout, f"no {proof!r} from {result}"
        return load.requests * load.units_per_request / spent


def _allow(path: str) -> dict[str, Any]:
    return {"allow": {"method": "GET", "path": path}}


def _policy(other_endpoints: int = 0, other_rules: int = 0) -> dict[str, Any]:
    """What matches comes last."""
    rules = [*(_allow(f"/files/{n}/*") for n in range(other_rules)), _allow("/files/**")]
    policy = network_policy(*(endpoint(HOST, port, protocol="rest", rules=rules)
                              for port in (NGINX_HTTP1, NGINX_HTTP2)), binaries=[H2LOAD])
    others = {f"other_{n}": {
        "endpoints": [endpoint(f"service-{n}.example.org", NGINX_HTTP1, protocol="rest",
                               rules=[_allow("/files/**")])],
        "binaries": [{"path": H2LOAD}]} for n in range(other_endpoints)}
    return {**policy, "network_policies": others | policy["network_policies"]}


@contextmanager
def _server(world: World) -> Iterator[None]:
    files = world.directory("site") / "files"
    files.mkdir()
    (files / "small").write_bytes(bytes(100))
    with (files / "large").open("wb") as large:
        large.truncate(LARGE_MB * 10**6)
    with nginx(world, files.parent):
        yield


@contextmanager
def _osh(world: World, policy: dict[str, Any]) -> Iterator[Contender]:
    with Instance(world) as osh:
        sandbox = Sandbox(osh, "bench")
        sandbox.load(policy).check()
        sandbox.exec(H2LOAD, "--h1", f"https://{HOST}:{NGINX_HTTP1}/files/small").check()
        (pid,) = osh.proxies()
        yield Contender(pid, partial(sandbox.exec, H2LOAD))


@contextmanager
def _haproxy(world: World) -> Iterator[Contender]:
    directory = world.directory("haproxy")
    identity, config = directory / "identity.pem", directory / "haproxy.cfg"
    identity.write_text(world.certificate.pem + world.certificate.key.read_text())
    config.write_text(HAPROXY + "".join(
        HAPROXY_PORT.format(port=port, protocol=protocol, identity=identity, host=HOST,
                            address=world.addresses[HOST][0], ca=world.authority.path)
        for port, protocol in ((NGINX_HTTP1, "http/1.1"), (NGINX_HTTP2, "h2"))))
    with start(CACHE / "haproxy/usr/sbin/haproxy", "-db", "-f", config, stdout=subprocess.DEVNULL,
               stderr=None) as haproxy:
        try:
            wait_until(lambda: accepts("127.0.0.1", NGINX_HTTP2), "HAProxy to listen")
            yield Contender(haproxy.pid,
                            partial(execute, H2LOAD, "--connect-to=127.0.0.1", user=USER_ID))
        finally:
            haproxy.kill()


def _rates(load: Load, *contenders: Contender) -> list[float]:
    return interleave(ROUNDS, *(partial(each.rate, load) for each in contenders))


def beside_haproxy(world: World) -> Iterator[Row]:
    with _server(world), _osh(world, _policy()) as osh, _haproxy(world) as haproxy:
        for load in LOADS:
            ours, theirs = _rates(load, osh, haproxy)
            yield Row(f"{load.label}, by proxy CPU", load.unit, ours, "HAProxy", theirs, (">=", 1))


def rule_counts(world: World) -> Iterator[Row]:
    policies = _policy(), _policy(other_endpoints=RULES - 1), _policy(other_rules=RULES - 1)
    with _server(world), ExitStack() as stack:
        one, *many = _rates(HTTP1, *(stack.enter_context(_osh(world, each)) for each in policies))
    for label, rate in zip(("1,000 endpoints", "1,000 rules on one endpoint"), many):
        yield Row(f"requests, {label}", "/s", rate, "one rule", one, (">=", 0.9))


def idle_memory(world: World) -> Iterator[Row]:
    """After one request, so with TLS set up on both sides."""
    with _server(world), _osh(world, _policy()) as osh:
        lines = Path(f"/proc/{osh.pid}/smaps_rollup").read_text().splitlines()
    kibibytes = sum(int(line.split()[1]) for line in lines if line.startswith("Private_"))
    yield Row("an idle proxy's private memory", "MB", kibibytes * 1024 / 1e6, "limit", 3, ("<=", 1))
