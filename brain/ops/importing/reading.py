"""The part of an import that needs no memory: reading files and sanitizing their messages, on every core."""

import contextlib
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from brain.disk import size_of
from brain.formats.phrases import Phrases
from brain.formats.source import Message, Notice, SourceSession
from brain.importers.documents import SourceDocument, read_text_file
from brain.importers.files import is_document
from brain.importers.resuming import Position, locate, only_session
from brain.importers.transcripts import read_path
from brain.ops.sanitize import safe_messages, with_private_spans_continued
from brain.text.secrets.private import user_patterns
from brain.workers import run_all

Item = SourceSession | SourceDocument


_MIN_RESUMED_BYTES = 50_000
"""A smaller log is read whole in a fraction of the time that an import takes to start."""


class Reached(NamedTuple):
    """Where a later import of a log can resume."""

    position: Position
    messages: int
    """How many messages come before it."""


class Read(NamedTuple):
    item: Item
    """As it was read, but a session with an id has `safe` for its messages, to halve what is sent."""
    safe: tuple[Message, ...] | None = None
    """A session's sanitized messages. None if it seemed too old to be wanted."""
    reached: Reached | None = None


def read_file(file: Path, unchanged: Container[str] = ()) -> Iterator[Item | Notice]:
    return read_text_file(file) if is_document(file) else read_path(file, unchanged)


def read_files(
    files: Mapping[Path, Container[str]],
    tool_chars: int,
    forgotten: Phrases,
    since: datetime | None,
    *,
    resumable: bool,
) -> contextlib.AbstractContextManager[Iterator[Iterable[Read | Notice]]]:
    """Yield what is in each file, in order. A database maps to the ids of the sessions to pass over.

    With `resumable`, a large log's session has `reached` if it can.
    """
    if files:
        user_patterns()  # Raises here if they cannot be read, and not in a worker.
    read = partial(_read, tool_chars, forgotten, since, resumable)
    return run_all(read, list(files.items()), sum(map(size_of, files)))


def _read(
    tool_chars: int,
    forgotten: Phrases,
    since: datetime | None,
    resumable: bool,
    task: tuple[Path, Container[str]],
) -> Iterator[Read | Notice]:
    items: Iterable[Item | Notice] = read_file(*task)
    file, reached = task[0], None
    if resumable and file.suffix == ".jsonl" and size_of(file) >= _MIN_RESUMED_BYTES:
        items, reached = _with_reached(items, file)
    for item in items:
        if isinstance(item, Notice):
            yield item
        elif isinstance(item, SourceDocument) or (since and _is_before(item, since)):
            yield Read(item)
        else:
            safe = safe_messages(item, tool_chars, forgotten)
            started = item.started or next((message.time for message in item.messages if message.time), None)
            yield Read(
                replace(item, messages=safe, started=started, resume=None) if item.id else item, safe, reached
            )


def _with_reached(
    items: Iterable[Item | Notice], file: Path
) -> tuple[Iterable[Item | Notice], Reached | None]:
    stamp, items = _stamp(file), iter(items)
    # A log that can be resumed gives one session and at most one notice. Another may not fit in memory.
    head, reached = list(islice(items, 3)), None
    if (session := only_session(head)) and session.resume:
        with contextlib.suppress(OSError):
            reached = reached_in(session, locate(file, session.resume))
    return chain(head, items), reached if stamp == _stamp(file) else None


def _stamp(file: Path) -> object:
    with contextlib.suppress(OSError):
        status = file.stat()
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
    return object()


def reached_in(session: SourceSession, position: Position | None) -> Reached | None:
    """None if a private span is open at the session's resume point."""
    if not (position and session.resume):
        return None
    probe = Message("assistant", "text")
    *_, last = with_private_spans_continued((*session.messages[: session.resume.messages], probe))
    return Reached(position, session.resume.messages) if last == probe else None


def _is_before(session: SourceSession, since: datetime) -> bool:
    return all(message.time < since for message in session.messages if message.time)
