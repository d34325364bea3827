"""Reads a connector's files: which ones are offered, how they are searched, and the folder connector."""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Protocol

from brain.errors import BrainError, FormatError, UsageError
from brain.ops.sanitizing import safe_text
from brain.text.decoding import clean, decode
from brain.text.secrets import redact
from brain.text.words import counted, excerpt

LARGEST = 1 << 20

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


class GoneError(BrainError):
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


def inside(path: str) -> str:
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
