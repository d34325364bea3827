"""The Dream loop, for every engine: take a batch, fill a stage, land it, and set aside what fails."""

import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from brain.errors import BrainError, FormatError, RefusedError
from brain.formats import layout
from brain.progress import Progress
from brain.results import DreamResult, SetAside
from brain.store.git import Git
from brain.wiki import set_aside
from brain.wiki.scoped import scoped_to
from brain.wiki.tree import Tree
from dream.brief import note_oriented
from dream.engines import OFFLINE
from dream.engines.base import Engine
from dream.engines.supervision import ReviewError
from dream.orient import Scope, Waiting
from dream.staging import landing
from dream.staging.stage import Stage
from dream.summarise import drop_cached
from sandbox.agent.budget import BudgetError
from sandbox.agent.model import ModelError
from sandbox.agent.trace import Trace
from sandbox.presets import ProgramError

_MAX_ATTEMPTS = 3
_MAX_UNCONFIRMED_FAILURES = 5


@dataclass(slots=True)
class Loop:
    """The loop that every engine runs in: take a batch, fill a stage, land it, and set aside what fails."""

    git: Git
    engine: Engine
    scope: Scope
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
            backlog = self.scope.sessions(tree, self.engine.name)
            upkeep = [] if backlog or stage else self.engine.upkeep(tree)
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
                batch = self.engine.batch(tree, self.scope, backlog)
            failures = self.engine.summarise(self.git, batch, self.progress)
            self._engine_works |= 0 < len(failures) < len(batch)
            for waiting in batch:
                if waiting.id in failures:
                    yield self._handle_failure(waiting, failures[waiting.id])
            if rest := [waiting for waiting in batch if waiting.id not in failures]:
                yield from self._dream_batch(rest)
            # A session that the batch covered only in part stays in the backlog.
            whole = {(waiting.id, waiting.turns) for waiting in batch}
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

    def _dream_batch(self, batch: Sequence[Waiting], stage: Stage | None = None) -> Iterator[DreamResult]:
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
            result = landing.rehearse(self.git, stage, self.progress)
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
            note_oriented(self.git, stage.base, stage.audience)
        with Tree.at_head(self.git, self.progress) as tree:
            undone = [session for session in stage.sessions if not session.is_done(tree)]
            summaries = [tree.parsed(layout.summary_of(session.path)) for session in undone]
        for waiting in stage.sessions:
            if waiting not in undone:
                drop_cached(self.git.root, waiting)
        for waiting, summary in zip(undone, summaries, strict=True):
            self._finished_ids.add(waiting.id)
            # The owner must fix a summary that does not parse. Retrying it offline costs nothing.
            if not (stage.engine == OFFLINE and summary and summary.problems):
                yield self._handle_failure(waiting, ModelError("It got no summary that passed the gate."))

    def _handle_failure(self, waiting: Waiting, error: Exception) -> DreamResult:
        self._finished_ids.add(waiting.id)
        known = isinstance(error, BrainError)
        reason = str(error) if known else f"Brain failed on it ({type(error).__name__}: {error})."
        entry = SetAside(session=waiting.id, reason=reason, engine=self.engine.name)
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
