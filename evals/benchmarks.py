"""LoCoMo and LongMemEval in one shape: histories, the questions put to them, and how an answer is scored."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from brain.errors import FormatError
from evals.datasets import locomo, longmemeval
from evals.datasets.files import read_json

Place = tuple[str, int | None]
"""A session's id, and a turn's number or None for the whole session."""
Evidence = Sequence[frozenset[Place]]
"""The pieces that a question needs. Each is found at any one of its places."""

_LOCOMO_CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


@dataclass(frozen=True, slots=True)
class Probe:
    question: str
    category: str
    asked: datetime
    evidence: Evidence


@dataclass(frozen=True, slots=True)
class History:
    sessions: list[dict[str, Any]]
    probes: tuple[Probe, ...]


@dataclass(frozen=True, slots=True)
class Benchmark:
    name: str
    measure: str
    depth: int
    per_session: bool
    score: Callable[[Evidence, Collection[Place]], float]
    histories: tuple[History, ...]


def share_found(evidence: Evidence, found: Collection[Place]) -> float:
    return sum(not places.isdisjoint(found) for places in evidence) / len(evidence)


def all_found(evidence: Evidence, found: Collection[Place]) -> float:
    return float(share_found(evidence, found) == 1)


def load(path: Path, limit: int | None = None) -> Benchmark:
    """The benchmark that a file holds, told by its content. `limit` keeps the first histories."""
    entries = read_json(path)
    first = entries[0] if isinstance(entries, list) and entries else None
    if isinstance(first, dict) and "conversation" in first:
        histories = _asked(map(_from_locomo, locomo.parse(entries, path)), path)
        return Benchmark("LoCoMo", "turn recall@10", 10, False, share_found, histories[:limit])
    if isinstance(first, dict) and "haystack_sessions" in first:
        histories = _asked(map(_from_longmemeval, longmemeval.parse(entries, path)), path)
        return Benchmark("LongMemEval", "all@5", 5, True, all_found, histories[:limit])
    raise FormatError(
        f'{path} is neither LoCoMo (a list of objects with "conversation") '
        'nor LongMemEval (with "haystack_sessions").'
    )


def _asked(histories: Iterable[History], path: Path) -> tuple[History, ...]:
    kept = tuple(history for history in histories if history.probes)
    if not kept:
        raise FormatError(f"{path} has no answerable question with evidence.")
    return kept


def _from_locomo(conversation: locomo.Conversation) -> History:
    """Its questions bear no date, so they are asked at the time of the last session."""
    starts = [datetime.fromisoformat(session["started"]) for session in conversation.sessions]
    probes = (
        Probe(
            question.text,
            _LOCOMO_CATEGORIES[question.category],
            max(starts),
            [frozenset({turn}) for turn in question.evidence],
        )
        for question in conversation.questions
        if question.evidence and question.category in _LOCOMO_CATEGORIES
    )
    return History(conversation.sessions, tuple(probes))


def _from_longmemeval(question: longmemeval.Question) -> History:
    evidence: Evidence = [frozenset((name, None) for name in copies) for copies in question.evidence]
    probe = Probe(question.text, question.category, question.asked, evidence)
    return History(question.sessions, (probe,) if question.answerable and evidence else ())
