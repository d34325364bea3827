"""What is wrong with a rule, where it is, and how to mend it."""

from dataclasses import dataclass
from typing import NamedTuple

from brain.errors import FormatError


class Position(NamedTuple):
    """Lines and columns count from 1, and a column counts characters."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


# The position of a node that code built.
NOWHERE = Position("<generated>", 0, 0)


class RuleError(FormatError):
    """A fact, goal or program that does not compile."""

    def __init__(self, position: Position, message: str, remedy: str) -> None:
        super().__init__(position, message, remedy)
        self.position = position
        self.file, self.line, self.column = position
        self.message = message
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.position}: {self.message}. {self.remedy}"


@dataclass(frozen=True, slots=True)
class RuleWarning:
    """Something that compiles, but is probably not what was meant."""

    file: str
    line: int
    column: int
    message: str
    remedy: str
    near_miss: bool = False
    """Whether a relation with a name like it exists, so that it looks like a slip."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.message}. {self.remedy}"


def excerpt(text: str) -> str:
    """A piece of the source, short and visible enough to stand in a message."""
    shown = "".join(char if char.isprintable() else f"<U+{ord(char):04X}>" for char in text[:60])
    return f"`{shown}…`" if len(text) > 60 else f"`{shown}`"
