"""LoCoMo and LongMemEval as tests of search: how deep it may go, and how what it finds is scored."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from brain.errors import FormatError
from brain.hits import Hit
from evals.datasets.cases import Case, Evidence, Place, all_found, share_found
from evals.datasets.loading import LOCOMO, load_file


@dataclass(frozen=True, slots=True)
class Benchmark:
    """A data set used to test search: how many hits count, and how they are scored."""

    name: str
    measure: str
    depth: int
    per_session: bool
    score: Callable[[Evidence, Collection[Place]], float]
    cases: tuple[Case, ...]
    """Only the questions that have an answer and evidence are included."""

    def places(self, hits: Iterable[Hit]) -> list[Place]:
        return [(hit.session, None if self.per_session else hit.turn) for hit in hits if hit.session]


def load_benchmark(path: Path, limit: int | None = None) -> Benchmark:
    """Load LoCoMo or LongMemEval as a search benchmark, with only the first `limit` cases."""
    data = load_file(path)
    cases = tuple(
        replace(case, questions=questions)
        for case in data.cases
        if (questions := tuple(question for question in case.questions if question.evidence))
    )
    if not cases:
        raise FormatError(f"{path} has no answerable question with evidence.")
    if data.name == LOCOMO:
        return Benchmark(data.name, "turn recall@10", 10, False, share_found, cases[:limit])
    return Benchmark(data.name, "all@5", 5, True, all_found, cases[:limit])
