"""`forget`: removes text from the files, the caches and optionally the history, and keeps it out."""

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
        from brain.ops.forgetting.cleanup import finish

        try:
            finish(git, progress)
        except BrainError as error:
            failures.record("forget", git.root, str(error))
