"""A claim: one statement, its evidence, and what code keeps about it."""

import hashlib
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote

from brain.formats.encoding import storable
from brain.text.words import fold_space

_TARGET = re.compile(r"(?P<path>.*transcript\.md)#t(?P<turn>[1-9][0-9]{0,8})")


@dataclass(frozen=True, slots=True)
class Citation:
    path: str
    """The transcript's path in the tree."""
    turn: int
    quote: str


def format_definition(label: int, citation: Citation, file: str) -> str:
    address = quote(posixpath.relpath(f"/{citation.path}", f"/{posixpath.dirname(file)}"))
    title = re.sub(r'[&"<\r\n]|\\\Z', lambda match: f"&#{ord(match[0])};", storable(citation.quote)).replace(
        "\\", "\\\\"
    )
    return f'[cite:{label}]: {address}#t{citation.turn} "{title}"'


def read_definition(address: str, title: str, file: str) -> Citation | None:
    """The citation that a definition in `file` makes, unless it points at something other than a turn."""
    match = _TARGET.fullmatch(unquote(address).replace("\\", "/"))
    if not match:
        return None
    path = posixpath.normpath(posixpath.join(posixpath.dirname(file), match["path"]))
    return Citation(path, int(match["turn"]), title)


KINDS = (
    *("preference", "instruction", "decision", "correction", "plan"),
    *("lesson", "procedure", "outcome"),
    *("hypothesis", "inference"),
)
CLOSINGS = ("superseded", "ended", "retracted", "unsupported", "merged")
ID_PATTERN = "[0-9a-z]{10}"

_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"


def _plain_note(reason: str) -> str:
    return f"{reason.capitalize()}."


@dataclass(frozen=True, slots=True)
class Claim:
    text: str
    """Inline Markdown on one line, without citations, strike-through or comment."""
    citations: tuple[Citation, ...] = ()
    id: str | None = None
    facts: tuple[str, ...] = ()
    """Ground atoms in their canonical spelling, as is `when`."""
    when: str | None = None
    kind: str | None = None
    project: str | None = None
    confidence: float | None = None
    premises: tuple[str, ...] = ()
    since: str | None = None
    until: str | None = None
    closed: str | None = None
    by: str | None = None
    ended: str | None = None
    """For a claim closed as ended: when it was said to be no longer true."""
    note: str = ""
    """What follows a closed claim's struck text, such as `Superseded 2026-06-01.`"""
    code: str | None = None
    language: str = ""
    by_hand: bool = False
    """A person gave it these words, so Dream may close it but not reword it."""
    reviewed: bool = False
    extra: tuple[tuple[str, str], ...] = ()
    """Attributes that this version does not know, kept for the one that does."""

    @property
    def status(self) -> str:
        return self.closed or "current"

    @property
    def owner_retracted(self) -> bool:
        """Dream's own retraction names a successor, and bars no quote."""
        return self.closed == "retracted" and self.by is None

    @property
    def content(self) -> tuple[object, ...]:
        """What the claim asserts. While this stands, a check of it stands."""
        return (self.text, self.facts, self.when, self.kind, self.premises, self.since, self.until)

    @property
    def has_own_note(self) -> bool:
        """Whether its note says more than why it is closed."""
        return self.note not in ("", _plain_note(self.status))

    def fresh_id(self) -> str:
        """The id for a claim that has none. It depends on nothing that differs between clones."""
        first = self.citations[0] if self.citations else None
        evidence = f"{first.path}#t{first.turn} {fold_space(first.quote)}" if first else self.when or ""
        digest = hashlib.sha256(
            "\n".join((self.text, *self.facts, evidence)).encode(errors="replace")
        ).digest()
        return "".join(_ALPHABET[byte % 32] for byte in digest[:10])

    def close(self, reason: str, note: str = "", by: str | None = None) -> "Claim":
        return replace(self, closed=reason, note=note or _plain_note(reason), by=by, code=None, language="")

    def reopen(self) -> "Claim":
        return replace(self, closed=None, note="", by=None, ended=None)

    def citing(self, *citations: Citation) -> "Claim":
        """With further citations, less any that it has."""
        return replace(self, citations=tuple(dict.fromkeys((*self.citations, *citations))))

    def citing_only(self, keeps: Callable[[str], bool]) -> "Claim":
        """Without the citations of the transcripts that `keeps` is false of."""
        return replace(self, citations=tuple(each for each in self.citations if keeps(each.path)))

    def united(self, other: "Claim") -> "Claim":
        """This copy's words, with the rule by which copies agree: citations unite and closed wins."""
        claim = self.citing(*other.citations)
        return claim.closed_as(other) if other.closed and not self.closed else claim

    def closed_as(self, other: "Claim") -> "Claim":
        assert other.closed
        return replace(self.close(other.closed, other.note, other.by), ended=other.ended)
