"""Policies as dictionaries, for tests that do not care about the YAML."""

import json
from pathlib import Path
from typing import Any, Iterable, Union

from .commands import Argument

CURL = "/usr/bin/curl"

# A file, a file's text, or a document.
Policy = Union[Path, str, dict[str, Any]]


def endpoint(host: str, port: int = 443, **fields: Any) -> dict[str, Any]:
    return {"host": host, "port": port, **fields}


def network_policy(*endpoints: dict[str, Any], binaries: Iterable[Argument] = (CURL,),
                   **sections: Any) -> dict[str, Any]:
    """A policy with one rule, named "test". SECTIONS are further top-level keys."""
    rule = {"endpoints": list(endpoints), "binaries": [{"path": str(path)} for path in binaries]}
    return {"version": 1, "network_policies": {"test": rule}, **sections}


def policy_text(policy: Union[str, dict[str, Any]]) -> str:
    # JSON is YAML.
    return policy if isinstance(policy, str) else json.dumps(policy, indent=2) + "\n"
