"""Throw-away memories, filled through the same import as a user's."""

import contextlib
import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from brain import BrainError, Memory
from brain.formats import layout


def write_sessions(file: Path, sessions: Iterable[Mapping[str, object]]) -> Path:
    with file.open("w", encoding="utf-8") as stream:
        stream.writelines(json.dumps(session) + "\n" for session in sessions)
    return file


def refuse_warning(warning: str) -> None:
    """A search that fell back on keywords must not be reported as a hybrid one."""
    raise BrainError(f"Nothing was measured, because the memory warned: {warning}")


@contextlib.contextmanager
def folder_for(workspace: Path | None) -> Iterator[Path]:
    """The user's workspace, or else a folder that is deleted afterwards."""
    with tempfile.TemporaryDirectory() as temporary:
        yield workspace or Path(temporary)


@contextlib.contextmanager
def scratch_memory(sessions: Sequence[Mapping[str, object]] = ()) -> Iterator[Memory]:
    """It is alone in a temporary folder, which has room beside it for files to import."""
    with tempfile.TemporaryDirectory() as folder, Memory.create(Path(folder) / "memory") as memory:
        if sessions:
            _import(memory, sessions)
        yield memory


@contextlib.contextmanager
def kept_memory(
    sessions: Sequence[Mapping[str, object]],
    workspace: Path | None,
    *,
    dream: bool,
    embed: bool = False,
    warn: Callable[[str], None] = refuse_warning,
) -> Iterator[Memory]:
    """A memory of these sessions. In a workspace it is built once, and found again by its content."""
    with folder_for(workspace) as folder:
        path = built(sessions, folder, engine="offline" if dream else None)
        with Memory.open(path, warn=warn) as memory:
            if embed:
                memory.reindex(embed=True)
            yield memory


def built(
    sessions: Sequence[Mapping[str, object]], folder: Path, *, engine: str | None, owner: str | None = None
) -> Path:
    """The memory in `folder` that `engine` dreamt from these sessions, made unless it is there."""
    content = json.dumps([owner, sessions] if owner else sessions)
    dreamer = {None: "", "offline": "-dreamt"}.get(engine, f"-dreamt-{layout.slug(engine or '')}")
    path = folder / (hashlib.sha256(content.encode()).hexdigest()[:16] + dreamer)
    if path.exists():
        return path
    # Only a finished memory gets the name, so an interrupted run is never mistaken for one.
    unfinished = path.with_suffix(".unfinished")
    # What a model has dreamt so far was paid for.
    if engine in (None, "offline") or not (unfinished / layout.POLICY).exists():
        shutil.rmtree(unfinished, ignore_errors=True)
        Memory.create(unfinished, owner=owner).close()
    with Memory.open(unfinished) as memory:
        _import(memory, sessions)
        if engine and (stopped := memory.dream(engine=engine, embed=False).stopped):
            raise BrainError(f"Dream stopped before the memory was finished: {stopped}")
    return unfinished.rename(path)


def _import(memory: Memory, sessions: Iterable[Mapping[str, object]]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        result = memory.import_paths([write_sessions(Path(folder) / "sessions.jsonl", sessions)])
    if result.skipped:
        raise BrainError(f"A session of the data set did not import: {result.skipped[0].reason}")
