"""Summarise scored trials as means and paired differences by question kind, and print them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TypeVar

from evals.cases import Question
from evals.intervals import Difference, Interval, mean_of, paired_difference
from evals.readers import Reading
from evals.tables import align_columns

ALL = "all"
SHARES = (
    "accuracy",
    "FAMA",
    "F1",
    "stale answer",
    "evidence recall",
    "gold opened",
    "answer in evidence",
    "current evidence",
)
MEASURES = (*SHARES, "tokens", "cost", "seconds")

_I = TypeVar("_I", bound=Interval)


@dataclass(frozen=True, slots=True, kw_only=True)
class StudyConditions:
    """The data, models and seed that produced a study's figures."""

    data: str
    seed: int
    engine: str
    """Which engine dreamt the memories."""
    reader: str
    judge: str | None = None
    runs: int = 1

    def __str__(self) -> str:
        judge = f", judge {self.judge}" if self.judge else ""
        runs = f", {self.runs} runs" if self.runs > 1 else ""
        return f"Data {self.data}, engine {self.engine}, reader {self.reader}{judge}, seed {self.seed}{runs}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Trial:
    case: str
    question: str
    kind: str
    arm: str
    run: int
    scores: Mapping[str, float]
    answer: str | None = None
    failure: str | None = None

    @classmethod
    def of(
        cls, case: str, question: Question, arm: str, run: int, reading: Reading, scores: Mapping[str, float]
    ) -> "Trial":
        return cls(
            case=case,
            question=question.id,
            kind=question.kind,
            arm=arm,
            run=run,
            scores=scores,
            answer=reading.answer,
            failure=reading.failure,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Figure:
    measure: str
    kind: str
    arm: str
    value: Interval
    by_run: tuple[float, ...]
    lead: Difference | None
    """The study's first arm minus this one, over the questions that have the measure in both."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Study:
    title: str
    setting: StudyConditions
    arms: tuple[str, ...]
    memories: int
    questions: int
    figures: tuple[Figure, ...]
    trials: tuple[Trial, ...]
    notes: tuple[str, ...] = ()
    stopped: str | None = None
    """Why some questions were not asked."""


def summarise(
    title: str,
    setting: StudyConditions,
    trials: Sequence[Trial],
    notes: Sequence[str] = (),
    stopped: str | None = None,
) -> Study:
    arms = tuple(dict.fromkeys(trial.arm for trial in trials))
    kinds = sorted({trial.kind for trial in trials})
    figures = (
        figure
        for measure in MEASURES
        for kind in (ALL, *kinds)
        for figure in _figures(measure, kind, arms, trials, setting.seed)
    )
    if failed := [trial for trial in trials if trial.failure]:
        notes = [*notes, f"{len(failed)} readings failed and count as wrong. The first: {failed[0].failure}"]
    return Study(
        title=title,
        setting=setting,
        arms=arms,
        memories=len({trial.case for trial in trials}),
        questions=len({trial.question for trial in trials}),
        figures=tuple(figures),
        trials=tuple(trials),
        notes=tuple(notes),
        stopped=stopped,
    )


def _figures(
    measure: str, kind: str, arms: Sequence[str], trials: Sequence[Trial], seed: int
) -> Iterator[Figure]:
    """Average each question's runs first, since repeated runs are not independent questions."""
    first: dict[tuple[str, str], float] = {}
    for arm in arms:
        arm_trials = [
            trial
            for trial in trials
            if trial.arm == arm and kind in (ALL, trial.kind) and measure in trial.scores
        ]
        if not arm_trials:
            continue
        means = _means(((trial.case, trial.question), trial.scores[measure]) for trial in arm_trials)
        both = [key for key in means if key in first]
        pairs = [first[key] for key in both], [means[key] for key in both]
        runs = sorted({trial.run for trial in arm_trials})
        value = mean_of(list(means.values()), [case for case, _ in means], seed=seed)
        lead = paired_difference(*pairs, [case for case, _ in both], seed=seed) if both else None
        yield Figure(
            measure=measure,
            kind=kind,
            arm=arm,
            value=_clamp(value, 0, measure),
            by_run=tuple(
                fmean(trial.scores[measure] for trial in arm_trials if trial.run == run) for run in runs
            ),
            lead=_clamp(lead, -1, measure) if lead else None,
        )
        if arm == arms[0]:
            first = means


def _clamp(interval: _I, minimum: float, measure: str) -> _I:
    """Clamp the interval of a share to its possible range."""
    if measure not in SHARES or interval.low is None or interval.high is None:
        return interval
    return replace(interval, low=max(interval.low, minimum), high=min(interval.high, 1.0))


def _means(values: Iterable[tuple[tuple[str, str], float]]) -> dict[tuple[str, str], float]:
    grouped = defaultdict(list)
    for key, value in values:
        grouped[key].append(value)
    return {key: fmean(group) for key, group in grouped.items()}


def format_value(measure: str, value: float, sign: str = "") -> str:
    return format(value, sign + {"tokens": ",.0f", "cost": ".5f"}.get(measure, ".3f"))


def table(study: Study, measure: str) -> list[list[str]]:
    """A header row, then a row for each kind. A star marks a clear difference."""
    by_kind_and_arm = {
        (figure.kind, figure.arm): figure for figure in study.figures if figure.measure == measure
    }
    rows = [[measure, "n", *study.arms, *(f"{study.arms[0]} minus {arm}" for arm in study.arms[1:])]]
    for kind in dict.fromkeys(kind for kind, _ in by_kind_and_arm):
        figures = [by_kind_and_arm.get((kind, arm)) for arm in study.arms]
        count = max(figure.value.count for figure in figures if figure)
        means = (format_value(measure, figure.value.mean) if figure else "–" for figure in figures)
        leads = (
            _format_lead(measure, figure.lead) if figure and figure.lead else "–" for figure in figures[1:]
        )
        rows.append([kind, str(count), *means, *leads])
    return rows if by_kind_and_arm else []


def _format_lead(measure: str, lead: Difference) -> str:
    if not (lead.higher or lead.lower):
        return "none differs"
    if lead.low is None or lead.high is None:
        return format_value(measure, lead.mean, "+")
    mean, low, high = (format_value(measure, value, "+") for value in (lead.mean, lead.low, lead.high))
    return f"{mean} [{low}, {high}]{' *' if lead.clear else ''}"


def lines(study: Study) -> Iterator[str]:
    yield f"{study.title}. Questions: {study.questions}. Memories: {study.memories}."
    yield f"{study.setting}."
    yield "Differences are paired, with 95% intervals; * marks a clear one."
    for rows in filter(None, (table(study, measure) for measure in MEASURES)):
        yield from ("", *align_columns(rows))
    if study.notes or study.stopped:
        yield from ("", *study.notes, *filter(None, [study.stopped]))
