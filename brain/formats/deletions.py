"""The deletion log: what must not come back, named without its text."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from brain.errors import FormatError
from brain.formats import attributes, layout
from brain.formats.encoding import Encoding, split_lines
from brain.text.words import fold_space

_ENTRY = re.compile(r"\s*[-*+]\s+(\d{4}-\d\d-\d\d)\s+(retracted|forgotten|removed)\b\s*(?:`([^`]*)`)?")
_HASH = re.compile("[0-9a-f]{36}")
_MASKED = re.compile("forgotten-[0-9a-f]{12}")

Span = tuple[int, int]


class DeletionLogError(FormatError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(line, cause)
        self.line = line
        self.cause = cause

    def __str__(self) -> str:
        return f"{layout.DELETIONS}:{self.line}: {self.cause}"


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
    salt: str | None = None
    hash: str | None = None
    """Of a forgotten phrase, which has `words` words: see `phrases`."""
    words: int | None = None
    within: str | None = None
    """The masked id of the one session in which the phrase is forgotten, if not everywhere."""
    project: str | None = None
    """The salted hash of a forgotten project's name."""
    keys: tuple[str, ...] = ()
    """The hashes by which a forgotten turn, or a forgotten session's messages, are known in any source."""
    opening: str | None = None
    """Tells a forgotten session from another with its id: see `forgotten.opening_key`."""
    purged: str | None = None
    """Names one rewriting of the history. A clone whose log lacks it still has the old history."""

    def bars(self, session: str, turn: int, span: Span | None) -> bool:
        """Whether a quote draws on what this entry withdrew."""
        hidden = self.session and self.session.startswith("forgotten-")
        if self.session != (mask_name(session) if hidden else session) or self.turn not in (None, turn):
            return False
        if self.span is None:
            return True
        if span is None:
            return False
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
            "words": self.words,
            "hash": self.hash,
            "within": self.within,
            "project": self.project,
            "salt": self.salt,
            "keys": ",".join(self.keys),
            "opening": self.opening,
            "purged": self.purged,
        }
        spelt = " ".join(attributes.format_pair(key, str(value)) for key, value in named.items() if value)
        return f"- {self.date} {self.action} `{spelt}`"


def mask_name(name: str) -> str:
    """What stands for an id or a file's name that may not be spelt."""
    return name if is_masked(name) else f"forgotten-{layout.short_hash(name, 12)}"


def is_masked(name: str) -> bool:
    return bool(_MASKED.fullmatch(name))


def span_of(quote: str, text: str) -> Span | None:
    quote = fold_space(quote)
    start = fold_space(text).find(quote)
    return (start, start + len(quote)) if start >= 0 else None


def is_entry(line: str) -> bool:
    return bool(_ENTRY.match(line))


def _read(line: str) -> Deletion | None:
    match = _ENTRY.match(line)
    if not match:
        return None
    if match[3] is None:
        raise FormatError("the entry's `key=value` list is not between backticks")
    named = dict(attributes.parse(match[3]))
    start, _, end = named.get("span", "").partition("-")
    if "hash" in named and not (
        _HASH.fullmatch(named["hash"]) and "salt" in named and int(named.get("words", 0)) > 0
    ):
        raise FormatError("a phrase needs its `words`, its `salt` and a `hash` of 36 hexadecimal digits")
    return Deletion(
        date=match[1],
        action=match[2],
        claim=named.get("claim"),
        file=named.get("file"),
        session=named.get("session"),
        turn=int(named["turn"]) if "turn" in named else None,
        span=(int(start), int(end)) if start else None,
        salt=named.get("salt"),
        hash=named.get("hash"),
        words=int(named["words"]) if "words" in named else None,
        within=named.get("within"),
        project=named.get("project"),
        keys=tuple(filter(None, named.get("keys", "").split(","))),
        opening=named.get("opening"),
        purged=named.get("purged"),
    )


def _entries(text: str) -> Iterator[tuple[str, Deletion | None]]:
    """A damaged entry is an error: passing over it would let what it bars come back."""
    for number, line in enumerate(split_lines(text), 1):
        try:
            yield line, _read(line)
        except ValueError as error:
            raise DeletionLogError(number, f"{error}. Mend the entry or delete its line.") from None


def parse(data: bytes | None) -> list[Deletion]:
    encoding, text = Encoding.read(data or b"")
    if encoding.bad_line:
        raise DeletionLogError(encoding.bad_line, "the file is not UTF-8. Save it as UTF-8.")
    return [entry for _, entry in _entries(text) if entry]


def amend(data: bytes | None, add: Iterable[Deletion] = (), drop: Iterable[Deletion] = ()) -> bytes:
    """The log with entries added and taken out. Whatever else is in the file stays."""
    dropped = set(drop)
    known = set(parse(data)) - dropped
    encoding, text = Encoding.read(data or b"# Deletion log\n\n")
    lines = [line for line, entry in _entries(text) if entry not in dropped]
    new = [f"{entry}{encoding.newline}" for entry in dict.fromkeys(add) if entry not in known]
    if new and lines and not lines[-1].endswith(("\n", "\r")):
        lines[-1] += encoding.newline
    return encoding.encode("".join((*lines, *new)))
