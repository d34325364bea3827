"""This user's registry of the folders that hold copies of a memory: working sets and viewer exports.

The records lie beside the user's settings and not in the copy, so that a folder from someone else cannot
direct questions, or a token, to a server of theirs.

The core cannot rewrite a copy, because the code that makes one is in a higher layer. It calls `mark_stale`,
and `brain.refresh` does the work when the operation has ended.
"""

import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from brain.disk import make_private_folder, write_atomically
from brain.formats.layout import LOCAL, short_hash
from brain.formats.scope import Audience
from brain.settings import settings_file
from brain.store.paths import STALE_COPIES, git_folder

MANIFEST = f"{LOCAL}/working-set.json"
EXPORT_MANIFEST = ".brain-view"
"""Lists an export's files. It is written first, so even an interrupted export can be replaced."""


@dataclass(frozen=True, slots=True)
class CopyOrigin:
    """A copy's folder and its source: either a memory's folder, or a server and its token."""

    folder: str
    memory: str | None = None
    server: str | None = None
    token: str | None = field(default=None, repr=False)
    project: str | None = None
    """The project that the copy is for. A server is sent the name as typed, and chooses if there is none."""
    all_projects: bool = False
    is_export: bool = False
    unscoped: bool = False
    """An export of the owner's whole view, for which `audience` does not apply."""
    transcripts: bool = False
    """An export that has whole transcripts."""

    @property
    def audience(self) -> Audience:
        return Audience(self.project, self.all_projects)


def _records_folder() -> Path:
    return settings_file().parent / "working-sets"


def _record_path(folder: Path | str) -> Path:
    return _records_folder() / f"{short_hash(str(folder), 24)}.json"


def _read(record: Path) -> CopyOrigin | None:
    """None if the record is damaged, or its folder no longer holds the copy."""
    try:
        origin = CopyOrigin(**json.loads(record.read_bytes()))
        return (
            origin
            if Path(origin.folder, EXPORT_MANIFEST if origin.is_export else MANIFEST).is_file()
            else None
        )
    except (OSError, ValueError, TypeError):
        return None


def register(origin: CopyOrigin) -> None:
    make_private_folder(_records_folder())
    record = json.dumps(asdict(origin)).encode()
    write_atomically(_record_path(origin.folder), record, sync=False, private=True)


def origin_of(working_set: Path) -> CopyOrigin | None:
    origin = _read(_record_path(working_set))
    return None if origin and origin.is_export else origin


def enclosing_working_set(start: Path) -> Path | None:
    """The working set at or above a folder."""
    return next((folder for folder in (start, *start.parents) if (folder / MANIFEST).is_file()), None)


def copies_of(memory: Path) -> Iterator[CopyOrigin]:
    """The copies of a memory that are still where they were written."""
    for origin in map(_read, sorted(_records_folder().glob("*.json"))):
        if origin and origin.memory and Path(origin.memory).resolve() == memory.resolve():
            yield origin


def mark_stale(memory: Path) -> None:
    """Record that the copies may show what they no longer should. The marker's content differs each time."""
    if any(copies_of(memory)):
        write_atomically(git_folder(memory) / STALE_COPIES, os.urandom(8).hex().encode())
