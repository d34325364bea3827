"""Where each of this user's working sets comes from.

The record lies beside the user's settings and not in the working set, so that a folder from someone else
cannot direct questions, or a token, to a server of theirs.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from brain.disk import make_private_folder, write_atomically
from brain.formats.layout import LOCAL, short_hash
from brain.formats.scope import Audience
from brain.settings import settings_file

MANIFEST = f"{LOCAL}/working-set.json"


@dataclass(frozen=True, slots=True)
class Origin:
    """A working set's folder, with either a memory's folder or a server and its token."""

    folder: str
    memory: str | None = None
    server: str | None = None
    token: str | None = field(default=None, repr=False)
    project: str | None = None
    """Whom it is for. A server is sent the name as it was typed; with none, it chooses."""
    all_projects: bool = False

    @property
    def audience(self) -> Audience:
        return Audience(self.project, self.all_projects)


def _records() -> Path:
    return settings_file().parent / "working-sets"


def _record_of(folder: Path | str) -> Path:
    return _records() / f"{short_hash(str(folder), 24)}.json"


def _read(record: Path) -> Origin | None:
    try:
        return Origin(**json.loads(record.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def register(origin: Origin) -> None:
    make_private_folder(_records())
    write_atomically(_record_of(origin.folder), json.dumps(asdict(origin)).encode(), sync=False, private=True)


def origin_of(folder: Path) -> Origin | None:
    return _read(_record_of(folder)) if (folder / MANIFEST).is_file() else None


def enclosing(start: Path) -> Path | None:
    """The working set at or above a folder."""
    return next((folder for folder in (start, *start.parents) if (folder / MANIFEST).is_file()), None)


def made_from(memory: Path) -> Iterator[Path]:
    """The working sets of a memory that are still on this machine."""
    for origin in map(_read, sorted(_records().glob("*.json"))):
        if origin and origin.memory == str(memory) and Path(origin.folder, MANIFEST).is_file():
            yield Path(origin.folder)
