"""Filling a delivery from the memory. It loads no parser, so that a working set is quick to make."""

import hashlib
from collections.abc import Iterable
from typing import Protocol

from brain.errors import UsageError
from brain.formats import layout
from brain.formats.policy import Policy
from brain.ops import compact_index
from brain.ops.tokens import BYTES_A_TOKEN
from brain.store.catalog_reader import RowSource
from brain.store.guess_filter import guesses_in, without_guesses
from brain.text.own_output import mark
from brain.text.words import counted
from sandbox.prompts import prompt
from sandbox.workset import choosing
from sandbox.workset.delivery import GUIDE, INDEX, Delivery, File, Held, is_deliverable

_INDEX_BYTES = 6000
_FEW_SESSIONS = 100
_MISFITS = 10
"""After so many files in a row that are too large, the rest are not read to see whether they fit."""
_PAGES_SHARE, _NOTES_SHARE = 0.5, 0.6
"""Of the room that is left when their turn comes."""


class Files(RowSource, Protocol):
    """What a `Glance` and a `Tree` have in common."""

    @property
    def commit(self) -> str: ...

    def read(self, path: str) -> bytes | None: ...

    def abridged(self) -> set[str]: ...


def _made(data: bytes) -> File:
    return File(hashlib.sha256(data).hexdigest()[:40], data)


def _guide(own: str) -> bytes:
    """The memory's guide begins with how to find things in all of the tree, which would mislead here."""
    _, heading, rest = own.partition("## Reading a claim")
    return f"{prompt('working_set')}\n\n{heading + rest or own}".encode()


class Packer:
    def __init__(self, files: Files, held: Held, index_bytes: int = _INDEX_BYTES) -> None:
        """It starts with what brings the held files up to date."""
        self._files, self._held = files, held
        self.delivery = Delivery(files.commit)
        self._taken: set[str] = set()
        self._abridged = files.abridged()
        self.withheld = choosing.retracted_files(files, files.read(layout.DELETIONS) or b"")
        owner = Policy.parse(files.read(layout.POLICY) or b"").owner
        self.pages = compact_index.listed_pages(files, owner)
        own_guide = (files.read(GUIDE) or b"").decode("utf-8-sig", errors="replace")
        guide, index = _guide(own_guide), self._index(owner, index_bytes)
        self.map_size = len(guide) + len(index)
        for path, file in ((GUIDE, _made(guide)), (INDEX, _made(index))):
            if held.get(path) != file.version:
                self.delivery.files[path] = file
        for path in sorted(held.keys() - {GUIDE, INDEX}):
            if (version := self._version(path)) is None:
                self.delivery.gone.append(path)
            elif version != held[path]:
                self.delivery.files[path] = File(version, self._read(path))

    def _index(self, owner: str, room: int) -> bytes:
        sessions = sum(
            count for (count,) in self._files.rows("SELECT count(*) FROM {db}.sessions WHERE {seen}")
        )
        head = compact_index.head_lines(None, owner, len(self.pages), sessions)
        if sessions <= _FEW_SESSIONS:
            head.append("It is small: `brain sandbox fetch knowledge notes sessions` brings all of it.")
        lines = [(page.path, page.title, page.lead or counted(page.claims, "claim")) for page in self.pages]
        text = "\n".join((*head, *compact_index.page_lines(lines, len(lines), room)))
        return f"{mark(text)}\n".encode()

    def _version(self, path: str) -> str | None:
        """Git's name for a committed file, which takes no reading. Symlinks are not in the catalog."""
        query = "SELECT blob FROM {db}.files WHERE {seen} AND path = ?"
        found = self._files.rows(query, path) if is_deliverable(path) and path not in self.withheld else []
        if not found:
            return None
        blob = None if path in self._abridged or guesses_in(self._files, path) else found[0][0]
        return blob or _made(self._read(path)).version

    def _read(self, path: str) -> bytes:
        return without_guesses(self._files, path, self._files.read(path) or b"")

    def take(self, paths: Iterable[str], room: float, *, at_least_one: bool = False) -> int:
        """Add the files that fit, in order, and give the bytes used. Held files take no room."""
        used = misfits = 0
        for path in paths:
            if path in self._taken or (version := self._version(path)) is None:
                continue
            if path not in self._held:
                data = self._read(path) if misfits < _MISFITS else None
                if data is None or (used + len(data) > room and not (at_least_one and not self._taken)):
                    misfits += 1
                    self.delivery.left.append(path)
                    continue
                used, misfits = used + len(data), 0
                self.delivery.files[path] = File(version, data)
            self._taken.add(path)
            self.delivery.found.append(path)
        return used

    def fill(self, paths: Iterable[str], room: float) -> int:
        """As `take`, but it stops when nothing more seems to fit, and reports nothing as left."""
        used = 0
        for path in paths:
            before = len(self.delivery.found)
            used += self.take([path], room - used)
            if len(self.delivery.found) > before:
                self.delivery.left.clear()
            elif len(self.delivery.left) >= _MISFITS:
                break
        self.delivery.left.clear()
        return used


def starting_map(files: Files, budget: int, held: Held) -> Delivery:
    packer = Packer(files, held, min(_INDEX_BYTES, budget))
    room = budget * BYTES_A_TOKEN - packer.map_size
    if room < 0:
        raise UsageError(
            f"A budget of {budget} tokens does not hold AGENTS.md and the index. Give 2500 or more."
        )
    pages, notes = [page.path for page in packer.pages], choosing.best_notes(files)
    room -= packer.fill(pages, room * _PAGES_SHARE)
    room -= packer.fill(notes, room * _NOTES_SHARE)
    room -= packer.fill(choosing.recent_sessions(files), room)
    packer.fill([layout.KNOWLEDGE_INDEX, *pages, *notes, *choosing.rule_files(files)], room)
    return packer.delivery
