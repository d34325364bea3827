"""Parsing JSON one value at a time, out of text that need not fit in memory.

The standard decoder does the parsing, so a large file is read exactly as a small one is: raw control
characters and halves of surrogate pairs, which real exports have, included.
"""

import json
import re
from collections.abc import Iterator

from brain.errors import FormatError
from brain.importers.streams import limits

STRAY_BYTE = re.compile("[\udc80-\udcff]")
"""What a byte that is not UTF-8 is read as."""

_SPACE = re.compile(r"[\s\ufeff\0]*")
_DECODER = json.JSONDecoder(strict=False)
# This near the end of the text at hand, a number or a literal may only seem to be whole or wrong.
_MARGIN = 32


def check_size(characters: int) -> None:
    if characters > limits.VALUE_CHARACTERS:
        raise FormatError(
            f"a JSON value is over the limit of {limits.VALUE_CHARACTERS:,} characters; "
            "write one session a line"
        )


class Malformed(Exception):
    """The text is not JSON from here on."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def cause_of(error: Exception, column: int = 1) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"not valid JSON ({error.msg.removesuffix(' at')} at column {column})"
    if isinstance(error, RecursionError):
        return "the JSON is nested too deeply"
    return str(error) if isinstance(error, FormatError) else "a number in the JSON is too long"


class Cursor:
    def __init__(self, chunks: Iterator[str]) -> None:
        self.line = 1
        self.offset = 0
        self.strays = 0
        """How many of the values so far held a stray byte."""
        self._chunks = chunks
        self._text = ""
        self._at = 0
        self._line_start = 0

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while space := _SPACE.match(self._text, self._at):
            self._move(space.end())
            if self._at < len(self._text) or not self._extend():
                break
        return self._text[self._at : self._at + 1]

    def take(self, *allowed: str) -> str:
        found = self.peek()
        if found not in allowed:
            expected = " or ".join(map(repr, allowed))
            raise self._malformed(json.JSONDecodeError(f"Expecting {expected}", self._text, self._at))
        self._move(self._at + 1)
        return found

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
                raise Malformed(self.line, cause_of(error)) from None
            if end <= len(self._text) - _MARGIN or not self._extend():
                break
        check_size(end - self._at)
        self.strays += not self._text.isascii() and bool(STRAY_BYTE.search(self._text, self._at, end))
        self._move(end)
        return value

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each member of a list or an object, which the caller reads."""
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
        """At least double the unread text, so that parsing a long value again and again stays linear."""
        unread, added = len(self._text) - self._at, 0
        check_size(unread - _MARGIN)
        more = []
        for chunk in self._chunks:
            more.append(chunk)
            added += len(chunk)
            if added > min(unread, limits.VALUE_CHARACTERS + _MARGIN - unread):
                break
        if added:
            self._text, self._at = "".join((self._text[self._at :], *more)), 0
        return bool(added)

    def _malformed(self, error: json.JSONDecodeError) -> Malformed:
        self._move(error.pos)
        return Malformed(self.line, cause_of(error, self.offset - self._line_start + 1))
