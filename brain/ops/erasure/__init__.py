"""Removes forgotten text from the files, the caches and Git's history, for `forget`, `sync` and `undo`.

`selection` turns a request into tombstones. `sweeping` applies them to a tree, and `cleanup` to the caches.
To purge, `rewriting` builds a new history, `purging` switches to it, and `verification` checks the result.
"""

from brain.errors import BrainError
from brain.progress import Progress, silent
from brain.store import failures
from brain.store.git import Git
from brain.store.paths import PENDING_FILE


def finish_if_pending(git: Git, progress: Progress = silent) -> None:
    """Finish the clean-up of an interrupted `forget`. Call this without the writer's lock.

    A failure is recorded and the clean-up stays pending. It does not stop the caller's own write.
    """
    if (git.directory / PENDING_FILE).exists():
        from brain.ops.erasure.cleanup import finish

        try:
            finish(git, progress)
        except BrainError as error:
            failures.record("forget", git.root, str(error))
