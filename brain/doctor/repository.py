"""Checks of Git and the repository's state. No repair here creates or drops a commit."""

import re
import shlex
import shutil
import subprocess
from functools import partial

from brain.doctor.results import HOUR, Result, Results, Target, age_seconds, repair
from brain.errors import FormatError, StoreError
from brain.formats import layout
from brain.formats.policy import Policy
from brain.store import worktree
from brain.store.paths import PENDING_FILE, stale_copies_marker
from brain.store.transaction import has_pending_commit, transaction, writer_lock

_FIRST_GIT_WITH_FSYNC = (2, 36)
_LOCK_SECONDS = 10
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
_RESTORE = (
    "Copy the folder first. Then restore .git from a backup or another clone; your files stay as they are."
)


def check_git() -> Results:
    if not shutil.which("git"):
        yield Result("fault", "`git` is not on the PATH.", "Install Git.")
        return
    version = subprocess.run(
        ["git", "--version"], capture_output=True, text=True, timeout=30, check=True
    ).stdout
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _FIRST_GIT_WITH_FSYNC:
        message = f"{version.strip()} may lose the last commit in a power cut."
        yield Result("warning", message, "Install Git 2.36 or later.")


def _git_command(target: Target, arguments: str) -> str:
    return f"`git -C {shlex.quote(str(target.root))} {arguments}`"


def check_history(target: Target) -> Results:
    git = target.git
    if not git.directory.is_dir():
        yield Result(
            "fault", "The memory has lost its .git folder.", "Restore it, or `git init` and commit there."
        )
    elif git.head() is None and not has_pending_commit(git):
        yield Result("fault", "Git cannot read the last commit.", _RESTORE)
    else:
        try:
            # A damaged index must not be reported as damaged history. Given a commit to start from, fsck
            # skips the index; recent versions of Git ignore GIT_INDEX_FILE for this.
            start = [] if has_intact_index(target) else list(filter(None, [git.head()]))
            git.run("fsck", "--no-dangling", *start, env={"GIT_INDEX_FILE": str(git.directory / "no-index")})
        except StoreError as error:
            cause = str(error).partition("\n")[0].removesuffix(": it was stopped")
            yield Result("fault", f"{cause}. {_git_command(target, 'fsck')} lists the damage.", _RESTORE)


def check_state(target: Target) -> Results:
    git = target.git
    unfinished = {name for entry, name in _UNFINISHED.items() if (git.directory / entry).exists()}
    for name in sorted(unfinished):
        remedy = f"Finish it, or run {_git_command(target, f'{name} --abort')}."
        yield Result("fault", f"A Git {name} is unfinished.", remedy)
    if not unfinished and git.attempt("symbolic-ref", "--quiet", "HEAD") is None:
        yield _check_detached_head(target)
    yield from _check_locks(target)
    if has_pending_commit(git):
        yield _check_interrupted_write(target)
    if (git.directory / "index").exists() and not has_intact_index(target):
        work = partial(worktree.repair_index, git)
        yield repair(target.dry_run, "Git's index is damaged.", "build it again", work)


def has_intact_index(target: Target) -> bool:
    return worktree.is_intact_index(target.git.directory / "index")


def _check_detached_head(target: Target) -> Result:
    git, problem = target.git, "HEAD is on no branch, so nothing can be written."
    branches = git.text("for-each-ref", "--points-at=HEAD", "--format=%(refname)", "refs/heads").split()
    if len(branches) == 1 and not (git.directory / "BISECT_LOG").exists():
        action = f"go back to {branches[0].removeprefix('refs/heads/')}, which is at the same commit"
        return repair(target.dry_run, problem, action, partial(git.run, "symbolic-ref", "HEAD", branches[0]))
    remedy = f"Run {_git_command(target, 'switch -')}. To keep commits made here, first give them a branch."
    return Result("fault", problem, remedy)


def _check_locks(target: Target) -> Results:
    folder = target.git.directory
    for lock in sorted((*folder.glob("*.lock"), *folder.glob("refs/**/*.lock"))):
        # A person's `git commit` holds its lock for as long as their editor is open.
        if age_seconds(lock) > HOUR:
            work = partial(lock.unlink, missing_ok=True)
            yield repair(target.dry_run, f"A stopped Git process left {lock}.", "remove it", work)
        elif age_seconds(lock) > _LOCK_SECONDS:
            remedy = "If no Git is running there, delete it. `brain doctor` does once it is an hour old."
            yield Result("fault", f"{lock} blocks writes.", remedy)


def _check_interrupted_write(target: Target) -> Result:
    def finish() -> None:
        with transaction(target.git, wait=0):
            pass

    try:
        with writer_lock(target.git, target.progress, 0):
            pass
    except StoreError:
        return Result("ok", "Another process is writing.")
    return repair(target.dry_run, "A write was interrupted.", "finish it", finish)


def check_policy(target: Target) -> Results:
    data = worktree.read(target.root, layout.POLICY)
    restore = f"{_git_command(target, f'restore {layout.POLICY}')} brings back the last one committed."
    try:
        if data is None:
            yield Result("fault", f"{layout.POLICY} is missing.", restore)
        else:
            Policy.parse(data)
    except FormatError as error:
        yield Result("fault", str(error), restore)


def check_pending_forget(target: Target) -> Results:
    if (target.git.directory / PENDING_FILE).exists():
        from brain.ops.erasure.cleanup import finish

        problem = "A `forget` was interrupted, so caches or the history may still hold its text."
        yield repair(target.dry_run, problem, "finish it", lambda: finish(target.git, target.progress))
    if stale_copies_marker(target.root):
        from brain.refresh import refresh_copies

        problem = "A working set or an export may still show forgotten or private text."
        yield repair(
            target.dry_run, problem, "rewrite it", lambda: refresh_copies(target.root, target.progress)
        )
