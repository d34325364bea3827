"""Planned changes to a host's files, and writing them safely."""

import contextlib
import difflib
import os
import stat
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from brain.disk import absolute, make_private_folder
from brain.errors import FormatError, StoreError

_BOM = "\ufeff"


@dataclass(frozen=True, slots=True)
class Edit:
    file: Path
    what: str
    change: Callable[[str], str]
    """From the file's text to its new text; no file is empty text. Raises ValueError if it is unreadable."""
    before: Callable[[], None] = lambda: None
    """Called when the file is about to be written."""

    def texts(self) -> tuple[str, str]:
        """The file as it is now, and as it would be."""
        old = _whole(self.file)
        try:
            new = self.change(old.removeprefix(_BOM))
        except ValueError as error:
            raise FormatError(f"{self.file} cannot be read: {error}. Mend it; nothing was changed.") from None
        return old, _BOM + new if new and old.startswith(_BOM) else new


@dataclass(frozen=True, slots=True)
class Change:
    file: str
    what: str
    action: str
    """`create`, `edit` or `delete`."""
    diff: str


def read(file: Path) -> str:
    return _whole(file).removeprefix(_BOM)


def _whole(file: Path) -> str:
    try:
        return file.read_bytes().decode()
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise FormatError(f"{file} is not UTF-8. Save it as UTF-8; nothing was changed.") from None


def preview(edits: Sequence[Edit]) -> list[Change]:
    changes = []
    for edit in edits:
        old, new = edit.texts()
        if old != new:
            action = "edit" if new else "delete"
            if not edit.file.exists():
                action = "create"
            changes.append(Change(str(edit.file), edit.what, action, _diff(old, new)))
    return changes


def _diff(old: str, new: str) -> str:
    """Only what differs: these files hold keys, which neighbouring lines could show."""
    before, after = old.splitlines(), new.splitlines()
    if len(before) == 1 and len(old) > 2 and new:
        start = len(os.path.commonprefix([old, new]))  # noqa: RUF071
        end = len(os.path.commonprefix([old[start:][::-1], new[start:][::-1]]))  # noqa: RUF071
        before, after = (text[start : len(text) - end].splitlines() for text in (old, new))
    # A line that only gains or loses its comma is not worth showing either.
    bare = [[line.rstrip(",") for line in lines] for lines in (before, after)]
    shown: list[str] = []
    matcher = difflib.SequenceMatcher(None, bare[0], bare[1])
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            shown += (f"- {line}" for line in before[old_start:old_end])
            shown += (f"+ {line}" for line in after[new_start:new_end])
    return "\n".join(shown)


def apply(edits: Sequence[Edit]) -> None:
    """Each change is worked out again first: a running host rewrites its files while the user decides."""
    changed = [edit for edit in edits if len(set(edit.texts())) > 1]
    for edit in changed:
        target = absolute(edit.file)
        nearest = next(each for each in (target.parent, *target.parents) if each.exists())
        if not os.access(nearest, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
            raise StoreError(f"{target} is read-only, so nothing was changed. --dry-run shows what to add.")
    for edit in changed:
        edit.before()
        _write(edit.file, edit.texts()[1])


def _write(file: Path, text: str) -> None:
    if not text and not file.is_symlink():
        file.unlink(missing_ok=True)
        if file.name == "SKILL.md":
            with contextlib.suppress(OSError):
                file.parent.rmdir()
        return
    # A link into a repository of dotfiles stays a link. The file keeps its owner and mode, which
    # `write_atomically` would not.
    target = absolute(file)
    make_private_folder(target.parent)
    descriptor, name = tempfile.mkstemp(".tmp", f".{target.name}.", target.parent)
    scratch = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(text.encode())
            stream.flush()
            os.fsync(descriptor)
        if target.exists():
            held = target.stat()
            if hasattr(os, "chown"):
                with contextlib.suppress(OSError):
                    os.chown(scratch, held.st_uid, held.st_gid)
            scratch.chmod(stat.S_IMODE(held.st_mode))
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
