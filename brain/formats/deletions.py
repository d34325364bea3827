"""The deletion log: what must not come back, named without its text."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from brain.errors import FormatError
from brain.formats import attributes
from brain.formats.encoding import Encoding, split_lines
from brain.text.words import fold_space

_ENTRY = re.compile(r"\s*[-*+]\s+(\d{4}-\d\d-\d\d)\s+(retracted|forgotten|removed)\b\s*(?:`([^`]*)`)?")

Span = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Deletion:
    date: str
    action: str
    """`retracted` or `forgotten` bar evidence; `removed` keeps one claim off one file."""
    claim: str | None = None
    file: str | None = None
    session: str | None = None
    turn: int | None = None
    span: Span | None = None
    """Characters of the turn, counted with its white space folded."""

    def bars(self, session: str, turn: int, span: Span | None) -> bool:
        """Whether a quote draws on what this entry withdrew."""
        if self.session != session or self.turn not in (None, turn):
            return False
        if self.span is None or span is None:
            return self.span is None
        shared = min(span[1], self.span[1]) - max(span[0], self.span[0])
        return shared * 2 >= min(span[1] - span[0], self.span[1] - self.span[0])

    def __str__(self) -> str:
        span = f"{self.span[0]}-{self.span[1]}" if self.span else None
        named = {
            "claim": self.claim,
            "file": self.file,
            "session": self.session,
            "turn": self.turn,
            "span": span,
        }
        spelt = " ".join(attributes.spell(key, str(value)) for key, value in named.items() if value)
        return f"- {self.date} {self.action} `{spelt}`"


def span_of(quote: str, text: str) -> Span | None:
    quote = fold_space(quote)
    start = fold_space(text).find(quote)
    return (start, start + len(quote)) if start >= 0 else None


def _read(line: str) -> Deletion | None:
    match = _ENTRY.match(line)
    if not match:
        return None
    if match[3] is None:
        raise FormatError("the entry's `key=value` list is not between backticks")
    named = dict(attributes.parse(match[3]))
    start, _, end = named.get("span", "").partition("-")
    return Deletion(
        date=match[1],
        action=match[2],
        claim=named.get("claim"),
        file=named.get("file"),
        session=named.get("session"),
        turn=int(named["turn"]) if "turn" in named else None,
        span=(int(start), int(end)) if start else None,
    )


def _entries(text: str) -> Iterator[tuple[str, Deletion | None]]:
    """A damaged entry is an error: passing over it would let what it bars come back."""
    for number, line in enumerate(split_lines(text), 1):
        try:
            yield line, _read(line)
        except ValueError as error:
            raise FormatError(f"deletions.md:{number}: {error}. Mend the entry or delete its line.") from None


def parse(data: bytes | None) -> list[Deletion]:
    encoding, text = Encoding.read(data or b"")
    if encoding.bad_line:
        raise FormatError(f"deletions.md:{encoding.bad_line}: the file is not UTF-8. Save it as UTF-8.")
    return [entry for _, entry in _entries(text) if entry]


def amended(data: bytes | None, add: Iterable[Deletion] = (), drop: Iterable[Deletion] = ()) -> bytes:
    """The log with entries added and taken out. Whatever else is in the file stays."""
    dropped = set(drop)
    known = set(parse(data)) - dropped
    encoding, text = Encoding.read(data or b"# Deletion log\n\n")
    lines = [line for line, entry in _entries(text) if entry not in dropped]
    new = [f"{entry}{encoding.newline}" for entry in dict.fromkeys(add) if entry not in known]
    if new and lines and not lines[-1].endswith(("\n", "\r")):
        lines[-1] += encoding.newline
    return encoding.encode("".join((*lines, *new)))
