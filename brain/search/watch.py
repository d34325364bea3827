"""Noticing, with a few stats and without Git, that the index may no longer describe the files."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

_TICK_NS = 20_000_000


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


def below(root: Path, folder: str) -> list[str]:
    """A folder with every folder and Markdown file under it. A folder's time tells of a new file."""
    found = [folder]
    try:
        with os.scandir(root / folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    found += below(root, f"{folder}/{entry.name}")
                elif entry.name.endswith(".md"):
                    found.append(f"{folder}/{entry.name}")
    except OSError:
        pass
    return found
