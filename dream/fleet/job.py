"""What a coordinator and a worker tell each other, as one line of JSON at a time.

The worker is sent a `Job`. From then on it speaks, and each of its messages gets one answer:

    reserve, settle    before and after each request to a model
    arrived            which of the announced commits the remote has
    pushing            a `Done` that is about to be pushed
    done, moved, failed    the end of the attempt
"""

from dataclasses import dataclass, field
from typing import Any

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
    """Only what chooses and drives the model: no sources, connectors or commands of an agent."""
    seconds: float
    """What is left of the run's time."""
    day_seconds: float | None
    day_seconds_left: float
    set_aside: list[str]
    oriented: str
    announced: list[str]
    """Commits that earlier attempts were about to push. The worker says which of them arrived."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Done:
    """Counts and ids only: the report is the operator's, and the memory's text is not."""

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
    oriented: str
