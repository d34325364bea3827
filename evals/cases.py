"""The common form of every data set: histories, their questions and the gold evidence."""

import gzip
import json
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from brain.errors import FormatError

TurnAddress = tuple[str, int | None]
"""A session's id, and a turn's number or None for the whole session."""
Evidence = Sequence[frozenset[TurnAddress]]
"""The pieces of evidence that a question needs. A piece is found if any one of its places is."""

SAME_ANSWER = (
    "Does the reply give the reference answer? Other words, or another form of the same date, will do, and "
    "so will steps that add up to it. Only a part of it will not."
)
DECLINES = "Does the reply say that this is not known or not so, rather than answer as if it were?"


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    id: str
    """Unique in its data set."""
    text: str
    kind: str
    asked: datetime
    answer: str | None = None
    """None if the right reply is that the premise is false or unknown."""
    must_have: tuple[tuple[str, ...], ...] = ()
    """For scoring without a judge: a right reply contains one spelling from each group."""
    evidence: Evidence = ()
    outdated: tuple[str, ...] = ()
    """Answers that were once right."""
    outdated_evidence: frozenset[TurnAddress] = frozenset()


@dataclass(frozen=True, slots=True, kw_only=True)
class Case:
    id: str
    sessions: list[dict[str, Any]]
    """In the native import format, without any label."""
    questions: tuple[Question, ...]
    owner: str | None = None


@dataclass(frozen=True, slots=True)
class Check:
    """A yes-or-no question about a reply."""

    test: str
    reference: str | None = None
    expected: bool = True
    forgetting: bool = False


@dataclass(frozen=True, slots=True)
class DataSet:
    name: str
    cases: Sequence[Case]
    checks: Mapping[str, tuple[Check, ...]] = field(default_factory=dict)
    """By question id, for data sets that define their own checks."""

    def checks_of(self, question: Question) -> tuple[Check, ...]:
        default = Check(DECLINES) if question.answer is None else Check(SAME_ANSWER, question.answer)
        return self.checks.get(question.id, (default,))


def share_found(evidence: Evidence, found: Collection[TurnAddress]) -> float:
    return sum(not places.isdisjoint(found) for places in evidence) / len(evidence)


def all_found(evidence: Evidence, found: Collection[TurnAddress]) -> float:
    return float(share_found(evidence, found) == 1)


def with_sessions(places: frozenset[TurnAddress]) -> frozenset[TurnAddress]:
    """Add each turn's whole session, for data sets that label sessions rather than turns."""
    return places | {(session, None) for session, _ in places}


_GZIP = b"\x1f\x8b"


def read_json(path: Path | str) -> Any:
    """Parse a JSON file, which may be gzipped."""
    data = Path(path).read_bytes()
    try:
        return json.loads(gzip.decompress(data) if data.startswith(_GZIP) else data)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise FormatError(f"{path} is neither JSON nor gzipped JSON: {error}.") from error
