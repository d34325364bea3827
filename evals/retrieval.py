"""How much of a question's evidence `search` and `context` find, beside the baselines."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from brain import BrainError, Memory
from brain.errors import UsageError
from brain.progress import Progress, silent, track
from brain.text.words import fold_space
from evals import baselines, benchmarks
from evals.benchmarks import Benchmark, History, Place, Probe
from evals.scratch import kept_memory

_MODES = ("lexical", "hybrid")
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
    """The size of the contexts that are measured; 0 measures none."""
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
    probe: Probe
    found: Sequence[Place]


def measure(file: Path, plan: Plan, progress: Progress = silent) -> Report:
    _check(plan)
    benchmark = benchmarks.load(file, plan.limit)
    scores: dict[tuple[str, str], list[tuple[str, float]]] = defaultdict(list)
    for history in track(benchmark.histories, "Asking memories", progress):
        for trial in (*_of_baselines(benchmark, history, plan), *_of_brain(benchmark, history, plan)):
            score = benchmark.score(trial.probe.evidence, trial.found)
            scores[trial.system, trial.measure].append((trial.probe.category, score))
    asked = [probe.category for history in benchmark.histories for probe in history.probes]
    return Report(
        data_set=benchmark.name,
        memories=len(benchmark.histories),
        dreamt=plan.dream,
        questions=len(asked),
        categories={category: asked.count(category) for category in sorted(set(asked))},
        rows=tuple(summarise(*names, scored) for names, scored in scores.items()),
    )


def summarise(system: str, measure: str, scored: Sequence[tuple[str, float]]) -> Row:
    """Means over questions, so a large category weighs more than a small one."""
    categories = {
        category: round(fmean(score for each, score in scored if each == category), 4)
        for category in sorted({category for category, _ in scored})
    }
    return Row(system, measure, round(fmean(score for _, score in scored), 4), categories)


def whole_turns(context: str, turns: Mapping[Place, str]) -> list[Place]:
    """The turns that stand in a context from their first word to their last, white space aside."""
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
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        yield "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()


def _check(plan: Plan) -> None:
    from brain.search import SIGNALS

    choices = (
        ("mode", plan.modes, _MODES),
        ("signal", plan.without, SIGNALS),
        ("baseline", plan.baselines, (*_BASELINES, "none")),
    )
    for kind, given, known in choices:
        for name in given:
            if name not in known:
                raise UsageError(f"There is no {kind} {name!r}. Choose from {', '.join(known)}.")
    if "whoosh" in plan.baselines:
        baselines.require_whoosh()


def _of_baselines(benchmark: Benchmark, history: History, plan: Plan) -> Iterator[_Trial]:
    for name, build in _BASELINES.items():
        if name in plan.baselines:
            ranker = build(baselines.passages(history.sessions, per_session=benchmark.per_session))
            for probe in history.probes:
                yield _Trial(name, benchmark.measure, probe, ranker.search(probe.question, benchmark.depth))


def _of_brain(benchmark: Benchmark, history: History, plan: Plan) -> Iterator[_Trial]:
    with kept_memory(history.sessions, plan.workspace, dream=plan.dream, warn=_refuse) as memory:
        if "hybrid" in plan.modes:
            memory.reindex(embed=True)
        for mode in dict.fromkeys(plan.modes):
            for without in _omissions(plan):
                system = f"brain {mode}" + (f" without {', '.join(without)}" if without else "")
                for probe in history.probes:
                    found = _searched(memory, benchmark, probe, mode, without)
                    yield _Trial(system, benchmark.measure, probe, found)
            if plan.budget and not benchmark.per_session:
                yield from _of_contexts(memory, history, mode, plan.budget)


def _of_contexts(memory: Memory, history: History, mode: str, budget: int) -> Iterator[_Trial]:
    turns: dict[Place, str] = {
        (session["id"], number): message["content"]
        for session in history.sessions
        for number, message in enumerate(session["messages"], 1)
    }
    for probe in history.probes:
        text = memory.context(probe.question, budget=budget, now=probe.asked, mode=mode).text
        if len(text.encode()) > budget * 4:
            raise BrainError(f"The context for {probe.question!r} is over its budget.")
        wanted = {place: turns[place] for places in probe.evidence for place in places}
        yield _Trial(f"brain {mode}", f"context of {budget}", probe, whole_turns(text, wanted))


def _refuse(warning: str) -> None:
    """A search that fell back on keywords must not be reported as hybrid."""
    raise BrainError(f"Nothing was measured, because the memory warned: {warning}")


def _omissions(plan: Plan) -> list[tuple[str, ...]]:
    from brain.search import SIGNALS

    always = tuple(dict.fromkeys(plan.without))
    return [always, *((*always, signal) for signal in SIGNALS if plan.ablate and signal not in always)]


def _searched(
    memory: Memory, benchmark: Benchmark, probe: Probe, mode: str, without: Sequence[str]
) -> list[Place]:
    hits = memory.search(
        probe.question,
        limit=benchmark.depth,
        area="sessions",
        mode=mode,
        per_session=benchmark.per_session,
        now=probe.asked,
        without=without,
    )
    return [(hit.session, None if benchmark.per_session else hit.turn) for hit in hits if hit.session]
