"""Take a replay as far as it can go, and report. Every finished step is kept in the workspace."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from brain import Memory
from brain.disk import make_private_folder
from brain.errors import UsageError
from brain.progress import Progress, track
from brain.settings import Settings
from brain.text.words import counted
from dream import own_agent
from dream.engine_names import COMMAND, ENGINES
from evals.arms import copy_arm
from evals.repeats import shown
from evals.repeats.dreams import Dreams
from evals.repeats.history import History, UserTurn
from evals.repeats.judging import Held, ModelJudge, Repeats, Task, find_item, held_item
from evals.studies.records import Cache, read_object, write_object
from evals.tables import align_columns
from evals.validation import require_empty, require_known
from sandbox.agent.trace import new_trace
from sandbox.clients import PROVIDERS
from sandbox.presets import preset_model
from sandbox.providers import budget_for, models_for


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    """What a workspace is bound to. Mixing two plans in one replay would measure neither."""

    memory: str | None
    logs: list[str]
    engine: str
    model: str | None
    days: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    session: str
    turn: int
    period: str
    instruction: str
    earlier_session: str
    earlier_turn: int
    dreamt: bool
    """Whether the earlier turn was in the Dream before the period."""
    brain: bool
    baseline: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Score:
    repeats: int
    brain: int
    baseline: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    engine: str
    conversations: int
    user_turns: int
    periods: int
    periods_ready: int
    set_aside: int
    waiting_for: list[str]
    """What an outside agent or judge must do. The scores are None until it is empty."""
    all: Score | None = None
    dreamt: Score | None = None
    rows: Sequence[Row] = ()


class _Found(NamedTuple):
    turn: UserTurn
    earlier: UserTurn
    instruction: str


def run(folder: Path, plan: Plan, judge: str | None, judge_model: str | None, progress: Progress) -> Report:
    require_known("engine", [plan.engine], (*ENGINES, own_agent.ENGINE))
    require_known("judge", [judge] if judge else [], (*PROVIDERS, COMMAND))
    _bind(folder, plan)
    with FileLock(folder / "run.lock"):
        history = History(_frozen_history(folder, plan, progress), plan.days)
        model_judge = _model_judge(folder / "history", judge, judge_model) if judge else None
        return _replay(folder, plan, history, model_judge, progress)


def _bind(folder: Path, plan: Plan) -> None:
    file = folder / "plan.json"
    if not file.exists():
        require_empty(folder)
        make_private_folder(folder)
        write_object(file, asdict(plan))
    stored = read_object(file)
    for name, value in asdict(plan).items():
        if stored.get(name) != value:
            raise UsageError(
                f"{folder} holds a replay whose {name} is {stored.get(name)!r}, not {value!r}. "
                "Repeat its arguments, or give --workspace a new folder."
            )


def _frozen_history(folder: Path, plan: Plan, progress: Progress) -> Path:
    """A memory of the sessions as they were at the first run, so that a later run replays the same ones."""
    root, unfinished = folder / "history", folder / "history.unfinished"
    if root.exists():
        return root
    if plan.memory:
        return copy_arm(Path(plan.memory), root, "transcripts")
    shutil.rmtree(unfinished, ignore_errors=True)
    with Memory.create(unfinished, progress=progress) as memory:
        memory.import_paths(plan.logs)
    return unfinished.rename(root)


def _model_judge(root: Path, engine: str, name: str | None) -> ModelJudge:
    settings = Settings.load()
    if engine == COMMAND:
        model = preset_model(settings.text("command.preset"), name)
    else:
        model = models_for(engine, name, settings)[0]
    return ModelJudge(model, budget_for(root, settings), new_trace(root))


def _replay(
    folder: Path, plan: Plan, history: History, judge: ModelJudge | None, progress: Progress
) -> Report:
    dreams = Dreams(folder, history)
    steps = [dreams.advance(plan.engine, plan.model, progress)]
    find = Task(
        folder / "judge" / "find",
        Repeats,
        [item for period in history.periods if (item := find_item(history, period))],
    )
    steps.append(find.complete(judge, progress))
    report = partial(
        Report,
        engine=plan.engine,
        conversations=len(history.sessions),
        user_turns=len(history.turns),
        periods=len(history.periods),
        periods_ready=len(dreams.commits),
        set_aside=dreams.sessions_set_aside(),
    )
    if waiting_for := list(filter(None, steps)):
        return report(waiting_for=waiting_for)
    found = _repeats_across_conversations(history, find)
    by_hooks = _shown_by_hooks(Cache(folder / "shown"), history, dreams, found, progress)
    pairs = [
        [
            held_item(repeat.instruction, repeat.turn, text) if text.strip() else None
            for text in (by_hooks[repeat.turn], shown.by_baseline(history, repeat.turn))
        ]
        for repeat in found
    ]
    held = Task(folder / "judge" / "held", Held, [item for pair in pairs for item in pair if item])
    if step := held.complete(judge, progress):
        return report(waiting_for=[step])
    rows = [
        _row(history, repeat, *(bool(item and held.verdicts[item.id].lines) for item in pair))
        for repeat, pair in zip(found, pairs, strict=True)
    ]
    return report(
        waiting_for=[], all=_score(rows), dreamt=_score([row for row in rows if row.dreamt]), rows=rows
    )


def _repeats_across_conversations(history: History, find: Task[Repeats]) -> list[_Found]:
    found = {
        _Found(history.turns[repeat.turn], history.turns[repeat.earlier], repeat.instruction)
        for verdict in find.verdicts.values()
        for repeat in verdict.repeats
    }
    return sorted(repeat for repeat in found if repeat.turn.session != repeat.earlier.session)


def _shown_by_hooks(
    cache: Cache, history: History, dreams: Dreams, found: Sequence[_Found], progress: Progress
) -> dict[UserTurn, str]:
    texts: dict[UserTurn, str] = {}
    for period in track(history.periods, "Running the hooks", progress):
        if turns := [repeat.turn for repeat in found if history.period_of[repeat.turn.session] is period]:
            commit = dreams.commits[period.name]
            replay = partial(shown.by_hooks, history, dreams.root, commit, turns)
            texts.update(zip(turns, cache.get((commit, turns), replay), strict=True))
    return texts


def _row(history: History, repeat: _Found, brain: bool, baseline: bool) -> Row:
    period = history.period_of[repeat.turn.session]
    return Row(
        session=repeat.turn.session,
        turn=history.stored_number(repeat.turn),
        period=period.name,
        instruction=repeat.instruction,
        earlier_session=repeat.earlier.session,
        earlier_turn=history.stored_number(repeat.earlier),
        dreamt=repeat.earlier.time < period.start,
        brain=brain,
        baseline=baseline,
    )


def _score(rows: Sequence[Row]) -> Score:
    return Score(
        repeats=len(rows), brain=sum(row.brain for row in rows), baseline=sum(row.baseline for row in rows)
    )


def lines(report: Report) -> Iterator[str]:
    yield (
        f"{counted(report.conversations, 'conversation')}, {counted(report.user_turns, 'user turn')}. "
        f"{report.periods_ready} of {counted(report.periods, 'period')} ready. Engine: {report.engine}."
    )
    if report.set_aside:
        yield f"Dream set aside {counted(report.set_aside, 'session')}."
    if not (report.all and report.dreamt):
        yield from (f"- {step}" for step in report.waiting_for)
        yield "Then run the same command again."
        return

    def row(label: str, score: Score) -> tuple[str, ...]:
        held = (score.brain, score.baseline)
        shares = (f"{count} ({count / score.repeats:.0%})" if score.repeats else "n/a" for count in held)
        return label, str(score.repeats), *shares

    yield from align_columns(
        [
            ("Already shown", "Repeats", "Brain", f"Last {shown.BASELINE_TOKENS:,} tokens typed"),
            row("All", report.all),
            row("First said before the last Dream", report.dreamt),
        ]
    )
