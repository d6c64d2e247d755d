"""Sockets in the servers' namespace, served by threads of this process."""

import selectors
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Callable, Optional

from .namespaces import NetworkNamespace

StreamHandler = Callable[[socket.socket], None]
DatagramHandler = Callable[[bytes], Optional[bytes]]


@dataclass
class Arrival:
    """A TCP connection or a UDP datagram that reached a server."""

    protocol: str
    address: str
    port: int
    client_port: int


def echo_stream(connection: socket.socket) -> None:
    while data := connection.recv(65536):
        connection.sendall(data)


def echo_datagram(data: bytes) -> bytes:
    return data


def _converse(handler: StreamHandler, connection: socket.socket) -> None:
    # Clients that are cut off midway are what many tests are about.
    with connection, suppress(OSError):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        handler(connection)


class Servers:
    def __init__(self, namespace: NetworkNamespace) -> None:
        self.arrivals: list[Arrival] = []
        self._namespace = namespace
        self._selector = selectors.EpollSelector()
        threading.Thread(target=self._serve, daemon=True).start()

    def tcp(self, address: str, port: int, handler: StreamHandler) -> None:
        """Calls HANDLER with each connection, in a thread of its own."""
        listener = self._bind(address, port, socket.SOCK_STREAM)
        listener.listen(1024)

        def accept() -> None:
            connection, client = listener.accept()
            self.arrivals.append(Arrival("tcp", address, port, client[1]))
            threading.Thread(target=_converse, args=(handler, connection), daemon=True).start()

        self._selector.register(listener, selectors.EVENT_READ, accept)

    def udp(self, address: str, port: int, handler: DatagramHandler) -> None:
        """Answers each datagram with what HANDLER returns, unless that is None."""
        receiver = self._bind(address, port, socket.SOCK_DGRAM)

        def receive() -> None:
            data, client = receiver.recvfrom(65536)
            self.arrivals.append(Arrival("udp", address, port, client[1]))
            if (answer := handler(data)) is not None:
                receiver.sendto(answer, client)

        self._selector.register(receiver, selectors.EVENT_READ, receive)

    def _bind(self, address: str, port: int, kind: socket.SocketKind) -> socket.socket:
        with self._namespace.entered():
            bound = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
        bound.bind((address, port))
        bound.setblocking(False)
        return bound

    def _serve(self) -> None:
        while True:
            for key, _ in self._selector.select():
                with suppress(OSError):
                    key.data()
