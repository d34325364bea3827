"""Transcripts that a host's hook has asked Brain to import.

A request names a file and holds none of its text. It lies in `.git`, as `.brain` may be deleted at any time.
It outlasts its import, since a transcript can lag behind the hook: whenever the file differs from what was
imported, the request is due again. Hosts delete old transcripts, so a due one is also kept by a hard link,
in the user's state folder: a raw transcript may hold secrets, which must never lie inside a memory.

Hooks import this module, so it must stay quick to load.
"""

import contextlib
import json
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from brain.disk import make_private_folder, write_atomically
from brain.formats.layout import DELETIONS, short_hash
from brain.formats.projects import Checkout
from brain.store import failures
from brain.store.paths import git_folder, state_folder

if TYPE_CHECKING:
    from brain.formats.tombstones import TombstoneFilter

_QUEUE = "brain-captures"
_UUID_CHARACTERS = 36
_FOLLOWED_SECONDS = 7 * 86400


class Capture(NamedTuple):
    request: Path
    transcript: Path
    kept: Path
    folder: str
    """Where the conversation took place, if the host said."""
    queued: float
    ended: bool
    """False while the conversation has only begun, so that its file need not exist."""
    checkout: Checkout | None = None
    """What was in the folder then. A worktree is often removed before the import."""

    @property
    def file(self) -> Path:
        """Where its text is now."""
        return self.transcript if _stamp(self.transcript) or not _stamp(self.kept) else self.kept

    @property
    def stamp(self) -> str:
        """Changes when the file does. Empty if there is none."""
        return _stamp(self.file)

    @property
    def imported(self) -> str:
        """The stamp that it was last imported with, if it was."""
        try:
            return self.request.with_suffix(".done").read_text(encoding="ascii", errors="replace")
        except OSError:
            return ""

    @property
    def is_due(self) -> bool:
        return self.stamp not in ("", self.imported)

    @property
    def is_old(self) -> bool:
        return time.time() - self.queued > _FOLLOWED_SECONDS


def add(
    root: Path, transcript: Path, folder: str = "", *, ended: bool = True, checkout: Checkout | None = None
) -> None:
    """Takes no lock. The request is on the disk when this returns. A forgotten session gets none."""
    if _is_forgotten(root, transcript):
        return
    key = short_hash(f"{root}\n{transcript}", 16)
    kept = state_folder() / "captures" / key / transcript.name
    request = git_folder(root) / _QUEUE / f"{key}.json"
    request.parent.mkdir(mode=0o700, exist_ok=True)
    fields = {"transcript": str(transcript), "kept": str(kept), "folder": folder, "ended": ended}
    write_atomically(request, json.dumps(fields | {"queued": time.time(), "checkout": checkout}).encode())
    if (capture := _read(request)) and capture.is_due and capture.file == transcript:
        _keep(transcript, kept)


def is_tombstoned(barrier: "TombstoneFilter", transcript: Path) -> bool:
    """A host names the file by the session's id. Codex puts a date before it."""
    return barrier.bars_id(transcript.stem) or barrier.bars_id(transcript.stem[-_UUID_CHARACTERS:])


def _is_forgotten(root: Path, transcript: Path) -> bool:
    # Most logs forget no session, and then no parser need be loaded.
    with contextlib.suppress(OSError, ValueError):
        if b"session=" in (root / DELETIONS).read_bytes():
            from brain.store.deletion_log import read_tombstones

            return is_tombstoned(read_tombstones(root), transcript)
    return False


def _keep(transcript: Path, kept: Path) -> None:
    make_private_folder(kept.parent)
    scratch = kept.with_name(f"{os.getpid()}.tmp")
    try:
        try:
            os.link(transcript.resolve(), scratch)
        except OSError:
            import shutil

            shutil.copy2(transcript, scratch)
        scratch.replace(kept)
    finally:
        # Renaming one link of a file over another leaves both.
        scratch.unlink(missing_ok=True)


def list_all(root: Path) -> list[Capture]:
    """Oldest first, so that a conversation is imported before its forks."""
    found = (_read(request) for request in (git_folder(root) / _QUEUE).glob("*.json"))
    return sorted(filter(None, found), key=lambda capture: capture.queued)


def list_due(root: Path) -> list[Capture]:
    return [capture for capture in list_all(root) if capture.is_due]


def mark_imported(capture: Capture, stamp: str, *, keep: bool = False) -> None:
    """Note that the file was imported as it stood at `stamp`, and drop the link unless told to `keep`."""
    write_atomically(capture.request.with_suffix(".done"), stamp.encode())
    if not keep and not capture.is_due:
        release_link(capture)


def remove(capture: Capture) -> None:
    release_link(capture)
    capture.request.unlink(missing_ok=True)
    capture.request.with_suffix(".done").unlink(missing_ok=True)


def drop_damaged(root: Path) -> None:
    for file in (git_folder(root) / _QUEUE).glob("*.damaged"):
        file.unlink(missing_ok=True)


def release_link(capture: Capture) -> None:
    """Drop the link that keeps the transcript."""
    with contextlib.suppress(OSError):
        capture.kept.unlink(missing_ok=True)
        capture.kept.parent.rmdir()


def _read(request: Path) -> Capture | None:
    try:
        fields = json.loads(request.read_bytes())
        transcript, kept = Path(fields["transcript"]), Path(fields["kept"])
        capture = Capture(
            request, transcript, kept, str(fields["folder"]), float(fields["queued"]), bool(fields["ended"])
        )
        if seen := fields.get("checkout"):
            root, folders, *rest = seen
            checkout = Checkout(str(root), tuple(map(str, folders)), *map(str, rest))
            capture = capture._replace(checkout=checkout)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError):
        capture = None
    # The link is deleted later, so a request must not be able to name just any file as one.
    if capture and capture.kept.parent.parts[-2:] == ("captures", request.stem):
        return capture
    with contextlib.suppress(OSError):
        request.replace(aside := request.with_suffix(".damaged"))
        failures.record("capture", None, f"A request was damaged, and is set aside as {aside}.")
    return None


def _stamp(file: Path) -> str:
    try:
        status = file.stat()
    except (OSError, ValueError):
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"
