"""Checkpoints, which let the import of a log that has grown read and redact only its end.

A checkpoint holds no conversation text. It is valid while the log's earlier bytes, the transcript, the
deletions, the importer's code and the settings are the same. In any doubt the log is read whole, which costs
only time.
"""

import contextlib
import hashlib
import json
import time
from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from brain.disk import write_atomically
from brain.errors import FormatError
from brain.formats import layout
from brain.formats.session import PROMPT_ROLES
from brain.formats.source import Notice, SourceSession
from brain.importers.resuming import Position, read_tail
from brain.ops.importing.appending import Settled, settled_turns
from brain.ops.importing.reading import Reached, Read, reached_in
from brain.ops.sanitize import safe_messages, with_safe_labels
from brain.store.paths import local_folder
from brain.text.secrets.private import user_patterns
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


class Tail(NamedTuple):
    """A log from its checkpoint on."""

    item: SourceSession
    """Its messages are sanitized, and it has the whole session's start."""
    notices: list[Notice]
    reached: Reached
    settled: Settled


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
        digest = hashlib.sha256(record)
        digest.update(self._tree.read(path) or b"")
        return digest.hexdigest().encode()

    def take(self, log: Path) -> Tail | None:
        """Read a log from its checkpoint, and delete that. None if the log must be read whole."""
        with contextlib.suppress(*_UNUSABLE):
            seal, _, data = self._file(log).read_bytes().partition(b"\n")
            self._file(log).unlink()
            position, started, fields = json.loads(data)
            settled = Settled(*fields)
            if seal == self._seal(data, settled.path) and (tail := read_tail(log, Position(*position))):
                session, notices, position = tail
                safe = safe_messages(session, self._tool_chars, self._tree.tombstones.phrases)
                item = replace(session, messages=safe, started=datetime.fromisoformat(started), resume=None)
                reached = reached_in(session, position)
                return reached and Tail(item, notices, reached, settled)
        return None

    def save_whole(self, log: Path, read: Read, path: str) -> None:
        """Call once a log that was read whole is stored at `path`."""
        item, stored = read.item, self._tree.session(path)
        if not (stored and read.safe and read.reached and isinstance(item, SourceSession)):
            return
        before = read.reached.messages
        # The first prompt tells Dream's own conversations from others.
        has_prompt = any(message.text and message.role in PROMPT_ROLES for message in read.safe[:before])
        if has_prompt and (settled := settled_turns(stored, path, with_safe_labels(item, read.safe), before)):
            self.save(log, Tail(item, [], read.reached, settled))

    def save(self, log: Path, tail: Tail) -> None:
        started, phrases = tail.item.started, self._tree.tombstones.phrases
        if not started:
            return
        text = json.dumps((tail.reached.position, started.isoformat(), tail.settled), ensure_ascii=False)
        if not (phrases.found_in(text) or phrases.found_in(str(log))):
            with contextlib.suppress(OSError, UnicodeError):
                self._folder.mkdir(exist_ok=True)
                data = self._seal(text.encode(), tail.settled.path) + b"\n" + text.encode()
                write_atomically(self._file(log), data, sync=False, private=True)
