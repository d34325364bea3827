"""Measure how much of each question's evidence `search` and `context` find, compared with baselines."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from brain import BrainError, Memory
from brain.progress import Progress, silent, track
from brain.search import SIGNALS
from brain.text.words import fold_space
from evals import baselines
from evals.cases import Case, Question, TurnAddress
from evals.datasets import loading
from evals.datasets.loading import Benchmark
from evals.scratch import cached_memory
from evals.tables import align_columns
from evals.validation import MODES, require_known

_BASELINES: dict[str, Callable[[Iterable[baselines.Passage]], baselines.Ranker]] = {
    "bm25": baselines.PlainBM25,
    "whoosh": baselines.Whoosh,
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    modes: Sequence[str] = ("lexical",)
    without: Sequence[str] = ()
    ablate: bool = False
    """Also leave out each remaining signal in turn."""
    baselines: Sequence[str] = tuple(_BASELINES)
    dream: bool = False
    budget: int = 2700
    """The context size in tokens. With 0, contexts are not measured."""
    limit: int | None = None
    workspace: Path | None = None


@dataclass(frozen=True, slots=True)
class Row:
    system: str
    measure: str
    score: float
    categories: dict[str, float]


@dataclass(frozen=True, slots=True)
class Report:
    data_set: str
    memories: int
    dreamt: bool
    questions: int
    categories: dict[str, int]
    rows: tuple[Row, ...]


@dataclass(frozen=True, slots=True)
class _Trial:
    """What one system found for one question."""

    system: str
    measure: str
    question: Question
    found: Sequence[TurnAddress]


def measure(file: Path, plan: Plan, progress: Progress = silent) -> Report:
    _check(plan)
    benchmark = loading.load_benchmark(file, plan.limit)
    scores: dict[tuple[str, str], list[tuple[str, float]]] = defaultdict(list)
    for case in track(benchmark.cases, "Asking memories", progress):
        for trial in (*_baseline_trials(benchmark, case, plan), *_brain_trials(benchmark, case, plan)):
            score = benchmark.score(trial.question.evidence, trial.found)
            scores[trial.system, trial.measure].append((trial.question.kind, score))
    kinds = [question.kind for case in benchmark.cases for question in case.questions]
    return Report(
        data_set=benchmark.name,
        memories=len(benchmark.cases),
        dreamt=plan.dream,
        questions=len(kinds),
        categories={category: kinds.count(category) for category in sorted(set(kinds))},
        rows=tuple(summarise(*names, scored) for names, scored in scores.items()),
    )


def summarise(system: str, measure: str, scored: Sequence[tuple[str, float]]) -> Row:
    """Average over questions, so a large category weighs more than a small one."""
    categories = {
        category: round(fmean(score for kind, score in scored if kind == category), 4)
        for category in sorted({category for category, _ in scored})
    }
    return Row(system, measure, round(fmean(score for _, score in scored), 4), categories)


def whole_turns(context: str, turns: Mapping[TurnAddress, str]) -> list[TurnAddress]:
    """The turns that appear in full in a context, ignoring white space."""
    folded = fold_space(context)
    return [place for place, text in turns.items() if fold_space(text) in folded]


def lines(report: Report) -> Iterator[str]:
    state = "dreamt" if report.dreamt else "not dreamt"
    yield f"{report.data_set}: {report.questions} questions, {report.memories} memories, {state}."
    cells = [
        ["system", "measure", "all", *report.categories],
        ["", "questions", *map(str, (report.questions, *report.categories.values()))],
        *(
            [row.system, row.measure, *(f"{score:.3f}" for score in (row.score, *row.categories.values()))]
            for row in report.rows
        ),
    ]
    yield from align_columns(cells)


def _check(plan: Plan) -> None:
    require_known("mode", plan.modes, MODES)
    require_known("signal", plan.without, SIGNALS)
    require_known("baseline", plan.baselines, (*_BASELINES, "none"))
    if "whoosh" in plan.baselines:
        baselines.require_whoosh()


def _baseline_trials(benchmark: Benchmark, case: Case, plan: Plan) -> Iterator[_Trial]:
    for name, build in _BASELINES.items():
        if name in plan.baselines:
            ranker = build(baselines.passages(case.sessions, per_session=benchmark.per_session))
            for question in case.questions:
                yield _Trial(name, benchmark.measure, question, ranker.search(question.text, benchmark.depth))


def _brain_trials(benchmark: Benchmark, case: Case, plan: Plan) -> Iterator[_Trial]:
    with cached_memory(
        case.sessions, plan.workspace, dream=plan.dream, embed="hybrid" in plan.modes
    ) as memory:
        for mode in dict.fromkeys(plan.modes):
            for without in _signals_to_omit(plan):
                system = f"brain {mode}" + (f" without {', '.join(without)}" if without else "")
                for question in case.questions:
                    found = _search(memory, benchmark, question, mode, without)
                    yield _Trial(system, benchmark.measure, question, found)
            if plan.budget and not benchmark.per_session:
                yield from _context_trials(memory, case, mode, plan.budget)


def _context_trials(memory: Memory, case: Case, mode: str, budget: int) -> Iterator[_Trial]:
    turns: dict[TurnAddress, str] = {
        (session["id"], number): message["content"]
        for session in case.sessions
        for number, message in enumerate(session["messages"], 1)
    }
    for question in case.questions:
        text = memory.context(question.text, budget=budget, now=question.asked, mode=mode).text
        if len(text.encode()) > budget * 4:
            raise BrainError(f"The context for {question.text!r} is over its budget.")
        wanted = {place: turns[place] for places in question.evidence for place in places}
        yield _Trial(f"brain {mode}", f"context of {budget}", question, whole_turns(text, wanted))


def _signals_to_omit(plan: Plan) -> list[tuple[str, ...]]:
    always = tuple(dict.fromkeys(plan.without))
    return [always, *((*always, signal) for signal in SIGNALS if plan.ablate and signal not in always)]


def _search(
    memory: Memory, benchmark: Benchmark, question: Question, mode: str, without: Sequence[str]
) -> list[TurnAddress]:
    hits = memory.search(
        question.text,
        limit=benchmark.depth,
        area="sessions",
        mode=mode,
        per_session=benchmark.per_session,
        now=question.asked,
        without=without,
    )
    return benchmark.places(hits)
