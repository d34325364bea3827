"""Runs a Dream: imports new sessions, loops over batches with an engine, and totals the results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from brain.errors import BrainError, UsageError
from brain.formats.scope import Audience
from brain.formats.tombstones import TombstoneFilter
from brain.ops import access
from brain.ops.importing import incremental
from brain.ops.indexing import embed_after_dream
from brain.progress import Progress, silent
from brain.results import DreamResult
from brain.settings import Settings
from brain.store import last_dream
from brain.store.deletion_log import read_tombstones
from brain.store.git import Git
from brain.wiki import sessions, set_aside
from brain.wiki.tree import Tree
from brain.write.writer import open_writer, read_policy
from dream import connectors
from dream.engines import OFFLINE, check_engine
from dream.engines.base import Engine
from dream.hiding import counts_only, hiding_errors
from dream.loop import Loop
from dream.offline.engine import OfflineEngine
from dream.offline.retiring import retire_guesses
from dream.orient import Scope
from dream.staging.stage import engine_lock
from sandbox.agent.budget import Budget, BudgetError
from sandbox.agent.trace import Trace, new_trace
from sandbox.providers import budget_for


@dataclass(frozen=True, slots=True, kw_only=True)
class _RunOptions:
    git: Git
    engine: str
    model: str | None
    scope: Scope
    settings: Settings
    dry_run: bool = False
    progress: Progress = silent
    budget: Budget | None = None
    """None means the budget in the settings."""


def dream(
    git: Git,
    *,
    engine: str = OFFLINE,
    dry_run: bool = False,
    redo: bool | None = None,
    retry: bool = False,
    model: str | None = None,
    embed: bool = True,
    since: str | None = None,
    projects: Sequence[str] = (),
    audience: Audience | None = None,
    progress: Progress = silent,
) -> DreamResult:
    """Dream every project, whoever calls. `audience` limits only what the result reveals."""
    check_engine(engine, redo=redo)
    if dry_run and audience:
        access.require_whole(audience, read_policy(git), "dream --dry-run")
    scope, settings = Scope.of(engine, redo, since, projects), Settings.load()
    run = _RunOptions(
        git=git,
        engine=engine,
        model=model,
        scope=scope,
        settings=settings,
        dry_run=dry_run,
        progress=progress,
    )
    with hiding_errors(git, audience, projects) as is_hiding:
        result = _import_and_dream(run, retry, embed)
    return counts_only(result) if is_hiding else result


def _import_and_dream(run: _RunOptions, retry: bool, embed: bool) -> DreamResult:
    git, engine, progress = run.git, run.engine, run.progress
    with engine_lock(git):
        if run.dry_run:
            return _run_loop(run, DreamResult())
        last_dream.record_start(git.root, engine=engine)
        try:
            imported, warnings = incremental.refresh(git, progress)
            retired = _prepare(git, retry, progress)
            connectors.refresh(git, run.settings, progress)
            result = _run_loop(run, retired)
        except Exception as error:
            last_dream.record_end(git.root, engine=engine, error=str(error) or type(error).__name__)
            raise
        # Reaching a cap after landing something is the normal end of a run over a large backlog.
        last_dream.record_end(
            git.root, engine=engine, error=None if result.cap and result.commit else result.stopped
        )
    embedding_warnings = embed_after_dream(git, progress) if embed else ()
    return replace(result, imported=imported, warnings=(*warnings, *result.warnings, *embedding_warnings))


def dream_as_guest(
    git: Git,
    *,
    engine: str,
    redo: bool | None,
    retry: bool,
    model: str | None,
    settings: Settings,
    budget: Budget,
) -> DreamResult:
    """Dream someone else's memory: nothing is imported, and connectors come only from `settings`."""
    scope = Scope.of(engine, redo, None, ())
    with engine_lock(git):
        run = _RunOptions(git=git, engine=engine, model=model, scope=scope, settings=settings, budget=budget)
        return _run_loop(run, _prepare(git, retry, silent))


def _prepare(git: Git, retry: bool, progress: Progress) -> DreamResult:
    """Commit hand edits, which Dream must see, by opening a write; then close legacy guesses."""
    with open_writer(git, progress) as writer:
        if retry:
            set_aside.save(writer.tree, [])
        return retire_guesses(writer, progress)


def _run_loop(run: _RunOptions, earlier: DreamResult) -> DreamResult:
    trace, budget = new_trace(run.git.root), run.budget or budget_for(run.git.root, run.settings)
    with Tree.at_head(run.git, run.progress) as tree:
        run.scope.require_projects(tree)
        engine = _make_engine(run, tree, budget, trace)
        budget.before_request = partial(_stop_if_forgotten, run.git, read_tombstones(run.git.root))
    loop = Loop(run.git, engine, run.scope, trace, run.progress, run.dry_run)
    result = _total(earlier, loop.run(), trace, stops=() if run.engine == OFFLINE else (BrainError,))
    with Tree.at_head(run.git, run.progress) as tree:
        return replace(
            result,
            waiting=len(sessions.waiting(tree)),
            tokens=budget.usage.total,
            steps=budget.steps,
            trace=str(trace.file) if trace.file.exists() else None,
        )


def _stop_if_forgotten(git: Git, known: TombstoneFilter) -> None:
    """Stop before a request that could send text which was forgotten after the run read it."""
    if not set(read_tombstones(git.root).entries).issubset(known.entries):
        raise BrainError("Something was forgotten during this Dream, so it has stopped. Dream again.")


def _make_engine(run: _RunOptions, tree: Tree, budget: Budget, trace: Trace) -> Engine:
    if run.engine == OFFLINE:
        return OfflineEngine()
    from dream.engines.making import make_engine

    engine = make_engine(run.engine, run.model, run.settings, budget, trace)
    if engine.reviewer is None and tree.policy.require_review:
        raise UsageError("brain.toml requires review, and this engine has no reviewer. Set command.review.")
    return engine


def _total(
    total: DreamResult, batches: Iterator[DreamResult], trace: Trace, stops: tuple[type[BrainError], ...]
) -> DreamResult:
    """Add up the batches.

    An error in `stops` becomes the result's `stopped`, since earlier batches have landed.
    """
    try:
        for batch in batches:
            trace.record("run", "batch", result=replace(batch, diff=None))
            total = _add_results(total, batch)
    except stops as error:
        trace.record("run", "stopped", reason=str(error))
        return replace(total, stopped=str(error), cap=error.cap if isinstance(error, BudgetError) else None)
    return total


def _add_results(first: DreamResult, second: DreamResult) -> DreamResult:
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
        diff=second.diff if second.diff is not None else first.diff,
    )
