"""A history and the questions put to it, in the one shape that readers and scorers take."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from evals.benchmarks import Evidence, Place


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    id: str
    """Unique in its data set."""
    text: str
    kind: str
    asked: datetime
    answer: str | None = None
    """None where the right reply is that the premise is false or unknown."""
    must_have: tuple[tuple[str, ...], ...] = ()
    """For scoring by code: a right reply has one spelling from each group."""
    evidence: Evidence = ()
    outdated: tuple[str, ...] = ()
    """Answers that were once right."""
    outdated_evidence: frozenset[Place] = frozenset()


@dataclass(frozen=True, slots=True, kw_only=True)
class Case:
    id: str
    sessions: list[dict[str, Any]]
    """In the native import format, without any label."""
    questions: tuple[Question, ...]
    owner: str | None = None
