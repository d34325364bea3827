"""What reading a session gives. Every quote and path is a verbatim substring of the turn beside it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Kind = Literal[
    "preference",
    "instruction",
    "decision",
    "correction",
    "plan",
    "lesson",
    "fact",
    "event",
    "command",
    "ruled_out",
    "outcome",
]

SubjectKind = Literal["person", "pet", "place", "organisation", "tool", "work", "unknown"]

LONGEST_QUOTE = 300

Introduced = Literal["speaker", "project"]


class Quote(NamedTuple):
    turn: int
    text: str

    @property
    def asks(self) -> bool:
        return self.text.endswith(("?", "？"))


@dataclass(frozen=True, slots=True)
class Subject:
    name: str
    """As the quote spells it, less a possessive ending."""
    kind: SubjectKind = "unknown"
    sure: bool = False
    """False when only a capital letter says that this is a name."""


@dataclass(frozen=True, slots=True)
class Observation:
    turn: int
    quote: str
    """For a `command`, the command line itself."""
    kind: Kind
    topic: str
    """A folder name for notes."""
    subjects: tuple[Subject, ...] = ()
    weight: float = 0.5
    """From 0 to 1: how lasting and self-contained it is. From 0.6 up it can stand on a page."""
    support: tuple[Quote, ...] = ()
    """Further evidence: a command's result, or the question that an answer needs."""
    introduces: Introduced | None = None
    """Set when it says who the speaker is, or what the project is."""


@dataclass(frozen=True, slots=True)
class Summary:
    title: str | None = None
    """The session's own title, else a few of its words."""
    about: Quote | None = None
    """What was asked, or what the session was mainly about. None if it held only greetings."""
    outcomes: tuple[Quote, ...] = ()
    reply: Quote | None = None
    """What the assistant answered, where the session has neither an outcome nor an observation."""
    files: tuple[Quote, ...] = ()
    """The path of each file changed, with the call that first changed it."""
    left_open: tuple[Quote, ...] = ()


@dataclass(frozen=True, slots=True)
class Reading:
    observations: tuple[Observation, ...]
    summary: Summary
