"""The outcome of the last Dream on this machine, and whether the next one is overdue.

A Dream holds a lock from `record_start` to `record_end`. If it started, never ended and holds no lock, it was
killed. Hooks import this module, so it must stay quick to load.
"""

import contextlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from brain.disk import write_atomically
from brain.errors import StoreError
from brain.formats import layout
from brain.store import capture_queue
from brain.store.catalog_reader import RowSource
from brain.store.paths import SET_ASIDE, local_folder

if TYPE_CHECKING:
    from filelock import BaseFileLock

FILE = "last-dream.json"

_OVERDUE_SECONDS = 2 * 86400
_MAX_ERROR_CHARACTERS = 1000
_KILLED = "It was stopped before it finished."
_ERASED = "Its error was erased by `brain forget`."
_SESSIONS = "SELECT id, path FROM {db}.sessions AS session WHERE {seen}"
_SUMMARY = "main.documents WHERE path = replace(session.path, '/transcript.md', '/summary.md')"
_WAITING = f"{_SESSIONS} AND turns > coalesce((SELECT through FROM {_SUMMARY}), 0)"
_DREAMT_OFFLINE = f"{_SESSIONS} AND (SELECT engine FROM {_SUMMARY}) = 'offline'"

_open_locks: "dict[Path, BaseFileLock]" = {}


class LastDream(NamedTuple):
    time: float
    """When the Dream ended, or when it started if it has not ended."""
    engine: str
    ended: bool
    error: str | None

    @property
    def succeeded(self) -> bool:
        return self.ended and not self.error


def record_start(root: Path, *, engine: str) -> None:
    """Call `record_end` when the Dream ends. Never raises."""
    with contextlib.suppress(OSError, StoreError):
        local_folder(root)
        if root not in _open_locks:
            lock = _lock(root)
            lock.acquire()
            _open_locks[root] = lock
        _write(root, LastDream(time.time(), engine, ended=False, error=None))


def record_end(root: Path, *, engine: str, error: str | None) -> None:
    """Pass `error=None` on success. Never raises: a full disk must not hide the Dream's own error."""
    from brain.text.secrets import redact
    from brain.text.words import clip

    if error is not None:
        error = (
            clip(redact(error.encode(errors="replace").decode()), _MAX_ERROR_CHARACTERS)
            or "It gave no reason."
        )
    with contextlib.suppress(OSError, StoreError):
        _write(root, LastDream(time.time(), engine, ended=True, error=error))
    if lock := _open_locks.pop(root, None):
        lock.release()


def erase_error(root: Path) -> None:
    """Erase the error text, which may quote a forgotten session. Keep the failure and its time."""
    last = read(root)
    if last is None:
        (root / layout.LOCAL / FILE).unlink(missing_ok=True)
    elif last.error:
        _write(root, last._replace(error=_ERASED))


def last_failure(root: Path) -> LastDream | None:
    """The last Dream, if it failed or was killed."""
    last = read(root)
    if last and not last.ended:
        # A lock timeout is an OSError, and means that the Dream is still running.
        with contextlib.suppress(OSError), _lock(root).acquire(timeout=0):
            if (last := read(root)) and not last.ended:
                last = last._replace(error=_KILLED)
    return last if last and last.error else None


def is_running(root: Path) -> bool:
    last = read(root)
    return last is not None and not last.ended and last_failure(root) is None


def has_waiting(catalog: RowSource, root: Path) -> bool:
    """Whether any stored or queued session waits for a Dream, other than those that were set aside."""
    set_aside = _set_aside(root)
    return any(capture.transcript.stem not in set_aside for capture in capture_queue.list_due(root)) or any(
        session not in set_aside for session, _ in catalog.rows(f"{_WAITING} LIMIT ?", len(set_aside) + 1)
    )


def overdue_sessions(catalog: RowSource, root: Path) -> Iterator[str]:
    """Ids of stored or queued sessions that arrived after the last Dream and over two days ago."""
    last = read(root)
    after, before = last.time if last else 0, time.time() - _OVERDUE_SECONDS
    if after >= before:
        return
    set_aside = _set_aside(root)
    for capture in capture_queue.list_due(root):
        if after < capture.queued < before and capture.transcript.stem not in set_aside:
            yield capture.transcript.stem
    for session, path in catalog.rows(_WAITING):
        # Use the file's modification time as its arrival time: asking Git is too slow for a hook.
        with contextlib.suppress(OSError):
            if session not in set_aside and after < os.stat(f"{root}/{path}").st_mtime < before:  # noqa: PTH116
                yield session


def has_set_aside(catalog: RowSource, root: Path) -> bool:
    """Whether a session that a Dream set aside is still undreamt, or unread by the model that failed."""
    return any(
        catalog.rows(f"{_WAITING} AND id = ?", session)
        or (engine != "offline" and catalog.rows(f"{_DREAMT_OFFLINE} AND id = ?", session))
        for session, engine in _set_aside(root).items()
    )


def _set_aside(root: Path) -> dict[str, str | None]:
    """Map each set-aside session to its engine. The module that writes the file is too slow for hooks."""
    try:
        entries = json.loads((root / layout.LOCAL / SET_ASIDE).read_bytes())
        return {entry["session"]: entry.get("engine") for entry in entries}
    except (OSError, ValueError, TypeError, KeyError):
        return {}


def _lock(root: Path) -> "BaseFileLock":
    from filelock import FileLock

    return FileLock(root / layout.LOCAL / "last-dream.lock", thread_local=False)


def _write(root: Path, last: LastDream) -> None:
    write_atomically(local_folder(root) / FILE, json.dumps(last._asdict()).encode(), sync=False)


def read(root: Path) -> LastDream | None:
    try:
        fields = json.loads((root / layout.LOCAL / FILE).read_bytes())
        error = None if fields["error"] is None else str(fields["error"])
        return LastDream(float(fields["time"]), str(fields["engine"]), bool(fields["ended"]), error)
    except (OSError, ValueError, TypeError, KeyError):
        return None
