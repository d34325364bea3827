"""Taking an agent through one batch: write, gate, review, and a bounded repair."""

import contextlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from brain.errors import BrainError, Finding
from brain.progress import Progress, track
from brain.store.git import Git
from brain.wiki.tree import Tree
from dream import prompts
from dream.orient import Waiting
from dream.review.cases import Case
from dream.review.verdicts import Verdict
from dream.staging import landing
from dream.staging.stage import Stage
from sandbox.agent.budget import BudgetError
from sandbox.agent.model import ModelError, ProviderError

_REPAIRS = 2
_CASES_A_CALL = 12
_FINDINGS_SHOWN = 60


class ReviewError(BrainError):
    """The review could not run, so nothing lands. The stage is kept for the next run."""


class Author(Protocol):
    def write(self) -> None: ...

    def repair(self, findings: str) -> None: ...


class Engine(Protocol):
    """Engines differ only in who fills the stage, and who reviews it."""

    @property
    def name(self) -> str: ...

    @property
    def reviews(self) -> bool: ...

    def staged_paths(self, tree: Tree, batch: Sequence[Waiting]) -> list[str]: ...

    def author(self, git: Git, stage: Stage, progress: Progress) -> AbstractContextManager[Author]: ...

    def review(self, cases: Sequence[Case]) -> list[Verdict]: ...


def supervise(git: Git, engine: Engine, stage: Stage, progress: Progress) -> None:
    """Leaves the stage ready to land. Each step is noted in it, so a resumed run repeats none."""
    with engine.author(git, stage, progress) as author:
        if not stage.rounds:
            author.write()
            stage.count_round()
        while (findings := _examine(git, engine, stage, progress)) and stage.rounds <= _REPAIRS:
            progress("Repairing", stage.rounds - 1, _REPAIRS)
            # A repair that fails leaves what was there, and what still fails is left out.
            with contextlib.suppress(ModelError):
                author.repair(
                    prompts.prompt("repair", findings="\n".join(map(str, findings[:_FINDINGS_SHOWN])))
                )
            stage.count_round()


def _examine(git: Git, engine: Engine, stage: Stage, progress: Progress) -> list[Finding]:
    cases = landing.cases(git, stage, progress) if engine.reviews else []
    groups = [cases[start : start + _CASES_A_CALL] for start in range(0, len(cases), _CASES_A_CALL)]
    for group in track(groups, "Reviewing", progress):
        stage.docket().record(_verdicts(engine, group))
    report = landing.check(git, stage, progress)
    return [*report.findings, *(each for each in report.warnings if each.code == "not-summarised")]


def _verdicts(engine: Engine, cases: Sequence[Case]) -> list[Verdict]:
    try:
        verdicts = engine.review(cases)
    except (ModelError, ProviderError, BudgetError) as error:
        if isinstance(error, BudgetError) and not error.own:
            raise
        raise ReviewError(f"The review could not run, so nothing of this batch landed. {error}") from None
    if missing := {case.id for case in cases} - {verdict.id for verdict in verdicts}:
        raise ReviewError(
            f"The reviewer gave no verdict on claim {min(missing)}, so nothing of this batch landed."
        )
    return verdicts
