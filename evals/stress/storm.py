"""Run many processes on one memory and kill them at random. The seed does not fix the OS's scheduling."""

import importlib
import multiprocessing
import os
import random
import signal
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.process import BaseProcess
from pathlib import Path

from brain import BrainError, Memory
from brain.progress import Progress, track
from brain.store.git import Git
from brain.store.transaction import has_pending_commit
from evals.scratch import scratch_memory
from evals.stress import checking, faults
from evals.stress.board import IDLE, LOCKED, READING, WRITING, SharedIntegers, SharedState
from evals.stress.record import read_log
from evals.stress.worker import Worker

_STUCK_SECONDS = 180
_AIM_SECONDS = 3
_ACTIVITIES = {IDLE: "between operations", READING: "in a search", WRITING: "in a write, without the lock"}


@dataclass(slots=True, kw_only=True)
class Outcome:
    seed: int
    workers: int
    disk: str
    kills: Counter[str] = field(default_factory=Counter)
    """Counted by what the worker was doing."""
    group_kills: int = 0
    """How many kills also hit the worker's Git processes."""
    fills: int = 0
    refused_for_room: int = 0
    damaged: Counter[str] = field(default_factory=Counter)
    acknowledged: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.faults


def stress_writers(
    folder: Path, *, seed: int, workers: int, kills: int, rounds: int, mount: bool, progress: Progress
) -> Outcome:
    """Run the test. The disk is filled `rounds` times, and each cache is damaged as often."""
    _preload()
    log = folder / "acknowledged.jsonl"
    with faults.small_disk(folder / "disk", mount=mount) as disk:
        root, outcome = disk.folder / "memory", Outcome(seed=seed, workers=workers, disk=disk.kind)
        Memory.create(root).close()
        supervisor = _Supervisor(root, log, outcome)
        try:
            supervisor.run(disk, kills, rounds, progress)
        except BrainError as error:
            outcome.faults.append(str(error))
        finally:
            supervisor.kill_all()
        entries = read_log(log)
        outcome.acknowledged.update(entry.operation for entry in entries if entry.outcome == "done")
        outcome.refused_for_room = sum(entry.outcome == "full" for entry in entries)
        try:
            outcome.faults.extend(checking.find_problems(root, entries))
        except BrainError as error:
            outcome.faults.append(f"The memory needs manual repair: {error}")
    return outcome


def _preload() -> None:
    """Load the workers' code before forking, or most kills would land in Python's start-up."""
    message = {"role": "user", "name": "Ada", "content": "I keep my bicycle in the red shed."}
    with scratch_memory([{"id": "shed", "messages": [message]}]) as memory:
        memory.retract(memory.remember("Ada owns a boat called Tern.", subject="Ada").id)
        memory.dream(embed=False)
    # Only imported: a search starts threads, which a fork would lose.
    for name in ("brain.search.indexer", "brain.search.searcher"):
        importlib.import_module(name)


class _Supervisor:
    def __init__(self, root: Path, log: Path, outcome: Outcome) -> None:
        self._root, self._log, self._outcome = root, log, outcome
        self._git = Git(root)
        self._slots = range(outcome.workers)
        self._shared = SharedState(
            outcome.workers, SharedIntegers(outcome.workers), SharedIntegers(outcome.workers)
        )
        self._rng = random.Random(outcome.seed)
        self._processes: dict[int, BaseProcess] = {}
        self._started = 0

    def run(self, disk: faults.Disk, kills: int, rounds: int, progress: Progress) -> None:
        self._start_missing()
        self._wait_for_operations(len(self._slots))
        fills, damages = _spread(rounds, kills), _spread(3 * rounds, kills)
        for number in track(range(kills), "Killing", progress):
            self._wait_for_operations(self._rng.randint(0, 4))
            self._kill_one(number % 3)
            for _ in range(fills[number]):
                with disk.full(self._shared, self._rng):
                    self._wait_for_operations(2 * len(self._slots))
                self._outcome.fills += 1
            for _ in range(damages[number]):
                self._damage()
        self._wait_for_operations(len(self._slots))
        self._shared.stop[0] = 1
        for process in self._processes.values():
            process.join(_STUCK_SECONDS)
            if process.exitcode != 0:
                self._outcome.faults.append(f"A worker exited with status {process.exitcode}.")

    def _start_missing(self) -> None:
        for slot in self._slots:
            if slot not in self._processes:
                self._started += 1
                self._shared.doing[slot] = IDLE
                worker = Worker(
                    self._root, self._log, self._shared, slot, f"{self._outcome.seed}/{self._started}"
                )
                self._processes[slot] = multiprocessing.get_context("fork").Process(target=worker.run)
                self._processes[slot].start()

    def _wait_for_operations(self, operations: int) -> None:
        def count() -> int:
            for process in self._processes.values():
                if not process.is_alive():
                    raise BrainError(f"A worker died without being killed, with status {process.exitcode}.")
            return sum(self._shared.finished[slot] for slot in self._slots)

        goal = count() + operations
        if not _wait_until(lambda: count() >= goal, _STUCK_SECONDS, 0.01):
            raise BrainError(f"The workers are stuck: {operations} operations took over {_STUCK_SECONDS} s.")

    def _holder(self) -> int | None:
        return next((slot for slot in self._slots if self._shared.doing[slot] == LOCKED), None)

    def _kill_one(self, aim: int) -> None:
        """Kill any worker (`aim` 0), the lock's holder (1), or one in mid-commit (2). Most are only waiting."""
        anyone, pause, group = self._rng.choice(self._slots), self._rng.random(), self._rng.random()
        if aim == 2:
            _wait_until(lambda: has_pending_commit(self._git), _AIM_SECONDS, 0.001)
        time.sleep(pause * (0.02 if aim == 2 else 0.1))
        if aim:
            _wait_until(lambda: self._holder() is not None, _AIM_SECONDS, 0.001)
        holder = self._holder() if aim else None
        self._outcome.kills[self._kill(anyone if holder is None else holder, group=group < 0.5)] += 1
        self._outcome.group_kills += group < 0.5
        self._start_missing()

    def _kill(self, slot: int, *, group: bool) -> str:
        """Kill a worker and return what it was doing. It is stopped first, so that the answer is exact."""
        process = self._processes.pop(slot)
        assert process.pid
        if not process.is_alive():
            return _ACTIVITIES[IDLE]
        # A child keeps its pid until it is waited for, so these signals cannot reach another process.
        os.kill(process.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        place = _ACTIVITIES.get(self._shared.doing[slot]) or (
            "holding the lock, between journal and files"
            if has_pending_commit(self._git)
            else "holding the lock"
        )
        self._shared.doing[slot] = IDLE
        if group and os.getpgid(process.pid) == process.pid:
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.join()
        process.close()
        return place

    def kill_all(self) -> None:
        for slot in list(self._processes):
            self._kill(slot, group=True)

    def _damage(self) -> None:
        """Simulate a power cut: kill every process, then corrupt a cache."""
        for _ in range(20):
            self.kill_all()
            name = faults.damage(self._root, self._outcome.damaged.total(), self._rng)
            self._start_missing()
            self._wait_for_operations(len(self._slots) // 2)
            if name:
                self._outcome.damaged[name] += 1
                return
        raise BrainError("A cache that was to be damaged has never been built.")


def _spread(events: int, kills: int) -> Counter[int]:
    return Counter((2 * number + 1) * kills // (2 * events) for number in range(events))


def _wait_until(condition: Callable[[], bool], seconds: float, pause: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
    return True
