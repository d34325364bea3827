"""Reads a stream of bytes as JSON or JSON Lines records, without loading the whole file."""

import codecs
import contextlib
import io
import json
import re
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import jiter

from brain.errors import FormatError
from brain.formats.frozen import statically_frozen
from brain.importers.streams.archives import Blocks
from brain.importers.streams.fields import ROLE_KEYS, Fields
from brain.text.decoding import detect_encoding, is_mostly_utf8

# Parsing JSON one value at a time, from text that need not fit in memory.
# The standard decoder does the parsing, so large and small files are read alike, including the raw control
# characters and lone surrogates found in real exports.

VALUE_CHARACTERS = 256 * 1024 * 1024
"""The largest value parsed at once: one line of JSON Lines, or one conversation of an export."""

_UNDECODABLE = re.compile("[\udc80-\udcff]")
"""Matches the surrogate that stands for an undecodable byte."""

_SPACE = re.compile(r"[\s\ufeff\0]*")
_DECODER = json.JSONDecoder(strict=False)
# A number or literal this close to the end of the buffer may be cut off, so read more first.
_MARGIN = 32


def _check_size(characters: int) -> None:
    if characters > VALUE_CHARACTERS:
        raise FormatError(
            f"a JSON value is over the limit of {VALUE_CHARACTERS:,} characters; write one session a line"
        )


