"""Dream a fleet of remote memories while killing workers before, during and after their pushes."""

import itertools
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from brain import Memory
from brain.progress import Progress, track
from brain.store import remote
from dream.fleet.coordinator import dream_fleet
from evals.scratch import write_sessions
from stress import kill_hook
from stress.checks import git, integrity_problems


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    once: int
    """How many memories have exactly one Dream commit, matching the fleet's report."""
    attempts: int
    kills: list[str]
    seconds: float
    faults: list[str]

    @property
    def ok(self) -> bool:
        return not self.faults


def stress_fleet(folder: Path, count: int, workers: int, *, ray: bool, progress: Progress) -> Outcome:
    remotes = [_create_remote(folder, number) for number in track(range(count), "Making memories", progress)]
    plans = list(itertools.product(("holder", "both") if ray else ("worker",), kill_hook.MOMENTS))
    markers = {
        f"{victim} {moment}": kill_hook.install(
            remotes[(2 * number + 1) * count // (2 * len(plans))], moment, victim
        )
        for number, (victim, moment) in enumerate(plans)
    }
    clones = folder / "tmp"
    clones.mkdir()
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as logs:
        os.environ.update(TMPDIR=str(clones), RAY_TMPDIR=logs)
        tempfile.tempdir, started = None, time.monotonic()
        report = dream_fleet(
            [path.as_uri() for path in remotes],
            workers=workers,
            ray="local" if ray else None,
            progress=progress,
        )
        seconds = time.monotonic() - started
    faults = [
        f"{result.memory} failed: {result.reason}" for result in report.memories if result.status != "dreamt"
    ]
    faults += (f"No process was killed: {name}." for name, marker in markers.items() if not marker.exists())
    faults += (f"A clone was left: {left}" for left in clones.glob("brain-fleet-*"))
    once = 0
    for repository, reported in zip(track(remotes, "Checking", progress), report.memories, strict=True):
        dreams = git(repository, "rev-list", "--grep=^Brain-Run: ", "main").stdout.split()
        if len(dreams) == 1 and tuple(dreams) == reported.commits:
            once += 1
        else:
            faults.append(
                f"{repository.name} has the Dreams {dreams}, and the report says {reported.commits}."
            )
        remote.clone(str(repository), repository.with_suffix(".after"))
        faults += (
            f"{repository.name}: {fault}" for fault in integrity_problems(repository.with_suffix(".after"))
        )
    return Outcome(
        once=once,
        attempts=sum(result.attempts for result in report.memories),
        kills=[name for name, marker in markers.items() if marker.exists()],
        seconds=seconds,
        faults=faults,
    )


def _create_remote(folder: Path, number: int) -> Path:
    message = {
        "role": "user",
        "name": "Ada",
        "content": f"I work at Acme. I keep {number + 2} beehives in Leeds.",
    }
    session = {"id": f"s{number}", "started": "2026-03-02T09:14:00Z", "messages": [message]}
    with Memory.create(folder / f"memory-{number}") as memory:
        memory.import_paths([write_sessions(folder / "sessions.jsonl", [session])])
    repository = folder / f"memory-{number}.git"
    git(folder, "clone", "--bare", str(memory.path), str(repository)).check_returncode()
    return repository
