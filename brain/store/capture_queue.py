"""The queue of transcripts that host hooks have asked Brain to import.

A request names a transcript file and contains none of its text. Requests are stored in `.git`, because
`.brain` may be deleted at any time. A request stays after its import, because the host may still be writing
the transcript: it becomes due again whenever the file changes. Hosts delete old transcripts, so a due
transcript is preserved by a hard link. The link is in the user's state folder, because a raw transcript may
contain secrets and must never be inside a memory.

A host's own log is never deleted. A hand-over file, which Brain's plugin wrote in the outbox, is: the plugin
cannot delete it if the host is killed.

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
from brain.store.paths import git_folder, outbox_folder, state_folder

if TYPE_CHECKING:
    from brain.formats.tombstones import TombstoneFilter

_QUEUE = "brain-captures"
_IMPORTER = "importer"
_UUID_CHARACTERS = 36
_MAX_AGE_SECONDS = 7 * 86400
# The plugin gives its hook 10 s, and then deletes the file.
_HAND_OVER_SECONDS = 60


class Capture(NamedTuple):
    """One request to import a transcript."""

    request: Path
    transcript: Path
    link: Path
    """The hard link, or copy, that preserves the transcript."""
    folder: str
    """The conversation's working directory, if the host reported one."""
    queued: float
    ended: bool
    """False if the conversation has only just started, when its transcript may not exist yet."""
    checkout: Checkout | None = None
    """The Git checkout in `folder` when queued. A worktree is often removed before the import."""

    @property
    def file(self) -> Path:
        """The transcript, or the preserved link if the host has deleted the original."""
        return self.transcript if _stamp(self.transcript) or not _stamp(self.link) else self.link

    @property
    def stamp(self) -> str:
        """The file's size and modification time; empty if the file is missing."""
        return _stamp(self.transcript) or _stamp(self.link)

    @property
    def is_hand_over(self) -> bool:
        # The hook may have had another state folder than this process. The link is in the hook's.
        beside_link = self.link.parent.parent.parent.parent.joinpath(*outbox_folder().parts[-2:])
        return self.transcript.parent in (outbox_folder(), beside_link)

    @property
    def imported(self) -> str:
        """The file's stamp at its last import; empty if it was never imported."""
        try:
            return self.request.with_suffix(".done").read_text(encoding="ascii", errors="replace")
        except OSError:
            return ""

    @property
    def is_due(self) -> bool:
        return self.stamp not in ("", self.imported)

    @property
    def is_old(self) -> bool:
        return time.time() - self.queued > _MAX_AGE_SECONDS


def add(
    root: Path, transcript: Path, folder: str = "", *, ended: bool = True, checkout: Checkout | None = None
) -> None:
    """Queue a transcript, unless its session was forgotten. Takes no lock, and syncs to disk."""
    if _is_forgotten(root, transcript):
        return
    key = short_hash(f"{root}\n{transcript}", 16)
    link = state_folder() / "captures" / key / transcript.name
    request = git_folder(root) / _QUEUE / f"{key}.json"
    request.parent.mkdir(mode=0o700, exist_ok=True)
    fields = {"transcript": str(transcript), "kept": str(link), "folder": folder, "ended": ended}
    write_atomically(request, json.dumps(fields | {"queued": time.time(), "checkout": checkout}).encode())
    if (capture := _read_request(request)) and capture.is_due and capture.file == transcript:
        _preserve(transcript, link)


def is_tombstoned(tombstones: "TombstoneFilter", transcript: Path) -> bool:
    """Hosts name a transcript by its session id. Codex puts a date before the id."""
    return tombstones.blocks_id(transcript.stem) or tombstones.blocks_id(transcript.stem[-_UUID_CHARACTERS:])


def _is_forgotten(root: Path, transcript: Path) -> bool:
    # Most deletion logs name no session: avoid loading the parser for those.
    with contextlib.suppress(OSError, ValueError):
        if b"session=" in (root / DELETIONS).read_bytes():
            from brain.formats.tombstones import read_tombstones

            return is_tombstoned(read_tombstones(root), transcript)
    return False


