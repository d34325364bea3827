"""The memories of a fleet, and what the coordinator keeps for each between runs."""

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

# As Git tells them apart: a colon before any slash, unless it follows a drive's letter.
_URL = re.compile(r"[^/\\]{2,}:")
_USER_AND_PASSWORD = re.compile(r"^[^/]*:[^/]*@")


def read_list(file: Path) -> list[str]:
    """One a line. A relative path counts from the list's folder, and `#` starts a line of comment."""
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
class Notes:
    """What `.brain` would have kept, had the clone stayed. Without it, the same work is paid for nightly."""

    set_aside: list[str] = field(default_factory=list)
    oriented: str = ""


@dataclass(frozen=True, slots=True)
class Member:
    address: str = field(repr=False)
    in_place: bool
    """A folder with files of its own is dreamt where it is: Git takes no push to a checked-out branch."""

    @property
    def name(self) -> str:
        return _USER_AND_PASSWORD.sub("", self.address) if "://" not in self.address else _bare(self.address)

    @property
    def key(self) -> str:
        """The same for a URL whose password has changed. Over SSH, a user's name is part of the place."""
        place = self.address if self.address.startswith("ssh://") else self.name
        return hashlib.sha256(place.rstrip("/").encode(errors="replace")).hexdigest()[:24]

    def scrubbed(self, text: str) -> str:
        text = text.replace(self.address, self.name)
        if found := re.match(r"(?:[^/]*://|(?!.*://))[^/:]*:(.+)@", self.address):
            text = text.replace(found[1], "***")
        return remote.without_credentials(text)

    def ledger(self) -> Path:
        root = Path(self.address)
        return ledger_path(root) if self.in_place else self._kept("spent")

    def notes(self) -> Notes:
        with contextlib.suppress(OSError, ValueError, TypeError):
            return Notes(**json.loads(self._kept("notes").read_bytes()))
        return Notes()

    def keep(self, notes: Notes) -> None:
        file = self._kept("notes")
        if notes != self.notes():
            # Losing them costs one more attempt, which is no reason to fail a Dream that has landed.
            with contextlib.suppress(OSError):
                write_atomically(file, json.dumps(asdict(notes)).encode())

    def _kept(self, kind: str) -> Path:
        folder = state_folder() / "fleet"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder / f"{self.key}-{kind}.json"


def _bare(url: str) -> str:
    return re.sub(r"(?<=://).*@", "", url)


def members(addresses: Iterable[str]) -> list[Member]:
    """Each memory once, in the order given."""
    found: dict[str, Member] = {}
    for address in addresses:
        if _URL.match(address) or "\0" in address:
            member = Member(address, in_place=False)
        else:
            path = absolute(address)
            member = Member(str(path), in_place=os.path.lexists(path / ".git"))
        found.setdefault(member.key, member)
    if not found:
        raise UsageError("The fleet has no memories. List a path or a Git URL on each line.")
    return list(found.values())
