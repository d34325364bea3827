"""Reading only the end of a log that has grown, from the `ResumePoint` of an earlier read."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast

from brain.formats.source import Notice, ResumePoint, SourceSession
from brain.importers.report import CUT_OFF
from brain.importers.streams.archives import contents
from brain.importers.streams.records import Record, json_lines, stream_encoding, text_chunks, text_lines
from brain.importers.transcripts import without_echoes

_BLOCK = 1 << 20
_MAX_TAIL_BYTES = 64 << 20


class Resumable(Protocol):
    """The interface of a reader that sets `SourceSession.resume`."""

    def resume(
        self, first: object, records: Iterable[Record], path: Path, state: dict[str, Any]
    ) -> Iterator[SourceSession | Notice]:
        """Read the records from a resume point on. `first` is the value on the log's first line.

        Yield the end of what `read` would, or call `Report.refer_back` if earlier records could matter.
        """


class Position(NamedTuple):
    """A resume point in a file's bytes."""

    reader: str
    state: dict[str, Any]
    line: int
    offset: int
    size: int
    digest: str
    """Of all `size` bytes that were read, since those after `offset` may have changed earlier messages."""


def only_session(items: Iterable[object]) -> SourceSession | None:
    """Return the session, if it is all there is and can be resumed. Notices need a whole read to repeat."""
    match [item for item in items if not (isinstance(item, Notice) and item.reason.endswith(CUT_OFF))]:
        case [SourceSession() as session] if session.resume and session.id and not session.copied:
            return session
    return None


def locate(file: Path, point: ResumePoint) -> Position | None:
    """Find the point of a whole read. The caller must check that the file has not changed since."""
    with file.open("rb", buffering=_BLOCK) as lines:
        return _position(point, lines, hashlib.sha256(), 1, 0)


def _position(
    point: ResumePoint, lines: Iterable[bytes], digest: "hashlib._Hash", first: int, size: int
) -> Position | None:
    offset = None
    for number, line in enumerate(lines, first):
        # A carriage return counts as a line end, and a line can hold several records.
        if b"\r" in line or (number in (1, point.line) and _object_on(line) is None):
            return None
        offset = size if number == point.line else offset
        digest.update(line)
        size += len(line)
    if offset is None:
        return None
    return Position(point.reader, point.state, point.line, offset, size, digest.hexdigest())


def _object_on(line: bytes) -> object:
    try:
        return value if isinstance(value := json.loads(line.decode(), strict=False), dict) else None
    except (ValueError, RecursionError):
        return None


def read_tail(file: Path, start: Position) -> tuple[SourceSession, list[Notice], Position | None] | None:
    """Return the session from `start` on, its notices, and the next position. None calls for a whole read."""
    digest = hashlib.sha256()
    with file.open("rb") as stream:
        first = _object_on(stream.readline(_MAX_TAIL_BYTES))
        stream.seek(0)
        for done in range(0, start.offset, _BLOCK):
            digest.update(stream.read(min(_BLOCK, start.offset - done)))
        tail = stream.read(_MAX_TAIL_BYTES)
    known = digest.copy()
    known.update(tail[: start.size - start.offset])
    if known.hexdigest() != start.digest or len(tail) == _MAX_TAIL_BYTES:
        return None
    if stream_encoding(next(contents(file)).blocks) != "utf-8":
        return None
    lines = text_lines(text_chunks(lambda: iter([tail]), "utf-8"))
    reader = cast(Resumable, import_module(f"brain.importers.readers.{start.reader}"))
    items = list(reader.resume(first, json_lines(lines, start.line), file, start.state))
    if not ((session := only_session(items)) and session.resume):
        return None
    return (
        replace(session, messages=without_echoes(session.messages)),
        [item for item in items if isinstance(item, Notice)],
        _position(session.resume, BytesIO(tail), digest, start.line, start.offset),
    )
