"""Git, and the repository's own state. Nothing here makes a commit, or drops one."""

import re
import shlex
import shutil
import subprocess
from functools import partial

from brain.doctor.visit import HOUR, Note, Notes, Visit, age, mend
from brain.errors import FormatError, StoreError
from brain.formats import layout
from brain.formats.policy import Policy
from brain.ops.forgetting import PENDING_FILE
from brain.store import worktree
from brain.store.paths import stale_copies_marker
from brain.store.transaction import has_pending_commit, transaction, writer_lock

_SYNCING_GIT = (2, 36)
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


def program() -> Notes:
    if not shutil.which("git"):
        yield Note("fault", "`git` is not on the PATH.", "Install Git.")
        return
    said = subprocess.run(["git", "--version"], capture_output=True, text=True, timeout=30, check=True).stdout
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < _SYNCING_GIT:
        message = f"{said.strip()} may lose the last commit in a power cut."
        yield Note("warning", message, "Install Git 2.36 or later.")


def _command(visit: Visit, arguments: str) -> str:
    return f"`git -C {shlex.quote(str(visit.root))} {arguments}`"


def objects(visit: Visit) -> Notes:
    git = visit.git
    if not git.directory.is_dir():
        yield Note(
            "fault", "The memory has lost its .git folder.", "Restore it, or `git init` and commit there."
        )
    elif git.head() is None and not has_pending_commit(git):
        yield Note("fault", "Git cannot read the last commit.", _RESTORE)
    else:
        try:
            # Git's index is a cache, whose damage must not pass for damage to the history. Given a place to
            # start from, fsck leaves it unread; a recent Git does not heed GIT_INDEX_FILE there.
            start = [] if has_index(visit) else list(filter(None, [git.head()]))
            git.run("fsck", "--no-dangling", *start, env={"GIT_INDEX_FILE": str(git.directory / "no-index")})
        except StoreError as error:
            cause = str(error).partition("\n")[0].removesuffix(": it was stopped")
            yield Note("fault", f"{cause}. {_command(visit, 'fsck')} lists the damage.", _RESTORE)


def state(visit: Visit) -> Notes:
    git = visit.git
    unfinished = {name for entry, name in _UNFINISHED.items() if (git.directory / entry).exists()}
    for name in sorted(unfinished):
        remedy = f"Finish it, or run {_command(visit, f'{name} --abort')}."
        yield Note("fault", f"A Git {name} is unfinished.", remedy)
    if not unfinished and git.attempt("symbolic-ref", "--quiet", "HEAD") is None:
        yield _detached(visit)
    yield from _locks(visit)
    if has_pending_commit(git):
        yield _cut_short(visit)
    if (git.directory / "index").exists() and not has_index(visit):
        work = partial(worktree.repair_index, git)
        yield mend(visit.dry_run, "Git's index is damaged.", "build it again", work)


def has_index(visit: Visit) -> bool:
    return worktree.is_intact_index(visit.git.directory / "index")


def _detached(visit: Visit) -> Note:
    git, problem = visit.git, "HEAD is on no branch, so nothing can be written."
    branches = git.text("for-each-ref", "--points-at=HEAD", "--format=%(refname)", "refs/heads").split()
    if len(branches) == 1 and not (git.directory / "BISECT_LOG").exists():
        cure = f"go back to {branches[0].removeprefix('refs/heads/')}, which is at the same commit"
        return mend(visit.dry_run, problem, cure, partial(git.run, "symbolic-ref", "HEAD", branches[0]))
    remedy = f"Run {_command(visit, 'switch -')}. To keep commits made here, first give them a branch."
    return Note("fault", problem, remedy)


def _locks(visit: Visit) -> Notes:
    folder = visit.git.directory
    for lock in sorted((*folder.glob("*.lock"), *folder.glob("refs/**/*.lock"))):
        # A person's `git commit` holds its lock for as long as their editor is open.
        if age(lock) > HOUR:
            work = partial(lock.unlink, missing_ok=True)
            yield mend(visit.dry_run, f"A Git that was stopped left {lock}.", "remove it", work)
        elif age(lock) > _LOCK_SECONDS:
            remedy = "If no Git is running there, delete it. `brain doctor` does once it is an hour old."
            yield Note("fault", f"{lock} blocks writes.", remedy)


def _cut_short(visit: Visit) -> Note:
    def finish() -> None:
        with transaction(visit.git, wait=0):
            pass

    try:
        with writer_lock(visit.git, visit.progress, 0):
            pass
    except StoreError:
        return Note("ok", "Another process is writing.")
    return mend(visit.dry_run, "A write was cut short.", "finish it", finish)


def policy(visit: Visit) -> Notes:
    data = worktree.read(visit.root, layout.POLICY)
    restore = f"{_command(visit, f'restore {layout.POLICY}')} brings back the last one committed."
    try:
        if data is None:
            yield Note("fault", f"{layout.POLICY} is missing.", restore)
        else:
            Policy.parse(data)
    except FormatError as error:
        yield Note("fault", str(error), restore)


def forgetting(visit: Visit) -> Notes:
    if (visit.git.directory / PENDING_FILE).exists():
        from brain.ops.forgetting.cleanup import finish

        problem = "A `forget` was cut short, so caches or the history may still hold its text."
        yield mend(visit.dry_run, problem, "finish it", lambda: finish(visit.git, visit.progress))
    if stale_copies_marker(visit.root):
        from brain.refresh import refresh_copies

        problem = "A working set or an export may still show forgotten or private text."
        yield mend(visit.dry_run, problem, "rewrite it", lambda: refresh_copies(visit.root, visit.progress))
