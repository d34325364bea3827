"""Filling a delivery from the tree."""

import hashlib
from collections.abc import Iterable

from brain.errors import UsageError
from brain.formats import layout
from brain.ops.compact_index import compact_index
from brain.wiki.tree import Tree
from sandbox.texts import prompt
from sandbox.workset import choosing
from sandbox.workset.delivery import GUIDE, INDEX, Delivery, File, Held

_INDEX_TOKENS = 1500
_LEAST_INDEX_TOKENS = 150
_MISFITS = 20
"""After so many files in a row that are too large, the rest are not read to see whether they fit."""
_PAGES_SHARE, _NOTES_SHARE = 0.5, 0.6
"""Of the room that is left when their turn comes."""


def is_deliverable(path: str) -> bool:
    """Only the wiki and its evidence. With brain.toml, a working set would pass for a memory."""
    return (
        path.startswith(("knowledge/", "notes/", "sessions/"))
        and path.endswith((".md", ".dl"))
        and not any(part.startswith(".") or not part for part in path.replace("\\", "/").split("/"))
    )


def _made(data: bytes) -> File:
    return File(hashlib.sha256(data).hexdigest()[:40], data)


class Packer:
    def __init__(self, tree: Tree, held: Held, index_tokens: int = _INDEX_TOKENS) -> None:
        """It starts with what brings the held files up to date."""
        self._tree, self._held = tree, held
        self.delivery = Delivery(tree.commit)
        self._taken: set[str] = set()
        own_guide = (tree.read(GUIDE) or b"").decode("utf-8-sig", errors="replace")
        guide = f"{prompt('working_set')}\n\n{own_guide}".encode()
        index = f"{compact_index(tree, index_tokens).text}\n".replace(
            str(tree.git.root), "this folder, in part"
        ).encode()
        self.map_size = len(guide) + len(index)
        for path, file in ((GUIDE, _made(guide)), (INDEX, _made(index))):
            if held.get(path) != file.version:
                self.delivery.files[path] = file
        for path in sorted(held.keys() - {GUIDE, INDEX}):
            if (version := self._version(path)) is None:
                self.delivery.gone.append(path)
            elif version != held[path]:
                self.delivery.files[path] = File(version, tree.read(path) or b"")

    def _version(self, path: str) -> str | None:
        """Git's name for a committed file, which takes no reading. Symlinks are not in the catalog."""
        if not is_deliverable(path):
            return None
        if path in self._tree.change:
            data = self._tree.change[path]
            return None if data is None else _made(data).version
        blobs = self._tree.base.rows("SELECT blob FROM {db}.files WHERE path = ?", path)
        return str(blobs[0][0]) if blobs else None

    def take(self, paths: Iterable[str], room: float, *, at_least_one: bool = False) -> int:
        """Add the files that fit, in order, and give the bytes used. Held files take no room."""
        used = misfits = 0
        for path in paths:
            if path in self._taken or (version := self._version(path)) is None:
                continue
            if path not in self._held:
                data = self._tree.read(path) if misfits < _MISFITS else None
                if data is None or (used + len(data) > room and not (at_least_one and not self._taken)):
                    misfits += 1
                    self.delivery.left.append(path)
                    continue
                used, misfits = used + len(data), 0
                self.delivery.files[path] = File(version, data)
            self._taken.add(path)
            self.delivery.found.append(path)
        return used


def starting_map(tree: Tree, budget: int, held: Held) -> Delivery:
    packer = Packer(tree, held, max(min(_INDEX_TOKENS, budget // 4), _LEAST_INDEX_TOKENS))
    room = budget * 4 - packer.map_size
    if room < 0:
        raise UsageError(
            f"A budget of {budget} tokens does not hold AGENTS.md and the index. Give 2500 or more."
        )
    pages, notes = choosing.best_pages(tree), choosing.best_notes(tree)
    room -= packer.take(pages, room * _PAGES_SHARE)
    room -= packer.take(notes, room * _NOTES_SHARE)
    room -= packer.take(choosing.recent_sessions(tree), room)
    packer.take([layout.KNOWLEDGE_INDEX, *pages, *notes, *tree.paths("knowledge/rules/")], room)
    packer.delivery.left.clear()
    return packer.delivery
