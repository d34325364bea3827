"""JSON or JSON Lines as a stream of values. A list of conversations comes one conversation at a time."""

import json
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from brain.importers.streams.characters import Characters
from brain.importers.streams.fields import ROLE_KEYS, Fields
from brain.importers.streams.json_stream import STRAY_BYTE, Cursor, Malformed, cause_of, check_size

WRAPPERS = ("sessions", "conversations", "chats", "data")
"""The keys under which an object can hold a list of conversations."""

_DIALOGUE = ("mapping", "chatmessages", "messages", "turns", "conversation", "conversations", "dialogue")
_LINES_TO_JUDGE = 20
_OPENING = 1 << 20
_WRAPPED = re.compile(rf'\{{[^\[]{{0,10000}}?"(?:{"|".join(WRAPPERS)})"\s*:\s*\[', re.IGNORECASE)
_DAMAGED = "some of its bytes are not in the file's encoding; save the file again as UTF-8"


@dataclass(frozen=True, slots=True)
class Record:
    line: int
    value: object = None
    error: str | None = None
    """Why the line has no value."""
    unfinished: bool = False
    """The file ends inside this line, as it does while a host is writing it."""
    number: int | None = None
    """Where the value is one conversation out of a list, its place there."""


def read_records(text: Characters) -> Iterator[Record]:
    """Raises FormatError or OSError where the rest of the file cannot be read."""
    opening = _opening(text.chunks)
    chunks = chain([opening], text.chunks)
    if not _opens_a_document(opening):
        lines = _lines(chunks)
        head = list(islice(lines, _LINES_TO_JUDGE))
        chunks = chain(head, lines)
        if _is_json_lines([line for line in head if line.strip()]):
            numbered = enumerate(chunks, 1)
            return (_record(number, line, text) for number, line in numbered if not line.isspace())
    return _documents(Cursor(chunks), text.doubt or _DAMAGED)


def _opening(chunks: Iterator[str]) -> str:
    opening = ""
    while len(opening) < _OPENING and (chunk := next(chunks, None)) is not None:
        opening += chunk
    return opening


def _opens_a_document(opening: str) -> bool:
    """Whether the text is not JSON Lines, as far as its start shows. An export can be one endless line."""
    first, ended, _ = opening.lstrip().partition("\n")
    if not ended:
        return first.startswith("[") or (len(opening) >= _OPENING and bool(_WRAPPED.match(first)))
    return first.rstrip() == "{" or (first.startswith("[") and not _is_whole(first))


def _lines(chunks: Iterator[str]) -> Iterator[str]:
    pending: list[str] = []
    size = 0
    for chunk in chunks:
        *ended, rest = chunk.split("\n")
        for end in ended:
            check_size(size + len(end))
            yield "".join((*pending, end, "\n"))
            pending, size = [], 0
        pending.append(rest)
        check_size(size := size + len(rest))
    if size:
        yield "".join(pending)


def _is_json_lines(head: list[str]) -> bool:
    """Whether whole objects stand on lines of their own, though the first line may be damaged."""
    if not head or head[0].lstrip().startswith("["):
        return len(head) > 1 and _is_whole(head[0])
    return _is_whole(head[0]) or (
        not head[0].rstrip().endswith("[") and any(line[0] == "{" and _is_whole(line) for line in head[1:])
    )


def _is_whole(line: str) -> bool:
    try:
        _parse(line)
    except (ValueError, RecursionError):
        return False
    return True


def _parse(line: str) -> object:
    # Joined files have a byte order mark in the middle, and a crash can leave NULs.
    return json.loads(line.lstrip("\ufeff\0"), strict=False)


def _record(number: int, line: str, text: Characters) -> Record:
    try:
        stray = not line.isascii() and STRAY_BYTE.search(line)
        return Record(number, _parse(text.mended(line) if stray else line))
    except (ValueError, RecursionError) as error:
        cut_off = not line.endswith("\n") and not _is_whole(line)
        column = min(getattr(error, "pos", 0) + 1, len(line))
        return Record(number, error=cause_of(error, column), unfinished=cut_off)


def _documents(cursor: Cursor, undecoded: str) -> Iterator[Record]:
    """Usually one value, but `jq` and `cat` write several in a row."""
    try:
        while first := cursor.peek():
            line, strays = cursor.line, cursor.strays
            if first in "[{":
                value = yield from (_list if first == "[" else _object)(cursor, undecoded)
                if value is None:
                    continue
            else:
                value = cursor.value()
            yield Record(line, value) if cursor.strays == strays else Record(line, error=undecoded)
    except Malformed as error:
        yield Record(error.line, error=f"{error}; nothing after it was read")


def _list(cursor: Cursor, undecoded: str) -> Generator[Record, None, object]:
    """Yields the members of a list of conversations, and returns None. Returns any other list."""
    held: list[Record] = []
    start, split = cursor.offset, False
    for number, _ in enumerate(cursor.members("[", "]"), 1):
        cursor.peek()
        line, strays = cursor.line, cursor.strays
        record = Record(line, cursor.value(), number=number)
        held.append(record if cursor.strays == strays else replace(record, value=None, error=undecoded))
        if split := split or _is_conversation(record.value):
            yield from held
            held.clear()
        else:
            check_size(cursor.offset - start)
    return None if split else [record.value for record in held]


def _object(cursor: Cursor, undecoded: str) -> Generator[Record, None, object]:
    """Yields the conversations of a wrapper, and returns None. Returns any other object."""
    members: dict[str, object] = {}
    start, wrapper, session = cursor.offset, False, False
    for _ in cursor.members("{", "}"):
        if cursor.peek() != '"':
            cursor.take('"')
        name = str(cursor.value())
        cursor.take(":")
        key = Fields({name: None})
        session = session or key.has("messages", "mapping", "chatmessages")
        if key.has(*WRAPPERS) and not session and cursor.peek() == "[":
            members[name] = yield from _list(cursor, undecoded)
            if members[name] is None:
                start, wrapper = cursor.offset, True
        else:
            members[name] = cursor.value()
        check_size(cursor.offset - start)
    return None if wrapper and not session else members


def _is_conversation(value: object) -> bool:
    fields = Fields(value)
    is_message = fields.has(*ROLE_KEYS) and not fields.has("messages")
    return isinstance(fields.get(*_DIALOGUE), list | dict) and not is_message
