"""Build temporary or cached memories for evals, through the same import that users run."""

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


def fail_on_warning(warning: str) -> None:
    """Fail on any warning: a search that fell back to keywords must not be reported as hybrid."""
    raise BrainError(f"Nothing was measured, because the memory warned: {warning}")


@contextlib.contextmanager
def working_folder(workspace: Path | None) -> Iterator[Path]:
    """Yield the user's `--workspace`, or else a temporary folder."""
    with tempfile.TemporaryDirectory() as temporary:
        yield workspace or Path(temporary)


@contextlib.contextmanager
def scratch_memory(sessions: Sequence[Mapping[str, object]] = ()) -> Iterator[Memory]:
    """A memory in its own temporary folder. Files to import can be written next to it."""
    with tempfile.TemporaryDirectory() as folder, Memory.create(Path(folder) / "memory") as memory:
        if sessions:
            _import(memory, sessions)
        yield memory


@contextlib.contextmanager
def cached_memory(
    sessions: Sequence[Mapping[str, object]],
    workspace: Path | None,
    *,
    dream: bool,
    embed: bool = False,
    warn: Callable[[str], None] = fail_on_warning,
) -> Iterator[Memory]:
    """Open a memory of these sessions. In a workspace it is built once, and cached by content."""
    with working_folder(workspace) as folder:
        path = build_memory(sessions, folder, engine="offline" if dream else None)
        with Memory.open(path, warn=warn) as memory:
            if embed:
                memory.reindex(embed=True)
            yield memory


def build_memory(
    sessions: Sequence[Mapping[str, object]], folder: Path, *, engine: str | None, owner: str | None = None
) -> Path:
    """Import the sessions into a memory in `folder` and dream with `engine`, unless already done."""
    content = json.dumps([owner, sessions] if owner else sessions)
    suffix = {None: "", "offline": "-dreamt"}.get(engine, f"-dreamt-{layout.slug(engine or '')}")
    path = folder / (hashlib.sha256(content.encode()).hexdigest()[:16] + suffix)
    if path.exists():
        return path
    # Rename last, so that an interrupted build is never mistaken for a finished one.
    unfinished = path.with_suffix(".unfinished")
    # Resume a model's unfinished Dream, which has already cost money.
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
