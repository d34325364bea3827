"""The deletion log: what must not come back, named without its text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from brain.errors import FormatError
from brain.formats import attributes
from brain.formats.encoding import Encoding
from brain.text.words import fold_space

_ENTRY = re.compile(r"^[-*] (\d{4}-\d\d-\d\d) (retracted|forgotten|removed) `([^`\n]*)`", re.MULTILINE)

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


def parse(data: bytes | None) -> list[Deletion]:
    text = Encoding.read(data or b"")[1]
    entries = []
    for match in _ENTRY.finditer(text):
        try:
            named = dict(attributes.parse(match[3]))
            start, _, end = named.get("span", "").partition("-")
            entries.append(
                Deletion(
                    date=match[1],
                    action=match[2],
                    claim=named.get("claim"),
                    file=named.get("file"),
                    session=named.get("session"),
                    turn=int(named["turn"]) if "turn" in named else None,
                    span=(int(start), int(end)) if start else None,
                )
            )
        except ValueError as error:
            line = text.count("\n", 0, match.start()) + 1
            raise FormatError(f"deletions.md:{line}: {error}. Mend the entry or delete its line.") from None
    return entries


def amended(data: bytes | None, add: Iterable[Deletion] = (), drop: Iterable[Deletion] = ()) -> bytes:
    """The log with entries added and taken out. Whatever else is in the file stays."""
    encoding, text = Encoding.read(data or b"# Deletion log\n\n")
    dropped = set(map(str, drop))
    lines = [line for line in text.splitlines(keepends=True) if line.strip() not in dropped]
    known = {line.strip() for line in lines}
    new = [entry + encoding.newline for entry in dict.fromkeys(map(str, add)) if entry not in known]
    if new and lines and not lines[-1].endswith("\n"):
        lines[-1] += encoding.newline
    return encoding.encode("".join((*lines, *new)))
