"""Render a report as one self-contained HTML page, without scripts. All text passes through `escape`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

from evals.intervals import Interval
from evals.studies.figures import MEASURES, SHARES, Figure, Study, StudyConditions, format_value, table

_MEANINGS = {
    "accuracy": "The share of answers that were right.",
    "FAMA": "Memora's score: what an answer recalls, less what it should have forgotten.",
    "F1": "LoCoMo's score: the overlap of stemmed words with the gold answer.",
    "stale answer": "Answers that give an outdated value and not the current one. Lower is better.",
    "evidence recall": "The share of the gold evidence that was shown, or cited by a claim that was.",
    "gold opened": "The share of questions for which a gold source was shown in its own words.",
    "answer in evidence": "The share of questions whose answer appears somewhere in the evidence.",
    "current evidence": "Where a fact changed: all new evidence was shown, and nothing outdated unmarked.",
    "tokens": "For one question: what a model read and wrote, or else the size of the evidence.",
    "cost": "For one question, at the prices given.",
    "seconds": "For one question, on the machine that ran it.",
}
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_LABELS, _PANEL, _GAP, _LINE, _TOP = 170, 300, 50, 11, 26


@dataclass(frozen=True, slots=True, kw_only=True)
class Counts:
    """A result that is a plain count, without a confidence interval."""

    title: str
    setting: StudyConditions
    about: str
    systems: dict[str, dict[str, int]]


def page(studies: Sequence[Study], counts: Sequence[Counts] = ()) -> str:
    style = (Path(__file__).parent / "html_report.css").read_text(encoding="utf-8")
    parts: list[Study | Counts] = [*studies, *counts]
    titles = [f"{part.title}: {part.setting.data}" for part in parts]
    bodies = [*("".join(_study(study)) for study in studies), *map(_counts, counts)]
    links = "".join(f'<li><a href="#s{n}">{escape(title)}</a></li>' for n, title in enumerate(titles))
    sections = "".join(
        f'<section id="s{n}"><h2>{escape(title)}</h2>{body}</section>\n'
        for n, (title, body) in enumerate(zip(titles, bodies, strict=True))
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>Brain evals</title><style>{style}</style></head><body><h1>Brain evals</h1>"
        "<p>Lines are 95% intervals. Differences are paired by question, and a star marks a clear one.</p>"
        f"<nav><ul>{links}</ul></nav>\n{sections}</body></html>\n"
    )


def _study(study: Study) -> Iterator[str]:
    yield f"<p>Questions: {study.questions}. Memories: {study.memories}.</p>"
    yield from (f'<p class="note">{escape(note)}</p>' for note in (*study.notes, study.stopped) if note)
    for measure in MEASURES:
        if figures := [figure for figure in study.figures if figure.measure == measure]:
            yield f"<figure><h3>{escape(measure[0].upper() + measure[1:])}</h3><p>{_MEANINGS[measure]}</p>"
            yield _legend(study.arms) + _plot(study, measure, figures) + _table(table(study, measure))
            yield f"<figcaption>{escape(str(study.setting))}.</figcaption></figure>\n"


def _counts(counts: Counts) -> str:
    names = list(dict.fromkeys(name for values in counts.systems.values() for name in values))
    rows = [
        [system, *(str(values.get(name, "–")) for name in names)] for system, values in counts.systems.items()
    ]
    most = max((count for values in counts.systems.values() for count in values.values()), default=0) or 1
    step, bars = (len(counts.systems) + 1) * 14, []
    for row, name in enumerate(names):
        bars.append(_text(_LABELS - 12, row * step + step / 2, name, "end"))
        for place, values in enumerate(counts.systems.values()):
            if name in values:
                y, width = row * step + place * 14 + 3, values[name] / most * _PANEL * 2
                bars.append(f'<rect class="a{place}" x="{_LABELS}" y="{y}" width="{width:.1f}" height="11"/>')
                bars.append(_text(_LABELS + width + 6, y + 10, f"{values[name]:,}", "start"))
    return (
        f"<figure><p>{escape(counts.about)}</p>{_legend(counts.systems)}"
        f"{_svg(counts.title, len(names) * step, bars)}"
        f"{_table([['', *names], *rows])}<figcaption>{escape(str(counts.setting))}.</figcaption></figure>"
    )


def _legend(names: Iterable[str]) -> str:
    keys = "".join(f'<span><i class="a{n}">●</i> {escape(name)}</span>' for n, name in enumerate(names))
    return f'<p class="legend">{keys}</p>'


def _table(rows: Sequence[Sequence[str]]) -> str:
    cells = (
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
        for tag, row in zip(["th", *["td"] * (len(rows) - 1)], rows, strict=True)
    )
    return f'<div class="wide"><table>{"".join(f"<tr>{row}</tr>" for row in cells)}</table></div>'


def _plot(study: Study, measure: str, figures: Sequence[Figure]) -> str:
    """Plot a row for each kind: the arms' means on the left, and the first arm's lead on the right."""
    kinds = list(dict.fromkeys(figure.kind for figure in figures))
    step = (len(study.arms) + 1) * _LINE
    bottom = _TOP + step * len(kinds)
    parts = []
    for row, kind in enumerate(kinds):
        y = _TOP + row * step
        if row % 2 == 0:
            parts.append(f'<rect class="band" x="0" y="{y}" width="100%" height="{step}"/>')
        parts.append(_text(_LABELS - 12, y + step / 2 + 4, kind, "end"))

    def panel(
        left: int, title: str, low_end: float, high_end: float, marks: Sequence[tuple[Figure, Interval]]
    ) -> None:
        def x(value: float) -> str:
            return (
                f"{left + (min(max(value, low_end), high_end) - low_end) / (high_end - low_end) * _PANEL:.1f}"
            )

        parts.append(_text(left + _PANEL / 2, _TOP - 10, title))
        for tick in (low_end, (low_end + high_end) / 2, high_end):
            parts.append(f'<path class="{"rule" if tick else "zero"}" d="M{x(tick)} {_TOP}V{bottom}"/>')
            parts.append(_text(float(x(tick)), bottom + 15, format_value(measure, tick)))
        for figure, value in marks:
            arm = study.arms.index(figure.arm)
            y = _TOP + kinds.index(figure.kind) * step + (arm + 1) * _LINE
            low, high = _bounds(value)
            parts.append(
                f'<g class="a{arm}"><title>{escape(figure.arm)}: {format_value(measure, value.mean)}</title>'
                f'<path d="M{x(low)} {y}H{x(high)}"/><circle cx="{x(value.mean)}" cy="{y}" r="3.5"/></g>'
            )

    values = [(figure, figure.value) for figure in figures]
    panel(_LABELS, "mean", 0, 1 if measure in SHARES else _axis_limit(values), values)
    if leads := [(figure, figure.lead) for figure in figures if figure.lead]:
        panel(
            _LABELS + _PANEL + _GAP,
            f"{study.arms[0]} minus the other",
            -_axis_limit(leads),
            _axis_limit(leads),
            leads,
        )
    return _svg(measure, bottom + 22, parts)


def _bounds(value: Interval) -> tuple[float, float]:
    return (value.mean, value.mean) if value.low is None or value.high is None else (value.low, value.high)


def _axis_limit(marks: Iterable[tuple[Figure, Interval]]) -> float:
    return 1.05 * max(abs(bound) for _, value in marks for bound in _bounds(value)) or 1.0


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _svg(label: str, height: int, parts: Iterable[str]) -> str:
    width = _LABELS + 2 * (_PANEL + _GAP)
    return (
        f'<svg role="img" aria-label="{escape(label)}" viewBox="0 0 {width} {height}">{"".join(parts)}</svg>'
    )
