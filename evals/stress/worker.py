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
from evals.stress import record
from evals.stress.board import IDLE, LOCKED, READING, WRITING, Board
from evals.stress.record import Entry

_MIX = {"import": 3, "remember": 4, "retract": 2, "search": 3, "dream": 1}
_PEOPLE = ("Ada", "Bela", "Chidi", "Dara", "Emre")
_NO_ROOM = re.compile(r"no space left|file too large|file size limit|disk is full|couldn.t write", re.I)


class Worker:
    def __init__(self, root: Path, log: Path, board: Board, slot: int, seed: str) -> None:
        self._root, self._log, self._board, self._slot = root, log, board, slot
        self._random = random.Random(seed)

    def run(self) -> None:
        os.setsid()
        parent = os.getppid()
        with self._showing_the_lock(), Memory.open(self._root, warn=lambda text: None) as memory:
            while not self._board.stop[0] and os.getppid() == parent:
                self._step(memory, self._random.choices(list(_MIX), list(_MIX.values()))[0])

    def _showing_the_lock(self) -> contextlib.AbstractContextManager[object]:
        """Changes nothing of the lock, but lets the killer aim at its holder and count its hits."""
        real, doing = transaction.writer_lock, self._board.doing

        @contextlib.contextmanager
        def shown(*arguments: Any, **options: Any) -> Iterator[None]:
            with real(*arguments, **options):
                before, doing[self._slot] = doing[self._slot], LOCKED
                try:
                    yield
                finally:
                    doing[self._slot] = before

        return mock.patch.object(transaction, "locked", shown)

    def _step(self, memory: Memory, operation: str) -> None:
        board, fills = self._board, self._board.fills[0]
        try:
            if entry := self._perform(memory, operation):
                record.append(self._log, entry)
        except BaseException as error:
            was_full = fills % 2 or board.fills[0] != fills
            if was_full and isinstance(error, BrainError) and _NO_ROOM.search(str(error)):
                record.append(self._log, Entry(operation, "full"))
            else:
                told = "".join(traceback.format_exception(error, limit=-4, chain=False))[-1500:]
                record.append(self._log, Entry(operation, "failed", told))
        board.finished[self._slot] += 1

    @contextlib.contextmanager
    def _doing(self, state: int) -> Iterator[None]:
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (self._board.file_limit[0] or limits[0], limits[1]))
        self._board.doing[self._slot] = state
        try:
            yield
        finally:
            self._board.doing[self._slot] = IDLE
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    def _perform(self, memory: Memory, operation: str) -> Entry | None:
        word = "".join(self._random.choice("bdfgkmptvz") + self._random.choice("aou") for _ in range(7))
        person = self._random.choice(_PEOPLE)
        if operation == "import":
            said = {"role": "user", "name": person, "content": f"I keep my bicycle in the {word} shed."}
            session = {"id": word, "started": "2026-03-02T09:14:00Z", "messages": [said]}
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
        entries = record.read(self._log)
        taken = {each.key for each in entries if each.operation == "retract"}
        # No two workers choose the same claim, which the second would rightly find closed.
        claims = record.done(entries, "remember")[self._slot :: self._board.workers]
        if not (free := [each.key for each in claims if each.key not in taken]):
            return None
        claim = self._random.choice(free)
        record.append(self._log, Entry("retract", "begun", claim))
        with self._doing(WRITING):
            memory.retract(claim)
        return Entry("retract", "done", claim)

    def _search(self, memory: Memory) -> Entry | None:
        if not (imports := record.done(record.read(self._log), "import")):
            return None
        wanted = self._random.choice(imports[-3:])
        with self._doing(READING):
            hits = memory.search(wanted.word, mode="lexical")
        if not any(hit.session == wanted.key for hit in hits):
            return Entry("search", "failed", f"The acknowledged session {wanted.key} was not found.")
        return Entry("search", "done")
