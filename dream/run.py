"""A whole Dream: the waiting sessions, oldest first, in batches that each commit."""

from collections.abc import Sequence
from dataclasses import replace

from filelock import FileLock

from brain.errors import UsageError
from brain.progress import Progress, silent
from brain.results import DreamResult
from brain.store.git import Git
from brain.store.transaction import local_folder
from brain.wiki import sessions
from brain.wiki.sessions import SessionInfo
from brain.wiki.tree import Tree
from brain.write.writer import writing
from dream import landing
from dream.offline.engine import fill
from dream.orient import orient
from dream.stage import Stage

_BATCH = 300


def dream(
    git: Git, *, engine: str = "offline", dry_run: bool = False, progress: Progress = silent
) -> DreamResult:
    if engine != "offline":
        raise UsageError(f"There is no engine {engine!r}. Choose offline.")
    # One Dream at a time, so that two never do the same work. Other writers do not wait for this lock.
    with FileLock(local_folder(git.root) / "dream.lock"):
        for stage in Stage.unfinished(git):
            if stage.engine == engine:
                stage.discard()
        if not dry_run:
            with writing(git, progress):
                pass
        with Tree.at_head(git, progress) as tree:
            backlog = sessions.waiting(tree)
        total = DreamResult()
        for start in range(0, min(len(backlog), 1) if dry_run else len(backlog), _BATCH):
            total = _sum(total, _batch(git, backlog[start : start + _BATCH], dry_run, progress))
        with Tree.at_head(git, progress) as tree:
            return replace(total, waiting=len(sessions.waiting(tree)))


def _batch(git: Git, batch: Sequence[SessionInfo], dry_run: bool, progress: Progress) -> DreamResult:
    with Tree.at_head(git, progress) as tree:
        stage = Stage.begin(tree, "offline", orient(tree, batch))
        warnings = fill(tree, stage.sessions, progress)
        stage.put(tree.change)
    try:
        result = (
            landing.rehearse(git, stage, progress)
            if dry_run
            else landing.land(git, stage, progress, partial=True)
        )
    finally:
        stage.discard()
    return replace(result, warnings=(*warnings, *result.warnings))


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
        diff=second.diff,
    )
