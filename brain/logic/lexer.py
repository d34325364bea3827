"""Tokenising Datalog source. Tokens are produced lazily, so the first error in a file is reported."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from datetime import date
from decimal import Decimal
from typing import NamedTuple, TypeVar

from brain.logic.diagnostics import Position, RuleError, excerpt
from brain.logic.terms import Value

MAX_DIGITS = 100

# `re` has no class for combining marks, which many scripts need. So the pattern accepts any non-ASCII
# character in a word, and `_word` validates each.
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
    """`kind` is name, variable, constant, directive, not, end, or the punctuation mark itself."""

    kind: str
    text: str
    position: Position
    value: Value | None = None


def tokenize(text: str, file: str) -> Iterator[Token]:
    """Yield tokens, then `end`, positioned just after the last token, where a missing mark would go."""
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
    """Whether `name`, written without quotes, parses as that same symbol or relation name."""
    try:
        token = next(tokenize(name, ""))
    except RuleError:
        return False
    return token.kind == "name" and token.text == name


def _token(group: str | None, text: str, position: Position) -> Token:
    match group:
        case "mark":
            return _punctuation(text, position)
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
    """Find a block comment's end. As in clingo, they nest, and a lone `%` hides the rest of its line."""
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


def _punctuation(text: str, position: Position) -> Token:
    if text == '"':
        raise RuleError(
            position, "this string is never closed", 'End it with `"` on its line; write a line end as `\\n`.'
        )
    return Token(_SPELLINGS.get(text, text), text, position)


def _word(text: str, position: Position) -> Token:
    if not text.isascii():
        _check_characters(text, position)
        # Composed and decomposed accents look the same, so they must give the same name.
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
    """Parse an ISO date. `2026-6-1` is an error, rather than silently a subtraction that gives 2019."""
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise RuleError(
            position,
            f"{excerpt(text)} is not a date",
            "Write a real day as YYYY-MM-DD, without a time. To subtract, put spaces around `-`.",
        ) from None


# The parser's position in the token stream, and errors for unexpected tokens.

T = TypeVar("T")

_AGGREGATE = "Aggregate in a head, as in `total(P, sum(N)) :- paid(P, _, N).`"
_OPERATORS = "The operators are + - * / and \\ (remainder)."
# Unsupported clingo features, keyed by the token that reveals them.
_UNSUPPORTED = {
    "{": ("choice rules and set aggregates", f"Write a plain rule. {_AGGREGATE}"),
    "..": ("intervals", "List the values as facts, or compare: `1 <= X, X <= 9`."),
    ";": ("disjunctions and pools", "Write one rule or fact for each alternative."),
    "|": ("disjunctions and absolute values", "Write one rule for each case."),
    ":": ("conditional literals", "Put the condition in a rule of its own. A rule's arrow is `:-`."),
    ":~": ("weak constraints", "Write a constraint with `:-`."),
    "@": ("external functions", "Put text that holds `@` in double quotes."),
    "**": ("powers", _OPERATORS),
    "&": ("bit operations and theory atoms", f"Join conditions with a comma. {_OPERATORS}"),
    "^": ("bit operations", _OPERATORS),
    "~": ("bit operations", f"Negate an atom with `not`. {_OPERATORS}"),
}


class Cursor:
    def __init__(self, text: str, file: str) -> None:
        self._tokens = tokenize(text, file)
        self._ahead: Token | None = None
        self.token = next(self._tokens)

    def peek(self) -> Token:
        """Return the token after the current one."""
        if self._ahead is None:
            self._ahead = next(self._tokens, self.token)
        return self._ahead

    def advance(self) -> Token:
        passed = self.token
        self.token, self._ahead = self.peek(), None
        return passed

    def accept(self, kind: str) -> bool:
        if self.token.kind != kind:
            return False
        self.advance()
        return True

    def expect(self, kind: str, wanted: str, remedy: str) -> Token:
        if self.token.kind != kind:
            raise self.unexpected(wanted, remedy)
        return self.advance()

    def arguments(self, read: Callable[["Cursor"], T]) -> tuple[T, ...]:
        """Parse the parenthesised list after a relation's name, if there is one."""
        if not self.accept("(") or self.accept(")"):
            return ()
        values = [read(self)]
        while self.accept(","):
            values.append(read(self))
        self.expect(")", "`,` or `)`", "Separate arguments with commas, and put text in double quotes.")
        return tuple(values)

    def unexpected(self, wanted: str, remedy: str) -> RuleError:
        kind, text, position, _ = self.token
        if kind in _UNSUPPORTED:
            feature, remedy = _UNSUPPORTED[kind]
            return RuleError(position, f"{feature} (`{text}`) are not supported", remedy)
        if kind == "directive" and text not in ("#single", "#show"):
            remedy = _AGGREGATE if text in ("#count", "#sum", "#min", "#max") else _directive_remedy(text)
            return RuleError(position, f"{excerpt(text)} is not supported", remedy)
        found = "the end of the text" if kind == "end" else excerpt(text)
        return RuleError(position, f"expected {wanted}, found {found}", remedy)


def _directive_remedy(directive: str) -> str:
    if directive == "#include":
        return "Give each file on its own: all rule files are read together."
    return "Remove it: the only directives are `#single` and `#show`."
