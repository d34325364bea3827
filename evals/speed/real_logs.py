"""Time the import of given JSON Lines logs and the first search, against only parsing their JSON."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from brain import BrainError, UsageError
from brain.progress import Progress, track
from evals.scratch import scratch_memory
from evals.speed.importing import MEGABYTE
from evals.speed.timing import as_installed, run_brain, run_python

_PARSE = """
import json, pathlib, sys
for file in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in file.open("rb"):
        try:
            json.loads(line)
        except ValueError:
            pass
"""
_QUERY = "why did the tests fail"
_PARSES = 3
_UUID_START = re.compile(rb"[0-9a-f]{4}(?=-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12})")


@dataclass(frozen=True, slots=True)
class Row:
    log_megabytes: float
    sessions: int
    parse_seconds: float
    import_seconds: float
    search_seconds: float
    """The first search, which builds the keyword index. Nothing is embedded until a Dream or `reindex`."""
    ratio: float
    """Import and search, divided by the parse."""
    cpu_seconds: float | None
    import_peak_megabytes: float | None
    search_peak_megabytes: float | None


def measure(logs: Path, times: int, progress: Progress) -> list[Row]:
    """One row for the logs, and one for `times` copies of them."""
    files = sorted(logs.rglob("*.jsonl"))
    if not files:
        raise UsageError(f"{logs} is not a folder with .jsonl logs.")
    with tempfile.TemporaryDirectory() as temporary, as_installed(Path(temporary)):
        # Warm up, so that no timed command compiles Brain.
        _row(_copy(logs, [min(files, key=lambda file: file.stat().st_size)], Path(temporary, "warm"), 1))
        return [
            _row(_copy(logs, files, Path(temporary, str(copies)), copies), needs_sessions=True)
            for copies in track(sorted({1, times}), "Timing", progress)
        ]


def _copy(logs: Path, files: list[Path], folder: Path, copies: int) -> Path:
    """Each copy has its own UUIDs, so that it is not taken for the same sessions."""

    def renumbered(data: bytes, copy: int) -> bytes:
        return _UUID_START.sub(lambda start: b"%04x" % (int(start[0], 16) ^ copy), data) if copy else data

    for copy in range(copies):
        for file in files:
            target = folder / str(copy) / renumbered(str(file.relative_to(logs)).encode(), copy).decode()
            target.parent.mkdir(parents=True, exist_ok=True)
            with file.open("rb") as lines, target.open("wb") as stream:
                stream.writelines(renumbered(line, copy) for line in lines)
    return folder


def _row(logs: Path, *, needs_sessions: bool = False) -> Row:
    parse = median(run_python("-c", _PARSE, logs).seconds for _ in range(_PARSES))
    with scratch_memory() as memory:
        # Real logs have damaged lines, for which an import exits with 1.
        importing = run_brain(memory.path, "import", logs, allowed=(0, 1))
        search = run_brain(memory.path, "search", _QUERY)
        sessions = memory.status().sessions
    if needs_sessions and not sessions:
        raise BrainError("No session was imported. `brain import` of these logs says why.")
    return Row(
        round(sum(file.stat().st_size for file in logs.rglob("*.jsonl")) / MEGABYTE, 1),
        sessions,
        parse,
        importing.seconds,
        search.seconds,
        round((importing.seconds + search.seconds) / parse, 1),
        importing.cpu_seconds and round(importing.cpu_seconds + (search.cpu_seconds or 0), 1),
        importing.megabytes,
        search.megabytes,
    )
