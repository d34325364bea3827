"""Chooses the files of a delivery, best first, within a budget. It loads no parser, so that it is quick."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from typing import Protocol

from brain.errors import UsageError
from brain.formats import layout
from brain.formats.policy import Policy
from brain.ops.context import compact_index
from brain.ops.context.tokens import BYTES_PER_TOKEN
from brain.store.catalog_reader import RowSource
from brain.store.guess_filter import guesses_in, without_guesses
from brain.text.own_output import mark
from brain.text.words import counted
from sandbox.prompts import prompt
from sandbox.workset.delivery import GUIDE, INDEX, Delivery, File, FileVersions, is_deliverable

_INDEX_BYTES = 6000
_FEW_SESSIONS = 100
_RECENT_SESSIONS = 400
_MAX_OVERSIZED = 10
"""After this many files in a row are too large, the rest are skipped without being read."""
_PAGES_SHARE, _NOTES_SHARE = 0.5, 0.6
"""Each is a share of the room that is left at that point."""


class Files(RowSource, Protocol):
    """What a `CatalogReader` and a `Tree` have in common."""

    @property
    def commit(self) -> str: ...

    def read(self, path: str) -> bytes | None: ...

    def filtered_paths(self) -> set[str]: ...


def _generated_file(data: bytes) -> File:
    return File(hashlib.sha256(data).hexdigest()[:40], data)


def _guide(own: str) -> bytes:
    """The working set's guide. The start of the memory's own guide assumes a whole tree, and is left out."""
    _, heading, rest = own.partition("## Reading a claim")
    return f"{prompt('working_set')}\n\n{heading + rest or own}".encode()


class Packer:
    def __init__(self, files: Files, held: FileVersions, index_bytes: int = _INDEX_BYTES) -> None:
        """The delivery starts with the updates to the files that the working set holds."""
        self._files, self._held = files, held
        self.delivery = Delivery(files.commit)
        self._taken: set[str] = set()
        self._filtered_paths = files.filtered_paths()
        self.withheld = retracted_files(files, files.read(layout.DELETIONS) or b"")
        owner = Policy.parse(files.read(layout.POLICY) or b"").owner
        self.pages = compact_index.listed_pages(files, owner)
        own_guide = (files.read(GUIDE) or b"").decode("utf-8-sig", errors="replace")
        guide, index = _guide(own_guide), self._index(owner, index_bytes)
        self.overview_bytes = len(guide) + len(index)
        for path, file in ((GUIDE, _generated_file(guide)), (INDEX, _generated_file(index))):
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
        """A committed file's Git id, which needs no read, or else a hash. Symlinks are not in the catalog."""
        query = "SELECT blob FROM {db}.files WHERE {seen} AND path = ?"
        rows = self._files.rows(query, path) if is_deliverable(path) and path not in self.withheld else []
        if not rows:
            return None
        blob = None if path in self._filtered_paths or guesses_in(self._files, path) else rows[0][0]
        return blob or _generated_file(self._read(path)).version

    def _read(self, path: str) -> bytes:
        return without_guesses(self._files, path, self._files.read(path) or b"")

    def take(self, paths: Iterable[str], room: float, *, at_least_one: bool = False) -> int:
        """Add the files that fit, in order, and return the bytes used. Files already held take no room."""
        used = oversized = 0
        for path in paths:
            if path in self._taken or (version := self._version(path)) is None:
                continue
            if path not in self._held:
                data = self._read(path) if oversized < _MAX_OVERSIZED else None
                if data is None or (used + len(data) > room and not (at_least_one and not self._taken)):
                    oversized += 1
                    self.delivery.left.append(path)
                    continue
                used, oversized = used + len(data), 0
                self.delivery.files[path] = File(version, data)
            self._taken.add(path)
            self.delivery.found.append(path)
        return used

    def fill(self, paths: Iterable[str], room: float) -> int:
        """Like `take`, but stop when nothing more seems to fit, and report no file as left out."""
        used = 0
        for path in paths:
            before = len(self.delivery.found)
            used += self.take([path], room - used)
            if len(self.delivery.found) > before:
                self.delivery.left.clear()
            elif len(self.delivery.left) >= _MAX_OVERSIZED:
                break
        self.delivery.left.clear()
        return used


def starting_files(files: Files, budget: int, held: FileVersions) -> Delivery:
    packer = Packer(files, held, min(_INDEX_BYTES, budget))
    room = budget * BYTES_PER_TOKEN - packer.overview_bytes
    if room < 0:
        raise UsageError(
            f"A budget of {budget} tokens does not hold AGENTS.md and the index. Give 2500 or more."
        )
    pages, notes = [page.path for page in packer.pages], best_notes(files)
    room -= packer.fill(pages, room * _PAGES_SHARE)
    room -= packer.fill(notes, room * _NOTES_SHARE)
    room -= packer.fill(recent_sessions(files), room)
    packer.fill([layout.KNOWLEDGE_INDEX, *pages, *notes, *rule_files(files)], room)
    return packer.delivery


def best_notes(catalog: RowSource) -> list[str]:
    """Notes, the most recently changed first, and then those with the most claims."""
    query = "SELECT ifnull(updated, ''), claims, path FROM {db}.documents WHERE {seen} AND folder = 'notes'"
    return [path for _, _, path in sorted(catalog.rows(query), reverse=True)]


def rule_files(catalog: RowSource) -> list[str]:
    query = "SELECT path FROM {db}.files WHERE {seen} AND path GLOB 'knowledge/rules/*'"
    return sorted(path for (path,) in catalog.rows(query))


def recent_sessions(catalog: RowSource) -> Iterator[str]:
    """Conversations' summaries, newest first, or the transcript where there is no summary yet."""
    query = "SELECT moment, path FROM {db}.sessions WHERE {seen} AND kind = ? ORDER BY moment DESC LIMIT ?"
    rows = catalog.rows(query, "conversation", _RECENT_SESSIONS)
    for _, path in sorted(rows, key=lambda row: (row[0] or -math.inf, row[1]), reverse=True):
        summary = layout.summary_of(path)
        yield summary if catalog.rows("SELECT 1 FROM {db}.files WHERE {seen} AND path = ?", summary) else path


def retracted_files(catalog: RowSource, log: bytes) -> set[str]:
    """The files of fully retracted sessions. They are withheld, because nothing in them says so."""
    if b"session=" not in log:
        return set()
    from brain.formats import deletions

    ids = {
        entry.session for entry in deletions.parse(log) if entry.action == "retracted" and entry.turn is None
    }
    query = "SELECT path FROM {db}.sessions WHERE {seen} AND id = ?"
    return set(
        with_summaries(
            path for session_id in filter(None, ids) for (path,) in catalog.rows(query, session_id)
        )
    )


def with_evidence(catalog: RowSource, paths: Iterable[str]) -> list[str]:
    """The files, then the sessions that they cite. Each session is its transcript and its summary."""
    asked = list(paths)
    query = "SELECT DISTINCT transcript FROM {db}.cites WHERE {seen} AND path = ?"
    cited = (sorted((row[0] for row in catalog.rows(query, path)), reverse=True) for path in asked)
    return with_summaries([*asked, *(path for transcripts in cited for path in transcripts)])


def with_summaries(paths: Iterable[str]) -> list[str]:
    both = ((path, layout.summary_of(path)) if layout.is_transcript(path) else (path,) for path in paths)
    return list(dict.fromkeys(path for pair in both for path in pair))
