"""The `Session` and `Turn` types, which hold all of a memory's evidence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, get_args

from brain.formats.frozen import statically_frozen
from brain.formats.order import Order

Role = Literal["user", "assistant", "agent", "tool", "event", "system"]
ROLES: tuple[Role, ...] = get_args(Role)
PROMPT_ROLES = ("user", "agent")
DIALOGUE_ROLES = (*PROMPT_ROLES, "assistant")

ToolPart = Literal["call", "result", "error"]

NO_BRANCH = "HEAD"
"""Git's name for a checkout that is on no branch."""

CHECKOUT = "checkout"
"""The kind of session in which Brain records the commits that outdated claims."""

DOCUMENT = "document"
# The `source` of a document that was read from a file.
NOTE = "note"
JOURNAL = "journal"
CLIPPING = "clipping"
INSTRUCTIONS = "agent-instructions"
AGENT_MEMORY = "agent-memory"
PUBLISHED = "published"
FILE_SOURCES = (NOTE, JOURNAL, CLIPPING, INSTRUCTIONS, AGENT_MEMORY, PUBLISHED)
PROJECT_SPEAKER = "The project's documentation"
"""The speaker of a statement that a teammate published. It is never the owner's word."""

# Text that an agent stores by itself is labelled, so that it is never taken for the owner's.
AGENT_SOURCE = "brain-agent"
"""The `source` of a session written entirely by an agent: its `remember` call or one of its notes."""
AGENT_NOTE = "note"
"""The kind of session that holds an agent's note."""
AGENT_LABEL = "AI agent:"

_NOT_IN_A_NAME = re.compile(r"[^\w.@/+-]+")
_AGENT_NAME_CHARACTERS = 40


@statically_frozen
class Turn:
    """One message. Its number never changes, even if the turn is withdrawn or forgotten."""

    number: int
    role: Role
    text: str
    speaker: str | None = None
    """A person's name, or a tool's. A user without one is the memory's owner."""
    time: datetime | None = None
    """Time-zone aware, in the zone that the source gave."""
    part: ToolPart | None = None
    """For a tool turn. A call's text is one `name: value` entry for each argument."""
    answers: int | None = None
    """For a tool result or error, the turn number of the call."""
    key: str | None = None
    """A hash of the source's own id for the message."""
    withdrawn: bool = False
    forgotten: bool = False

    @property
    def live(self) -> bool:
        """Whether the turn can serve as evidence."""
        return not (self.withdrawn or self.forgotten)


@dataclass(frozen=True, slots=True)
class Session:
    """A conversation, a `remember`, a document or a connector's reply.

    `turns[n - 1].number == n`. To read the conversation, use `in_order`, `earlier` and `later`.
    """

    id: str
    turns: Sequence[Turn]
    kind: str = "conversation"
    source: str = "native"
    title: str | None = None
    started: datetime | None = None
    project: str | None = None
    source_id: str | None = None
    """The source's own id for the session, if another session already had that id."""
    branches: tuple[tuple[int, str], ...] = ()
    """(turn number, Git branch) for each checkout that the source logged."""
    project_aliases: tuple[str, ...] = ()
    """The project's other names in this session: its folder, or its names before a merge."""
    order: Order = field(default_factory=Order)

    @property
    def root(self) -> str | None:
        """The project name that the session's file paths are relative to."""
        return self.project_aliases[0] if self.project_aliases else self.project

    def turn(self, number: int) -> Turn | None:
        return self.turns[number - 1] if 1 <= number <= len(self.turns) else None

    def in_order(self) -> Sequence[Turn]:
        """The turns in the order in which they were said."""
        return tuple(self._at(range(1, len(self.turns) + 1))) if self.order.runs else self.turns

    def earlier(self, number: int) -> Iterator[Turn]:
        """The turns that were said before this one, nearest first."""
        return self._at(range(min(self.order.position(number) - 1, len(self.turns)), 0, -1))

    def later(self, number: int) -> Iterator[Turn]:
        """The turns that were said after this one, nearest first."""
        return self._at(range(self.order.position(number) + 1, len(self.turns) + 1))

    def _at(self, positions: range) -> Iterator[Turn]:
        return (self.turns[number - 1] for number in self.order.numbers(positions))

    def before(self, number: int) -> Turn | None:
        """The nearest live turn before this one."""
        return next((turn for turn in self.earlier(number) if turn.live), None)

    def time_of(self, turn: Turn) -> datetime | None:
        return turn.time or self.started

    def day_of(self, turn: Turn) -> str | None:
        time = self.time_of(turn)
        return time.date().isoformat() if time else None


def is_same_message(one: Turn, other: Turn) -> bool:
    """Whether two turns of a session can be two readings of one message, with another role or more text."""
    shorter, longer = sorted((one.text, other.text), key=len)
    return bool(one.key and one.key == other.key) or bool(
        one.time == other.time and shorter and shorter in longer
    )


def clean_agent_name(name: str) -> str:
    """Strip the characters that could close the label's brackets or start a new sentence."""
    return _NOT_IN_A_NAME.sub(" ", name).strip()[:_AGENT_NAME_CHARACTERS].strip()


def with_agent_label(text: str, name: str) -> str:
    """Attribute a text to an agent. The label comes first so that it survives truncation."""
    return f"{AGENT_LABEL} “{text}” ({name})"
