"""What grounding is given, and what it answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from brain.errors import Finding
from brain.formats.session import Session
from brain.logic.terms import Fact

GUESSES = ("hypothesis", "inference")


@dataclass(frozen=True, slots=True)
class Statement:
    """A claim without its Markdown."""

    text: str
    subject: str | None = None
    """The title of the page that the claim stands on: what a leading pronoun means."""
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
    """Every name of the page that goes by this one (title, aliases and file name), else nothing."""


@dataclass(frozen=True, slots=True)
class Fault:
    """A finding that has no place yet."""

    code: str
    message: str
    remedy: str
    heuristic: bool = False
    """A guess from the wording, which a reviewer can overrule. Any other fault is final."""

    def at(self, path: str, line: int, claim_id: str | None) -> Finding:
        return Finding(path, line, self.code, self.message, self.remedy, claim_id, self.heuristic)
