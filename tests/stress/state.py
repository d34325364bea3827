"""What the workers and their supervisor share: live state in memory, and a log of operations on disk."""

import json
import mmap
import os
import struct
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

IDLE, READING, WRITING, LOCKED = range(4)


class SharedIntegers:
    """Integers shared between forked processes. Each has a single writer."""

    def __init__(self, count: int) -> None:
        self._cells = memoryview(mmap.mmap(-1, count * struct.calcsize("q"))).cast("q")

    def __getitem__(self, index: int) -> int:
        return self._cells[index]

    def __setitem__(self, index: int, value: int) -> None:
        self._cells[index] = value


@dataclass(frozen=True, slots=True)
class SharedState:
    """State shared by the workers and their supervisor. It has no lock that a kill could leave held."""

    workers: int
    doing: SharedIntegers
    """For each worker, one of the four states above."""
    finished: SharedIntegers
    """For each worker, how many operations have returned or raised."""
    fills: SharedIntegers = field(default_factory=lambda: SharedIntegers(1))
    """Incremented when the disk is filled and when it is freed, so it is odd while the disk is full."""
    file_limit: SharedIntegers = field(default_factory=lambda: SharedIntegers(1))
    """The largest file that a worker may write, or 0 for any."""
    stop: SharedIntegers = field(default_factory=lambda: SharedIntegers(1))


Status = Literal["begun", "done", "full", "failed"]


@dataclass(frozen=True, slots=True)
class Entry:
    """A line in the log of operations and their results, which is kept off the memory's disk."""

    operation: str
    outcome: Status
    key: str = ""
    """The session, claim or commit; for a failure, the error."""
    word: str = ""
    """A word unique to this write."""


def append_to_log(file: Path, entry: Entry) -> None:
    """Append in one system call, so that a kill leaves the line whole or absent."""
    descriptor = os.open(file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, json.dumps(asdict(entry)).encode() + b"\n")
    finally:
        os.close(descriptor)


def read_log(file: Path) -> list[Entry]:
    lines = file.read_bytes().split(b"\n")[:-1] if file.exists() else []
    return [Entry(**json.loads(line)) for line in lines]


def acknowledged(entries: list[Entry], operation: str) -> list[Entry]:
    return [entry for entry in entries if (entry.operation, entry.outcome) == (operation, "done")]
