"""The part of an import that needs no memory: reading files and sanitizing their messages, on every core."""

import contextlib
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from brain import workers
from brain.disk import size_of
from brain.formats.phrases import Phrases
from brain.formats.source import Message, Notice, SourceSession
from brain.importers.documents import SourceDocument, read_text_file
from brain.importers.files import is_document
from brain.importers.transcripts import read_path
from brain.ops.sanitize import safe_messages
from brain.text.secrets.private import user_patterns

Item = SourceSession | SourceDocument


class Read(NamedTuple):
    item: Item
    """As it was read, but a session with an id has `safe` for its messages, to halve what is sent."""
    safe: tuple[Message, ...] | None = None
    """A session's sanitized messages. None if it seemed too old to be wanted."""


def read_file(file: Path, unchanged: Container[str] = ()) -> Iterator[Item | Notice]:
    return read_text_file(file) if is_document(file) else read_path(file, unchanged)


def read_files(
    files: Mapping[Path, Container[str]], tool_chars: int, forgotten: Phrases, since: datetime | None
) -> contextlib.AbstractContextManager[Iterator[Iterable[Read | Notice]]]:
    """Yield what is in each file, in order. A database maps to the ids of the sessions to pass over."""
    if files:
        user_patterns()  # Raises here if they cannot be read, and not in a worker.
    read = partial(_read, tool_chars, forgotten, since)
    return workers.run_all(read, list(files.items()), sum(map(size_of, files)))


def _read(
    tool_chars: int, forgotten: Phrases, since: datetime | None, task: tuple[Path, Container[str]]
) -> Iterator[Read | Notice]:
    for item in read_file(*task):
        if isinstance(item, Notice):
            yield item
        elif isinstance(item, SourceDocument) or (since and _is_before(item, since)):
            yield Read(item)
        else:
            safe = safe_messages(item, tool_chars, forgotten)
            started = item.started or next((message.time for message in item.messages if message.time), None)
            yield Read(replace(item, messages=safe, started=started) if item.id else item, safe)


def _is_before(session: SourceSession, since: datetime) -> bool:
    return all(message.time < since for message in session.messages if message.time)
