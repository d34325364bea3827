"""Comparing the conversations that started with the index and those from which the hook withheld it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from brain.formats.session import Session, Turn
from brain.hooks.trial import Enrolment, read_enrolment
from brain.ops.tokens import tokens_in
from brain.ops.workspace import Workspace
from brain.progress import Progress, silent, track
from brain.settings import TRIAL_SHARE, Settings
from brain.text.words import counted
from brain.wiki import sessions
from evals.intervals import Interval, mean_of, spell_change, unpaired
from evals.replaying.host_tokens import counted_tokens

_FEWEST = 30

_READING = "index|context|recall|ask|search|grep|read|claims|query|why|what.if|changes|timeline|rules"
_TOOL = re.compile(rf"(?:^|[_.])brain[_./]+(?:{_READING})$")
_COMMAND = re.compile(
    rf"""(?:^\w+: |^|[;&|(]\s*|-m\s+|\brun\s+)(?:\S*/)?brain"""
    rf"""(?:\s+--memory[ =](?:"[^"]*"|'[^']*'|\S+))?\s+(?:{_READING})\b""",
    re.MULTILINE,
)
_HOST_TOKENS = "tokens counted by the host"


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    measure: str
    shown: Interval
    withheld: Interval
    difference: Interval
    """With the index, less without."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TrialReport:
    share: float
    shown: int
    withheld: int
    comparisons: tuple[Comparison, ...]
    warnings: tuple[str, ...]


def compare(workspace: Workspace, logs: Sequence[Path] = (), progress: Progress = silent) -> TrialReport:
    """Every conversation counts in the arm that it was given, whatever it went on to do."""
    settings = Settings.load()
    joined: dict[str, Enrolment] = {}
    figures: dict[str, dict[str, float]] = {}
    with workspace.tree() as tree:
        for info in track(sessions.list_all(tree), "Reading conversations", progress):
            if (found := read_enrolment(workspace.root, info.id, settings)) and (
                session := tree.session(info.path)
            ):
                joined[info.id], figures[info.id] = found, _measured(session, workspace.root)
    for name, tokens in counted_tokens(logs, joined).items():
        figures[name][_HOST_TOKENS] = tokens
    shown, withheld = (
        [figures[name] for name, each in joined.items() if each.withheld == arm] for arm in (False, True)
    )
    measures = dict.fromkeys(name for each in figures.values() for name in each)
    share = settings.share(TRIAL_SHARE)
    return TrialReport(
        share=share,
        shown=len(shown),
        withheld=len(withheld),
        comparisons=tuple(filter(None, (_compared(name, shown, withheld) for name in measures))),
        warnings=tuple(_warnings(share, list(joined.values()), shown, withheld)),
    )


def _measured(session: Session, root: Path) -> dict[str, float]:
    calls = [turn for turn in session.turns if turn.part == "call"]
    lookups = sum(_looks_up(turn, root) for turn in calls)
    return {
        "share that used the memory": float(lookups > 0),
        "look-ups in the memory": lookups,
        "tool calls": len(calls),
        "user's turns": sum(turn.role == "user" for turn in session.turns),
        "tokens in the transcript": sum(tokens_in(turn.text) for turn in session.turns),
    }


def _looks_up(call: Turn, root: Path) -> bool:
    """By one of Brain's tools, by its command, or by reading its files."""
    in_memory = re.search(rf"{re.escape(str(root))}(?![\w.-])", call.text) and "brain --" not in call.text
    return bool(_TOOL.search(call.speaker or "") or _COMMAND.search(call.text) or in_memory)


def _compared(measure: str, *arms: Sequence[Mapping[str, float]]) -> Comparison | None:
    values = [[each[measure] for each in arm if measure in each] for arm in arms]
    if not all(values):
        return None
    shown, withheld = map(mean_of, values)
    return Comparison(measure=measure, shown=shown, withheld=withheld, difference=unpaired(shown, withheld))


def _warnings(
    share: float, joined: Sequence[Enrolment], *arms: Sequence[Mapping[str, float]]
) -> Iterator[str]:
    if not share:
        yield f"No trial is running. `brain config set {TRIAL_SHARE} 0.5` starts one."
    if min(map(len, arms)) < _FEWEST:
        yield f"Too few conversations to conclude anything: each arm needs at least {_FEWEST}."
    if len({each.share for each in joined}) > 1:
        yield "The share changed during the trial, so the arms also differ in when they took place."
    logged = sum(_HOST_TOKENS in each for arm in arms for each in arm)
    if logged < len(joined):
        yield (
            f"The host's own token count is missing for {counted(len(joined) - logged, 'conversation')}: "
            "name its logs with --logs. A transcript lacks the index and what the memory replied."
        )


def lines(report: TrialReport) -> Iterator[str]:
    yield f"{counted(report.shown, 'conversation')} started with the index, and {report.withheld} without."
    if report.comparisons:
        yield f"\n{'per conversation':28}{'with':>12}{'without':>12}  difference"
    for each in report.comparisons:
        places = 0 if "tokens" in each.measure else 2
        means = f"{each.shown.mean:12,.{places}f}{each.withheld.mean:12,.{places}f}"
        yield f"{each.measure:28}{means}  {spell_change(each.difference, places)}"
    yield from (f"\n{warning}" for warning in report.warnings)
