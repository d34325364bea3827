"""The results of `search` and `context`. Separate from `brain.results`, which is slow to import."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit:
    path: str
    line: int
    session: str | None
    turn: int | None
    """For a claim, `session` and `turn` come from its first citation."""
    text: str
    """For a long turn, only the passage that matched."""
    score: float
    claim: str | None = None
    status: str | None = None
    """A claim's status, or `guessed` for a first-release guess that no Dream has closed yet.

    None for a turn, unless all or part of it was `retracted`, or it belongs to a `remember` whose claim is
    closed.
    """
    speaker: str | None = None
    date: str | None = None
    project: str | None = None
    """The project that the hit comes from, if there is exactly one."""
    outdated: str | None = None
    """For a current claim that is in doubt because the code has changed: why."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Context:
    text: str
    tokens: int
