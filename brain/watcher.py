"""Following transcripts and a person's edits as they happen.

Events only say when to look. What is done is decided by comparing files with how they last stood, so a
lost or repeated event does no harm, and neither do Brain's own writes.
"""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer

from brain.errors import BrainError
from brain.importers.files import find_files
from brain.ops.importing import captures, incremental
from brain.ops.importing.operation import import_paths
from brain.ops.importing.sources import source_paths
from brain.ops.searching import search
from brain.ops.workspace import Workspace
from brain.progress import silent
from brain.results import Skipped
from brain.settings import Settings
from brain.store import capture_queue, worktree
from brain.store.git import Git
from brain.store.transaction import has_pending_commit

_TICK_SECONDS = 0.25
_SWEEP_SECONDS = 30.0
_CHANGES = ("created", "modified", "moved", "deleted")

_Stamp = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Event:
    event: str
    """`watching`, `imported`, `captured`, `skipped`, `reindexed` or `problem`."""
    paths: tuple[str, ...] = ()
    sessions: int = 0
    reason: str | None = None


class Watcher:
    """With no `paths` it follows the memory's remembered sources, as they are at each look."""

    def __init__(self, workspace: Workspace, paths: Sequence[Path], settle: float) -> None:
        self._workspace, self._paths, self._settle = workspace, list(paths), settle
        self._imported: dict[Path, _Stamp] = {}
        self._changed: dict[Path, tuple[_Stamp, float]] = {}
        self._edits: dict[str, _Stamp | None] = {}
        self._problem: str | None = None
        self._retry = False

    def sources(self) -> list[Path]:
        return self._paths or source_paths(self._workspace.root)

    @property
    def is_waiting(self) -> bool:
        """Whether something has yet to settle, or was put off for another write."""
        return self._retry or any(self._imported.get(f) != stamp for f, (stamp, _) in self._changed.items())

    def look(self, now: float) -> list[Event]:
        """Do whatever is due. A failure is told once, and tried again at the next look."""
        events: list[Event] = []
        self._retry = False
        try:
            events.extend(self._import(now))
            events.extend(self._reindex())
            self._problem = None
        except (BrainError, OSError) as error:
            self._changed.clear()
            if self._problem != str(error):
                events.append(Event("problem", reason=str(error)))
            self._problem = str(error)
        return events

    def _settled(self, now: float) -> dict[Path, _Stamp]:
        found = (each for each in find_files(self.sources()) if isinstance(each, Path))
        stamps = {file: stamp for file in found if (stamp := _stamp(file))}
        changed = {}
        for file, stamp in stamps.items():
            if self._imported.get(file) != stamp:
                held = self._changed.get(file)
                changed[file] = held if held and held[0] == stamp else (stamp, now)
        self._changed = changed
        return {file: stamp for file, (stamp, since) in changed.items() if now - since >= self._settle}

    def _import(self, now: float) -> Iterator[Event]:
        settled, root = self._settled(now), self._workspace.root
        # A conversation that has only begun is queued too, and is written to at every turn.
        queued = [each for each in capture_queue.list_due(root) if each.ended]
        if not settled and not any(time.time() - _modified(each.file) >= self._settle for each in queued):
            return
        with Git(root) as git:
            if captures.is_locked(git):
                self._retry = True
                return
            captures.drain(git, silent)
            if taken := [str(each.transcript) for each in queued if not each.is_due]:
                yield Event("captured", tuple(taken))
            count, skipped = self._take(git, settled) if settled else (0, [])
        self._imported.update(settled)
        files = list(map(str, settled))
        if count:
            failed = {each.path for each in skipped}
            yield Event("imported", tuple(file for file in files if file not in failed), sessions=count)
        # A file that was skipped is told of again only when it has changed.
        for each in skipped:
            if each.path.startswith(tuple(files)):
                yield Event("skipped", (each.path,), reason=each.reason)

    def _take(self, git: Git, settled: Container[Path]) -> tuple[int, Sequence[Skipped]]:
        """How many sessions were added or updated, and what was skipped."""
        if not self._paths:
            # Each source has terms of its own, and may be paused.
            count, warnings = incremental.refresh(git, silent)
            return count, [Skipped(path=each.file, reason=each.message) for each in warnings]
        chars = Settings.load().number("import.tool_chars")
        result = import_paths(git, self._paths, chars, silent, wants=lambda file: file in settled)
        return result.added + result.updated, result.skipped

    def _reindex(self) -> Iterator[Event]:
        root = self._workspace.root
        with Git(root) as git:
            before = git.head()
            paths = [] if has_pending_commit(git) else worktree.find_edits(git).own
            # While a commit lands, its files look like a person's edits.
            if has_pending_commit(git) or git.head() != before:
                self._retry = True
                return
        edits = {path: _stamp(root / path) for path in paths if path.endswith((".md", ".dl", ".toml"))}
        # A search first brings the index up to the files, by what changed; otherwise it costs a few stats.
        search(self._workspace, "brain", limit=1, mode="lexical")
        new = [path for path in edits if path not in self._edits or self._edits[path] != edits[path]]
        self._edits = edits
        if new:
            yield Event("reindexed", tuple(new))


def _stamp(file: Path) -> _Stamp | None:
    try:
        status = file.stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns


def _modified(file: Path) -> float:
    return (_stamp(file) or (0, 0))[1] / 1e9


class _Bell(FileSystemEventHandler):
    def __init__(self, root: Path) -> None:
        self.rung = threading.Event()
        self._own = (str(root / ".git"), str(root / ".brain"))

    def on_any_event(self, event: FileSystemEvent) -> None:
        paths = (os.fsdecode(path) for path in (event.src_path, event.dest_path) if path)
        noise = event.event_type not in _CHANGES or (event.is_directory and event.event_type == "modified")
        if not noise and not all(path.startswith(self._own) for path in paths):
            self.rung.set()


def watch(
    workspace: Workspace,
    paths: Sequence[Path],
    settle: float,
    report: Callable[[Event], None],
    stop: Callable[[], bool],
) -> None:
    """Until `stop` says so. A sweep now and then finds what no event told of, such as a new source."""
    watcher, bell, observer = Watcher(workspace, paths, settle), _Bell(workspace.root), Observer()
    sources = watcher.sources()
    observer.start()
    try:
        for path in (workspace.root, *sources):
            folder = path if path.is_dir() else path.parent
            try:
                if folder.is_dir():
                    observer.schedule(bell, str(folder), recursive=folder == path)
            except OSError as error:
                reason = f"{folder} is only looked at every {_SWEEP_SECONDS:.0f} s: {error}"
                report(Event("problem", reason=reason))
        report(Event("watching", tuple(map(str, sources))))
        looked, pause = time.monotonic() - _SWEEP_SECONDS, 0.0
        while not stop():
            idle = time.monotonic() - looked
            if idle >= _SWEEP_SECONDS or (idle >= pause and (bell.rung.is_set() or watcher.is_waiting)):
                bell.rung.clear()
                started = time.monotonic()
                for event in watcher.look(started):
                    report(event)
                looked = time.monotonic()
                # However large the folders, looking takes a small share of the time.
                pause = min(max(min(settle, 2.0), 4 * (looked - started)), _SWEEP_SECONDS / 3)
            time.sleep(_TICK_SECONDS)
    finally:
        observer.stop()
        with contextlib.suppress(RuntimeError):
            observer.join()
