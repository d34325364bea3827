"""Text to tokens. Tokens come lazily, so the first fault in a file is the one reported."""

import json
import re
import unicodedata
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from brain.logic.diagnostics import Position, RuleError, excerpt
from brain.logic.terms import Value

MAX_DIGITS = 100

# `re` has no class for combining marks, which many scripts need in every word. So a word takes any
# non-ASCII character here, and `_word` checks each one.
_WORD_CHARACTER = r"(?:[A-Za-z0-9_']|[^\x00-\x7f\s])"
_TOKEN = rf"""
    (?P<space>[\s\ufeff]+)
  | (?P<block>%\*)
  | (?P<comment>%[^\n]*)
  | (?P<string>"(?:[^"\\\n]|\\.)*+")
  | (?P<date>[0-9]{{4}}-[0-9]{{1,2}}-[0-9]{{1,2}}(?![0-9]){_WORD_CHARACTER}*+)
  | (?P<number>[0-9]+(?:\.[0-9]+)?{_WORD_CHARACTER}*+)
  | (?P<directive>\#[a-z]+)
  | (?P<word>(?!'){_WORD_CHARACTER}++)
  | (?P<mark>:-|:~|\?-|\.\.|\*\*|[=!<>]=|<>|.)
"""
_SPELLINGS = {"==": "=", "<>": "!="}
_JOINERS = "\u200c\u200d"


class Token(NamedTuple):
    """`kind` is name, variable, constant, directive, not, end, or a punctuation mark itself."""

    kind: str
    text: str
    position: Position
    value: Value | None = None


def tokenize(text: str, file: str) -> Iterator[Token]:
    """The last token is `end`, placed just after the one before it: where a missing mark belongs."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    pattern = re.compile(_TOKEN, re.VERBOSE)
    offset, line, line_start = 0, 1, 0
    last_line, last_column = 1, 1
    while match := pattern.match(text, offset):
        group, end = match.lastgroup, match.end()
        position = Position(file, line, offset - line_start + 1)
        if group == "block":
            end = _block_end(text, offset, position)
        if group not in ("space", "comment", "block"):
            yield _token(group, match.group(), position)
            last_line, last_column = line, end - line_start + 1
        elif breaks := text.count("\n", offset, end):
            line, line_start = line + breaks, text.rindex("\n", offset, end) + 1
        offset = end
    yield Token("end", "", Position(file, last_line, last_column))


def is_symbol(name: str) -> bool:
    """Whether `name`, written bare, reads back as the same symbol or relation."""
    try:
        token = next(tokenize(name, ""))
    except RuleError:
        return False
    return token.kind == "name" and token.text == name


def _token(group: str | None, text: str, position: Position) -> Token:
    match group:
        case "mark":
            return _mark(text, position)
        case "word":
            return _word(text, position)
        case "string":
            return Token("constant", text, position, _string(text, position))
        case "number":
            return Token("constant", text, position, _number(text, position))
        case "date":
            return Token("constant", text, position, _date(text, position))
    return Token("directive", text, position)


def _block_end(text: str, start: int, position: Position) -> int:
    """As in clingo, block comments nest, and a lone `%` inside one hides the rest of its line."""
    depth = 0
    for mark in re.compile(r"%\*|\*%|%[^\n]*").finditer(text, start):
        depth += {"%*": 1, "*%": -1}.get(mark.group(), 0)
        if depth == 0:
            return mark.end()
    raise RuleError(
        position,
        "this comment is never closed",
        "End each `%*` with `*%`. Inside one, a lone `%` hides the rest of its line.",
    )


def _mark(text: str, position: Position) -> Token:
    if text == '"':
        raise RuleError(
            position, "this string is never closed", 'End it with `"` on its line; write a line end as `\\n`.'
        )
    return Token(_SPELLINGS.get(text, text), text, position)


def _word(text: str, position: Position) -> Token:
    if not text.isascii():
        _check_characters(text, position)
        # Two spellings of one accented letter look alike, so they must be one name.
        text = unicodedata.normalize("NFC", text)
    if text == "not":
        return Token("not", text, position)
    first = text.lstrip("_")[:1]
    if text != "_" and not first.isalpha():
        raise RuleError(
            position, f"{excerpt(text)} is not a name", "Start it with a letter, or put it in double quotes."
        )
    is_variable = text == "_" or unicodedata.category(first) in ("Lu", "Lt")
    return Token("variable" if is_variable else "name", text, position)


def _check_characters(word: str, position: Position) -> None:
    for index, char in enumerate(word):
        category = unicodedata.category(char)
        if not (char.isascii() or category[0] in "LM" or category in ("Nd", "Nl") or char in _JOINERS):
            raise RuleError(
                position._replace(column=position.column + index),
                f"{excerpt(char)} cannot stand outside a string",
                'Use ASCII punctuation, and put other text in straight double quotes (").',
            )


def _string(text: str, position: Position) -> str:
    try:
        value: str = json.loads(text, strict=False)
        value.encode()
    except json.JSONDecodeError as error:
        raise RuleError(
            position._replace(column=position.column + text.rfind("\\", 0, error.pos + 1)),
            "this escape is not valid in a string",
            "Use JSON's escapes, such as `\\n` and `\\u00e9`; write a backslash as `\\\\`.",
        ) from None
    except UnicodeEncodeError:
        raise RuleError(
            position, "this string holds half of a surrogate pair", "Write the character itself."
        ) from None
    return value


def _number(text: str, position: Position) -> int | Decimal:
    digits = text.replace(".", "")
    if not (digits.isascii() and digits.isdigit()):
        raise RuleError(
            position,
            f"{excerpt(text)} is neither a number nor a name",
            "Write a number as 12 or 0.5, and put other text in double quotes.",
        )
    if len(digits) > MAX_DIGITS:
        raise RuleError(
            position, f"a number has at most {MAX_DIGITS} digits", "Round it, or put it in double quotes."
        )
    if text[0] == "0" and text[1:2].isdigit():
        raise RuleError(
            position,
            f"{excerpt(text)} starts with a zero",
            "If it is a time, write a date in full (2026-06-01) or in double quotes. Else drop the zero.",
        )
    return Decimal(text) if "." in text else int(text)


def _date(text: str, position: Position) -> date:
    """`2026-6-1` is refused: to read it as 2019 would be a silent mistake."""
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise RuleError(
            position,
            f"{excerpt(text)} is not a date",
            "Write a real day as YYYY-MM-DD, without a time. To subtract, put spaces around `-`.",
        ) from None
