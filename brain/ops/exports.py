"""Where this user has exported each memory to, so that `forget` can name those copies."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from brain.disk import make_private_folder, write_atomically
from brain.formats.layout import short_hash
from brain.store.paths import state_folder

MANIFEST = ".brain-view"
"""Lists an export's files. It is written first, so even an export that was cut short can be replaced."""


def _records() -> Path:
    return state_folder() / "exports"


def register(folder: Path, memory: Path) -> None:
    record = json.dumps({"folder": str(folder), "memory": str(memory.resolve())})
    make_private_folder(_records())
    name = f"{short_hash(str(folder.resolve()), 24)}.json"
    write_atomically(_records() / name, record.encode(), sync=False, private=True)


def made_from(memory: Path) -> Iterator[Path]:
    """The exports of a memory that are still where they were written."""
    for file in sorted(_records().glob("*.json")):
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
            record = json.loads(file.read_bytes())
            if record["memory"] == str(memory.resolve()) and Path(record["folder"], MANIFEST).is_file():
                yield Path(record["folder"])
