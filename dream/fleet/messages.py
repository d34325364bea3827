"""The fleet's data: the messages between the coordinator and a worker, and the final report.

Messages are lines of JSON. The worker is sent a `Job`. After that the worker sends, and each of its messages
gets one answer:

    reserve, settle        before and after each request to a model
    arrived                which of the announced commits the remote has
    pushing                a `Done` that is about to be pushed
    done, moved, failed    the end of the attempt
"""

from dataclasses import dataclass, field
from typing import Any, Literal

Message = dict[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    address: str = field(repr=False)
    in_place: bool
    engine: str
    model: str | None
    redo: bool | None
    retry: bool
    settings: dict[str, Any]
    """Only the `model.*` and `dream.*` settings: no sources, connectors or agent commands."""
    seconds: float
    """The time that remains in the run's budget."""
    day_seconds: float | None
    day_seconds_left: float
    set_aside: list[str]
    examined: str
    announced: list[str]
    """Commits that earlier attempts were about to push. The worker reports which ones arrived."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Done:
    """An attempt's result, in counts and ids only: the operator may not read the memory's text."""

    commits: list[str]
    sessions: int
    added: int
    closed: int
    left_out: int
    waiting: int
    stopped: str | None
    cap: str | None
    newly_set_aside: int
    set_aside: list[str]
    examined: str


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
