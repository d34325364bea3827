"""Dream's first phase: which sessions a run is about, and which of their turns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from brain.formats import layout
from brain.formats.session import Turn
from brain.wiki import sessions
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree
from dream.engines import OFFLINE

# What a turn adds to a batch at most: a longer one is paged, and an agent reads on only if it matters.
_TURN_WEIGHT = 8_000
_LABEL_WEIGHT = 40


@dataclass(frozen=True, slots=True)
class Waiting:
    id: str
    path: str
    turns: int
    """The last turn that this run covers."""
    through: int
    """The last turn that an earlier Dream covered, or 0."""

    @property
    def again(self) -> bool:
        """Whether it was dreamt offline, and is being done over."""
        return self.through >= self.turns

    @property
    def first(self) -> int:
        return 1 if self.again else self.through + 1


def orient(tree: Tree, batch: Sequence[SessionInfo]) -> tuple[Waiting, ...]:
    return tuple(Waiting(info.id, info.path, info.turns, covered(tree, info.path)) for info in batch)


def covered(tree: Tree, transcript: str) -> int:
    """The last turn that the session's summary covers."""
    rows = tree.rows(
        "SELECT through FROM {db}.documents WHERE {seen} AND path = ?", layout.summary_of(transcript)
    )
    return int(rows[0][0]) if rows else 0


def backlog(tree: Tree, *, redo: bool) -> list[SessionInfo]:
    """The waiting sessions and, with `redo`, those that only the offline engine has seen. Oldest first."""
    waiting = sessions.waiting(tree)
    if not redo:
        return waiting
    paths = {info.path for info in waiting}
    return [info for info in sessions.every(tree) if info.path in paths or _dreamt_offline(tree, info)]


def _dreamt_offline(tree: Tree, info: SessionInfo) -> bool:
    summary = tree.parsed(layout.summary_of(info.path))
    return summary is not None and summary.front.text("engine") == OFFLINE


def weight(turns: Iterable[Turn]) -> int:
    return sum(min(len(turn.text), _TURN_WEIGHT) + _LABEL_WEIGHT for turn in turns)


def batch_of(tree: Tree, candidates: Sequence[SessionInfo], characters: int) -> tuple[Waiting, ...]:
    """The first sessions that fit a size together. One that is too long alone is taken in parts."""
    batch: list[Waiting] = []
    for waiting in orient(tree, candidates):
        session = tree.session(waiting.path)
        turns = session.turns[waiting.first - 1 :] if session else ()
        if weight(turns) > characters:
            if not batch:
                fitting = sum(size <= characters for size in accumulate(weight([turn]) for turn in turns))
                batch.append(
                    waiting if waiting.again else replace(waiting, turns=waiting.through + max(fitting, 1))
                )
            break
        batch.append(waiting)
        characters -= weight(turns)
    return tuple(batch)
