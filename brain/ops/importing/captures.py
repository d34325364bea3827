"""Importing the conversations that hooks have queued."""

from collections.abc import Iterable
from contextvars import ContextVar
from pathlib import Path

from brain.errors import BrainError, StoreError
from brain.ops.forgetting import finish_if_owed
from brain.progress import Progress
from brain.settings import Settings
from brain.store import capture_queue, failures
from brain.store.capture_queue import Capture
from brain.store.git import Git

_EVENT = "capture"
_draining = ContextVar("draining", default=False)


def drain(git: Git, progress: Progress) -> None:
    """Import what is due, in one commit. Call it without the writer's lock.

    What fails is recorded and stays queued, and does not stop the write that the caller came for.
    """
    if _draining.get():
        return
    finish_if_owed(git, progress)
    token = _draining.set(True)
    try:
        _drain(git, progress)
    except (BrainError, OSError) as error:
        failures.record(_EVENT, git.root, f"The queue could not be imported, and is kept: {error}")
    finally:
        _draining.reset(token)


def is_locked(git: Git) -> bool:
    """Whether a write would have to wait, or could not begin."""
    from brain.store.transaction import transaction

    try:
        with transaction(git, wait=0):
            return False
    except StoreError:
        return True


def _drain(git: Git, progress: Progress) -> None:
    captures = capture_queue.list_all(git.root)
    # Stamped before reading: whatever the host adds meanwhile makes the capture due again.
    if due := {capture: capture.stamp for capture in captures if capture.is_due}:
        from brain.ops.importing.operation import import_paths
        from brain.ops.importing.selecting import Exclusions

        # The import would not know the kept link of an excluded file for what it is.
        barred = Exclusions.load().bars_file
        files = {capture: [] if barred(capture.transcript) else _files(capture) for capture in due}
        paths = [file for each in files.values() for file in each]
        seen = {capture.folder: capture.checkout for capture in due if capture.checkout}
        result = import_paths(git, paths, Settings.load().number("import.tool_chars"), progress, seen=seen)
        for capture, stamp in due.items():
            lost = [each for each in result.skipped if Path(each.path) in files[capture]]
            if lost:
                failures.record(_EVENT, git.root, f"{lost[0].path}: {lost[0].reason}")
            capture_queue.mark_imported(capture, stamp, keep=bool(lost))
    _expire(git.root, captures)


def _files(capture: Capture) -> list[Path]:
    """A conversation's transcript, and those of its subagents."""
    beside = capture.transcript.parent / capture.transcript.stem / "subagents"
    return [capture.file, *sorted(beside.glob("*.jsonl"))]


def _expire(root: Path, captures: Iterable[Capture]) -> None:
    for capture in captures:
        if capture.is_old and not capture.is_due:
            if capture.ended and not capture.imported:
                reason = f"{capture.transcript} was never found. A conversation without a prompt has no file."
                failures.record(_EVENT, root, reason)
            capture_queue.remove(capture)
