"""A whole Dream, with any engine."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from brain.errors import BrainError, UsageError
from brain.ops.importing import following
from brain.ops.indexing import embed_after_dream
from brain.progress import Progress, silent
from brain.results import DreamResult
from brain.settings import Settings
from brain.store.git import Git
from brain.wiki import sessions, set_aside
from brain.wiki.tree import Tree
from brain.write.writer import writing
from dream import connectors
from dream.engines import OFFLINE, check_engine
from dream.orient import orient
from dream.staging import landing
from dream.staging.stage import Stage, engine_lock
from sandbox.agent.budget import Budget, BudgetError
from sandbox.agent.trace import Trace, new_trace

if TYPE_CHECKING:
    from dream.engines.backlog import Backlog

_OFFLINE_BATCH = 300


@dataclass(frozen=True, slots=True, kw_only=True)
class _Run:
    git: Git
    engine: str
    model: str | None
    redo: bool
    settings: Settings
    dry_run: bool = False
    progress: Progress = silent
    budget: Budget | None = None
    """By default, the one in the settings."""


def dream(
    git: Git,
    *,
    engine: str = OFFLINE,
    dry_run: bool = False,
    redo: bool = False,
    retry: bool = False,
    model: str | None = None,
    embed: bool = True,
    progress: Progress = silent,
) -> DreamResult:
    check_engine(engine, redo=redo)
    settings = Settings.load()
    run = _Run(
        git=git, engine=engine, model=model, redo=redo, settings=settings, dry_run=dry_run, progress=progress
    )
    with engine_lock(git):
        if dry_run:
            return _work(run)
        _prepare(git, retry, progress)
        imported, warnings = following.refresh(git, progress)
        connectors.refresh(git, settings, progress)
        result = _work(run)
    unembedded = embed_after_dream(git, progress) if embed else ()
    return replace(result, imported=imported, warnings=(*warnings, *result.warnings, *unembedded))


def dream_as_guest(
    git: Git, *, engine: str, redo: bool, retry: bool, model: str | None, settings: Settings, budget: Budget
) -> DreamResult:
    """A Dream of someone else's memory: nothing is imported, and only `settings` can give connectors."""
    with engine_lock(git):
        _prepare(git, retry, silent)
        return _work(_Run(git=git, engine=engine, model=model, redo=redo, settings=settings, budget=budget))


def backlog_for(git: Git, settings: Settings, redo: bool, progress: Progress) -> "Backlog":
    from dream.engines.backlog import Backlog

    return Backlog(git, settings.number("dream.batch_chars"), redo, progress)


def _prepare(git: Git, retry: bool, progress: Progress) -> None:
    """Opening a write commits a person's edits, which Dream must see."""
    with writing(git, progress) as writer:
        if retry:
            set_aside.store(writer.tree, [])


def _work(run: _Run) -> DreamResult:
    trace = new_trace(run.git.root)
    if run.engine == OFFLINE:
        result = _total(_offline(run.git, run.dry_run, run.progress), trace, stops=())
    else:
        result = _with_agent(run, trace)
    with Tree.at_head(run.git, run.progress) as tree:
        waiting = len(sessions.waiting(tree))
    return replace(result, waiting=waiting, trace=str(trace.file) if trace.file.exists() else None)


def _offline(git: Git, dry_run: bool, progress: Progress) -> Iterator[DreamResult]:
    from dream.offline.engine import fill, has_upkeep

    # Its work costs nothing to do again, so an interrupted stage is not taken up.
    for stage in Stage.unfinished(git):
        if stage.engine == OFFLINE:
            stage.discard()
    with Tree.at_head(git, progress) as tree:
        backlog = sessions.waiting(tree)
        # With no session waiting, an empty batch still mends the pages.
        starts = range(0, len(backlog) or has_upkeep(tree), _OFFLINE_BATCH)
    for start in starts[:1] if dry_run else starts:
        with Tree.at_head(git, progress) as tree:
            stage = Stage.begin(tree, OFFLINE, orient(tree, backlog[start : start + _OFFLINE_BATCH]))
            obstacles = fill(tree, stage.sessions, progress)
            stage.put(tree.change)
        try:
            if dry_run:
                result = landing.rehearse(git, stage, progress)
            else:
                result = landing.land(git, stage, progress, partial=True)
        finally:
            stage.discard()
        yield replace(result, warnings=(*obstacles, *result.warnings))


def _with_agent(run: _Run, trace: Trace) -> DreamResult:
    from dream.engines.making import make_engine
    from sandbox.providers import budget_for

    backlog = backlog_for(run.git, run.settings, run.redo, run.progress)
    budget = run.budget or budget_for(run.git.root, run.settings)
    engine = make_engine(run.engine, run.model, run.settings, budget, trace)
    if not engine.reviews:
        with Tree.at_head(run.git) as tree:
            if tree.policy.require_review:
                raise UsageError(
                    "brain.toml requires review, and this engine has no reviewer. Set command.review."
                )
    result = _total(backlog.work(engine, dry_run=run.dry_run), trace, stops=(BrainError,))
    return replace(result, tokens=budget.usage.total, steps=budget.steps)


def _total(batches: Iterator[DreamResult], trace: Trace, stops: tuple[type[BrainError], ...]) -> DreamResult:
    """One of `stops` ends the run with a reason, not an exception, since earlier batches have landed."""
    total = DreamResult()
    try:
        for batch in batches:
            trace.record("run", "batch", result=replace(batch, diff=None))
            total = _sum(total, batch)
    except stops as error:
        trace.record("run", "stopped", reason=str(error))
        return replace(total, stopped=str(error), cap=error.cap if isinstance(error, BudgetError) else None)
    return total


def _sum(first: DreamResult, second: DreamResult) -> DreamResult:
    return DreamResult(
        commit=second.commit or first.commit,
        commits=first.commits + second.commits,
        sessions=first.sessions + second.sessions,
        added=first.added + second.added,
        closed=first.closed + second.closed,
        pages=tuple(sorted({*first.pages, *second.pages})),
        left_out=first.left_out + second.left_out,
        warnings=first.warnings + second.warnings,
        set_aside=first.set_aside + second.set_aside,
        diff=second.diff,
    )
