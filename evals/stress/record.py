"""What the workers were told, kept outside the memory and off its disk."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

Outcome = Literal["begun", "done", "full", "failed"]


@dataclass(frozen=True, slots=True)
class Entry:
    operation: str
    outcome: Outcome
    key: str = ""
    """The session, claim or commit; for a failure, the error."""
    word: str = ""
    """A word that only this write has."""


def append(file: Path, entry: Entry) -> None:
    """One system call, so a kill leaves the line whole or absent."""
    descriptor = os.open(file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, json.dumps(asdict(entry)).encode() + b"\n")
    finally:
        os.close(descriptor)


def read(file: Path) -> list[Entry]:
    lines = file.read_bytes().split(b"\n")[:-1] if file.exists() else []
    return [Entry(**json.loads(line)) for line in lines]


def done(entries: list[Entry], operation: str) -> list[Entry]:
    return [each for each in entries if (each.operation, each.outcome) == (operation, "done")]
