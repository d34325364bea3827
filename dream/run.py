"""Runs a Dream: imports new sessions, loops over batches with an engine, and totals the results."""

import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from brain.errors import BrainError, FormatError, RefusedError, UsageError
from brain.formats import layout
from brain.formats.scope import Audience
from brain.formats.tombstones import TombstoneFilter, read_tombstones
from brain.ops import access
from brain.ops.code_check.operation import check_unasked
from brain.ops.importing import incremental
from brain.ops.inbox.news import with_news
from brain.ops.reindex import embed_after_dream
from brain.progress import Progress, silent
from brain.results import DreamResult, SetAside
from brain.settings import Settings
from brain.store import last_dream
from brain.store.git import Git
from brain.wiki import sessions, set_aside
from brain.wiki.scoped import scoped_to
from brain.wiki.tree import Tree
from brain.write.writer import open_writer, read_policy
from dream import connectors, landing
from dream.backlog import BacklogFilter, PendingSession
from dream.brief import mark_examined
from dream.engine_names import OFFLINE, check_engine
from dream.engines.base import Engine, ReviewError
from dream.offline.engine import OfflineEngine
from dream.offline.legacy_guesses import close_guesses
from dream.privacy import counts_only, hide_private_errors
from dream.stage import Stage, engine_lock
from dream.summarise import drop_cached
from sandbox.agent.budget import Budget, BudgetError
from sandbox.agent.model import ModelError
from sandbox.agent.trace import Trace, new_trace
from sandbox.presets import ProgramError
from sandbox.providers import budget_for

_MAX_ATTEMPTS = 3
_MAX_UNCONFIRMED_FAILURES = 5


@dataclass(frozen=True, slots=True, kw_only=True)
class _RunOptions:
    git: Git
    engine: str
    model: str | None
    selection: BacklogFilter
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
    selection, settings = BacklogFilter.of(engine, redo, since, projects), Settings.load()
    run = _RunOptions(
        git=git,
        engine=engine,
        model=model,
        selection=selection,
        settings=settings,
        dry_run=dry_run,
        progress=progress,
    )
    with hide_private_errors(git, audience, projects) as is_hiding:
        result = with_news(git, _import_and_dream(run, retry, embed), audience)
    return counts_only(result) if is_hiding else result


def _import_and_dream(run: _RunOptions, retry: bool, embed: bool) -> DreamResult:
    git, engine, progress = run.git, run.engine, run.progress
    with engine_lock(git):
        if run.dry_run:
            return _run_loop(run, DreamResult())
        last_dream.record_start(git.root, engine=engine)
        try:
            imported, warnings = incremental.import_pending(git, progress)
            closed_guesses = _commit_edits_and_close_guesses(git, retry, progress)
            connectors.refresh(git, run.settings, progress)
            warnings += check_unasked(git, progress)
            result = _run_loop(run, closed_guesses)
            if result.added:
                # A claim from an old session may be outdated already.
                warnings += [new for new in check_unasked(git, progress) if new not in warnings]
        except Exception as error:
            last_dream.record_end(git.root, engine=engine, error=str(error) or type(error).__name__)
            raise
        # Reaching a cap after landing something is the normal end of a run over a large backlog.
        last_dream.record_end(
            git.root, engine=engine, error=None if result.cap and result.commit else result.stopped
        )
    embedding_warnings = embed_after_dream(git, progress) if embed else ()
    return replace(result, imported=imported, warnings=(*warnings, *result.warnings, *embedding_warnings))


