"""What `search` and `context` return. They stand apart from the other results, which take long to define."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit:
    path: str
    line: int
    session: str | None
    turn: int | None
    """For a claim, `session` and `turn` are those of its first citation."""
    text: str
    """Of a long turn, the passage that matched."""
    score: float
    claim: str | None = None
    status: str | None = None
    """A claim's status, or `guessed` for one of the first release's guesses that no Dream has yet closed.
    A turn has none, unless some or all of it was `retracted`,
    or it is that of a `remember` whose claim has closed."""
    speaker: str | None = None
    date: str | None = None
    project: str | None = None
    """Where it was said, if that is one project."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Context:
    text: str
    tokens: int
