"""Parse and edit the deletion log, which identifies withdrawn evidence without repeating its text."""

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
    """`retracted` and `forgotten` block evidence; `removed` keeps one claim out of one file."""
    claim: str | None = None
    file: str | None = None
    session: str | None = None
    turn: int | None = None
    span: Span | None = None
    """Character offsets in the turn, after its white space is collapsed."""
    salt: str | None = None
    hash: str | None = None
    """The salted hash of a forgotten phrase of `words` words. See `phrases`."""
    words: int | None = None
    within: str | None = None
    """The masked id of the session that the phrase is forgotten in; None means everywhere."""
    project: str | None = None
    """The salted hash of a forgotten project's name."""
    keys: tuple[str, ...] = ()
    """Hashes that identify a forgotten turn, or a forgotten session's messages, in any source."""
    opening: str | None = None
    """Distinguishes a forgotten session from another with the same id. See `tombstones.opening_key`."""
    purged: str | None = None
    """The id of one history rewrite. A clone whose log lacks it still has the old history."""

    def covers(self, session: str, turn: int, span: Span | None) -> bool:
        """Whether a quote at this position overlaps the evidence that the entry withdrew."""
        id_is_masked = self.session and self.session.startswith("forgotten-")
        if self.session != (mask_name(session) if id_is_masked else session) or self.turn not in (None, turn):
            return False
        if self.span is None:
            return True
        if span is None:
            return False
        overlap = min(span[1], self.span[1]) - max(span[0], self.span[0])
        return overlap * 2 >= min(span[1] - span[0], self.span[1] - self.span[0])

    def __str__(self) -> str:
        span = f"{self.span[0]}-{self.span[1]}" if self.span else None
        values = {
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
        pairs = " ".join(attributes.format_pair(key, str(value)) for key, value in values.items() if value)
        return f"- {self.date} {self.action} `{pairs}`"


def mask_name(name: str) -> str:
    """A hash that replaces an id or file name that must not appear in the memory."""
    return name if is_masked(name) else f"forgotten-{layout.short_hash(name, 12)}"


def is_masked(name: str) -> bool:
    return bool(_MASKED.fullmatch(name))


def span_of(quote: str, text: str) -> Span | None:
    quote = fold_space(quote)
    start = fold_space(text).find(quote)
    return (start, start + len(quote)) if start >= 0 else None


def is_entry(line: str) -> bool:
    return bool(_ENTRY.match(line))


def _parse_entry(line: str) -> Deletion | None:
    match = _ENTRY.match(line)
    if not match:
        return None
    if match[3] is None:
        raise FormatError("the entry's `key=value` list is not between backticks")
    values = dict(attributes.parse(match[3]))
    start, _, end = values.get("span", "").partition("-")
    if "hash" in values and not (
        _HASH.fullmatch(values["hash"]) and "salt" in values and int(values.get("words", 0)) > 0
    ):
        raise FormatError("a phrase needs its `words`, its `salt` and a `hash` of 36 hexadecimal digits")
    return Deletion(
        date=match[1],
        action=match[2],
        claim=values.get("claim"),
        file=values.get("file"),
        session=values.get("session"),
        turn=int(values["turn"]) if "turn" in values else None,
        span=(int(start), int(end)) if start else None,
        salt=values.get("salt"),
        hash=values.get("hash"),
        words=int(values["words"]) if "words" in values else None,
        within=values.get("within"),
        project=values.get("project"),
        keys=tuple(filter(None, values.get("keys", "").split(","))),
        opening=values.get("opening"),
        purged=values.get("purged"),
    )


def _entries(text: str) -> Iterator[tuple[str, Deletion | None]]:
    """Yield each line with its entry. A damaged entry raises: skipping it would let deleted text return."""
    for number, line in enumerate(split_lines(text), 1):
        try:
            yield line, _parse_entry(line)
        except ValueError as error:
            raise DeletionLogError(number, f"{error}. Fix the entry or delete its line.") from None


def parse(data: bytes | None) -> list[Deletion]:
    encoding, text = Encoding.read(data or b"")
    if encoding.bad_line:
        raise DeletionLogError(encoding.bad_line, "the file is not UTF-8. Save it as UTF-8.")
    return [entry for _, entry in _entries(text) if entry]


def amend(data: bytes | None, add: Iterable[Deletion] = (), drop: Iterable[Deletion] = ()) -> bytes:
    """The log with entries added and removed. All other lines are preserved."""
    dropped = set(drop)
    known = set(parse(data)) - dropped
    encoding, text = Encoding.read(data or b"# Deletion log\n\n")
    lines = [line for line, entry in _entries(text) if entry not in dropped]
    new = [f"{entry}{encoding.newline}" for entry in dict.fromkeys(add) if entry not in known]
    if new and lines and not lines[-1].endswith(("\n", "\r")):
        lines[-1] += encoding.newline
    return encoding.encode("".join((*lines, *new)))
