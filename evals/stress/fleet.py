"""A fleet of remotes, dreamt while workers are killed around their pushes."""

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
from evals.stress import tripwire
from evals.stress.checking import git, soundness


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    once: int
    """How many memories have exactly one Dream, the one that the report names."""
    attempts: int
    kills: list[str]
    seconds: float
    faults: list[str]

    @property
    def ok(self) -> bool:
        return not self.faults


def trial(folder: Path, count: int, workers: int, *, ray: bool, progress: Progress) -> Outcome:
    remotes = [_remote(folder, number) for number in track(range(count), "Making memories", progress)]
    plans = list(itertools.product(("holder", "both") if ray else ("worker",), tripwire.MOMENTS))
    proofs = {
        f"{victim} {moment}": tripwire.lay(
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
            [each.as_uri() for each in remotes],
            workers=workers,
            ray="local" if ray else None,
            progress=progress,
        )
        seconds = time.monotonic() - started
    faults = [f"{each.memory} failed: {each.reason}" for each in report.memories if each.status != "dreamt"]
    faults += (f"Nobody was killed: {name}." for name, proof in proofs.items() if not proof.exists())
    faults += (f"A clone was left: {left}" for left in clones.glob("brain-fleet-*"))
    once = 0
    for repository, told in zip(track(remotes, "Checking", progress), report.memories, strict=True):
        dreams = git(repository, "rev-list", "--grep=^Brain-Run: ", "main").stdout.split()
        if len(dreams) == 1 and tuple(dreams) == told.commits:
            once += 1
        else:
            faults.append(f"{repository.name} has the Dreams {dreams}, and the report says {told.commits}.")
        remote.clone(str(repository), repository.with_suffix(".after"))
        faults += (f"{repository.name}: {fault}" for fault in soundness(repository.with_suffix(".after")))
    return Outcome(
        once=once,
        attempts=sum(each.attempts for each in report.memories),
        kills=[name for name, proof in proofs.items() if proof.exists()],
        seconds=seconds,
        faults=faults,
    )


def _remote(folder: Path, number: int) -> Path:
    said = {
        "role": "user",
        "name": "Ada",
        "content": f"I work at Acme. I keep {number + 2} beehives in Leeds.",
    }
    session = {"id": f"s{number}", "started": "2026-03-02T09:14:00Z", "messages": [said]}
    with Memory.create(folder / f"memory-{number}") as memory:
        memory.import_paths([write_sessions(folder / "sessions.jsonl", [session])])
    repository = folder / f"memory-{number}.git"
    git(folder, "clone", "--bare", str(memory.path), str(repository)).check_returncode()
    return repository
