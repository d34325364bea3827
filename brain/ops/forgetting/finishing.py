"""What follows the commit: the purge and the caches. A note in `.git` says that it is still owed.

The note is written before the commit and removed after the last step. Every step can be repeated.
"""

from filelock import FileLock, Timeout

from brain.disk import write_atomically
from brain.errors import BrainError, StoreError
from brain.formats import deletions, layout
from brain.formats.tombstones import TombstoneFilter
from brain.ops.forgetting import OWED, caches, purging, uncommitted
from brain.progress import Progress
from brain.store.git import Git
from brain.store.paths import local_folder
from brain.store.transaction import transaction

_AFTER_DREAM = "after-dream"


def owe(git: Git, purge: str | None) -> None:
    """Hold the lock. `purge` is the name of the purge that the coming commit will record."""
    _note(git, [*(each for each in owed(git) if each != _AFTER_DREAM), *filter(None, [purge])])


def _note(git: Git, names: list[str]) -> None:
    note = git.directory / OWED
    write_atomically(note, " ".join(names).encode(), scratch=note.with_suffix(".tmp"))


def owed(git: Git) -> list[str]:
    """The names of the purges that are owed, and `_AFTER_DREAM` if the caches must be cleared again."""
    try:
        return (git.directory / OWED).read_text(encoding="ascii", errors="replace").split()
    except FileNotFoundError:
        return []


def finish(git: Git, progress: Progress) -> bool:
    """Call it without the lock. False if a Dream is running: the caches are cleared again after it."""
    if not (git.directory / OWED).exists():
        return True
    dreaming = _is_dreaming(git)
    if dreaming and owed(git) == [_AFTER_DREAM]:
        return False
    try:
        with transaction(git, progress):
            if not (git.directory / OWED).exists():
                return True
            barrier = TombstoneFilter(deletions.parse(git.blob(f"{git.head()}:{layout.DELETIONS}")))
            uncommitted.scrub(git, barrier)
            progress("Clearing caches", 0, None)
            caches.clear(git, barrier.entries)
            # A purge whose commit never landed was not begun, and is not owed.
            if {entry.purged for entry in barrier.entries}.intersection(owed(git)):
                purging.purge(git, barrier, progress)
            if dreaming:
                _note(git, [_AFTER_DREAM])
            else:
                (git.directory / OWED).unlink()
    except (BrainError, OSError) as error:
        raise StoreError(
            "Forgetting is not finished, so the text may still be in the history or a cache: "
            f"{str(error).rstrip('.')}. Mend that, then run the same command again."
        ) from error
    return not dreaming


def _is_dreaming(git: Git) -> bool:
    try:
        with FileLock(local_folder(git.root) / "dream.lock", timeout=0):
            return False
    except Timeout:
        return True
