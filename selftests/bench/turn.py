"""A daemon for one turn, which leaves nothing in the kernel to slow its rival's turn."""

import json
from contextlib import contextmanager
from typing import Any, Iterator, Optional

from harness import Instance, World, execute, wait_until
from harness.settings import FORCED_BACKEND


def _list(kind: str) -> Any:
    return json.loads(execute("bpftool", "--json", "--bpffs", "--nomount", kind).check().stdout)


@contextmanager
def osh_turn(world: World, backend: Optional[str] = FORCED_BACKEND) -> Iterator[Instance]:
    with Instance(world, backend) as osh:
        yield osh
        programs = {link["prog_id"] for link in _list("link")
                    if any(path.startswith(f"{osh.state}/") for path in link.get("pinned", []))}
        assert programs, "the daemon pinned no program"
    # The kernel detaches them in the background, for seconds after the daemon has gone.
    wait_until(lambda: programs.isdisjoint(program["id"] for program in _list("prog")),
               "the kernel to drop the daemon's programs")
