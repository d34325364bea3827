"""What `forget` reports."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Passage:
    """A claim, or a line of a person's own, as it read before."""

    file: str
    text: str
    id: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Forgotten:
    """What goes, or would go. It quotes that text, so that it can be judged: do not store it."""

    own_lines: tuple[Passage, ...] = ()
    """Lines that Brain did not write, and that lose a phrase."""
    sessions: tuple[str, ...] = ()
    """The ids of those that go whole."""
    turns: int = 0
    """How many turns of other sessions lose some or all of their text."""
    removed: tuple[Passage, ...] = ()
    closed: tuple[Passage, ...] = ()
    """Claims that were concluded from the removed ones. They keep their words, struck through."""
    reopened: tuple[Passage, ...] = ()
    kept: tuple[Passage, ...] = ()
    """Claims that stay because they have independent evidence."""
    changed: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    """Files that go, or get another name."""
    commit: str | None = None
    done: bool = False
    """False for a plan."""
    purged: bool = False
    limits: tuple[str, ...] = ()
    """What this does not reach."""
