"""What the index on disk describes. It is absent during a change, so a kill leaves no wrong one."""

import json
from pathlib import Path
from typing import NamedTuple

from brain.disk import write_atomically

FOLDER = "search-17"
"""Raise its number whenever what goes into the index changes."""

FILE = "state.json"
ORIGINS = "origins.json"
"""For each file, a digest of the origins with which it was indexed."""
VECTORS = "vectors-1"


class Withdrawal(NamedTuple):
    """An entry of the deletion log."""

    action: str
    session: str
    line: str


class State(NamedTuple):
    commit: str
    edited: dict[str, str]
    """The digests of the files that differ from the commit, and the ids of their outdated claims."""
    withdrawn: list[Withdrawal]
    owner: str
    speakers: list[str]
    batch: int
    """Marks the passages of the latest update. It only grows, across rebuilds too."""
    checked: int
    """When the files were last compared with the index, in nanoseconds."""
    pivots: list[str]
    """The few files that change with every commit, pull or checkout."""
    pivots_stamp: int
    watched: list[str]
    """The files and folders in which a person's edit is looked for."""
    watched_stamp: int
    own: list[str]
    """The index's own files."""
    own_stamp: int


def read(folder: Path) -> State | None:
    try:
        held = State(**json.loads((folder / FILE).read_bytes()))
        return held._replace(withdrawn=[Withdrawal(*entry) for entry in held.withdrawn])
    except (OSError, ValueError, TypeError):
        return None


def write(folder: Path, state: State) -> None:
    data = json.dumps(state._asdict()).encode()
    write_atomically(folder / FILE, data, scratch=folder / "state.tmp", sync=False)
