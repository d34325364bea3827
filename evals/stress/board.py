"""What the workers and their killer can see of each other. It has no lock that a kill could leave held."""

import mmap
import struct
from dataclasses import dataclass, field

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
