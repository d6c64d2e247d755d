"""A name server that remembers what it was asked."""

import ipaddress
import socket
import struct
from dataclasses import dataclass
from typing import Optional

_HEADER = struct.Struct("!6H")
_RECORD_TYPES = {4: 1, 6: 28}
_ANSWER_FLAGS = 0x8580
_NO_SUCH_NAME = 3
_POINTER_TO_QUESTION = b"\xc0\x0c"
_CNAME = 5


@dataclass
class Query:
    name: str
    type: int


class NameServer:
    def __init__(self) -> None:
        # A key "*.suffix" answers for every name below the suffix that has no key of its own.
        self.records: dict[str, list[str]] = {}
        self.aliases: dict[str, str] = {}  # CNAMEs
        self.ttl = 60
        self.queries: list[Query] = []

    def lookup(self, name: str) -> Optional[list[str]]:
        labels = name.split(".")
        keys = [name] + [".".join(["*"] + labels[start:]) for start in range(1, len(labels))]
        return next((self.records[key] for key in keys if key in self.records), None)

    def _record(self, owner: bytes, kind: int, data: bytes) -> bytes:
        return owner + struct.pack("!HHIH", kind, 1, self.ttl, len(data)) + data

    def answer(self, message: bytes) -> Optional[bytes]:
        labels, end = [], _HEADER.size
        try:
            while length := message[end]:
                labels.append(message[end + 1:end + 1 + length].decode("latin-1").lower())
                end += 1 + length
            (wanted,) = struct.unpack_from("!H", message, end + 1)
        except (IndexError, struct.error):
            return None
        name = ".".join(labels)
        self.queries.append(Query(name, wanted))

        owner, records = _POINTER_TO_QUESTION, []
        if name in self.aliases:
            name = self.aliases[name]
            owner = b"".join(bytes([len(part)]) + part.encode() for part in [*name.split("."), ""])
            records.append(self._record(_POINTER_TO_QUESTION, _CNAME, owner))
        addresses = self.lookup(name)
        records += [
            self._record(owner, wanted, address.packed)
            for address in map(ipaddress.ip_address, addresses or [])
            if _RECORD_TYPES[address.version] == wanted
        ]
        flags = _ANSWER_FLAGS | (_NO_SUCH_NAME if addresses is None else 0)
        header = _HEADER.pack(_HEADER.unpack_from(message)[0], flags, 1, len(records), 0, 0)
        return header + message[_HEADER.size:end + 5] + b"".join(records)

    def answer_stream(self, connection: socket.socket) -> None:
        with connection.makefile("rb") as stream:
            while size := int.from_bytes(stream.read(2), "big"):
                answer = self.answer(stream.read(size)) or b""
                connection.sendall(len(answer).to_bytes(2, "big") + answer)
