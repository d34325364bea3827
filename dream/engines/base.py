"""The `Engine` protocol, and the write, check and repair cycle that the agent engines share."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol, TypeVar

from brain.errors import BrainError, Finding
from brain.formats.scope import Audience
from brain.progress import Progress
from brain.settings import Settings
from brain.store.git import Git
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree
from dream import landing
from dream.backlog import BacklogFilter, PendingSession
from dream.review.cases import Case
from dream.review.verdicts import Verdict
from dream.stage import Stage
from sandbox.agent.model import ModelError, ProviderError
from sandbox.processes import kill_running_programs

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_CASES_PER_CALL = 30
FINDINGS_SHOWN = 60
_MAX_REPAIRS = 2


class Engine(Protocol):
    """What the Dream loop needs from an engine. Engines differ only in how they fill a stage."""

    @property
    def name(self) -> str: ...

    def audiences_with_upkeep(self, tree: Tree) -> Sequence[Audience | None]:
        """The audiences that have work although no session is waiting. None means all projects at once."""

    def batch(
        self, tree: Tree, selection: BacklogFilter, backlog: Sequence[SessionInfo]
    ) -> list[PendingSession]:
        """The sessions to dream next."""

    def summarise(
        self, git: Git, batch: Sequence[PendingSession], progress: Progress
    ) -> Mapping[str, Exception]:
        """Summarise each session separately, if this engine does so. Returns the failures by session id."""

    def begin(self, tree: Tree, batch: Sequence[PendingSession]) -> Stage: ...

    def fill(self, git: Git, stage: Stage, progress: Progress) -> list[Finding]:
        """Make the stage ready to land. Returns a finding for everything that was left out."""


class ReviewError(BrainError):
    """The review could not run, so nothing lands. The stage is kept for the next run."""


class Author(Protocol):
    """The model or agent program that writes a stage."""

    def write(self) -> None: ...

    def repair(self, findings: Sequence[Finding]) -> bool:
        """Try to fix the findings. Returns False if there was nothing to repair."""


@dataclass(frozen=True, slots=True)
class Reviewer:
    judge: Callable[[Sequence[Case]], list[Verdict]]
    parallel: int = 1


def write_and_repair(
    git: Git, author: Author, reviewer: Reviewer | None, stage: Stage, progress: Progress
) -> None:
    """Write, check, review and repair a stage.

    Each round is saved in the stage, so a resumed run repeats none.
    """
    if not stage.rounds:
        author.write()
        stage.count_round()
    while True:
        findings = _review_and_check(git, reviewer, stage, progress)
        if stage.rounds > _MAX_REPAIRS:
            return
        # A failed repair leaves the stage as it was. Landing then leaves out what still fails.
        with contextlib.suppress(ModelError):
            if not author.repair(findings):
                return
        stage.count_round()


def in_parallel(
    work: Callable[[_Item], _Result], items: Sequence[_Item], workers: int, task: str, progress: Progress
) -> Iterator[_Result]:
    pool = ThreadPoolExecutor(max(workers, 1))
    try:
        progress(task, 0, len(items))
        for done, result in enumerate(pool.map(work, items), 1):
            progress(task, done, len(items))
            yield result
    except KeyboardInterrupt:
        # Agent programs run in their own process groups, which Ctrl-C does not reach.
        kill_running_programs()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _review_and_check(git: Git, reviewer: Reviewer | None, stage: Stage, progress: Progress) -> list[Finding]:
    if reviewer and (cases := landing.review_cases(git, stage, progress)):
        groups = [cases[start : start + _CASES_PER_CALL] for start in range(0, len(cases), _CASES_PER_CALL)]
        for verdicts in in_parallel(
            lambda group: _collect_verdicts(reviewer, group), groups, reviewer.parallel, "Reviewing", progress
        ):
            stage.verdicts().record(verdicts)
    report = landing.check(git, stage, progress)
    return [*report.findings, *(warning for warning in report.warnings if warning.code == "not-summarised")]


def _collect_verdicts(reviewer: Reviewer, cases: Sequence[Case]) -> list[Verdict]:
    """Get a verdict on every case, asking again about skipped ones while the reviewer answers any."""
    by_id: dict[str, Verdict] = {}
    while missing := [case for case in cases if case.id not in by_id]:
        try:
            verdicts = reviewer.judge(missing)
        except (ModelError, ProviderError) as error:
            raise ReviewError(f"The review could not run, so nothing of this batch landed. {error}") from None
        asked = {case.id for case in missing}
        if not (answered := {verdict.id: verdict for verdict in verdicts if verdict.id in asked}):
            raise ReviewError(
                f"The reviewer gave no verdict on claim {min(asked)}, so nothing of this batch landed."
            )
        by_id |= answered
    return list(by_id.values())


def batch_characters(settings: Settings) -> int:
    """Characters of digest in one batch.

    A character costs up to two tokens in all, and a batch must fit in one run's budget.
    """
    return max(min(settings.number("dream.batch_chars"), settings.number("budget.run_tokens") // 3), 1)
