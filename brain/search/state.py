"""What the index on disk describes. It is absent during a change, so a kill leaves no wrong one."""

import json
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from brain.disk import write_atomically

FOLDER = "search-17"
"""Raise its number whenever what goes into the index changes."""

FILE = "state.json"
ORIGINS = "origins.json"
"""For each file, a digest of the origins with which it was indexed."""
VECTORS = "vectors-1"

_TICK_NS = 20_000_000


class DeletionEntry(NamedTuple):
    """An entry of the deletion log."""

    action: str
    session: str
    line: str


class State(NamedTuple):
    commit: str
    edited: dict[str, str]
    """The digests of the files that differ from the commit, and the ids of their outdated claims."""
    withdrawn: list[DeletionEntry]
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
        return held._replace(withdrawn=[DeletionEntry(*entry) for entry in held.withdrawn])
    except (OSError, ValueError, TypeError):
        return None


def write(folder: Path, state: State) -> None:
    data = json.dumps(state._asdict()).encode()
    write_atomically(folder / FILE, data, scratch=folder / "state.tmp", sync=False)


def stamp(folder: Path, paths: Iterable[str]) -> int:
    """A number that changes when any of these files or folders does."""
    return hash(tuple(_marks(folder, paths)))


def settled_stamp(folder: Path, paths: Iterable[str]) -> int:
    """As `stamp`, but a later edit cannot fall in the same tick of the file system's clock as the last."""
    marks = _marks(folder, paths)
    now = time.time_ns()
    age = min((abs(now - modified) for modified, _, _ in marks), default=_TICK_NS)
    time.sleep(max(_TICK_NS - age, 0) / 1e9)
    return hash(tuple(marks))


def _marks(folder: Path, paths: Iterable[str]) -> list[tuple[int, int, int]]:
    marks, prefix = [], f"{folder}{os.sep}"
    for path in paths:
        try:
            status = os.lstat(prefix + path)
            marks.append((status.st_mtime_ns, status.st_size, status.st_ino))
        except OSError:
            marks.append((0, 0, 0))
    return marks


def touched_since(root: Path, paths: Iterable[str], moment: int) -> bool:
    """Whether any of these paths of the tree was written or removed after a moment."""
    marks = _marks(root, (os.fsdecode(path.encode()) for path in paths))
    now = time.time_ns()
    return any(not modified or moment < modified <= now for modified, _, _ in marks)


def list_markdown_tree(root: Path, folder: str) -> list[str]:
    """A folder with every folder and Markdown file under it. A folder's time tells of a new file."""
    found = [folder]
    try:
        with os.scandir(root / folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    found += list_markdown_tree(root, f"{folder}/{entry.name}")
                elif entry.name.endswith(".md"):
                    found.append(f"{folder}/{entry.name}")
    except OSError:
        pass
    return found