def dream_for_fleet(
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
    selection = BacklogFilter.of(engine, redo, None, ())
    with engine_lock(git):
        run = _RunOptions(
            git=git, engine=engine, model=model, selection=selection, settings=settings, budget=budget
        )
        return _run_loop(run, _commit_edits_and_close_guesses(git, retry, silent))


def _commit_edits_and_close_guesses(git: Git, retry: bool, progress: Progress) -> DreamResult:
    """Commit hand edits, which Dream must see, by opening a write; then close legacy guesses."""
    with open_writer(git, progress) as writer:
        if retry:
            set_aside.save(writer.tree, [])
        return close_guesses(writer, progress)


def _run_loop(run: _RunOptions, earlier: DreamResult) -> DreamResult:
    trace, budget = new_trace(run.git.root), run.budget or budget_for(run.git.root, run.settings)
    with Tree.at_head(run.git, run.progress) as tree:
        run.selection.require_projects(tree)
        engine = _make_engine(run, tree, budget, trace)
        budget.before_request = partial(_stop_if_forgotten, run.git, read_tombstones(run.git.root))
    loop = Loop(run.git, engine, run.selection, trace, run.progress, run.dry_run)
    result = _sum_batches(earlier, loop.run(), trace, stops=() if run.engine == OFFLINE else (BrainError,))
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
    from dream.engines.factory import make_engine

    engine = make_engine(run.engine, run.model, run.settings, budget, trace)
    if engine.reviewer is None and tree.policy.require_review:
        raise UsageError("brain.toml requires review, and this engine has no reviewer. Set command.review.")
    return engine


def _sum_batches(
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


@dataclass(slots=True)
class Loop:
    """The loop that every engine runs in: take a batch, fill a stage, land it, and set aside what fails."""

    git: Git
    engine: Engine
    selection: BacklogFilter
    trace: Trace
    progress: Progress
    dry_run: bool = False
    _batches: int = 0
    _engine_works: bool = False
    """Whether the engine has finished any session in this run."""
    _unconfirmed_failures: list[SetAside] = field(default_factory=list)
    """Failed sessions that are not set aside yet, because a broken engine would also explain them."""
    _finished_ids: set[str] = field(default_factory=set)
    """Ids of the sessions that this run is finished with, whether they landed or failed."""

    def run(self) -> Iterator[DreamResult]:
        """Yield each batch's result. An error that no session caused ends the run, and keeps the stage."""
        if stage := self._resumable_stage():
            yield from self._dream_batch(stage.sessions, stage)
        with Tree.at_head(self.git, self.progress) as tree:
            backlog = self.selection.sessions(tree, self.engine.name)
            upkeep = [] if backlog or stage else self.engine.audiences_with_upkeep(tree)
        for audience in upkeep[: 1 if self.dry_run else None]:
            with Tree.at_head(self.git, self.progress) as tree:
                stage = self.engine.begin(scoped_to(tree, audience), [])
            yield from self._dream_batch([], stage)
        total = len(backlog)
        while backlog := [info for info in backlog if info.id not in self._finished_ids]:
            if self.dry_run and self._batches:
                break
            self.progress("Sessions", total - len(backlog), total)
            with Tree.at_head(self.git, self.progress) as tree:
                batch = self.engine.batch(tree, self.selection, backlog)
            failures = self.engine.summarise(self.git, batch, self.progress)
            self._engine_works |= 0 < len(failures) < len(batch)
            for pending in batch:
                if pending.id in failures:
                    yield self._handle_failure(pending, failures[pending.id])
            if rest := [pending for pending in batch if pending.id not in failures]:
                yield from self._dream_batch(rest)
            # A session that the batch covered only in part stays in the backlog.
            whole = {(pending.id, pending.turns) for pending in batch}
            self._finished_ids |= {info.id for info in backlog if (info.id, info.turns) in whole}
        if self._unconfirmed_failures and not self._engine_works:
            raise BrainError(self._unconfirmed_failures[-1].reason)
        if self._unconfirmed_failures:
            yield self._set_aside(*self._unconfirmed_failures)

    def _resumable_stage(self) -> Stage | None:
        """The stage to resume, if any. An offline stage is discarded, as it costs nothing to redo."""
        with Tree.at_head(self.git, self.progress) as tree:
            for stage in Stage.unfinished(self.git):
                if stage.engine == self.engine.name:
                    # A kill between the commit and the clean-up leaves a stage that has already landed.
                    if stage.engine != OFFLINE and not all(
                        session.is_done(tree) for session in stage.sessions
                    ):
                        return stage
                    stage.discard()
        return None

    def _dream_batch(
        self, batch: Sequence[PendingSession], stage: Stage | None = None
    ) -> Iterator[DreamResult]:
        """Dream one batch. On failure, retry its halves, newer first, to isolate the session at fault."""
        if stage is None:
            with Tree.at_head(self.git, self.progress) as tree:
                stage = self.engine.begin(tree, batch)
        try:
            result = self._land(stage)
        except Exception as error:
            if not _may_be_a_sessions_fault(error):
                raise
            stage.discard()
            self.trace.record(
                "run", "failed", sessions=[session.id for session in batch], error=traceback.format_exc()
            )
            if not batch:
                raise
            if len(batch) == 1:
                yield self._handle_failure(batch[0], error)
                return
            for half in (batch[len(batch) // 2 :], batch[: len(batch) // 2]):
                if not (self.dry_run and self._batches):
                    yield from self._dream_batch(half)
            return
        self._batches, self._engine_works = self._batches + 1, True
        yield result
        if not self.dry_run:
            yield from self._after_landing(stage)

    def _land(self, stage: Stage) -> DreamResult:
        try:
            skipped = self.engine.fill(self.git, stage, self.progress)
        except (BudgetError, ReviewError) as error:
            # Count attempts, or a batch that no single run can finish would be paid for every night.
            if not self._batches and (isinstance(error, ReviewError) or error.cap.startswith("run.")):
                stage.count_attempt()
            if stage.attempts >= _MAX_ATTEMPTS:
                raise ModelError(f"{_MAX_ATTEMPTS} runs ended before it was done. {error}") from None
            raise
        if self.dry_run:
            result = landing.dry_run(self.git, stage, self.progress)
        else:
            result = landing.land(self.git, stage, self.progress, partial=True)
        # Keep a model's stage after a dry run, so that the real run lands it without paying again.
        if stage.engine == OFFLINE or not self.dry_run:
            stage.discard()
        if stage.engine == OFFLINE:
            return replace(result, warnings=(*skipped, *result.warnings))
        return replace(result, left_out=(*skipped, *result.left_out))

    def _after_landing(self, stage: Stage) -> Iterator[DreamResult]:
        if stage.engine != OFFLINE:
            mark_examined(self.git, stage.base, stage.audience)
        with Tree.at_head(self.git, self.progress) as tree:
            undone = [session for session in stage.sessions if not session.is_done(tree)]
            summaries = [tree.parsed(layout.summary_of(session.path)) for session in undone]
        for pending in stage.sessions:
            if pending not in undone:
                drop_cached(self.git.root, pending)
        for pending, summary in zip(undone, summaries, strict=True):
            self._finished_ids.add(pending.id)
            # The owner must fix a summary that does not parse. Retrying it offline costs nothing.
            if not (stage.engine == OFFLINE and summary and summary.problems):
                yield self._handle_failure(pending, ModelError("It got no summary that passed the gate."))

    def _handle_failure(self, pending: PendingSession, error: Exception) -> DreamResult:
        self._finished_ids.add(pending.id)
        known = isinstance(error, BrainError)
        reason = str(error) if known else f"Brain failed on it ({type(error).__name__}: {error})."
        entry = SetAside(session=pending.id, reason=reason, engine=self.engine.name)
        if (
            self._engine_works
            or self.engine.name == OFFLINE
            or (known and not isinstance(error, ProgramError))
        ):
            return self._set_aside(entry)
        self._unconfirmed_failures.append(entry)
        if len(self._unconfirmed_failures) == _MAX_UNCONFIRMED_FAILURES:
            raise BrainError(reason)
        return DreamResult()

    def _set_aside(self, *entries: SetAside) -> DreamResult:
        if entries and not self.dry_run:
            with Tree.at_head(self.git, self.progress) as tree:
                others = (
                    old for old in set_aside.load(tree) if all(old.session != new.session for new in entries)
                )
                set_aside.save(tree, [*others, *entries])
        return DreamResult(set_aside=entries)


def _may_be_a_sessions_fault(error: Exception) -> bool:
    """True for a crash or a bad answer; false for a disk, budget, provider or reviewer error."""
    return isinstance(error, ModelError | RefusedError | FormatError) or not isinstance(
        error, BrainError | OSError
    )
