"""Importing the conversations that hooks have queued."""

from collections.abc import Iterable
from pathlib import Path

from brain.errors import BrainError, StoreError
from brain.ops.erasure import finish_if_pending
from brain.progress import Progress
from brain.settings import Settings
from brain.store import capture_queue, failures
from brain.store.capture_queue import Capture
from brain.store.git import Git

_EVENT = "capture"


def drain(git: Git, progress: Progress) -> None:
    """Import the queued conversations that are due, in one commit. Call without the writer's lock.

    A failure is logged and stays queued. It never blocks the write that the caller is about to make.
    """
    finish_if_pending(git, progress)
    try:
        _drain(git, progress)
        capture_queue.clear_outbox(git.root, abandoned_only=True)
    except (BrainError, OSError) as error:
        failures.record(_EVENT, git.root, f"The queue could not be imported, and is kept: {error}")


def is_locked(git: Git) -> bool:
    """Whether a write would have to wait, or could not start."""
    from brain.store.transaction import transaction

    try:
        with transaction(git, wait=0):
            return False
    except StoreError:
        return True


def _drain(git: Git, progress: Progress) -> None:
    captures = capture_queue.list_all(git.root)
    # Take stamps before reading, so that anything the host appends meanwhile makes the capture due again.
    if due := {capture: capture.stamp for capture in captures if capture.is_due}:
        from brain.ops.importing.batch import import_files
        from brain.ops.importing.filtering import Exclusions

        # Check exclusions here: the import would not recognise the queue's link to an excluded file.
        is_excluded = Exclusions.load().excludes_file
        files = {capture: [] if is_excluded(capture.transcript) else _files(capture) for capture in due}
        paths = [file for group in files.values() for file in group]
        hook_checkouts = {capture.folder: capture.checkout for capture in due if capture.checkout}
        result = import_files(
            git, paths, Settings.load().number("import.tool_chars"), progress, hook_checkouts=hook_checkouts
        )
        for capture, stamp in due.items():
            lost = [skipped for skipped in result.skipped if Path(skipped.path) in files[capture]]
            # The link has the stamp of a log that vanished, so marking it would mark the unread link too.
            vanished = bool(lost) and not files[capture][0].exists()
            if lost and not (vanished and capture.is_due):
                failures.record(_EVENT, git.root, f"{lost[0].path}: {lost[0].reason}")
            if not vanished:
                capture_queue.mark_imported(capture, stamp, keep=bool(lost))
    _expire(git.root, captures)


def _files(capture: Capture) -> list[Path]:
    """Return a conversation's transcript and those of its subagents."""
    beside = capture.transcript.parent / capture.transcript.stem / "subagents"
    return [capture.file, *sorted(beside.glob("*.jsonl"))]


def _expire(root: Path, captures: Iterable[Capture]) -> None:
    for capture in captures:
        if capture.is_old and not capture.is_due:
            if capture.ended and not capture.imported:
                reason = f"{capture.transcript} was never found. A conversation without a prompt has no file."
                failures.record(_EVENT, root, reason)
            capture_queue.remove(capture)
