"""What the workers were told, kept outside the memory and off its disk."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

Status = Literal["begun", "done", "full", "failed"]


@dataclass(frozen=True, slots=True)
class Entry:
    """A line in the log of operations and their results, which is kept off the memory's disk."""

    operation: str
    outcome: Status
    key: str = ""
    """The session, claim or commit; for a failure, the error."""
    word: str = ""
    """A word unique to this write."""


def append_to_log(file: Path, entry: Entry) -> None:
    """Append in one system call, so that a kill leaves the line whole or absent."""
    descriptor = os.open(file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, json.dumps(asdict(entry)).encode() + b"\n")
    finally:
        os.close(descriptor)


def read_log(file: Path) -> list[Entry]:
    lines = file.read_bytes().split(b"\n")[:-1] if file.exists() else []
    return [Entry(**json.loads(line)) for line in lines]


def acknowledged(entries: list[Entry], operation: str) -> list[Entry]:
    return [entry for entry in entries if (entry.operation, entry.outcome) == (operation, "done")]
