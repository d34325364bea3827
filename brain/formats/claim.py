"""The `Claim` and `Citation` types, and the link reference definitions that store citations."""

import hashlib
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote

from brain.formats.encoding import storable
from brain.formats.outdated import UNMARKED, Mark
from brain.text.words import fold_space

_TARGET = re.compile(r"(?P<path>.*transcript\.md)#t(?P<turn>[1-9][0-9]{0,8})")


@dataclass(frozen=True, slots=True)
class Citation:
    path: str
    """The transcript's path in the tree."""
    turn: int
    quote: str


def format_definition(label: int, citation: Citation, file: str) -> str:
    """The `[cite:N]: path#tN "quote"` line for a citation in `file`."""
    address = quote(posixpath.relpath(f"/{citation.path}", f"/{posixpath.dirname(file)}"))
    title = re.sub(r'[&"<\r\n]|\\\Z', lambda match: f"&#{ord(match[0])};", storable(citation.quote)).replace(
        "\\", "\\\\"
    )
    return f'[cite:{label}]: {address}#t{citation.turn} "{title}"'


def read_definition(address: str, title: str, file: str) -> Citation | None:
    """The citation that a link reference definition in `file` gives; None if it does not point at a turn."""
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


def _default_note(reason: str) -> str:
    return f"{reason.capitalize()}."


@dataclass(frozen=True, slots=True)
class Claim:
    """One statement, with its evidence and metadata."""

    text: str
    """Inline Markdown on one line, without citations, strike-through or comment."""
    citations: tuple[Citation, ...] = ()
    id: str | None = None
    facts: tuple[str, ...] = ()
    """Ground Datalog atoms in canonical form, like `when`."""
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
    """The text after a closed claim's strike-through, such as `Superseded 2026-06-01.`"""
    code: str | None = None
    language: str = ""
    by_hand: bool = False
    """True if a person wrote the text. Dream may close such a claim but not reword it."""
    reviewed: bool = False
    pinned: bool = False
    """True if the owner pinned it to the start text."""
    mark: Mark = UNMARKED
    """What the project's checkout says of the code that it names. Only Brain and the owner change it."""
    extra: tuple[tuple[str, str], ...] = ()
    """Attributes that this version of Brain does not know. They are preserved on rewrite."""

    @property
    def status(self) -> str:
        return self.closed or "current"

    @property
    def outdated(self) -> str | None:
        """Why a current claim is in doubt because the code has changed, as one line of inert Markdown."""
        return None if self.closed else self.mark.reason

    @property
    def owner_retracted(self) -> bool:
        """Whether the owner retracted the claim. Dream's retractions name a successor and block no quote."""
        return self.closed == "retracted" and self.by is None

    @property
    def content(self) -> tuple[object, ...]:
        """The fields that carry the claim's meaning. A review stays valid while they are unchanged."""
        return (self.text, self.facts, self.when, self.kind, self.premises, self.since, self.until)

    @property
    def has_own_note(self) -> bool:
        """Whether the note says more than the reason for closing."""
        return self.note not in ("", _default_note(self.status))

    def fresh_id(self) -> str:
        """Derive an id for a new claim from its content, so that every clone derives the same one."""
        first = self.citations[0] if self.citations else None
        evidence = f"{first.path}#t{first.turn} {fold_space(first.quote)}" if first else self.when or ""
        digest = hashlib.sha256(
            "\n".join((self.text, *self.facts, evidence)).encode(errors="replace")
        ).digest()
        return "".join(_ALPHABET[byte % 32] for byte in digest[:10])

    def close(self, reason: str, note: str = "", by: str | None = None) -> "Claim":
        return replace(self, closed=reason, note=note or _default_note(reason), by=by, code=None, language="")

    def reopen(self) -> "Claim":
        return replace(self, closed=None, note="", by=None, ended=None)

    def with_citations(self, *citations: Citation) -> "Claim":
        """A copy with these citations added, without duplicates."""
        return replace(self, citations=tuple(dict.fromkeys((*self.citations, *citations))))

    def filter_citations(self, predicate: Callable[[str], bool]) -> "Claim":
        """A copy with only the citations whose transcript path passes `predicate`."""
        return replace(self, citations=tuple(cited for cited in self.citations if predicate(cited.path)))

    def merged_with(self, other: "Claim") -> "Claim":
        """Merge two copies: keep this text, combine the citations, and close it if either is closed."""
        claim = self.with_citations(*other.citations)
        return claim.closed_as(other) if other.closed and not self.closed else claim

    def closed_as(self, other: "Claim") -> "Claim":
        assert other.closed
        return replace(self.close(other.closed, other.note, other.by), ended=other.ended)
