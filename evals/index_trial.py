"""Compare conversations that started with the index against those where the start hook withheld it."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from brain.formats.session import Session, Turn
from brain.hooks.trial import Enrolment, read_enrolment
from brain.ops.context.tokens import tokens_in
from brain.ops.workspace import Workspace
from brain.progress import Progress, silent, track
from brain.settings import TRIAL_SHARE, Settings
from brain.text.words import counted
from brain.wiki import sessions
from evals.intervals import Interval, format_change, mean_of, unpaired_difference

_MIN_CONVERSATIONS = 30

_READ_OPERATIONS = "index|context|recall|ask|search|grep|read|claims|query|why|what.if|changes|timeline|rules"
_TOOL = re.compile(rf"(?:^|[_.])brain[_./]+(?:{_READ_OPERATIONS})$")
_COMMAND = re.compile(
    rf"""(?:^\w+: |^|[;&|(]\s*|-m\s+|\brun\s+)(?:\S*/)?brain"""
    rf"""(?:\s+--memory[ =](?:"[^"]*"|'[^']*'|\S+))?\s+(?:{_READ_OPERATIONS})\b""",
    re.MULTILINE,
)
_HOST_TOKENS = "tokens counted by the host"


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    measure: str
    shown: Interval
    withheld: Interval
    difference: Interval
    """With the index minus without."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TrialReport:
    share: float
    shown: int
    withheld: int
    comparisons: tuple[Comparison, ...]
    warnings: tuple[str, ...]


def compare(workspace: Workspace, logs: Sequence[Path] = (), progress: Progress = silent) -> TrialReport:
    """Compare by assigned arm, whatever a conversation did afterwards (intention to treat)."""
    settings = Settings.load()
    enrolments: dict[str, Enrolment] = {}
    figures: dict[str, dict[str, float]] = {}
    with workspace.tree() as tree:
        for info in track(sessions.list_all(tree), "Reading conversations", progress):
            if (enrolment := read_enrolment(workspace.root, info.id, settings)) and (
                session := tree.session(info.path)
            ):
                enrolments[info.id], figures[info.id] = enrolment, _measure_session(session, workspace.root)
    for name, tokens in host_token_counts(logs, enrolments).items():
        figures[name][_HOST_TOKENS] = tokens
    shown, withheld = (
        [figures[name] for name, entry in enrolments.items() if entry.withheld == arm]
        for arm in (False, True)
    )
    measures = dict.fromkeys(name for row in figures.values() for name in row)
    share = settings.share(TRIAL_SHARE)
    return TrialReport(
        share=share,
        shown=len(shown),
        withheld=len(withheld),
        comparisons=tuple(filter(None, (_compare_arms(name, shown, withheld) for name in measures))),
        warnings=tuple(_warnings(share, list(enrolments.values()), shown, withheld)),
    )


def _measure_session(session: Session, root: Path) -> dict[str, float]:
    calls = [turn for turn in session.turns if turn.part == "call"]
    lookups = sum(_reads_memory(turn, root) for turn in calls)
    return {
        "share that used the memory": float(lookups > 0),
        "look-ups in the memory": lookups,
        "tool calls": len(calls),
        "user's turns": sum(turn.role == "user" for turn in session.turns),
        "tokens in the transcript": sum(tokens_in(turn.text) for turn in session.turns),
    }


def _reads_memory(call: Turn, root: Path) -> bool:
    """Whether a tool call reads the memory, through Brain's tools, its command or its files."""
    in_memory = re.search(rf"{re.escape(str(root))}(?![\w.-])", call.text) and "brain --" not in call.text
    return bool(_TOOL.search(call.speaker or "") or _COMMAND.search(call.text) or in_memory)


def _compare_arms(measure: str, *arms: Sequence[Mapping[str, float]]) -> Comparison | None:
    values = [[row[measure] for row in arm if measure in row] for arm in arms]
    if not all(values):
        return None
    shown, withheld = map(mean_of, values)
    return Comparison(
        measure=measure, shown=shown, withheld=withheld, difference=unpaired_difference(shown, withheld)
    )


def _warnings(
    share: float, enrolments: Sequence[Enrolment], *arms: Sequence[Mapping[str, float]]
) -> Iterator[str]:
    if not share:
        yield f"No trial is running. `brain config set {TRIAL_SHARE} 0.5` starts one."
    if min(map(len, arms)) < _MIN_CONVERSATIONS:
        yield f"Too few conversations to conclude anything: each arm needs at least {_MIN_CONVERSATIONS}."
    if len({entry.share for entry in enrolments}) > 1:
        yield "The share changed during the trial, so the arms also differ in when they took place."
    logged = sum(_HOST_TOKENS in row for arm in arms for row in arm)
    if logged < len(enrolments):
        yield (
            f"The host's own token count is missing for {counted(len(enrolments) - logged, 'conversation')}: "
            "name its logs with --logs. A transcript lacks the index and what the memory replied."
        )


def lines(report: TrialReport) -> Iterator[str]:
    yield f"{counted(report.shown, 'conversation')} started with the index, and {report.withheld} without."
    if report.comparisons:
        yield f"\n{'per conversation':28}{'with':>12}{'without':>12}  difference"
    for comparison in report.comparisons:
        places = 0 if "tokens" in comparison.measure else 2
        means = f"{comparison.shown.mean:12,.{places}f}{comparison.withheld.mean:12,.{places}f}"
        yield f"{comparison.measure:28}{means}  {format_change(comparison.difference, places)}"
    yield from (f"\n{warning}" for warning in report.warnings)


_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_UUID_CHARACTERS = 36


def host_token_counts(folders: Iterable[Path], ids: Collection[str]) -> dict[str, int]:
    """Read each conversation's token count from the host's logs, since an import does not keep it.

    Claude Code names a log by the conversation's id; Codex ends the name with the id.
    """
    totals: dict[str, int] = {}
    for file in (file for folder in folders for file in folder.rglob("*.jsonl")):
        conversation = file.stem if file.stem in ids else file.stem[-_UUID_CHARACTERS:]
        if conversation in ids and file.is_file() and (tokens := _total_tokens(file)):
            totals[conversation] = max(totals.get(conversation, 0), tokens)
    return totals


def _total_tokens(file: Path) -> int:
    """Claude Code repeats a reply's usage on each of its records; Codex keeps a running total."""
    by_reply: dict[str, int] = {}
    running = 0
    for record in _usage_records(file):
        if usage := _lookup(record, "message", "usage"):
            reply = str(_lookup(record, "message", "id") or _lookup(record, "uuid"))
            by_reply[reply] = sum(_number(_lookup(usage, name)) for name in _COUNTS)
        running = max(
            running, _number(_lookup(record, "payload", "info", "total_token_usage", "total_tokens"))
        )
    return sum(by_reply.values()) + running


def _usage_records(file: Path) -> Iterator[object]:
    with file.open("rb") as stream:
        for line in stream:
            if b'usage"' in line:
                try:
                    yield json.loads(line)
                except (ValueError, RecursionError):
                    # A log that is still being written may end in a partial line.
                    continue


def _lookup(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _number(value: object) -> int:
    return value if isinstance(value, int) else 0
