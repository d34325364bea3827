"""Throw-away memories, filled through the same import as a user's."""

import contextlib
import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from brain import BrainError, Memory


def write_sessions(file: Path, sessions: Iterable[Mapping[str, object]]) -> Path:
    with file.open("w", encoding="utf-8") as stream:
        stream.writelines(json.dumps(session) + "\n" for session in sessions)
    return file


@contextlib.contextmanager
def scratch_memory(sessions: Iterable[Mapping[str, object]]) -> Iterator[Memory]:
    with tempfile.TemporaryDirectory() as folder, Memory.create(Path(folder) / "memory") as memory:
        _import(memory, sessions, Path(folder))
        yield memory


@contextlib.contextmanager
def kept_memory(
    sessions: Sequence[Mapping[str, object]],
    workspace: Path | None,
    *,
    dream: bool,
    warn: Callable[[str], None],
) -> Iterator[Memory]:
    """A memory of these sessions. In a workspace it is built once, and found again by its content."""
    with tempfile.TemporaryDirectory() as temporary:
        name = hashlib.sha256(json.dumps(sessions).encode()).hexdigest()[:16] + ("-dreamt" if dream else "")
        path = (workspace or Path(temporary)) / name
        if not path.exists():
            # Only a finished memory gets the name, so an interrupted run is never mistaken for one.
            unfinished = path.with_suffix(".unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            with Memory.create(unfinished) as memory:
                _import(memory, sessions, Path(temporary))
                if dream:
                    memory.dream()
            unfinished.rename(path)
        with Memory.open(path, warn=warn) as memory:
            yield memory


def _import(memory: Memory, sessions: Iterable[Mapping[str, object]], folder: Path) -> None:
    result = memory.import_paths([write_sessions(folder / "sessions.jsonl", sessions)])
    if result.skipped:
        raise BrainError(f"A session of the data set did not import: {result.skipped[0].reason}")
