"""Measure how the time of import and of the offline Dream grows with the size of the memory."""

import statistics
from dataclasses import dataclass

from brain.progress import Progress, track
from evals.scratch import scratch_memory, write_sessions
from evals.speed.synthetic import SyntheticHistory
from evals.speed.timing import run_brain

_NEW_SESSIONS = 10
_NIGHTS = 5
# A Dream embeds a fixed number of passages. That constant cost would hide the growth of the rest.
_NO_EMBEDDING = {"BRAIN_SEARCH_MODEL": "off"}


@dataclass(frozen=True, slots=True)
class Row:
    sessions: int
    import_seconds: float
    import_megabytes: float | None
    backlog_seconds: float
    claims: int
    pages: int
    nightly_seconds: float
    """The median of several Dreams over ten new sessions, once the backlog has been dreamt."""


@dataclass(frozen=True, slots=True)
class Report:
    rows: tuple[Row, ...]
    import_ratio: float
    nightly_ratio: float


def measure(sessions: int, seed: int, progress: Progress) -> Report:
    """Compare a memory of `sessions` sessions of 20 turns with one a tenth the size."""
    small, large = (_row(size, seed) for size in track((sessions // 10, sessions), "Timing", progress))
    return Report(
        rows=(small, large),
        import_ratio=round(large.import_seconds / small.import_seconds, 2),
        nightly_ratio=round(large.nightly_seconds / small.nightly_seconds, 2),
    )


def _row(size: int, seed: int) -> Row:
    history = SyntheticHistory(seed)
    with scratch_memory() as memory:
        file = memory.path.parent / "sessions.jsonl"
        imported = run_brain(memory.path, "import", write_sessions(file, history.sessions(0, size)))
        backlog = run_brain(memory.path, "dream", "--engine", "offline", env=_NO_EMBEDDING)
        status, nights = memory.status(), []
        for night in range(_NIGHTS):
            memory.import_paths(
                [write_sessions(file, history.sessions(size + night * _NEW_SESSIONS, _NEW_SESSIONS))]
            )
            nights.append(run_brain(memory.path, "dream", "--engine", "offline", env=_NO_EMBEDDING).seconds)
    return Row(
        size,
        imported.seconds,
        imported.megabytes,
        backlog.seconds,
        status.claims,
        status.pages,
        statistics.median(nights),
    )
