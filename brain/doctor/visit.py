"""What the checks share."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from brain.doctor.results import State
from brain.errors import BrainError
from brain.progress import Progress
from brain.store.git import Git

HOUR = 3600
DAY = 24 * HOUR
_MOST_SHOWN = 10


class Note(NamedTuple):
    state: State
    message: str
    remedy: str | None = None


Notes = Iterator[Note]


@dataclass(frozen=True, slots=True)
class Visit:
    git: Git
    progress: Progress
    dry_run: bool

    @property
    def root(self) -> Path:
        return self.git.root


def mend(dry_run: bool, problem: str, cure: str, work: Callable[[], object], state: State = "fault") -> Note:
    """`cure` is a verb's phrase, as in "remove it". `state` is what the problem is while it remains."""
    if dry_run:
        return Note(state, problem, f"`brain doctor` without --dry-run will {cure}.")
    try:
        work()
    except (BrainError, OSError) as error:
        return Note(state, problem, f"Brain could not {cure}: {error}")
    return Note("mended", problem, f"Done: {cure}.")


def age(path: Path) -> float:
    """In seconds. What has gone meanwhile was in use."""
    try:
        return time.time() - path.lstat().st_mtime
    except FileNotFoundError:
        return 0


def first_few(notes: Iterable[Note], remedy: str) -> Notes:
    found = list(notes)
    yield from found[:_MOST_SHOWN]
    if rest := found[_MOST_SHOWN:]:
        state: State = "fault" if any(each.state == "fault" for each in rest) else "warning"
        yield Note(state, f"And {len(rest):,} more.", remedy)
