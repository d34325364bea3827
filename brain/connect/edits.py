"""Preview planned edits to a host's files, and apply them atomically."""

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
    """Maps the old text to the new. Empty text means no file. Raises ValueError for malformed text."""
    before_write: Callable[[], None] = lambda: None

    def texts(self) -> tuple[str, str]:
        """The file's current text, and its text after the edit."""
        old = _read_with_bom(self.file)
        try:
            new = self.change(old.removeprefix(_BOM))
        except ValueError as error:
            raise FormatError(f"{self.file} cannot be read: {error}. Fix it; nothing was changed.") from None
        return old, _BOM + new if new and old.startswith(_BOM) else new


@dataclass(frozen=True, slots=True)
class Change:
    """The preview of one edit."""

    file: str
    what: str
    action: str
    """`create`, `edit` or `delete`."""
    diff: str


def read_settings(file: Path) -> str:
    """The file's text without a byte order mark, or empty text if there is no file."""
    return _read_with_bom(file).removeprefix(_BOM)


def _read_with_bom(file: Path) -> str:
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
    """The changed lines without context, since neighbouring lines may hold keys."""
    before, after = old.splitlines(), new.splitlines()
    if len(before) == 1 and len(old) > 2 and new:
        start = len(os.path.commonprefix([old, new]))  # noqa: RUF071
        end = len(os.path.commonprefix([old[start:][::-1], new[start:][::-1]]))  # noqa: RUF071
        before, after = (text[start : len(text) - end].splitlines() for text in (old, new))
    # Ignore lines that only gain or lose a trailing comma.
    stripped = [[line.rstrip(",") for line in lines] for lines in (before, after)]
    shown: list[str] = []
    matcher = difflib.SequenceMatcher(None, stripped[0], stripped[1])
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            shown += (f"- {line}" for line in before[old_start:old_end])
            shown += (f"+ {line}" for line in after[new_start:new_end])
    return "\n".join(shown)


def apply(edits: Sequence[Edit]) -> None:
    """Recompute and write each edit: a running host may have rewritten its files since the preview."""
    changed = [edit for edit in edits if len(set(edit.texts())) > 1]
    for edit in changed:
        target = absolute(edit.file)
        nearest = next(folder for folder in target.parents if folder.exists())
        if not os.access(nearest, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
            raise StoreError(f"{target} is read-only, so nothing was changed. --dry-run shows what to add.")
    for edit in changed:
        edit.before_write()
        _write(edit.file, edit.texts()[1])


def _write(file: Path, text: str) -> None:
    if not text and not file.is_symlink():
        file.unlink(missing_ok=True)
        if file.name == "SKILL.md":
            with contextlib.suppress(OSError):
                file.parent.rmdir()
        return
    # Write through a symlink, such as one into a dotfiles repository. Unlike `write_atomically`, keep
    # the file's owner and mode.
    target = absolute(file)
    make_private_folder(target.parent)
    descriptor, name = tempfile.mkstemp(".tmp", f".{target.name}.", target.parent)
    temporary = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(text.encode())
            stream.flush()
            os.fsync(descriptor)
        if target.exists():
            status = target.stat()
            if hasattr(os, "chown"):
                with contextlib.suppress(OSError):
                    os.chown(temporary, status.st_uid, status.st_gid)
            temporary.chmod(stat.S_IMODE(status.st_mode))
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
