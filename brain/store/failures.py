"""A log of failures in hooks and background imports, where no user sees the error.

The log is in the user's state folder, because failing to find the memory is one such failure. Each failure is
a separate file, so no lock is needed.
"""

import contextlib
import json
import time
from pathlib import Path
from typing import NamedTuple

from brain.disk import make_private_folder, write_atomically
from brain.formats.layout import short_hash
from brain.store.paths import state_folder

_MAX_FAILURES = 50


class Failure(NamedTuple):
    time: str
    event: str
    memory: str | None
    reason: str


def record(event: str, root: Path | None, reason: str) -> None:
    """Log a failure. Repeating a failure only updates its time. Never raises."""
    from brain.formats.times import format_timestamp  # Loads `datetime`, which a hook does not need.

    memory = str(root) if root else None
    failure = Failure(format_timestamp(time.time()), event, memory, reason[:1000])
    with contextlib.suppress(OSError, RuntimeError):
        folder = state_folder() / "failures"
        make_private_folder(folder)
        write_atomically(folder / f"{short_hash(repr(failure[1:]), 16)}.json", json.dumps(failure).encode())
        for file in list(_files(None))[_MAX_FAILURES:]:
            file.unlink()


def list_recent(root: Path | None) -> list[Failure]:
    """Failures of this memory or of no known memory, newest first. With None, all failures."""
    return list(_files(root).values())


def clear(root: Path | None) -> None:
    for file in _files(root):
        file.unlink(missing_ok=True)


def _files(root: Path | None) -> dict[Path, Failure]:
    failures = {}
    for file in (state_folder() / "failures").glob("*.json"):
        with contextlib.suppress(OSError, ValueError, TypeError):
            failure = Failure(*json.loads(file.read_bytes()))
            if root is None or failure.memory in (None, str(root)):
                failures[file] = failure
    return dict(sorted(failures.items(), key=lambda item: str(item[1].time), reverse=True))
