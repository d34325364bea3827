"""What a folder and a repository have in common: which files are offered, and as what text."""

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
_MOST_MATCHES = 50
_MOST_SEARCHED = 64 << 20
_LINE_CHARACTERS = 200


class GoneError(BrainError):
    """The source is there, and has no such file."""


class Files(Protocol):
    def check(self) -> None:
        """Raises unless the source is there to be read."""

    def entries(self, folder: str) -> list[str]:
        """The names in a folder, with `/` after a subfolder's."""

    def contents(self, under: str) -> Iterator[tuple[str, bytes]]:
        """Each readable file at or below a path."""

    def read(self, path: str) -> bytes: ...

    def changed(self, path: str) -> datetime: ...


def is_offered(path: str) -> bool:
    """Not hidden, no key file, and with a name that can be shown and stored as it is."""
    parts = path.split("/")
    if any(part.startswith(".") or _KEY_FILE.fullmatch(part) for part in parts):
        return False
    return not re.search(r"[\n\t\\]", path) and redact(clean(path)) == path


def inside(path: str) -> str:
    """A path that a model gave, in its one spelling. The empty path is the top."""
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
    """Lines that hold the text. They are matched once redacted, so that no secret can be spelt out."""
    needle, searched = wanted.casefold(), 0
    if not needle.strip():
        raise UsageError("Give the text to look for.")
    found: list[str] = []
    for path, data in contents:
        found += _matches(path, data, needle)
        searched += len(data)
        if len(found) > _MOST_MATCHES or searched > _MOST_SEARCHED:
            more = f"The search stopped at {path}. Give a narrower `path` or a longer `text` for the rest."
            return "\n".join((*found[:_MOST_MATCHES], more))
    return "\n".join((*found, f"{counted(len(found), 'line')} found. To cite one, read its file."))


def _matches(path: str, data: bytes, needle: str) -> list[str]:
    try:
        text = text_of(path, data)
    except FormatError:
        return []
    lines = safe_text(text).split("\n") if needle in text.casefold() else []
    return [
        f"{path}: {excerpt(line, needle, _LINE_CHARACTERS)}" for line in lines if needle in line.casefold()
    ]
