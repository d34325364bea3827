"""What went wrong where nobody was watching: in a hook, or an import that one asked for.

Failures lie outside every memory, since not finding the memory is one. Each is a file, so no lock is needed.
"""

import contextlib
import json
import time
from pathlib import Path
from typing import NamedTuple

from brain.disk import make_private_folder, write_atomically
from brain.formats.layout import short_hash
from brain.store.paths import state_folder

_KEPT = 50


class Failure(NamedTuple):
    time: str
    event: str
    memory: str | None
    reason: str


def record(event: str, root: Path | None, reason: str) -> None:
    """The same failure again only moves its time. Never raises."""
    memory = str(root) if root else None
    failure = Failure(time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), event, memory, reason[:1000])
    with contextlib.suppress(OSError, RuntimeError):
        folder = state_folder() / "failures"
        make_private_folder(folder)
        write_atomically(folder / f"{short_hash(repr(failure[1:]), 16)}.json", json.dumps(failure).encode())
        for file in list(_files(None))[_KEPT:]:
            file.unlink()


def list_recent(root: Path | None) -> list[Failure]:
    """Newest first: those of this memory, and those that came before any was found. None gives all."""
    return list(_files(root).values())


def clear(root: Path | None) -> None:
    for file in _files(root):
        file.unlink(missing_ok=True)


def _files(root: Path | None) -> dict[Path, Failure]:
    found = {}
    for file in (state_folder() / "failures").glob("*.json"):
        with contextlib.suppress(OSError, ValueError, TypeError):
            failure = Failure(*json.loads(file.read_bytes()))
            if root is None or failure.memory in (None, str(root)):
                found[file] = failure
    return dict(sorted(found.items(), key=lambda item: str(item[1].time), reverse=True))
