"""One of the processes that use the memory until they are killed."""

import contextlib
import os
import random
import re
import resource
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from brain import BrainError, Memory
from brain.store import transaction
from evals.scratch import write_sessions
from evals.stress.board import IDLE, LOCKED, READING, WRITING, SharedState
from evals.stress.record import Entry, acknowledged, append_to_log, read_log

_MIX = {"import": 3, "remember": 4, "retract": 2, "search": 3, "dream": 1}
_PEOPLE = ("Ada", "Bela", "Chidi", "Dara", "Emre")
_NO_ROOM = re.compile(r"no space left|file too large|file size limit|disk is full|couldn.t write", re.I)


class Worker:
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
