"""Real servers on the world's own addresses, each for the length of a `with` block."""

import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

from .commands import Argument, Process, start, wait_until
from .settings import CACHE
from .world import World

HOST = "ipv4.test"
NGINX_HTTP1, NGINX_HTTP2, NGINX_CLEARTEXT = 9001, 9002, 9003
NGHTTPD, NGHTTPD_CLEARTEXT = 9004, 9005
TRAILER = "checksum: dummy"

_NGINX = """
daemon off;
master_process off;
pid {state}/pid;
events {{ worker_connections 900; }}
http {{
    access_log off;
    client_body_temp_path {state}; proxy_temp_path {state}; fastcgi_temp_path {state};
    scgi_temp_path {state}; uwsgi_temp_path {state};
    client_max_body_size 0;
    keepalive_requests 100000000;
    ssl_certificate {certificate.path};
    ssl_certificate_key {certificate.key};
    ssl_protocols TLSv1.2 TLSv1.3;
    server {{
        listen {address}:{http1} ssl;
        listen {address}:{http2} ssl http2;
        listen {address}:{cleartext};
        root {root};
        dav_methods PUT;
        location = /protocol {{ return 200 "$server_protocol\\n"; }}
        location = /resumed {{ return 200 "$ssl_session_reused\\n"; }}
    }}
}}
"""


def accepts(address: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


@contextmanager
def serving(world: World, address: str, port: int, *command: Argument,
            **options: Any) -> Iterator[Process]:
    """Runs COMMAND in the servers' namespace. The block begins once it listens on PORT."""
    log = world.directory("server") / "stderr"
    with world.server_network.entered(), log.open("w") as stderr:
        server = start(*command, stdout=subprocess.DEVNULL, stderr=stderr, **options)

    def is_up() -> bool:
        assert server.poll() is None, f"{command[0]} ended: {log.read_text()}"
        return accepts(address, port)

    with server:
        try:
            wait_until(is_up, f"{command[0]} to listen")
            yield server
        finally:
            server.terminate()


@contextmanager
def nginx(world: World, root: Path) -> Iterator[Process]:
    """Serves ROOT and stores each PUT there. /protocol and /resumed describe the connection."""
    state, address = world.directory("nginx"), world.addresses[HOST][0]
    (state / "nginx.conf").write_text(_NGINX.format(
        state=state, root=root, certificate=world.certificate, address=address,
        http1=NGINX_HTTP1, http2=NGINX_HTTP2, cleartext=NGINX_CLEARTEXT))
    with serving(world, address, NGINX_CLEARTEXT, CACHE / "nginx/usr/sbin/nginx", "-e", "stderr",
                 "-c", state / "nginx.conf") as server:
        yield server


@contextmanager
def nghttpd(world: World, root: Path, tls: bool = True) -> Iterator[Process]:
    """Serves ROOT over HTTP/2 alone, and ends each response with TRAILER."""
    address, port = world.addresses[HOST][0], NGHTTPD if tls else NGHTTPD_CLEARTEXT
    security: list[Argument] = [world.certificate.key, world.certificate.path]
    with serving(world, address, port, CACHE / "nghttp2-server/usr/sbin/nghttpd", "-a", address,
                 "-d", root, "--trailer", TRAILER, port,
                 *(security if tls else ["--no-tls"])) as server:
        yield server
