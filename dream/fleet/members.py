"""Reads a fleet's list of memories, and stores the coordinator's state for each between runs."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from brain.disk import absolute, write_atomically
from brain.errors import UsageError
from brain.store import remote
from brain.store.paths import state_folder
from sandbox.providers import ledger_path

# Git's rule for a URL: a colon before any slash, unless it follows a drive letter.
_URL = re.compile(r"[^/\\]{2,}:")
_USER_AND_PASSWORD = re.compile(r"^[^/]*:[^/]*@")


def read_list(file: Path) -> list[str]:
    """Read one address per line. Relative paths start at the list's folder, and `#` starts a comment line."""
    try:
        lines = [line.strip() for line in file.read_text(encoding="utf-8-sig").split("\n")]
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not text in UTF-8"
        raise UsageError(
            f"The fleet's list {remote.without_credentials(str(file))} cannot be read: {cause}."
        ) from None
    return [
        line if _URL.match(line) or line.startswith("~") else str(file.parent / line)
        for line in lines
        if line and not line.startswith("#")
    ]


@dataclass(frozen=True, slots=True)
class SavedState:
    """The state that a clone's `.brain` would have kept. Without it, each run would redo old work."""

    set_aside: list[str] = field(default_factory=list)
    oriented: str = ""
    """The commits that Dream has examined, as `dream.brief.read_examined` gives them."""


@dataclass(frozen=True, slots=True)
class Member:
    """One memory of a fleet."""

    address: str = field(repr=False)
    in_place: bool
    """True for a folder with a work tree: Git refuses a push to a checked-out branch."""

    @property
    def name(self) -> str:
        return (
            _USER_AND_PASSWORD.sub("", self.address)
            if "://" not in self.address
            else _without_user(self.address)
        )

    @property
    def key(self) -> str:
        """A hash that survives a change of password. Over SSH, the user name is part of the location."""
        location = self.address if self.address.startswith("ssh://") else self.name
        return hashlib.sha256(location.rstrip("/").encode(errors="replace")).hexdigest()[:24]

    def scrubbed(self, text: str) -> str:
        text = text.replace(self.address, self.name)
        if match := re.match(r"(?:[^/]*://|(?!.*://))[^/:]*:(.+)@", self.address):
            text = text.replace(match[1], "***")
        return remote.without_credentials(text)

    def ledger_file(self) -> Path:
        root = Path(self.address)
        return ledger_path(root) if self.in_place else self._state_file("spent")

    def load_state(self) -> SavedState:
        with contextlib.suppress(OSError, ValueError, TypeError):
            return SavedState(**json.loads(self._state_file("notes").read_bytes()))
        return SavedState()

    def save_state(self, state: SavedState) -> None:
        file = self._state_file("notes")
        if state != self.load_state():
            # Losing the state costs one more attempt, so it must not fail a Dream that has landed.
            with contextlib.suppress(OSError):
                write_atomically(file, json.dumps(asdict(state)).encode())

    def _state_file(self, kind: str) -> Path:
        folder = state_folder() / "fleet"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder / f"{self.key}-{kind}.json"


def _without_user(url: str) -> str:
    return re.sub(r"(?<=://).*@", "", url)


def members(addresses: Iterable[str]) -> list[Member]:
    """One member for each distinct memory, in the order given."""
    by_key: dict[str, Member] = {}
    for address in addresses:
        if _URL.match(address) or "\0" in address:
            member = Member(address, in_place=False)
        else:
            path = absolute(address)
            member = Member(str(path), in_place=os.path.lexists(path / ".git"))
        by_key.setdefault(member.key, member)
    if not by_key:
        raise UsageError("The fleet has no memories. List a path or a Git URL on each line.")
    return list(by_key.values())
