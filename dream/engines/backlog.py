"""Working an agent through the waiting sessions: oldest first, in batches that each commit."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from brain.errors import RefusedError
from brain.progress import Progress
from brain.results import DreamResult, SetAside
from brain.store.git import Git
from brain.wiki import set_aside
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree
from dream import orient
from dream.brief import further_inputs, note_seen
from dream.engines.supervision import Engine, ReviewError, supervise
from dream.orient import Waiting
from dream.staging import landing
from dream.staging.stage import Stage
from sandbox.agent.budget import BudgetError
from sandbox.agent.model import ModelError

_MOST_SESSIONS = 10
_MOST_ATTEMPTS = 3
# A session is read by its summariser and by the author, whose context is sent again at every step.
_TOKENS_A_CHARACTER = 3
_TOKENS_A_SESSION = 15_000
_TOKENS_A_BATCH = 120_000


@dataclass(slots=True)
class Backlog:
    git: Git
    characters: int
    redo: bool
    progress: Progress
    _alone: set[str] = field(default_factory=set)
    """Sessions of a batch that failed. Each is tried by itself, to find the one at fault."""
    _passed: set[str] = field(default_factory=set)

    def sessions(self, tree: Tree) -> list[SessionInfo]:
        passed = self._passed | {entry.session for entry in set_aside.current(tree)}
        return [info for info in orient.backlog(tree, redo=self.redo) if info.id not in passed]

    def estimate(self, tree: Tree) -> tuple[int, int]:
        """How many sessions there are, and roughly how many tokens they will take."""
        batch = orient.orient(tree, self.sessions(tree))
        size = sum(
            orient.weight(session.turns[each.first - 1 :])
            for each in batch
            if (session := tree.session(each.path))
        )
        batches = math.ceil(max(len(batch) / _MOST_SESSIONS, size / max(self.characters, 1)))
        tokens = size * _TOKENS_A_CHARACTER + len(batch) * _TOKENS_A_SESSION + batches * _TOKENS_A_BATCH
        return len(batch), tokens

    def work(self, engine: Engine, *, dry_run: bool) -> Iterator[DreamResult]:
        """Each batch's result. An error that is not one session's fault ends the run, and keeps its stage."""
        first = True
        while stage := self._next(engine):
            try:
                self._supervise(engine, stage, first)
                if dry_run:
                    # The stage stays, so that the real run lands it without paying again.
                    yield landing.rehearse(self.git, stage, self.progress)
                    return
                result = landing.land(self.git, stage, self.progress, partial=True)
            except (ModelError, RefusedError) as error:
                stage.discard()
                if not stage.sessions:
                    raise
                yield self._failed(stage.sessions, str(error))
                continue
            finally:
                first = False
            stage.discard()
            yield result
            with Tree.at_head(self.git, self.progress) as tree:
                note_seen(self.git, stage.base)
                undone = [each for each in stage.sessions if orient.covered(tree, each.path) < each.turns]
            self._passed |= {each.id for each in stage.sessions if each.again}
            if undone:
                yield self._failed(undone, "The agent wrote no summary that passed the gate.")
            if not stage.sessions:
                return

    def _supervise(self, engine: Engine, stage: Stage, first: bool) -> None:
        """A batch that several whole runs cannot finish would otherwise be paid for every night."""
        try:
            supervise(self.git, engine, stage, self.progress)
        except (BudgetError, ReviewError) as error:
            if first and (isinstance(error, ReviewError) or error.cap.startswith("run.")):
                stage.count_attempt()
            if stage.attempts >= _MOST_ATTEMPTS:
                raise ModelError(f"{_MOST_ATTEMPTS} runs ended before it was done. {error}") from None
            raise

    def _next(self, engine: Engine) -> Stage | None:
        with Tree.at_head(self.git, self.progress) as tree:
            for stage in Stage.unfinished(self.git):
                if stage.engine == engine.name:
                    # A kill between the commit and the clean-up leaves a stage whose work has landed.
                    if any(orient.covered(tree, each.path) == each.through for each in stage.sessions):
                        return stage
                    stage.discard()
            waiting = self.sessions(tree)
            count = 1 if waiting and waiting[0].id in self._alone else _MOST_SESSIONS
            batch = orient.batch_of(tree, waiting[:count], self.characters)
            if not batch and not further_inputs(tree):
                return None
            return Stage.begin(
                tree, engine.name, batch, engine.staged_paths(tree, batch), needs_review=engine.reviews
            )

    def _failed(self, batch: Sequence[Waiting], reason: str) -> DreamResult:
        if len(batch) > 1:
            self._alone |= {each.id for each in batch}
            return DreamResult()
        entry = SetAside(session=batch[0].id, reason=reason)
        self._passed.add(entry.session)
        with Tree.at_head(self.git, self.progress) as tree:
            set_aside.store(tree, [*set_aside.current(tree), entry])
        return DreamResult(set_aside=(entry,))
