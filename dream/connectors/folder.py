"""A folder as a connector. No symlink is ever followed, so nothing outside it can be reached."""

import contextlib
import os
import posixpath
import stat
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from brain.disk import absolute
from brain.errors import BrainError, NotFoundError, StoreError, UsageError
from brain.settings import settings_file
from dream.connectors.files import LARGEST, GoneError, IsHidden, is_offered, too_large


class Folder:
    """A folder as a connector. Symlinks are never followed, so nothing outside it can be reached."""

    def __init__(self, root: Path, memory: Path, is_hidden: IsHidden) -> None:
        self._root = root
        self._is_hidden = is_hidden
        # The memory is Brain's own output, and the settings file may contain keys.
        self._excluded = (absolute(memory), absolute(settings_file()))

    def check(self) -> None:
        # An unmounted mount point is an empty folder, or has only a hidden marker file.
        if not self._root.is_dir() or not self.entries(""):
            raise NotFoundError(f"{self._root} is missing or empty. Is its disk mounted?")

    def entries(self, folder: str) -> list[str]:
        with _translate_errors(folder):
            target = self._resolve(folder)
            if target.is_file():
                raise UsageError(f"{folder} is a file. Read it.")
            with os.scandir(target) as children:
                return sorted(
                    entry.name + "/" * entry.is_dir()
                    for entry in children
                    if (entry.is_dir(follow_symlinks=False) or entry.is_file(follow_symlinks=False))
                    and is_offered(entry.name)
                    and Path(entry) not in self._excluded
                    and not (entry.is_dir() and self._is_hidden(posixpath.join(folder, entry.name)))
                )

    def contents(self, under: str) -> Iterator[tuple[str, bytes]]:
        with _translate_errors(under):
            is_file = self._resolve(under).is_file()
        if is_file:
            yield under, self.read(under)
            return
        prefix = f"{under}/" if under else ""
        pending = [prefix + name for name in reversed(self.entries(under))]
        while pending:
            path = pending.pop()
            with contextlib.suppress(BrainError):
                if path.endswith("/"):
                    pending += (path + name for name in reversed(self.entries(path)))
                else:
                    yield path, self.read(path)

    def read(self, path: str) -> bytes:
        with _translate_errors(path):
            file = self._resolve(path)
            # Opening a pipe or a device could block forever.
            if not stat.S_ISREG(file.lstat().st_mode):
                raise GoneError(f"{path or 'The top'} is not a file. If it is a folder, list it.")
            with file.open("rb") as opened:
                data = opened.read(LARGEST + 1)
        if len(data) > LARGEST:
            raise too_large(path)
        return data

    def changed(self, path: str) -> datetime:
        with _translate_errors(path):
            return datetime.fromtimestamp(int(self._resolve(path).stat().st_mtime), UTC)

    def _resolve(self, path: str) -> Path:
        target = self._root / path
        if absolute(target) != target:
            raise UsageError(f"{path} is, or leads through, a symlink, and those are not followed.")
        for parent in (target, *target.parents):
            # Compare by inode: a case-insensitive file system accepts other spellings of a name.
            if parent.exists() and any(
                excluded.exists() and parent.samefile(excluded) for excluded in self._excluded
            ):
                raise UsageError(f"{path or self._root} is part of Brain itself, which is not evidence.")
        if self._is_hidden(path if target.is_dir() else posixpath.dirname(path)):
            raise UsageError(f"{path or 'This folder'} belongs to another project, so it is not offered.")
        return target


@contextlib.contextmanager
def _translate_errors(path: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, NotADirectoryError):
        raise GoneError(f"There is no {path}. List its folder to see what there is.") from None
    except OSError as error:
        raise StoreError(f"{path or 'The folder'} cannot be read: {error.strerror}.") from None
