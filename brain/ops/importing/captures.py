"""Importing the conversations that hooks have queued."""

import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from brain.errors import BrainError, StoreError
from brain.ops.erasure import finish_if_pending
from brain.progress import Progress
from brain.settings import Settings
from brain.store import capture_queue, failures
from brain.store.capture_queue import Capture
from brain.store.git import Git

if TYPE_CHECKING:
    from brain.ops.importing.filtering import Exclusions
    from brain.results import ImportResult

_EVENT = "capture"


def drain(git: Git, progress: Progress, *, importer: str | None = None) -> None:
    """Import the queued conversations that are due, in one commit. Call without the writer's lock.

    A failure is logged and stays queued. It never blocks the write that the caller is about to make.
    If `importer` is not the version that last ran, the conversations already imported are read again too.
    """
    finish_if_pending(git, progress)
    try:
        _drain(git, progress, importer)
        capture_queue.clear_outbox(git.root, abandoned_only=True)
    except (BrainError, OSError) as error:
        failures.record(_EVENT, git.root, f"The queue could not be imported, and is kept: {error}")


def import_due_into(copy: Git, git: Git, importer: str, exclusions: "Exclusions", progress: Progress) -> None:
    """Do to a copy of the memory what `drain` would do to the memory, and leave the queue as it is."""
    with contextlib.suppress(BrainError, OSError):
        _reread(copy, git, importer, exclusions, progress)
        if due := capture_queue.list_due(git.root):
            _import(copy, due, exclusions, progress)


def _reread(
    target: Git, git: Git, importer: str, exclusions: "Exclusions | None", progress: Progress
) -> bool:
    """Update the sessions that another importer captured. Return whether there may have been any."""
    captures = capture_queue.list_all(git.root)
    if not captures or capture_queue.last_importer(git.root) == importer:
        return False
    # A session that is no longer stored was undone or deleted, and must not come back.
    if done := [capture for capture in captures if capture.stamp and not capture.is_due]:
        _import(target, done, exclusions, progress, add=False)
    return True


def _import(
    git: Git,
    captures: Sequence[Capture],
    exclusions: "Exclusions | None",
    progress: Progress,
    *,
    add: bool = True,
) -> tuple[dict[Capture, list[Path]], "ImportResult"]:
    """Return each capture's files, and the result of importing them."""
    from brain.ops.importing.batch import import_files
    from brain.ops.importing.filtering import Exclusions

    # Check exclusions here: the import would not recognise the queue's link to an excluded file.
    exclusions = exclusions or Exclusions.load()
    files = {
        capture: [] if exclusions.excludes_file(capture.transcript) else _files(capture)
        for capture in captures
    }
    paths = [file for group in files.values() for file in group]
    checkouts = {capture.folder: capture.checkout for capture in captures if capture.checkout}
    chars = Settings.load().number("import.tool_chars")
    return files, import_files(
        git,
        paths,
        chars,
        progress,
        hook_checkouts=checkouts,
        exclusions=exclusions,
        add=add,
        resume=True,
        by_hook=True,
    )


def is_locked(git: Git) -> bool:
    """Whether a write would have to wait, or could not start."""
    from brain.store.transaction import transaction

    try:
        with transaction(git, wait=0):
            return False
    except StoreError:
        return True


def _drain(git: Git, progress: Progress, importer: str | None) -> None:
    if importer:
        try:
            if _reread(git, git, importer, None, progress):
                capture_queue.record_importer(git.root, importer)
        except BrainError as error:
            failures.record(_EVENT, git.root, f"Earlier conversations could not be read again: {error}")
    captures = capture_queue.list_all(git.root)
    # Take stamps before reading, so that anything the host appends meanwhile makes the capture due again.
    if due := {capture: capture.stamp for capture in captures if capture.is_due}:
        files, result = _import(git, list(due), None, progress)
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
