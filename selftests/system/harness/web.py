"""An HTTP/1.1 server that remembers every request, so a test can show that one never came."""

import hashlib
import json
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from typing import Any, Callable, Iterable, Iterator, Optional

from .certificates import Certificate
from .servers import StreamHandler
from .settings import PATIENCE


@dataclass
class Request:
    address: str
    port: int
    client_port: int
    server_name: Optional[str]
    line: str
    # These stay empty if the request is malformed.
    method: str = ""
    path: str = ""
    headers: list[tuple[str, str]] = field(default_factory=list)
    body: bytes = b""

    def header(self, name: str) -> Optional[str]:
        return next((value for key, value in self.headers if key.lower() == name.lower()), None)


class Exchange(BaseHTTPRequestHandler):
    """One connection. A route reads .received and calls reply or stream."""

    protocol_version = "HTTP/1.1"
    raw_requestline: bytes

    def __init__(self, web: "Web", connection: socket.socket) -> None:
        self.web = web
        unused: Any = None
        super().__init__(connection, connection.getpeername(), unused)

    @property
    def argument(self) -> str:
        """What follows the route's name in the path."""
        return self.path.partition("?")[0][1:].partition("/")[2]

    def reply(self, body: bytes, status: int = 200, content_type: str = "text/plain") -> None:
        self._send_head(status, content_type, "Content-Length", str(len(body)))
        if self.command != "HEAD":
            self.wfile.write(body)

    def stream(self, chunks: Iterable[bytes], content_type: str = "text/plain") -> None:
        self._send_head(200, content_type, "Transfer-Encoding", "chunked")
        if self.command != "HEAD":
            for chunk in chunks:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")

    def handle_one_request(self) -> None:
        self.close_connection = True
        self.raw_requestline = self.rfile.readline(65536)
        if not self.raw_requestline:
            return
        address, port = self.connection.getsockname()[:2]
        self.received = Request(address, port, self.client_address[1],
                                getattr(self.connection, "asked_for", None),
                                self.raw_requestline.decode("latin-1").rstrip("\r\n"))
        self.web.requests.append(self.received)
        if not self.parse_request():
            return
        # self.path has lost any repeated leading slash, and tests ask what was really sent.
        self.received.method, self.received.path = self.received.line.split()[:2]
        self.received.headers = self.headers.items()
        try:
            self.received.body = b"".join(self._read_body())
        except ValueError:
            self.send_error(400)
            return
        route = self.path.partition("?")[0][1:].partition("/")[0]
        self.web.routes.get(route, _greet)(self)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests go to Web.requests, not to stderr."""

    def _read_body(self) -> Iterator[bytes]:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            yield self.rfile.read(int(self.headers.get("Content-Length", 0)))
            return
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            yield self.rfile.read(size)
            self.rfile.readline()
        while self.rfile.readline().strip():
            pass

    def _send_head(self, status: int, content_type: str, *framing: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header(*framing)
        self.end_headers()


def pattern(size: int) -> bytes:
    """The body of /bytes/SIZE. Its period is prime, so a lost or repeated buffer shows."""
    period = bytes(ord("!") + index for index in range(89))
    return (period * (size // len(period) + 1))[:size]


def _greet(exchange: Exchange) -> None:
    exchange.reply(f"hello from {exchange.headers['Host']}\n".encode())


def _echo(exchange: Exchange) -> None:
    request = exchange.received
    exchange.reply(json.dumps({
        "method": request.method,
        "path": request.path,
        "headers": {name.lower(): value for name, value in request.headers},
        "size": len(request.body),
        "sha256": hashlib.sha256(request.body).hexdigest(),
        "body": request.body[:4096].decode(errors="replace"),
    }).encode(), content_type="application/json")


def _events(exchange: Exchange) -> None:
    def events() -> Iterator[bytes]:
        yield b"data: first\n\n"
        if exchange.argument != "held" or exchange.web.resume.wait(PATIENCE):
            yield b"data: last\n\n"

    exchange.stream(events(), "text/event-stream")


class Web:
    def __init__(self) -> None:
        self.requests: list[Request] = []
        # /events/held sends its last event once this is set, which shows streaming without a clock.
        self.resume = threading.Event()
        # By the first segment of the path.
        self.routes: dict[str, Callable[[Exchange], None]] = {
            "echo": _echo,
            "events": _events,
            "bytes": lambda exchange: exchange.reply(pattern(int(exchange.argument))),
            "status": lambda exchange: exchange.reply(b"", int(exchange.argument)),
            "chunked": lambda exchange: exchange.stream([b"one\n", b"two\n", b"three\n"]),
        }

    def plain(self, connection: socket.socket) -> None:
        Exchange(self, connection)

    def tls(self, certificate: Certificate) -> StreamHandler:
        context = certificate.server_context

        def handler(connection: socket.socket) -> None:
            with context.wrap_socket(connection, server_side=True) as secured:
                Exchange(self, secured)

        return handler
