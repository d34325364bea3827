"""Checkpoints, which let the import of a log that has grown read and redact only its end.

A checkpoint holds no conversation text. It names the turns that hold the log's earlier messages, and the
import goes on with those and the new ones as it would after a whole read. It is valid while the log's earlier
bytes, the transcript, the deletions, the importer's code and the settings are the same. In any doubt the log
is read whole, which costs only time.
"""

import contextlib
import hashlib
import json
import time
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from brain.disk import write_atomically
from brain.errors import FormatError
from brain.formats import layout
from brain.formats.session import PROMPT_ROLES, Session
from brain.formats.source import Message, Notice
from brain.importers.resuming import Position, read_tail
from brain.ops.importing.reading import Reached, Read, reached_in
from brain.ops.importing.reconcile import is_copy
from brain.ops.sanitize import safe_label, safe_messages
from brain.store.paths import local_folder
from brain.text.secrets.private import user_patterns
from brain.wiki import sessions
from brain.wiki.tree import Tree

_IMPORTER_CODE = (
    "hosts/*.py",
    "importers/**/*.py",
    "formats/source.py",
    "text/**/*.py",
    "ops/sanitize.py",
    "ops/importing/*.py",
)
_KEPT_SECONDS = 30 * 24 * 3600
_UNUSABLE = (OSError, ValueError, LookupError, TypeError, AttributeError, ImportError, FormatError)


@cache
def importer_version() -> str:
    """Hash the importer's source code, so that any change to it invalidates what an import has cached."""
    package = Path(__file__).parents[2]
    files = sorted(file for pattern in _IMPORTER_CODE for file in package.glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class Checkpoints:
    """The checkpoints of a memory, during one import."""

    def __init__(self, tree: Tree, tool_chars: int) -> None:
        self._tree, self._tool_chars = tree, tool_chars
        self._folder = local_folder(tree.git.root) / "checkpoints"
        with contextlib.suppress(OSError):
            for file in self._folder.iterdir():
                if time.time() - file.stat().st_mtime > _KEPT_SECONDS:
                    file.unlink()

    def has(self, log: Path) -> bool:
        return self._file(log).exists()

    def _file(self, log: Path) -> Path:
        return self._folder / layout.short_hash(f"{self._terms}{log}", 32)

    @cached_property
    def _terms(self) -> str:
        patterns = [(pattern.pattern, pattern.flags) for pattern in user_patterns()]
        deletions = self._tree.read(layout.DELETIONS)
        return layout.short_hash(ascii((importer_version(), self._tool_chars, patterns, deletions)), 32)

    def _seal(self, record: bytes, path: str) -> bytes:
        """A hash of the record and of the transcript that it refers to."""
        return hashlib.sha256(record + (self._tree.read(path) or b"")).hexdigest().encode()

    def resume(self, log: Path) -> list[Read | Notice] | None:
        """Return what reading the whole log would, or None if that is necessary."""
        with contextlib.suppress(*_UNUSABLE):
            seal, _, data = self._file(log).read_bytes().partition(b"\n")
            record = json.loads(data)
            if seal == self._seal(data, record["path"]) and (items := self._resume(log, record)):
                return items
        with contextlib.suppress(OSError):
            self._file(log).unlink()
        return None

    def _resume(self, log: Path, record: dict[str, Any]) -> list[Read | Notice] | None:
        tree, path = self._tree, record["path"]
        stored, tail = tree.session(path), read_tail(log, Position(*record["position"]))
        if not (stored and tail and self._are_copies(record["copies"], path)):
            return None
        session, notices, position = tail
        earlier = tuple(_message(stored, *row) for row in record["turns"])
        safe = (*earlier, *safe_messages(session, self._tool_chars, tree.tombstones.phrases))
        title = session.title or (stored.title if record["has_title"] else None)
        started = datetime.fromisoformat(record["started"])
        whole = replace(session, messages=safe, title=title, started=started, resume=None)
        reached = reached_in(session, position)
        reached = reached and Reached(reached.position, len(earlier) + reached.messages, record["copies"])
        return [Read(whole, safe, reached), *notices]

    def _are_copies(self, keys: Iterable[str], path: str) -> bool:
        return all(is_copy(self._tree, Message("event", "", key=key), path) for key in keys)

    def save(self, log: Path, read: Read, path: str) -> None:
        """Call once the session is stored at `path`."""
        tree, tombstones, stored = self._tree, self._tree.tombstones, self._tree.session(path)
        if not (stored and read.safe and read.reached and read.item.started):
            return
        earlier, title = read.safe[: read.reached.messages], safe_label(read.item.title)
        by_key = {turn.key: turn for turn in stored.turns}
        turns, absent = [], []
        for message in earlier:
            if not (turn := by_key.get(message.key)):
                absent.append(message)
            elif (turn.text, turn.role, turn.speaker, turn.time) == _content(message):
                turns.append((turn.number, message.withdrawn, message.branch))
            else:
                return
        # An import ignores a message that was rewound before it was stored, and one that a fork copied.
        copies = [message.key or "" for message in absent if not message.withdrawn]
        keys = {message.key for message in read.safe}
        record = {
            "path": path,
            "position": read.reached.position,
            "turns": turns,
            "copies": [*read.reached.copies, *copies],
            "has_title": bool(title),
            "started": read.item.started.isoformat(),
        }
        text = json.dumps(record, ensure_ascii=False)
        branches = {branch for _, _, branch in turns if branch}
        if (
            None not in by_key
            and all(turn.key in keys for turn in stored.turns if turn.live)
            and (title is None or title == stored.title == safe_label(title))
            # The first prompt tells Dream's own conversations from others.
            and (read.reached.copies or any(m.text and m.role in PROMPT_ROLES for m in earlier))
            and sessions.keys_elsewhere(tree, [*copies], path) >= set(copies)
            and not any(tombstones.blocks_key(message.key) for message in absent)
            and all(tombstones.scrub_branch(branch) == branch for branch in branches)
            and not (tombstones.phrases.found_in(text) or tombstones.phrases.found_in(str(log)))
        ):
            with contextlib.suppress(OSError, UnicodeError):
                self._folder.mkdir(exist_ok=True)
                data = self._seal(text.encode(), path) + b"\n" + text.encode()
                write_atomically(self._file(log), data, sync=False, private=True)


def _content(message: Message) -> tuple[object, ...]:
    return message.text, message.role, message.speaker, message.time


def _message(stored: Session, number: int, withdrawn: bool, branch: str | None) -> Message:
    turn = stored.turns[number - 1]
    answers = stored.turns[turn.answers - 1].key if turn.answers else None
    return Message(
        turn.role, turn.text, turn.speaker, turn.time, turn.key, turn.part, answers, withdrawn, branch
    )
