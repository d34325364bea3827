"""Many processes on one memory, killed at random. The seed fixes the choices, but not the scheduler's."""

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
from evals.stress import checking, faults, record
from evals.stress.board import IDLE, LOCKED, READING, WRITING, Board, Numbers
from evals.stress.worker import Worker

_STUCK_SECONDS = 180
_AIM_SECONDS = 3
_PLACES = {IDLE: "between operations", READING: "in a search", WRITING: "in a write, without the lock"}


@dataclass(slots=True, kw_only=True)
class Outcome:
    seed: int
    workers: int
    disk: str
    kills: Counter[str] = field(default_factory=Counter)
    """By where the victim was."""
    group_kills: int = 0
    """How many of those took the victim's Git processes too."""
    fills: int = 0
    refused_for_room: int = 0
    damaged: Counter[str] = field(default_factory=Counter)
    acknowledged: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.faults


def storm(
    folder: Path, *, seed: int, workers: int, kills: int, rounds: int, mount: bool, progress: Progress
) -> Outcome:
    """The disk is filled `rounds` times, and each cache is damaged as often."""
    _rehearse()
    log = folder / "acknowledged.jsonl"
    with faults.small_disk(folder / "disk", mount=mount) as disk:
        root, outcome = disk.folder / "memory", Outcome(seed=seed, workers=workers, disk=disk.kind)
        Memory.create(root).close()
        crowd = _Crowd(root, log, outcome)
        try:
            crowd.endure(disk, kills, rounds, progress)
        except BrainError as error:
            outcome.faults.append(str(error))
        finally:
            crowd.kill_all()
        entries = record.read(log)
        outcome.acknowledged.update(each.operation for each in entries if each.outcome == "done")
        outcome.refused_for_room = sum(each.outcome == "full" for each in entries)
        try:
            outcome.faults.extend(checking.faults(root, entries))
        except BrainError as error:
            outcome.faults.append(f"The memory needs a person: {error}")
    return outcome


def _rehearse() -> None:
    """Loads before the fork what the workers need, or most kills would land in Python's start-up."""
    said = {"role": "user", "name": "Ada", "content": "I keep my bicycle in the red shed."}
    with scratch_memory([{"id": "shed", "messages": [said]}]) as memory:
        memory.retract(memory.remember("Ada owns a boat called Tern.", subject="Ada").id)
        memory.dream(embed=False)
    # Only imported: a search starts threads, which a fork would lose.
    for name in ("brain.search.indexer", "brain.search.searcher"):
        importlib.import_module(name)


class _Crowd:
    def __init__(self, root: Path, log: Path, outcome: Outcome) -> None:
        self._root, self._log, self._outcome = root, log, outcome
        self._git = Git(root)
        self._slots = range(outcome.workers)
        self._board = Board(outcome.workers, Numbers(outcome.workers), Numbers(outcome.workers))
        self._chance = random.Random(outcome.seed)
        self._processes: dict[int, BaseProcess] = {}
        self._born = 0

    def endure(self, disk: faults.Disk, kills: int, rounds: int, progress: Progress) -> None:
        self._start_missing()
        self._let_finish(len(self._slots))
        fills, damages = _spread(rounds, kills), _spread(3 * rounds, kills)
        for number in track(range(kills), "Killing", progress):
            self._let_finish(self._chance.randint(0, 4))
            self._kill_one(number % 3)
            for _ in range(fills[number]):
                with disk.full(self._board, self._chance):
                    self._let_finish(2 * len(self._slots))
                self._outcome.fills += 1
            for _ in range(damages[number]):
                self._damage()
        self._let_finish(len(self._slots))
        self._board.stop[0] = 1
        for process in self._processes.values():
            process.join(_STUCK_SECONDS)
            if process.exitcode != 0:
                self._outcome.faults.append(f"A worker did not end well: its status is {process.exitcode}.")

    def _start_missing(self) -> None:
        for slot in self._slots:
            if slot not in self._processes:
                self._born += 1
                self._board.doing[slot] = IDLE
                worker = Worker(
                    self._root, self._log, self._board, slot, f"{self._outcome.seed}/{self._born}"
                )
                self._processes[slot] = multiprocessing.get_context("fork").Process(target=worker.run)
                self._processes[slot].start()

    def _let_finish(self, operations: int) -> None:
        def count() -> int:
            for process in self._processes.values():
                if not process.is_alive():
                    raise BrainError(f"A worker died of itself, with status {process.exitcode}.")
            return sum(self._board.finished[slot] for slot in self._slots)

        goal = count() + operations
        if not _until(lambda: count() >= goal, _STUCK_SECONDS, 0.01):
            raise BrainError(f"The workers are stuck: {operations} operations took over {_STUCK_SECONDS} s.")

    def _holder(self) -> int | None:
        return next((slot for slot in self._slots if self._board.doing[slot] == LOCKED), None)

    def _kill_one(self, aim: int) -> None:
        """At anyone, at the lock's holder, or at a commit under way. Most workers are only waiting."""
        anyone, pause, group = self._chance.choice(self._slots), self._chance.random(), self._chance.random()
        if aim == 2:
            _until(lambda: has_pending_commit(self._git), _AIM_SECONDS, 0.001)
        time.sleep(pause * (0.02 if aim == 2 else 0.1))
        if aim:
            _until(lambda: self._holder() is not None, _AIM_SECONDS, 0.001)
        holder = self._holder() if aim else None
        self._outcome.kills[self._kill(anyone if holder is None else holder, group=group < 0.5)] += 1
        self._outcome.group_kills += group < 0.5
        self._start_missing()

    def _kill(self, slot: int, *, group: bool) -> str:
        """Says where the worker was. It is stopped first, so that this is exact."""
        process = self._processes.pop(slot)
        assert process.pid
        if not process.is_alive():
            return _PLACES[IDLE]
        # A child that has not been waited for keeps its id, so no signal here can reach a stranger.
        os.kill(process.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        place = _PLACES.get(self._board.doing[slot]) or (
            "holding the lock, between journal and files"
            if has_pending_commit(self._git)
            else "holding the lock"
        )
        self._board.doing[slot] = IDLE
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
        """As after a power cut: every process is gone, and a cache is not what it was."""
        for _ in range(20):
            self.kill_all()
            name = faults.damage(self._root, self._outcome.damaged.total(), self._chance)
            self._start_missing()
            self._let_finish(len(self._slots) // 2)
            if name:
                self._outcome.damaged[name] += 1
                return
        raise BrainError("A cache that was to be damaged has never been built.")


def _spread(events: int, kills: int) -> Counter[int]:
    return Counter((2 * number + 1) * kills // (2 * events) for number in range(events))


def _until(condition: Callable[[], bool], seconds: float, pause: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
    return True
