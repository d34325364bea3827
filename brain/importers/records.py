"""A JSON or JSON Lines file as a stream of values, whatever its encoding and line ends."""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from brain.errors import FormatError
from brain.text.decoding import decode, wide_encoding

MAX_CHARACTERS = 256 * 1024 * 1024
"""The most that is parsed at once: one line of JSON Lines, or a whole JSON document."""

_LINES_TO_JUDGE = 20
_SPACE = re.compile(r"[\s\ufeff]*")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True, slots=True)
class Record:
    line: int
    value: object = None
    error: str | None = None
    """Why the line has no value."""
    unfinished: bool = False
    """The file ends inside this line, as it does while a host is writing it."""


def read_records(path: Path) -> Iterator[Record]:
    """Raises FormatError or OSError where the rest of the file cannot be read."""
    with path.open("rb") as file:
        wide = wide_encoding(file.peek(400))
        errors = "replace" if wide else "surrogateescape"
        with io.TextIOWrapper(file, wide or "utf-8-sig", errors) as stream:
            lines = _lines(stream)
            head = list(islice(lines, _LINES_TO_JUDGE))
            if _is_json_lines([line for line in head if line.strip()]):
                numbered = enumerate(chain(head, lines), 1)
                yield from (_record(number, line) for number, line in numbered if not line.isspace())
            else:
                yield from _documents(_whole(chain(head, lines)))


def _lines(stream: io.TextIOWrapper) -> Iterator[str]:
    while line := stream.readline(MAX_CHARACTERS + 1):
        _check_size(len(line))
        yield line


def _whole(lines: Iterator[str]) -> str:
    text = io.StringIO()
    for line in lines:
        text.write(line)
        _check_size(text.tell())
    return _decoded(text.getvalue())


def _check_size(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise FormatError(
            f"a JSON value is over the limit of {MAX_CHARACTERS:,} characters; write one session a line"
        )


def _is_json_lines(head: list[str]) -> bool:
    """Whether whole objects stand on lines of their own, though the first line may be damaged."""
    if not head or head[0].lstrip().startswith("[") or head[0].strip() == "{":
        return len(head) > 1 and _is_whole(head[0])
    return _is_whole(head[0]) or (
        not head[0].rstrip().endswith("[") and any(line[0] == "{" and _is_whole(line) for line in head[1:])
    )


def _is_whole(line: str) -> bool:
    return _record(0, _STRAY_BYTE.sub("?", line)).error is None


def _decoded(text: str) -> str:
    """Text read as UTF-8 keeps other encodings' bytes as surrogates; those are decoded again."""
    if text.isascii() or not _STRAY_BYTE.search(text):
        return text
    return decode(text.encode("utf-8", "surrogateescape"))


def _record(number: int, line: str) -> Record:
    try:
        # Joined files have a byte order mark in the middle, and a crash can leave NULs.
        return Record(number, json.loads(_decoded(line).lstrip("\ufeff\0"), strict=False))
    except (ValueError, RecursionError) as error:
        return Record(number, error=_cause(error), unfinished=not line.endswith("\n"))


def _documents(text: str) -> Iterator[Record]:
    """Usually one value, but `jq` and `cat` write several in a row."""
    decoder = json.JSONDecoder(strict=False)
    line, counted, position = 1, 0, 0
    while (space := _SPACE.match(text, position)) and (start := space.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            yield Record(getattr(error, "lineno", line), error=_cause(error))
            return
        yield Record(line, value)


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
    if isinstance(error, RecursionError):
        return "the JSON is nested too deeply"
    return str(error) if isinstance(error, FormatError) else "a number in the JSON is too long"
