"""The input and result types of the grounding check."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from brain.errors import Finding
from brain.formats.session import Session
from brain.logic.terms import Fact

GUESS_KINDS = ("hypothesis", "inference")


@dataclass(frozen=True, slots=True)
class Statement:
    """A claim as plain text and attributes, without its Markdown."""

    text: str
    subject: str | None = None
    """The title of the claim's page, which a leading pronoun refers to."""
    facts: tuple[Fact, ...] = ()
    kind: str | None = None
    since: str | None = None
    until: str | None = None
    code: str | None = None


@dataclass(frozen=True, slots=True)
class Evidence:
    """A citation that resolves to a live turn."""

    session: Session
    turn: int
    quote: str


@dataclass(frozen=True, slots=True)
class Names:
    owner: str | None = None
    aliases: Callable[[str], Sequence[str]] = lambda name: ()
    """Returns the title, aliases and file name of the page with this name, or nothing if there is none."""


@dataclass(frozen=True, slots=True)
class Fault:
    """A finding without a file and line."""

    code: str
    message: str
    remedy: str
    heuristic: bool = False
    """True for a guess based on wording, which a review can overrule. Other faults are final."""

    def at(self, path: str, line: int, claim_id: str | None) -> Finding:
        return Finding(path, line, self.code, self.message, self.remedy, claim_id, self.heuristic)
