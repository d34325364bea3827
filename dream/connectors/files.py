"""Reads a connector's files: which ones are offered, how they are searched, and the folder connector."""

import contextlib
import os
import posixpath
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

from brain.disk import absolute
from brain.errors import BrainError, FormatError, NotFoundError, StoreError, UsageError
from brain.ops.sanitize import safe_text
from brain.settings import settings_file
from brain.text.decoding import clean, decode
from brain.text.secrets import redact
from brain.text.words import counted, excerpt

MAX_FILE_BYTES = 1 << 20

IsHidden = Callable[[str], bool]
"""Whether a path, relative to the connector's top, belongs to another project."""

_KEY_FILE = re.compile(
    r"id_(?:rsa|dsa|ecdsa|ed25519).*|ssh_host_.*_key|_netrc|htpasswd|kubeconfig|credentials|secrets?"
    r"|.*\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|gpg|asc|env|ovpn|tfvars|tfstate(?:\.backup)?)"
    r"|(?:.*[._-])?(?:credentials?|secrets?|service[_-]?account)(?:[._-].*)?\.(?:json|ya?ml|toml|ini|csv|xml)",
    re.IGNORECASE,
)
_MAX_MATCHES = 50
_MAX_SEARCHED_BYTES = 64 << 20
_LINE_CHARACTERS = 200


class MissingFileError(BrainError):
    """The source is available, but has no such file."""


class Files(Protocol):
    """A folder or a repository."""

    def check(self) -> None:
        """Raise unless the source is available."""

    def entries(self, folder: str) -> list[str]:
        """The names in a folder, with `/` after each subfolder."""

    def contents(self, under: str) -> Iterator[tuple[str, bytes]]:
        """The path and data of each readable file at or below a path."""

    def read(self, path: str) -> bytes: ...

    def changed(self, path: str) -> datetime: ...


def is_offered(path: str) -> bool:
    """False for hidden files, key files, and names that cannot be shown and stored unchanged."""
    parts = path.split("/")
    if any(part.startswith(".") or _KEY_FILE.fullmatch(part) for part in parts):
        return False
    return not re.search(r"[\n\t\\]", path) and redact(clean(path)) == path


def normalize_path(path: str) -> str:
    """Normalise a path from a model, and raise if it is not offered. The empty path is the top folder."""
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if ".." in parts or (parts and (path.startswith("/") or re.match(r"[A-Za-z]:", path))):
        raise UsageError(f"{path!r} leaves the connector. Give a path relative to its top, without `..`.")
    if not is_offered("/".join(parts)):
        raise UsageError(f"{path!r} is not offered: hidden files and key files are never read.")
    return "/".join(parts)


def too_large(path: str) -> FormatError:
    return FormatError(f"{path} is over 1 MB, which is more than a connector reads.")


def text_of(path: str, data: bytes) -> str:
    try:
        text = decode(data)
    except FormatError as error:
        raise FormatError(f"{path} cannot be read as text: {error}.") from None
    if "\0" in text:
        raise FormatError(f"{path} is not a text file.")
    return text


def grep(contents: Iterable[tuple[str, bytes]], wanted: str) -> str:
    """The lines that contain the text. Lines are redacted first, so a search cannot spell out a secret."""
    needle, searched = wanted.casefold(), 0
    if not needle.strip():
        raise UsageError("Give the text to look for.")
    lines: list[str] = []
    for path, data in contents:
        lines += _matches(path, data, needle)
        searched += len(data)
        if len(lines) > _MAX_MATCHES or searched > _MAX_SEARCHED_BYTES:
            more = f"The search stopped at {path}. Give a narrower `path` or a longer `text` for the rest."
            return "\n".join((*lines[:_MAX_MATCHES], more))
    return "\n".join((*lines, f"{counted(len(lines), 'line')} found. To cite one, read its file."))


def _matches(path: str, data: bytes, needle: str) -> list[str]:
    try:
        text = text_of(path, data)
    except FormatError:
        return []
    lines = safe_text(text).split("\n") if needle in text.casefold() else []
    return [
        f"{path}: {excerpt(line, needle, _LINE_CHARACTERS)}" for line in lines if needle in line.casefold()
    ]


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
                raise MissingFileError(f"{path or 'The top'} is not a file. If it is a folder, list it.")
            with file.open("rb") as opened:
                data = opened.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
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
        raise MissingFileError(f"There is no {path}. List its folder to see what there is.") from None
    except OSError as error:
        raise StoreError(f"{path or 'The folder'} cannot be read: {error.strerror}.") from None
