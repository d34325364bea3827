"""What `brain doctor` reports, and the types and helpers that its checks share."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from brain.errors import BrainError
from brain.progress import Progress
from brain.store.git import Git

State = Literal["ok", "mended", "skipped", "warning", "fault"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Diagnosis:
    """One result of a named check. `--json` prints these fields."""

    check: str
    state: State
    message: str
    remedy: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Checkup:
    path: str | None
    """None if no memory was found."""
    checks: tuple[Diagnosis, ...]
    """At least one for each check."""

    @property
    def ok(self) -> bool:
        return all(diagnosis.state != "fault" for diagnosis in self.checks)


HOUR = 3600
DAY = 24 * HOUR
_MAX_SHOWN = 10


class Result(NamedTuple):
    """What a check yields. A check that yields nothing has passed."""

    state: State
    message: str
    remedy: str | None = None


Results = Iterator[Result]


@dataclass(frozen=True, slots=True)
class Target:
    """The memory being checked."""

    git: Git
    progress: Progress
    dry_run: bool

    @property
    def root(self) -> Path:
        return self.git.root


def repair(
    dry_run: bool, problem: str, action: str, work: Callable[[], object], state: State = "fault"
) -> Result:
    """Run `work` unless this is a dry run.

    `action` is a verb phrase, such as "remove it". `state` is reported if the problem remains.
    """
    if dry_run:
        return Result(state, problem, f"`brain doctor` without --dry-run will {action}.")
    try:
        work()
    except (BrainError, OSError) as error:
        return Result(state, problem, f"Brain could not {action}: {error}")
    return Result("mended", problem, f"Done: {action}.")


def age_seconds(path: Path) -> float:
    """Time since the last change. A file that has just disappeared was in use, so its age is 0."""
    try:
        return time.time() - path.lstat().st_mtime
    except FileNotFoundError:
        return 0


def truncate_results(results: Iterable[Result], remedy: str) -> Results:
    """The first few results, and one more that counts the rest."""
    items = list(results)
    yield from items[:_MAX_SHOWN]
    if rest := items[_MAX_SHOWN:]:
        state: State = "fault" if any(result.state == "fault" for result in rest) else "warning"
        yield Result(state, f"And {len(rest):,} more.", remedy)
