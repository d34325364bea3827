"""A fleet's report."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True, kw_only=True)
class MemberResult:
    memory: str
    """The memory's path, or its URL without credentials."""
    status: Literal["dreamt", "unchanged", "failed"]
    reason: str | None = None
    """Why the Dream failed or stopped early."""
    cap: str | None = None
    """The budget that ended the Dream, if any, such as `fleet.tokens`."""
    commits: tuple[str, ...] = ()
    sessions: int = 0
    added: int = 0
    closed: int = 0
    left_out: int = 0
    waiting: int | None = None
    """None if the memory could not be read."""
    attempts: int = 0
    tokens: int = 0
    """The total over all attempts. A request whose worker died counts at its maximum cost."""
    steps: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class FleetResult:
    memories: tuple[MemberResult, ...]
    tokens: int
    steps: int

    @property
    def ok(self) -> bool:
        return all(member.status != "failed" for member in self.memories)
