"""What the workers and their killer can see of each other. It has no lock that a kill could leave held."""

import mmap
import struct
from dataclasses import dataclass, field

IDLE, READING, WRITING, LOCKED = range(4)


class Numbers:
    """Integers that forked processes share. Each has one writer."""

    def __init__(self, count: int) -> None:
        self._cells = memoryview(mmap.mmap(-1, count * struct.calcsize("q"))).cast("q")

    def __getitem__(self, index: int) -> int:
        return self._cells[index]

    def __setitem__(self, index: int, value: int) -> None:
        self._cells[index] = value


@dataclass(frozen=True, slots=True)
class Board:
    workers: int
    doing: Numbers
    """For each worker, one of the four states above."""
    finished: Numbers
    """For each worker, how many operations have returned or raised."""
    fills: Numbers = field(default_factory=lambda: Numbers(1))
    """Raised when the disk is filled and again when it is freed, so it is odd while the disk is full."""
    file_limit: Numbers = field(default_factory=lambda: Numbers(1))
    """The largest file that a worker may write, or 0 for any."""
    stop: Numbers = field(default_factory=lambda: Numbers(1))
