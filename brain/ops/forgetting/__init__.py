"""`forget`: taking text out of the files, the caches and, if asked, the history, and keeping it out."""

from brain.errors import BrainError
from brain.progress import Progress, silent
from brain.store import failures
from brain.store.git import Git

OWED = "brain-forgetting"
"""A file in `.git` that is there while a forgetting is unfinished."""


def finish_if_owed(git: Git, progress: Progress = silent) -> None:
    """Finish a forgetting that was cut short. Call it without the writer's lock.

    A failure is recorded and the work stays owed. It does not stop the write that the caller came for.
    """
    if (git.directory / OWED).exists():
        from brain.ops.forgetting.finishing import finish

        try:
            finish(git, progress)
        except BrainError as error:
            failures.record("forget", git.root, str(error))
