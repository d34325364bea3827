"""Throw-away memories, filled through the same import as a user's."""

import contextlib
import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from brain import BrainError, Memory


def write_sessions(file: Path, sessions: Iterable[Mapping[str, object]]) -> Path:
    with file.open("w", encoding="utf-8") as stream:
        stream.writelines(json.dumps(session) + "\n" for session in sessions)
    return file


@contextlib.contextmanager
def scratch_memory(sessions: Iterable[Mapping[str, object]]) -> Iterator[Memory]:
    with tempfile.TemporaryDirectory() as folder, Memory.create(Path(folder) / "memory") as memory:
        result = memory.import_paths([write_sessions(Path(folder) / "sessions.jsonl", sessions)])
        if result.skipped:
            raise BrainError(f"A session of the data set did not import: {result.skipped[0].reason}")
        yield memory
