"""The index's state file, and the file stamps that show, without Git, whether the index is out of date.

The state file is absent while the index is being changed, so a crash cannot leave a wrong one.
"""

import json
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from brain.disk import write_atomically

FOLDER = "search-17"
"""Increase the number whenever the index's contents change, to force a rebuild."""

FILE = "state.json"
ORIGINS = "origins.json"
"""Holds a checksum of the origins that each file was indexed with."""
SETTLED = "settled.json"
"""Holds the `turn_passages.Settled` of each long transcript."""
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
    """For each file that differs from the commit, its hash and the ids of its outdated claims."""
    withdrawn: list[DeletionEntry]
    """The deletion log when the index was updated."""
    owner: str
    speakers: list[str]
    batch: int
    """Tags the passages of the latest update. It only increases, even across rebuilds."""
    checked: int
    """When the files were last compared with the index, in nanoseconds."""
    pivots: list[str]
    """The few files that change with every commit, pull or checkout."""
    pivots_stamp: int
    watched: list[str]
    """The files and folders that are checked for hand edits."""
    watched_stamp: int
    own: list[str]
    """The index's own files."""
    own_stamp: int


def read(folder: Path) -> State | None:
    try:
        stored = State(**json.loads((folder / FILE).read_bytes()))
        return stored._replace(withdrawn=[DeletionEntry(*entry) for entry in stored.withdrawn])
    except (OSError, ValueError, TypeError):
        return None


def write(folder: Path, state: State) -> None:
    data = json.dumps(state._asdict()).encode()
    write_atomically(folder / FILE, data, scratch=folder / "state.tmp", sync=False)


def stamp(folder: Path, paths: Iterable[str]) -> int:
    """A number that changes when any of these files or folders does."""
    return hash(tuple(_stats(folder, paths)))


def settled_stamp(folder: Path, paths: Iterable[str]) -> int:
    """Like `stamp`, but waits out the file system's clock tick, so that any later edit changes it."""
    stats = _stats(folder, paths)
    now = time.time_ns()
    age = min((abs(now - modified) for modified, _, _ in stats), default=_TICK_NS)
    time.sleep(max(_TICK_NS - age, 0) / 1e9)
    return hash(tuple(stats))


def _stats(folder: Path, paths: Iterable[str]) -> list[tuple[int, int, int]]:
    stats, prefix = [], f"{folder}{os.sep}"
    for path in paths:
        try:
            status = os.lstat(prefix + path)
            stats.append((status.st_mtime_ns, status.st_size, status.st_ino))
        except OSError:
            stats.append((0, 0, 0))
    return stats


def touched_since(root: Path, paths: Iterable[str], moment: int) -> bool:
    """Whether any of these files was modified or deleted after `moment`, in nanoseconds."""
    stats = _stats(root, (os.fsdecode(path.encode()) for path in paths))
    now = time.time_ns()
    return any(not modified or moment < modified <= now for modified, _, _ in stats)


def list_markdown_tree(root: Path, folder: str) -> list[str]:
    """A folder, its subfolders and their Markdown files. A folder's mtime reveals a new file."""
    paths = [folder]
    try:
        with os.scandir(root / folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    paths += list_markdown_tree(root, f"{folder}/{entry.name}")
                elif entry.name.endswith(".md"):
                    paths.append(f"{folder}/{entry.name}")
    except OSError:
        pass
    return paths
