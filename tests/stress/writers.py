"""Run many processes on one memory and kill them at random. The seed does not fix the OS's scheduling."""

import contextlib
import importlib
import multiprocessing
import os
import random
import re
import resource
import signal
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any
from unittest import mock

from brain import BrainError, Memory
from brain.progress import Progress, track
from brain.store import transaction
from brain.store.git import Git
from brain.store.transaction import has_pending_commit
from evals.scratch import scratch_memory, write_sessions
from stress import checks, faults
from stress.state import (
    IDLE,
    LOCKED,
    READING,
    WRITING,
    Entry,
    SharedIntegers,
    SharedState,
    acknowledged,
    append_to_log,
    read_log,
)

_MIX = {"import": 3, "remember": 4, "retract": 2, "search": 3, "dream": 1}
_PEOPLE = ("Ada", "Bela", "Chidi", "Dara", "Emre")
_NO_ROOM = re.compile(r"no space left|file too large|file size limit|disk is full|couldn.t write", re.I)


class Worker:
    """A process that runs random operations on the memory until it is killed."""

    def __init__(self, root: Path, log: Path, shared: SharedState, slot: int, seed: str) -> None:
        self._root, self._log, self._shared, self._slot = root, log, shared, slot
        self._random = random.Random(seed)

    def run(self) -> None:
        os.setsid()
        parent = os.getppid()
        with self._report_lock(), Memory.open(self._root, warn=lambda text: None) as memory:
            while not self._shared.stop[0] and os.getppid() == parent:
                self._step(memory, self._random.choices(list(_MIX), list(_MIX.values()))[0])

    def _report_lock(self) -> contextlib.AbstractContextManager[object]:
        """Report when this worker holds the writer's lock, so that the supervisor can target it."""
        real, doing = transaction.writer_lock, self._shared.doing

        @contextlib.contextmanager
        def reporting_lock(*arguments: Any, **options: Any) -> Iterator[None]:
            with real(*arguments, **options):
                before, doing[self._slot] = doing[self._slot], LOCKED
                try:
                    yield
                finally:
                    doing[self._slot] = before

        return mock.patch.object(transaction, "writer_lock", reporting_lock)

    def _step(self, memory: Memory, operation: str) -> None:
        shared, fills = self._shared, self._shared.fills[0]
        try:
            if entry := self._perform(memory, operation):
                append_to_log(self._log, entry)
        except BaseException as error:
            was_full = fills % 2 or shared.fills[0] != fills
            if was_full and isinstance(error, BrainError) and _NO_ROOM.search(str(error)):
                append_to_log(self._log, Entry(operation, "full"))
            else:
                trace = "".join(traceback.format_exception(error, limit=-4, chain=False))[-1500:]
                append_to_log(self._log, Entry(operation, "failed", trace))
        shared.finished[self._slot] += 1

    @contextlib.contextmanager
    def _doing(self, state: int) -> Iterator[None]:
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (self._shared.file_limit[0] or limits[0], limits[1]))
        self._shared.doing[self._slot] = state
        try:
            yield
        finally:
            self._shared.doing[self._slot] = IDLE
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    def _perform(self, memory: Memory, operation: str) -> Entry | None:
        word = "".join(self._random.choice("bdfgkmptvz") + self._random.choice("aou") for _ in range(7))
        person = self._random.choice(_PEOPLE)
        if operation == "import":
            message = {"role": "user", "name": person, "content": f"I keep my bicycle in the {word} shed."}
            session = {"id": word, "started": "2026-03-02T09:14:00Z", "messages": [message]}
            file = write_sessions(self._log.with_name(f"input-{self._slot}.jsonl"), [session])
            with self._doing(WRITING):
                result = memory.import_paths([file])
            if result.added != 1:
                raise BrainError(f"The session was not added: {result}")
            return Entry(operation, "done", word, word)
        if operation == "remember":
            with self._doing(WRITING):
                claim = memory.remember(f"{person} owns a boat called {word}.", subject=person)
            return Entry(operation, "done", claim.id, word)
        if operation == "dream":
            with self._doing(WRITING):
                return Entry(operation, "done", memory.dream(embed=False).commit or "")
        return self._retract(memory) if operation == "retract" else self._search(memory)

    def _retract(self, memory: Memory) -> Entry | None:
        entries = read_log(self._log)
        taken = {entry.key for entry in entries if entry.operation == "retract"}
        # Give each worker its own claims: a second retraction would rightly fail.
        claims = acknowledged(entries, "remember")[self._slot :: self._shared.workers]
        if not (free := [entry.key for entry in claims if entry.key not in taken]):
            return None
        claim = self._random.choice(free)
        append_to_log(self._log, Entry("retract", "begun", claim))
        with self._doing(WRITING):
            memory.retract(claim)
        return Entry("retract", "done", claim)

    def _search(self, memory: Memory) -> Entry | None:
        if not (imports := acknowledged(read_log(self._log), "import")):
            return None
        wanted = self._random.choice(imports[-3:])
        with self._doing(READING):
            hits = memory.search(wanted.word, mode="lexical")
        if not any(hit.session == wanted.key for hit in hits):
            return Entry("search", "failed", f"The acknowledged session {wanted.key} was not found.")
        return Entry("search", "done")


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
            outcome.faults.extend(checks.find_problems(root, entries))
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
        """Kill any worker (`aim` 0), the lock's holder (1) or one in mid-commit (2). Most only wait."""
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
