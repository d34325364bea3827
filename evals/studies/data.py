"""Every data set as cases, with what a judge is to check in each answer."""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from brain.errors import FormatError, UsageError
from evals.cases import Case, Question
from evals.datasets import locomo, longmemeval, memora
from evals.datasets.files import read_json

PERSONAS, LOCOMO, LONGMEMEVAL, MEMORA = "personas", "LoCoMo", "LongMemEval", "Memora"

_LOCOMO_KINDS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "false premise"}
_SAME = (
    "Does the reply give the reference answer? Other words, or another form of the same date, will do, and "
    "so will steps that add up to it. Only a part of it will not."
)
_DECLINES = "Does the reply say that this is not known or not so, rather than answer as if it were?"
_LONGMEMEVAL_TESTS = {
    "temporal-reasoning": f"{_SAME} A count of days, weeks or months may be out by one.",
    "knowledge-update": "Does the reply give the reference answer as what holds now? It may mention earlier "
    "values too.",
    "single-session-preference": "The reference describes what suits this user. Does the reply recall "
    "the user's own circumstances rightly and use them in that way? It need not meet every point.",
}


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
    """By question id, where a data set has its own."""

    def checks_of(self, question: Question) -> tuple[Check, ...]:
        plain = Check(_DECLINES) if question.answer is None else Check(_SAME, question.answer)
        return self.checks.get(question.id, (plain,))


def generated(seed: int, personas: int = 44, questions: int = 640) -> DataSet:
    from evals.personas import generate

    return DataSet(PERSONAS, list(generate(seed, personas=personas, questions=questions)))


def load(path: Path) -> DataSet:
    """Told by its content: Memora is a folder, and the others are JSON files."""
    if not path.exists():
        raise UsageError(f"There is no {path}. Give `personas`, or a data set's file or folder.")
    if path.is_dir():
        return _memora(memora.load(path))
    entries = read_json(path)
    first = entries[0] if isinstance(entries, list) and entries else None
    if isinstance(first, dict) and "conversation" in first:
        return DataSet(LOCOMO, list(map(_locomo, locomo.parse(entries, path))))
    if isinstance(first, dict) and "haystack_sessions" in first:
        return _longmemeval(longmemeval.parse(entries, path))
    raise FormatError(f"{path} is neither LoCoMo's file, LongMemEval's file nor Memora's folder.")


def select(
    data: DataSet,
    *,
    cases: Sequence[str] = (),
    kinds: Sequence[str] = (),
    sample: int | None = None,
    seed: int = 0,
) -> DataSet:
    """The named cases and kinds, and then at most `sample` of their questions, drawn evenly."""
    _require("case", cases, [case.id for case in data.cases])
    _require("kind", kinds, sorted({question.kind for case in data.cases for question in case.questions}))
    named = [case for case in data.cases if not cases or case.id in cases]
    ids = [each.id for case in named for each in case.questions if not kinds or each.kind in kinds]
    drawn = set(random.Random(seed).sample(ids, min(sample, len(ids))) if sample else ids)
    if not drawn:
        raise UsageError(f"That leaves no question of {data.name} to ask.")
    kept = (replace(case, questions=tuple(q for q in case.questions if q.id in drawn)) for case in named)
    return replace(data, cases=[case for case in kept if case.questions])


def _require(what: str, given: Sequence[str], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            listed = ", ".join(known[:12]) + (", …" if len(known) > 12 else "")
            raise UsageError(f"There is no {what} {name!r}. Choose from {listed}.")


def _locomo(conversation: locomo.Conversation) -> Case:
    """Its questions bear no date, so they are asked at the time of the last session."""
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
        test = _LONGMEMEVAL_TESTS.get(entry.category, _SAME)
        declines = f"The reference says why this cannot be answered. {_DECLINES}"
        checks[entry.id] = (Check(test if entry.answerable else declines, entry.answer),)
    return DataSet(LONGMEMEVAL, cases, checks)


def _memora(personas: Iterable[memora.Persona]) -> DataSet:
    cases, checks = [], {}
    for persona in personas:
        held = {session["id"] for session in persona.sessions}
        questions = tuple(
            Question(
                id=entry.id,
                text=entry.text,
                kind=entry.task,
                asked=entry.asked,
                answer="",
                evidence=tuple(frozenset({(name, None)}) for name in entry.evidence if name in held),
            )
            for entry in persona.questions
        )
        cases.append(Case(id=persona.name, sessions=list(persona.sessions), questions=questions))
        for entry in persona.questions:
            checks[entry.id] = tuple(Check(test, None, *wanted) for test, *wanted in entry.checks)
    return DataSet(MEMORA, cases, checks)
