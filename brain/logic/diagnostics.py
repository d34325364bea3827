"""Errors and warnings about Datalog source, each with a position and a suggested fix."""

from dataclasses import dataclass
from typing import NamedTuple

from brain.errors import FormatError


class Position(NamedTuple):
    """A place in the source. Lines and columns count from 1; columns count characters."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


# The position of generated nodes.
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
    """Source that compiles but is probably a mistake."""

    file: str
    line: int
    column: int
    message: str
    remedy: str
    near_miss: bool = False
    """Whether a similarly named relation exists, which suggests a typo."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.message}. {self.remedy}"


def excerpt(text: str) -> str:
    """Quote source text for a message, truncated and with unprintable characters escaped."""
    shown = "".join(char if char.isprintable() else f"<U+{ord(char):04X}>" for char in text[:60])
    return f"`{shown}…`" if len(text) > 60 else f"`{shown}`"
