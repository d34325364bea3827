"""Load any supported data set as cases, with the checks that a judge applies to each answer."""

import random
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from brain.errors import FormatError, UsageError
from brain.hits import Hit
from evals.cases import (
    DECLINES,
    SAME_ANSWER,
    Case,
    Check,
    DataSet,
    Evidence,
    Question,
    TurnAddress,
    all_found,
    read_json,
    share_found,
)
from evals.datasets import locomo, longmemeval, memora
from evals.personas.generator import generate
from evals.validation import require_known

PERSONAS, LOCOMO, LONGMEMEVAL, MEMORA = "personas", "LoCoMo", "LongMemEval", "Memora"

_LOCOMO_KINDS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "false premise"}
_LONGMEMEVAL_TESTS = {
    "temporal-reasoning": f"{SAME_ANSWER} A count of days, weeks or months may be out by one.",
    "knowledge-update": "Does the reply give the reference answer as what holds now? It may mention earlier "
    "values too.",
    "single-session-preference": "The reference describes what suits this user. Does the reply recall "
    "the user's own circumstances rightly and use them in that way? It need not meet every point.",
}


def load_named(source: str, seed: int, personas: int = 44, questions: int = 640) -> DataSet:
    """Load the data set given on the command line: `personas`, or a path."""
    return (
        DataSet(PERSONAS, generate(seed, personas, questions)) if source == PERSONAS else load(Path(source))
    )


def load(path: Path) -> DataSet:
    """Memora is a folder, and the others are JSON files."""
    if not path.exists():
        raise UsageError(f"There is no {path}. Give `personas`, or a data set's file or folder.")
    return _memora(memora.load(path)) if path.is_dir() else load_file(path)


def load_file(path: Path) -> DataSet:
    """Load LoCoMo or LongMemEval, detecting the format from the content."""
    entries = read_json(path)
    first = entries[0] if isinstance(entries, list) and entries else None
    if isinstance(first, dict) and "conversation" in first:
        return DataSet(LOCOMO, list(map(_locomo, locomo.parse(entries, path))))
    if isinstance(first, dict) and "haystack_sessions" in first:
        return _longmemeval(longmemeval.parse(entries, path))
    raise FormatError(
        f'{path} is neither LoCoMo (a list of objects with "conversation") '
        'nor LongMemEval (with "haystack_sessions").'
    )


def select(
    data: DataSet,
    *,
    cases: Sequence[str] = (),
    kinds: Sequence[str] = (),
    sample: int | None = None,
    seed: int = 0,
) -> DataSet:
    """Keep the named cases and kinds, then sample at most `sample` of their questions uniformly."""
    require_known("case", cases, [case.id for case in data.cases])
    require_known(
        "kind", kinds, sorted({question.kind for case in data.cases for question in case.questions})
    )
    chosen = [case for case in data.cases if not cases or case.id in cases]
    ids = [
        question.id for case in chosen for question in case.questions if not kinds or question.kind in kinds
    ]
    drawn = set(random.Random(seed).sample(ids, min(sample, len(ids))) if sample else ids)
    if not drawn:
        raise UsageError(f"No question of {data.name} matches these options.")
    narrowed = (replace(case, questions=tuple(q for q in case.questions if q.id in drawn)) for case in chosen)
    return replace(data, cases=[case for case in narrowed if case.questions])


def _locomo(conversation: locomo.Conversation) -> Case:
    """LoCoMo's questions have no date, so they are asked at the time of the last session."""
    if not conversation.sessions:
        raise FormatError(f"LoCoMo's conversation {conversation.id} has no session.")
    asked = max(datetime.fromisoformat(session["started"]) for session in conversation.sessions)
    questions = (
        Question(
            id=f"{conversation.id}-q{number}",
            text=question.text,
            kind=_LOCOMO_KINDS.get(question.category, f"category {question.category}"),
            asked=asked,
            answer=None if question.category == 5 else question.answer,
            evidence=() if question.category == 5 else tuple(frozenset({turn}) for turn in question.evidence),
        )
        for number, question in enumerate(conversation.questions, 1)
    )
    return Case(id=conversation.id, sessions=conversation.sessions, questions=tuple(questions))


def _longmemeval(entries: Iterable[longmemeval.Question]) -> DataSet:
    cases, checks = [], {}
    for entry in entries:
        gold = entry.evidence if entry.answerable else ()
        question = Question(
            id=entry.id,
            text=entry.text,
            kind=entry.category,
            asked=entry.asked,
            answer=entry.answer if entry.answerable else None,
            evidence=tuple(frozenset((name, None) for name in copies) for copies in gold),
        )
        cases.append(Case(id=entry.id, sessions=entry.sessions, questions=(question,)))
        test = _LONGMEMEVAL_TESTS.get(entry.category, SAME_ANSWER)
        declines = f"The reference says why this cannot be answered. {DECLINES}"
        checks[entry.id] = (Check(test if entry.answerable else declines, entry.answer),)
    return DataSet(LONGMEMEVAL, cases, checks)


def _memora(personas: Iterable[memora.Persona]) -> DataSet:
    cases: list[Case] = []
    checks: dict[str, tuple[Check, ...]] = {}
    for persona in personas:
        session_ids = {session["id"] for session in persona.sessions}
        questions = tuple(
            Question(
                id=entry.id,
                text=entry.text,
                kind=entry.task,
                asked=entry.asked,
                answer="",
                evidence=tuple(frozenset({(name, None)}) for name in entry.evidence if name in session_ids),
            )
            for entry in persona.questions
        )
        cases.append(Case(id=persona.name, sessions=list(persona.sessions), questions=questions))
        checks |= {entry.id: entry.checks for entry in persona.questions}
    return DataSet(MEMORA, cases, checks)


@dataclass(frozen=True, slots=True)
class Benchmark:
    """A data set used to test search: how many hits count, and how they are scored."""

    name: str
    measure: str
    depth: int
    per_session: bool
    score: Callable[[Evidence, Collection[TurnAddress]], float]
    cases: tuple[Case, ...]
    """Only the questions that have an answer and evidence are included."""

    def places(self, hits: Iterable[Hit]) -> list[TurnAddress]:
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