def _preserve(transcript: Path, link: Path) -> None:
    make_private_folder(link.parent)
    scratch = link.with_name(f"{os.getpid()}.tmp")
    try:
        try:
            os.link(transcript.resolve(), scratch)
        except OSError:
            import shutil

            shutil.copy2(transcript, scratch)
        scratch.replace(link)
    finally:
        # Renaming a hard link over another link to the same file leaves both names.
        scratch.unlink(missing_ok=True)


def list_all(root: Path) -> list[Capture]:
    """Oldest first, so that a conversation is imported before its forks."""
    captures = (_read_request(request) for request in (git_folder(root) / _QUEUE).glob("*.json"))
    return sorted(filter(None, captures), key=lambda capture: capture.queued)


def list_due(root: Path) -> list[Capture]:
    return [capture for capture in list_all(root) if capture.is_due]


def mark_imported(capture: Capture, stamp: str, *, keep: bool = False) -> None:
    """Record that the file was imported at `stamp`, and delete the preserved link unless `keep`."""
    write_atomically(capture.request.with_suffix(".done"), stamp.encode())
    if not keep and not capture.is_due:
        release_link(capture)


def last_importer(root: Path) -> str:
    """The version of the importer that has read every imported transcript in the queue, if one has."""
    try:
        return (git_folder(root) / _QUEUE / _IMPORTER).read_text(encoding="ascii", errors="replace")
    except OSError:
        return ""


def record_importer(root: Path, version: str) -> None:
    write_atomically(git_folder(root) / _QUEUE / _IMPORTER, version.encode(), sync=False)


def remove(capture: Capture) -> None:
    release_link(capture)
    capture.request.unlink(missing_ok=True)
    capture.request.with_suffix(".done").unlink(missing_ok=True)


def drop_damaged(root: Path) -> None:
    for file in (git_folder(root) / _QUEUE).glob("*.damaged"):
        file.unlink(missing_ok=True)


def release_link(capture: Capture) -> None:
    """Delete the link that preserves the transcript, and the transcript if it is a hand-over file."""
    if capture.is_hand_over:
        capture.transcript.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        capture.link.unlink(missing_ok=True)
        capture.link.parent.rmdir()


def clear_outbox(root: Path, *, abandoned_only: bool) -> None:
    """Delete hand-over files, queued or not. One that is due stays due, through its link."""
    queued = {capture.transcript: capture for capture in list_all(root) if capture.is_hand_over}
    for file in {*queued, *outbox_folder().glob("*.json")}:
        with contextlib.suppress(FileNotFoundError):
            status = file.stat()
            if abandoned_only and time.time() - status.st_mtime < _HAND_OVER_SECONDS:
                continue
            capture = queued.get(file)
            if capture and capture.is_due:
                _preserve(file, capture.link)
            file.unlink()
            # A second link means that another memory has queued it.
            if abandoned_only and not capture and status.st_nlink == 1:
                reason = f"{file} was never queued, and was deleted."
                failures.record(
                    "capture", root, f"{reason} Import what `opencode export {file.stem}` prints."
                )


def _read_request(request: Path) -> Capture | None:
    """Parse a request file. A damaged file is renamed to `*.damaged` and logged as a failure."""
    try:
        fields = json.loads(request.read_bytes())
        transcript, link = Path(fields["transcript"]), Path(fields["kept"])
        capture = Capture(
            request, transcript, link, str(fields["folder"]), float(fields["queued"]), bool(fields["ended"])
        )
        if stored_checkout := fields.get("checkout"):
            root, folders, *rest = stored_checkout
            checkout = Checkout(str(root), tuple(map(str, folders)), *map(str, rest))
            capture = capture._replace(checkout=checkout)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError):
        capture = None
    # The link is deleted later, so reject a request whose link points outside its own folder.
    if capture and capture.link.parent.parts[-2:] == ("captures", request.stem):
        return capture
    with contextlib.suppress(OSError):
        request.replace(renamed := request.with_suffix(".damaged"))
        failures.record("capture", None, f"An import request was damaged, and was renamed to {renamed}.")
    return None


def _stamp(file: Path) -> str:
    try:
        status = file.stat()
    except (OSError, ValueError):
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"
