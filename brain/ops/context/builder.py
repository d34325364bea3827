"""The layout of a context's text, and its byte budget.

Only Brain's own text starts at the left margin. Text from the memory is kept to one line or indented, so that
it cannot pose as a heading, a claim or another turn.
"""

import re
from dataclasses import dataclass
from enum import IntEnum

from brain.ops.context.tokens import bytes_in, bytes_left
from brain.text.own_output import mark
from brain.text.words import fold_space

# Terminals drop control characters, and dropping one could join two halves into a `<brain-memory>` tag.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_MARK = re.compile(r"<(?=/?brain-(?:memory|dream))", re.IGNORECASE)


SHORTEST_LINE = 40
"""In bytes. A context with less room than this is full."""


class Section(IntEnum):
    NOTICES = 0
    CONFLICTS = 1
    WORK = 2
    CURRENT = 3
    PAST = 4
    COMPUTED = 5
    TURNS = 6
    OWNER = 7


_HEADINGS = {
    Section.CONFLICTS: "# In conflict",
    Section.WORK: "# Record of work",
    Section.CURRENT: "# Current",
    Section.PAST: "# No longer true",
    Section.COMPUTED: "# Computed",
    Section.TURNS: "# Turns, oldest first (* best matches)",
    Section.OWNER: "# Also on the owner's page, though it did not match",
}


@dataclass(frozen=True, slots=True, order=True)
class Group:
    """A session's heading."""

    order: tuple[float, str]
    heading: str


@dataclass(frozen=True, slots=True)
class Entry:
    section: Section
    text: str
    group: Group | None = None
    order: int = 0
    """Position within the section or group. Ties keep the order of adding."""


def inline(text: str) -> str:
    return _escape(fold_space(text))


def indented(text: str) -> str:
    """Indent a text's continuation lines, and drop its blank lines."""
    return "\n  ".join(_escape(line.rstrip()) for line in text.strip().splitlines() if line.strip())


def _escape(line: str) -> str:
    return _MARK.sub("&lt;", _CONTROL.sub("\ufffd", line))


class ContextBuilder:
    """Accepts entries while they fit the budget, counting their headings."""

    def __init__(self, head: str, budget: int) -> None:
        self._head = head
        self._entries: dict[Entry, None] = {}
        self._opened: set[Section | Group] = set()
        self.size = bytes_left(budget, bytes_in(mark(head)))
        self.room = self.size
        """The bytes that are left."""
        self.has_content = False
        """Whether anything but notices was added."""
        self.overflowed = False
        """Whether any content was rejected for lack of room."""

    def cost(self, entry: Entry) -> int:
        return sum(bytes_in(line) + 1 for line in _lines(entry, self._opened))

    def add(self, entry: Entry) -> bool:
        """Add an entry if it fits, and return whether the context now contains it."""
        if entry not in self._entries and (cost := self.cost(entry)) <= self.room:
            self.room -= cost
            self._entries[entry] = None
            self._opened.update(_parents(entry))
        added = entry in self._entries
        if entry.section != Section.NOTICES:
            self.has_content |= added
            self.overflowed |= not added
        return added

    def text(self) -> str:
        lines = [self._head]
        opened: set[Section | Group] = set()
        for entry in sorted(self._entries, key=lambda item: (*_parents(item), item.order)):
            lines += _lines(entry, opened)
            opened.update(_parents(entry))
        return mark("\n".join(lines))


def _parents(entry: Entry) -> tuple[Section | Group, ...]:
    return (entry.section, entry.group) if entry.group else (entry.section,)


def _lines(entry: Entry, opened: set[Section | Group]) -> list[str]:
    headings = (
        parent.heading if isinstance(parent, Group) else _HEADINGS.get(parent)
        for parent in _parents(entry)
        if parent not in opened
    )
    return [*filter(None, headings), entry.text]
