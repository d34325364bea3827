"""Finding what an earlier release made of a log that it had no reader for.

It stored Aider's history as a note, and Amp's and Cline's logs as plain message lists, in which a model's or
a tool's text was the user's.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from brain.formats.session import Session
from brain.formats.source import SourceSession
from brain.ops.importing.documents import first_id, location_of
from brain.ops.sanitize import safe_text
from brain.wiki import sessions
from brain.wiki.tree import Tree

_ONCE_NOTES = ("aider", "cursor")
_ONCE_NATIVE = ("amp", "cline-cli")


class Misreads:
    """The misread sessions in a tree, during one import."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def withdrawn(self, incoming: SourceSession, file: Path) -> Iterator[tuple[str, Session]]:
        """Yield the path of each live misreading of this session, and that session with no live turn."""
        for path, stored in self._find(incoming, file):
            if any(turn.live for turn in stored.turns):
                turns = (replace(turn, withdrawn=True) if turn.live else turn for turn in stored.turns)
                yield path, replace(stored, turns=tuple(turns))

    def was_forgotten(self, incoming: SourceSession, file: Path) -> bool:
        """Whether any of a misreading was forgotten. Its hashes would not recognise the new turns."""
        tombstones = self._tree.tombstones
        if not tombstones:
            return False
        if opening := incoming.raw_opening:
            time = opening.time and opening.time.replace(microsecond=0)
            if tombstones.blocks_copy(safe_text(opening.text), time):
                return True
        names = [stored.id for _, stored in self._find(incoming, file)]
        if incoming.source in _ONCE_NOTES:
            names.append(first_id(location_of(file.resolve())))
        logged = set(map(tombstones.logged_id, names))
        # A later chat in the same file was never part of it.
        day = incoming.started.date().isoformat() if incoming.started else ""
        return any(entry.session in logged and entry.date >= day for entry in tombstones.entries)

    def _find(self, incoming: SourceSession, file: Path) -> Iterator[tuple[str, Session]]:
        paths: list[str | None] = []
        if incoming.source in _ONCE_NOTES:
            paths = [self._documents.get(location_of(file.resolve()))]
        elif incoming.source in _ONCE_NATIVE and incoming.id:
            paths = [info.path for info in sessions.from_source(self._tree, "native", incoming.id)]
        elif incoming.raw_opening and self._by_opening:
            text = self._tree.tombstones.phrases.scrub(safe_text(incoming.raw_opening.text))
            paths = [self._by_opening.get(_fingerprint(text))]
        return ((path, stored) for path in paths if path and (stored := self._tree.session(path)))

    @cached_property
    def _documents(self) -> dict[str, str]:
        return sessions.documents(self._tree)

    @cached_property
    def _by_opening(self) -> dict[int, str]:
        found = ((path, self._tree.session(path)) for path in sessions.paths_from(self._tree, "native"))
        return {_fingerprint(stored.turns[0].text): path for path, stored in found if stored and stored.turns}


def _fingerprint(text: str) -> int:
    return hash(tuple(text.split()))
