"""What a sync must still do on this machine about forgotten text. It is noted first, to survive a kill."""

from typing import Literal

from brain.formats.forgotten import Barrier
from brain.ops.forgetting import OWED, caches, purging
from brain.ops.syncing.lineage import log_at, purges
from brain.progress import Progress
from brain.store.git import Git, encode_path
from brain.store.worktree import write_atomically
from brain.write.writer import writing

Chore = Literal["purge", "drop", "clear"]


def note(git: Git, chore: Chore) -> None:
    write_atomically(git.directory / f"brain-sync-{chore}", b"", git.directory / "brain-sync.tmp")


def strike(git: Git, chore: Chore) -> None:
    (git.directory / f"brain-sync-{chore}").unlink(missing_ok=True)


def _is_due(git: Git, chore: Chore) -> bool:
    return (git.directory / f"brain-sync-{chore}").exists()


def is_purging(git: Git) -> bool:
    """Whether the log already names a purge that has yet to rewrite the history. Hold the lock."""
    owed = git.directory / OWED
    return owed.exists() and not purges(git, git.head()).isdisjoint(
        owed.read_text("ascii", "replace").split()
    )


def finish(git: Git, progress: Progress) -> str | None:
    """Gives the newest commit, if the history was rewritten."""
    rewritten = None
    if _is_due(git, "purge") or _is_due(git, "drop"):
        with writing(git, progress):
            if _is_due(git, "purge"):
                purging.purge(git, Barrier(log_at(git, git.head())), progress)
                rewritten = git.head()
                strike(git, "purge")
            progress("Dropping the old history", 0, None)
            tracking = git.text("for-each-ref", "--format=delete %(refname)", "refs/remotes/")
            git.run("update-ref", "--no-deref", "--stdin", feed=encode_path(tracking and f"{tracking}\n"))
            purging.drop_unreachable(git)
            strike(git, "drop")
    if _is_due(git, "clear"):
        caches.clear(git, log_at(git, git.head()))
        strike(git, "clear")
    return rewritten
