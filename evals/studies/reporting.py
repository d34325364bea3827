"""A study's figures as text."""

from collections.abc import Iterator

from evals.intervals import Difference
from evals.studies.figures import MEASURES, Study
from evals.tables import align_columns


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
