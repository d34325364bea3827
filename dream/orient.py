"""Dream's first phase: what a run is about."""

from collections.abc import Sequence
from dataclasses import dataclass

from brain.formats import layout
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree


@dataclass(frozen=True, slots=True)
class Waiting:
    id: str
    path: str
    turns: int
    through: int
    """The last turn that an earlier Dream covered, or 0."""


def orient(tree: Tree, batch: Sequence[SessionInfo]) -> tuple[Waiting, ...]:
    return tuple(Waiting(info.id, info.path, info.turns, _through(tree, info.path)) for info in batch)


def _through(tree: Tree, transcript: str) -> int:
    rows = tree.rows(
        "SELECT through FROM {db}.documents WHERE {seen} AND path = ?", layout.summary_of(transcript)
    )
    return int(rows[0][0]) if rows else 0
