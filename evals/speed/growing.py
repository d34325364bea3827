"""Time a hook's capture of a few more turns in a large log, against the same in a small one."""

import json
import tempfile
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from statistics import median

from brain import BrainError
from brain.progress import Progress, track
from evals.scratch import scratch_memory
from evals.speed.importing import MEGABYTE
from evals.speed.synthetic import SyntheticHistory
from evals.speed.timing import Cost, as_installed, run_brain

_CAPTURES = 7
_CALLS_PER_EXCHANGE = 8
_MEAN_OUTPUT_LINES = 40
_LINES = 5_000
_START = datetime(2026, 1, 1, tzinfo=UTC)


class _Log:
    """A generated Claude Code log. As in a real one, most of it is tool output, and that is there twice."""

    def __init__(self, file: Path, seed: int) -> None:
        self.file, self.size, self.records = file, 0, 0
        self._random, history = Random(seed), SyntheticHistory(seed)
        self._lines = [history.prose(self._random.randint(4, 14)) for _ in range(_LINES)]
        self._last: str | None = None

    def add_exchange(self) -> None:
        records = [self._record("user", self._text(2))]
        for _ in range(_CALLS_PER_EXCHANGE):
            name, output = f"call-{self.records}", self._text(_MEAN_OUTPUT_LINES)
            call = {"type": "tool_use", "id": name, "name": "Bash", "input": {"command": self._text(0.1)}}
            result = {"type": "tool_result", "tool_use_id": name, "content": output}
            records += [
                self._record("assistant", [call]),
                self._record("user", [result], toolUseResult=output),
            ]
        records.append(self._record("assistant", self._text(6)))
        with self.file.open("a", encoding="ascii") as stream:
            self.size += stream.write("".join(records))

    def _text(self, lines: float) -> str:
        return "\n".join(self._random.choices(self._lines, k=1 + int(self._random.expovariate(1 / lines))))

    def _record(self, kind: str, content: object, **more: object) -> str:
        parent, self._last = self._last, str(uuid.UUID(int=self._random.getrandbits(128), version=4))
        self.records += 1
        record = {"type": kind, "uuid": self._last, "parentUuid": parent, "sessionId": self.file.stem}
        record |= {"cwd": "/work/shop", "timestamp": (_START + timedelta(seconds=self.records)).isoformat()}
        return json.dumps({**record, "message": {"role": kind, "content": content}, **more}) + "\n"


@dataclass(frozen=True, slots=True)
class Row:
    """Times are CPU time where the system gives it."""

    log_megabytes: float
    transcript_megabytes: float
    first_capture_seconds: float
    capture_seconds: float
    """The median of the later captures, each after one more exchange."""
    search_seconds: float
    """The search that follows one of those."""
    git_kilobytes: int
    """What Git's objects grew by, for each of those."""


@dataclass(frozen=True, slots=True)
class Report:
    rows: tuple[Row, ...]
    size_ratio: float
    capture_ratio: float


def measure(megabytes: float, times: float, seed: int, progress: Progress) -> Report:
    with tempfile.TemporaryDirectory() as temporary, as_installed(Path(temporary)):
        small, large = (
            _row(size, seed) for size in track((megabytes / times, megabytes), "Timing", progress)
        )
    sizes, captures = large.log_megabytes / small.log_megabytes, large.capture_seconds / small.capture_seconds
    return Report((small, large), round(sizes, 1), round(captures, 1))


def _row(megabytes: float, seed: int) -> Row:
    with scratch_memory() as memory:
        log = _Log(memory.path.parent / "growing.jsonl", seed)
        hook_input = json.dumps({"transcript_path": str(log.file)}).encode()

        def step() -> tuple[float, float]:
            log.add_exchange()
            capture = run_brain(memory.path, "hook", "catch-up", feed=hook_input)
            return _seconds(capture), _seconds(run_brain(memory.path, "search", "why did the tests fail"))

        while log.size < megabytes * MEGABYTE:
            log.add_exchange()
        first, before = step()[0], _size(memory.path, ".git/objects/*/*")
        captures, searches = zip(*(step() for _ in range(_CAPTURES)), strict=True)
        # A hook exits with 0 whatever happens.
        transcripts = [file.read_bytes() for file in memory.path.glob("sessions/*/*/*/transcript.md")]
        if not any(b"\n## t%d\n" % log.records in transcript for transcript in transcripts):
            raise BrainError("The log's last turn was not captured.")
        growth = (_size(memory.path, ".git/objects/*/*") - before) // _CAPTURES // 1000
    sizes = round(log.size / MEGABYTE, 2), round(len(transcripts[0]) / MEGABYTE, 2)
    return Row(*sizes, first, median(captures), median(searches), growth)


def _seconds(cost: Cost) -> float:
    return round(cost.cpu_seconds or cost.seconds, 2)


def _size(folder: Path, pattern: str) -> int:
    return sum(file.stat().st_size for file in folder.glob(pattern))
