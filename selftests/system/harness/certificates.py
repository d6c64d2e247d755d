"""Throw-away keys and certificates."""

import ssl
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Iterable, Optional

from .commands import Argument, execute


@dataclass
class Certificate:
    path: Path
    key: Path

    @property
    def pem(self) -> str:
        return self.path.read_text()

    @cached_property
    def server_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.path, self.key)
        context.set_alpn_protocols(["http/1.1"])
        context.sni_callback = lambda connection, name, _: setattr(connection, "asked_for", name)
        return context


def _create(directory: Path, subject: str, *options: Argument) -> Certificate:
    made = Certificate(directory / f"{subject}.pem", directory / f"{subject}.key")
    execute("openssl", "req", "-config", "/dev/null", "-x509", "-days", 2, "-noenc",
            "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={subject}",
            "-out", made.path, "-keyout", made.key, *options).check()
    return made


def create_authority(directory: Path, subject: str) -> Certificate:
    return _create(directory, subject, "-addext", "basicConstraints=critical,CA:TRUE",
                   "-addext", "keyUsage=critical,keyCertSign")


def create_server(directory: Path, subject: str, names: Iterable[str], addresses: Iterable[str],
                  issuer: Optional[Certificate]) -> Certificate:
    """Without an ISSUER it is self-signed."""
    alternatives = [f"DNS:{name}" for name in names] + [f"IP:{each}" for each in addresses]
    signing: list[Argument] = ["-CA", issuer.path, "-CAkey", issuer.key] if issuer else []
    return _create(directory, subject, "-addext", "subjectAltName=" + ",".join(alternatives),
                   "-addext", "extendedKeyUsage=serverAuth", *signing)
