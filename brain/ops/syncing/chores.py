"""What a sync must still do on this machine about forgotten text. It is noted first, to survive a kill."""

from brain.disk import write_atomically
from brain.formats.tombstones import TombstoneFilter
from brain.ops.forgetting import dropping, finishing, purging
from brain.ops.syncing.lineage import log_at, purges
from brain.progress import Progress
from brain.store.git import Git
from brain.store.transaction import transaction

_STALE = "brain-stale-objects"


def owe_drop(git: Git) -> None:
    """Objects from before a purge are here, or may be about to arrive."""
    write_atomically(git.directory / _STALE, b"")


def waive_drop(git: Git) -> None:
    (git.directory / _STALE).unlink(missing_ok=True)


def is_purging(git: Git) -> bool:
    """Whether the log already names a purge that has yet to rewrite the history. Hold the lock."""
    owed = finishing.owed(git)
    return bool(owed) and not purges(git, git.head()).isdisjoint(owed)


def finish(git: Git, progress: Progress) -> None:
    """Call it without the lock."""
    finishing.finish(git, progress)
    if (git.directory / _STALE).exists():
        with transaction(git, progress):
            progress("Dropping the old history", 0, None)
            # Other branches, tags and stashes may lead to the history from before a purge.
            head = git.text("rev-parse", "HEAD")
            purging.rewrite_refs(git, TombstoneFilter(log_at(git, head)), progress, spared=[head])
            dropping.drop_unreachable(git)
            waive_drop(git)
