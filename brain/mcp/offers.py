"""A tool as the server offers it, and what a call of it is given."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import MethodType
from typing import Annotated, Literal

from brain.errors import UsageError
from brain.memory import Memory, handles_of, seen_by
from brain.ops.reasoning.keeping import Kept
from brain.ops.workspace import Workspace
from brain.text.own_output import mark
from brain.text.words import clip
from sandbox.agent.tools import Tool, tool

PAGE_CHARS = 20_000
_LINE_CHARS = 4000
_OPEN, _CLOSE = mark("\0").split("\0")

Effect = Literal["reads", "adds", "destroys"]
Skip = Annotated[int, "To see more: the number that the last line of the previous reply gave."]


@dataclass(frozen=True)
class Call:
    """One call of a tool."""

    shared: Memory
    """The server's own, whose search index stays open."""
    kept: Kept
    agent: str
    """The name that the client gave."""
    remarks: list[str] = field(default_factory=list)
    """Warnings for the model, such as a misspelt relation. They end the reply."""

    @cached_property
    def memory(self) -> Memory:
        """This call's own: its warnings become remarks, and it reasons from what earlier calls worked out."""
        memory = Memory.open(self.shared.path, warn=self.remarks.append)
        handles_of(memory).kept = self.kept
        return seen_by(memory, handles_of(self.shared).audience)

    @property
    def handles(self) -> Workspace:
        return handles_of(self.memory)

    def tool(self, function: Callable[..., str]) -> Tool:
        """The function as a tool, with this call for its first argument."""
        return tool(MethodType(function, self))


@dataclass(frozen=True, slots=True)
class Offer:
    function: Callable[..., str]
    """Takes a `Call` first. Its name, docstring and other parameters are what the model is told."""
    title: str
    effect: Effect = "reads"


def paged(lines: Iterable[str], skip: int) -> str:
    """As many lines after the first `skip` as fit a reply, and how to get the rest."""
    every: Sequence[str] = [part for line in lines for part in line.split("\n")]
    if not 0 <= skip < max(len(every), 1):
        raise UsageError(f"`skip` must be from 0 to {max(len(every) - 1, 0)}.")
    shown: list[str] = []
    room = PAGE_CHARS
    for line in every[skip:]:
        line = line if len(line) <= _LINE_CHARS else clip(line, _LINE_CHARS)
        room -= len(line) + 1
        if room < 0:
            end = skip + len(shown)
            shown.append(f"[{len(every) - end:,} more lines. Call again with skip={end}.]")
            break
        shown.append(line)
    return "\n".join(shown)


def unmarked(text: str) -> str:
    """Without the mark round it, if it has one. The server marks each whole reply once."""
    return text[len(_OPEN) : -len(_CLOSE)] if text.startswith(_OPEN) and text.endswith(_CLOSE) else text