class _MalformedJson(Exception):
    """The text is not valid JSON from this line on."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def _describe_error(error: Exception, column: int = 1) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({error.msg.removesuffix(' at')} at column {column})"
    if isinstance(error, RecursionError):
        return "the JSON is nested too deeply"
    return str(error) if isinstance(error, FormatError) else "a number in the JSON is too long"


class Cursor:
    """A position in a stream of JSON text."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self.line = 1
        self.offset = 0
        self.damaged_values = 0
        """How many values so far contained an undecodable byte."""
        self._chunks = chunks
        self._text = ""
        self._at = 0
        self._line_start = 0

    def peek(self) -> str:
        """Return the next non-space character, or an empty string at the end."""
        while space := _SPACE.match(self._text, self._at):
            self._move(space.end())
            if self._at < len(self._text) or not self._extend():
                break
        return self._text[self._at : self._at + 1]

    def take(self, *allowed: str) -> str:
        character = self.peek()
        if character not in allowed:
            expected = " or ".join(map(repr, allowed))
            raise self._malformed(json.JSONDecodeError(f"Expecting {expected}", self._text, self._at))
        self._move(self._at + 1)
        return character

    def value(self) -> object:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - _MARGIN
                if not (cut and self._extend()):
                    raise self._malformed(error) from None
                continue
            except (ValueError, RecursionError) as error:
                raise _MalformedJson(self.line, _describe_error(error)) from None
            if end <= len(self._text) - _MARGIN or not self._extend():
                break
        _check_size(end - self._at)
        self.damaged_values += not self._text.isascii() and bool(
            _UNDECODABLE.search(self._text, self._at, end)
        )
        self._move(end)
        return value

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Pause before each member of a list or object, for the caller to read it."""
        self.take(opening)
        if self.peek() == closing:
            self.take(closing)
            return
        yield
        while self.take(",", closing) == ",":
            yield

    def _move(self, to: int) -> None:
        if lines := self._text.count("\n", self._at, to):
            self.line += lines
            self._line_start = self.offset + self._text.rindex("\n", self._at, to) + 1 - self._at
        self.offset += to - self._at
        self._at = to

    def _extend(self) -> bool:
        """At least double the unread text, so that re-parsing a long value takes linear time overall."""
        unread, added = len(self._text) - self._at, 0
        _check_size(unread - _MARGIN)
        more = []
        for chunk in self._chunks:
            more.append(chunk)
            added += len(chunk)
            if added > min(unread, VALUE_CHARACTERS + _MARGIN - unread):
                break
        if added:
            self._text, self._at = "".join((self._text[self._at :], *more)), 0
        return bool(added)

    def _malformed(self, error: json.JSONDecodeError) -> _MalformedJson:
        self._move(error.pos)
        return _MalformedJson(self.line, _describe_error(error, self.offset - self._line_start + 1))


# Reading JSON or JSON Lines as a stream of records. A list of conversations yields one at a time.

WRAPPERS = ("sessions", "conversations", "chats", "data")
"""The keys under which an object can hold a list of conversations."""

_DIALOGUE = ("mapping", "chatmessages", "messages", "turns", "conversation", "conversations", "dialogue")
_LINES_TO_SNIFF = 20
_HEAD_CHARACTERS = 1 << 20
_WRAPPED = re.compile(rf'\{{[^\[]{{0,10000}}?"(?:{"|".join(WRAPPERS)})"\s*:\s*\[', re.IGNORECASE)
_SEAM = re.compile(r"""(?:(?<=[^\s:,\[])|(?<=[\w}] ))\{"[\w$]{1,40}":""")
_DAMAGED = "some of its bytes are not in the file's encoding; save the file again as UTF-8"


@statically_frozen
class Record:
    line: int
    value: object = None
    error: str | None = None
    """Why the line could not be parsed."""
    unfinished: bool = False
    """The file ends in the middle of this line, as it does while a host is writing."""
    number: int | None = None
    """The value's position, if it is one conversation from a list."""
    damaged_line: str | None = None
    """The text that could not be parsed, if the error ends with its line."""


def read_records(text: Iterator[str]) -> Iterator[Record]:
    """Raises FormatError or OSError if the rest of the file cannot be read."""
    opening = _opening(text)
    chunks = chain([opening], text)
    if not _starts_a_document(opening):
        lines = text_lines(chunks)
        head = list(islice(lines, _LINES_TO_SNIFF))
        chunks = chain(head, lines)
        if _is_json_lines([line for line in head if line.strip()]):
            return json_lines(chunks)
    return _documents(Cursor(chunks))


def _opening(chunks: Iterator[str]) -> str:
    opening = ""
    while len(opening) < _HEAD_CHARACTERS and (chunk := next(chunks, None)) is not None:
        opening += chunk
    return opening


def _starts_a_document(opening: str) -> bool:
    """Whether the start of the text rules out JSON Lines. An export can be a single huge line."""
    first, ended, _ = opening.lstrip().partition("\n")
    if not ended:
        return first.startswith("[") or (len(opening) >= _HEAD_CHARACTERS and bool(_WRAPPED.match(first)))
    return first.rstrip() == "{" or (first.startswith("[") and not _is_valid_json(first))


def text_lines(chunks: Iterator[str]) -> Iterator[str]:
    pending: list[str] = []
    size = 0
    for chunk in chunks:
        *ended, rest = chunk.split("\n")
        for end in ended:
            _check_size(size + len(end))
            yield "".join((*pending, end, "\n")) if size else f"{end}\n"
            pending, size = [], 0
        pending.append(rest)
        _check_size(size := size + len(rest))
    if size:
        yield "".join(pending)


def _is_json_lines(head: list[str]) -> bool:
    """Whether lines hold complete objects. The first line may be damaged."""
    if not head or head[0].lstrip().startswith("["):
        return len(head) > 1 and _is_valid_json(head[0])
    return _is_valid_json(head[0]) or (
        not head[0].rstrip().endswith("[")
        and any(line[0] == "{" and _is_valid_json(line) for line in head[1:])
    )


def _is_valid_json(line: str) -> bool:
    try:
        _parse(line)
    except (ValueError, RecursionError):
        return False
    return True


def _parse(line: str) -> object:
    # Concatenated files have a byte order mark in the middle, and a crash can leave NULs.
    return _DECODER.decode(line.lstrip("\ufeff\0"))


def _has_undecodable(line: str) -> bool:
    try:
        line.encode()
    except UnicodeEncodeError:
        return True
    return False


def json_lines(lines: Iterable[str], first: int = 1) -> Iterator[Record]:
    """jiter is twice as fast as the standard decoder, and stricter. What it refuses is read the slow way."""
    for number, line in enumerate(lines, first):
        try:
            records = [Record(number, jiter.from_json(line.encode(), cache_mode="keys"))]
        except ValueError:
            records = [] if line.isspace() else _records(number, line)
        yield from records


def _records(number: int, line: str) -> list[Record]:
    """Return a line's records. Two writers, or a crash and a restart, can run several together."""
    record = _record(number, line)
    if record.error is None:
        return [record]
    records, start = [], 0
    # Inside a value, an object follows a colon, a comma or a bracket. In a string, its quote is escaped.
    for seam in _SEAM.finditer(line):
        records.append(_record(number, line[start : seam.start()] + "\n"))
        start = seam.start()
    records.append(_record(number, line[start:]))
    return [record] if all(piece.error for piece in records) else records


def _record(number: int, line: str) -> Record:
    try:
        if not line.isascii() and _has_undecodable(line):
            raise FormatError(_DAMAGED)
        return Record(number, _parse(line))
    except (ValueError, RecursionError) as error:
        cut_off = not line.endswith("\n") and not _is_valid_json(line)
        column = min(getattr(error, "pos", 0) + 1, len(line))
        return Record(number, error=_describe_error(error, column), unfinished=cut_off, damaged_line=line)


def _documents(cursor: Cursor) -> Iterator[Record]:
    """Yield the top-level values: usually one, but `jq` and `cat` write several in a row."""
    try:
        while first := cursor.peek():
            line, damaged_values = cursor.line, cursor.damaged_values
            if first in "[{":
                value = yield from (_list if first == "[" else _object)(cursor)
                if value is None:
                    continue
            else:
                value = cursor.value()
            yield (
                Record(line, value)
                if cursor.damaged_values == damaged_values
                else Record(line, error=_DAMAGED)
            )
    except _MalformedJson as error:
        yield Record(error.line, error=f"{error}; nothing after it was read")


def _list(cursor: Cursor) -> Generator[Record, None, object]:
    """For a list of conversations, yield each and return None. Return any other list whole."""
    buffered: list[Record] = []
    start, split = cursor.offset, False
    for number, _ in enumerate(cursor.members("[", "]"), 1):
        cursor.peek()
        line, damaged_values = cursor.line, cursor.damaged_values
        record = Record(line, cursor.value(), number=number)
        buffered.append(
            record if cursor.damaged_values == damaged_values else replace(record, value=None, error=_DAMAGED)
        )
        if split := split or _is_conversation(record.value):
            yield from buffered
            buffered.clear()
        else:
            _check_size(cursor.offset - start)
    return None if split else [record.value for record in buffered]


def _object(cursor: Cursor) -> Generator[Record, None, object]:
    """For an object that wraps conversations, yield each and return None. Return any other object whole."""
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
            members[name] = yield from _list(cursor)
            if members[name] is None:
                start, wrapper = cursor.offset, True
        else:
            members[name] = cursor.value()
        _check_size(cursor.offset - start)
    return None if wrapper and not session else members


def _is_conversation(value: object) -> bool:
    fields = Fields(value)
    is_message = fields.has(*ROLE_KEYS) and not fields.has("messages")
    return isinstance(fields.get(*_DIALOGUE), list | dict) and not is_message


# Decoding a stream of bytes, in constant memory.

_SAMPLE_BYTES = 1 << 14
_LEAD_BYTES = 16
_NOT_ASCII = re.compile(rb"[^\x01-\x7f]")


def stream_encoding(blocks: Blocks) -> str:
    """Detect the encoding where the stream first stops being plain ASCII, which may be far into a log."""
    sample = b""
    for block in blocks():
        if sample:
            sample += block
        elif (not block.isascii() or b"\0" in block) and (match := _NOT_ASCII.search(block)):
            sample = block[max(match.start() - _LEAD_BYTES, 0) :]
        if len(sample) >= _SAMPLE_BYTES:
            break
    sample = sample[:_SAMPLE_BYTES]
    # The detector is slow to load, and nearly every log is plain UTF-8.
    with contextlib.suppress(UnicodeError):
        if b"\0" not in sample and not codecs.utf_8_decode(sample)[0].startswith("\ufeff"):
            return "utf-8"
    encoding = detect_encoding(sample)
    # The sample may hold nothing but a stray byte.
    return "utf-8" if not encoding.startswith("utf") and is_mostly_utf8(blocks()) else encoding


def text_chunks(blocks: Blocks, encoding: str) -> Iterator[str]:
    """The text with LF line ends. An undecodable byte becomes a surrogate, so only its record is rejected."""
    # `surrogateescape` cannot hold the bytes below 0x80 that are part of a UTF-16 or UTF-32 unit.
    errors = "replace" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), translate=True)
    yield from map(decoder.decode, blocks())
    yield decoder.decode(b"", final=True)
