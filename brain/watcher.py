"""`brain watch`: import logs and reindex hand edits as they happen.

File system events only trigger a poll, which compares files with their last known size and time. So lost or
repeated events do no harm, and nor do Brain's own writes.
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
from brain.importers.files import find_files, with_siblings
from brain.ops.importing import captures, incremental
from brain.ops.importing.batch import import_files
from brain.ops.search import search
from brain.ops.source_registry import source_paths
from brain.ops.workspace import Workspace
from brain.progress import silent
from brain.results import Skipped
from brain.settings import Settings
from brain.store import capture_queue, worktree
from brain.store.git import Git
from brain.store.transaction import has_pending_commit

_TICK_SECONDS = 0.25
_SWEEP_SECONDS = 30.0
_CHANGE_EVENTS = ("created", "modified", "moved", "deleted")

_Stamp = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Event:
    event: str
    """`watching`, `imported`, `captured`, `skipped`, `reindexed` or `problem`."""
    paths: tuple[str, ...] = ()
    sessions: int = 0
    reason: str | None = None


class Watcher:
    """Polls `paths`, or without any the memory's remembered sources, which are re-read at each poll."""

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
        """Whether a file has yet to settle, or work was postponed for another write."""
        return self._retry or any(self._imported.get(f) != stamp for f, (stamp, _) in self._changed.items())

    def poll(self, now: float) -> list[Event]:
        """Do whatever is due. An error is reported once, and the work is retried at the next poll."""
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

    def _settled_files(self, now: float) -> dict[Path, _Stamp]:
        files = (item for item in find_files(self.sources()) if isinstance(item, Path))
        stamps = {file: stamp for file in files if (stamp := _stamp(file))}
        changed = {}
        for file, stamp in stamps.items():
            if self._imported.get(file) != stamp:
                previous = self._changed.get(file)
                changed[file] = previous if previous and previous[0] == stamp else (stamp, now)
        self._changed = changed
        return {file: stamp for file, (stamp, since) in changed.items() if now - since >= self._settle}

    def _import(self, now: float) -> Iterator[Event]:
        settled, root = self._settled_files(now), self._workspace.root
        # Skip conversations still in progress: they are queued too, and change at every turn.
        queued = [capture for capture in capture_queue.list_due(root) if capture.ended]
        if not settled and not any(
            time.time() - _modified(capture.file) >= self._settle for capture in queued
        ):
            return
        with Git(root) as git:
            if captures.is_locked(git):
                self._retry = True
                return
            captures.drain(git, silent)
            if captured := [str(capture.transcript) for capture in queued if not capture.is_due]:
                yield Event("captured", tuple(captured))
            count, skipped = self._import_files(git, settled) if settled else (0, [])
        self._imported.update(settled)
        files = list(map(str, settled))
        if count:
            failed = {skip.path for skip in skipped}
            yield Event("imported", tuple(file for file in files if file not in failed), sessions=count)
        # Report a skipped file again only after it changes.
        for skip in skipped:
            if skip.path.startswith(tuple(files)):
                yield Event("skipped", (skip.path,), reason=skip.reason)

    def _import_files(self, git: Git, settled: Container[Path]) -> tuple[int, Sequence[Skipped]]:
        """Return the number of sessions added or updated, and the skipped files."""
        if not self._paths:
            # Each source has its own filters, and may be paused.
            count, warnings = incremental.import_pending(git, silent)
            return count, [Skipped(path=warning.file, reason=warning.message) for warning in warnings]
        chars = Settings.load().number("import.tool_chars")
        result = import_files(git, self._paths, chars, silent, wants=lambda file: file in settled)
        return result.added + result.updated, result.skipped

    def _reindex(self) -> Iterator[Event]:
        root = self._workspace.root
        with Git(root) as git:
            before = git.head()
            paths = [] if has_pending_commit(git) else worktree.find_edits(git).managed
            # During a commit, its files look like hand edits.
            if has_pending_commit(git) or git.head() != before:
                self._retry = True
                return
        edits = {path: _stamp(root / path) for path in paths if path.endswith((".md", ".dl", ".toml"))}
        # A search updates the index first, and is cheap if nothing has changed.
        search(self._workspace, "brain", limit=1, mode="lexical")
        new = [path for path in edits if path not in self._edits or self._edits[path] != edits[path]]
        self._edits = edits
        if new:
            yield Event("reindexed", tuple(new))


def _stamp(file: Path) -> _Stamp | None:
    try:
        statuses = [part.stat() for part in with_siblings(file)]
    except (OSError, ValueError):
        return None
    return sum(status.st_size for status in statuses), max(status.st_mtime_ns for status in statuses)


def _modified(file: Path) -> float:
    return (_stamp(file) or (0, 0))[1] / 1e9


class _ChangeSignal(FileSystemEventHandler):
    def __init__(self, root: Path) -> None:
        self.changed = threading.Event()
        self._ignored = (str(root / ".git"), str(root / ".brain"))

    def on_any_event(self, event: FileSystemEvent) -> None:
        paths = (os.fsdecode(path) for path in (event.src_path, event.dest_path) if path)
        is_noise = event.event_type not in _CHANGE_EVENTS or (
            event.is_directory and event.event_type == "modified"
        )
        if not is_noise and not all(path.startswith(self._ignored) for path in paths):
            self.changed.set()


def watch(
    workspace: Workspace,
    paths: Sequence[Path],
    settle: float,
    report: Callable[[Event], None],
    stop: Callable[[], bool],
) -> None:
    """Poll until `stop` returns True. A periodic sweep finds changes with no event, such as a new source."""
    watcher, signal, observer = Watcher(workspace, paths, settle), _ChangeSignal(workspace.root), Observer()
    sources = watcher.sources()
    observer.start()
    try:
        for path in (workspace.root, *sources):
            folder = path if path.is_dir() else path.parent
            try:
                if folder.is_dir():
                    observer.schedule(signal, str(folder), recursive=folder == path)
            except OSError as error:
                reason = f"{folder} is only checked every {_SWEEP_SECONDS:.0f} s: {error}"
                report(Event("problem", reason=reason))
        report(Event("watching", tuple(map(str, sources))))
        polled, pause = time.monotonic() - _SWEEP_SECONDS, 0.0
        while not stop():
            idle = time.monotonic() - polled
            if idle >= _SWEEP_SECONDS or (idle >= pause and (signal.changed.is_set() or watcher.is_waiting)):
                signal.changed.clear()
                started = time.monotonic()
                for event in watcher.poll(started):
                    report(event)
                polled = time.monotonic()
                # Keep polling to a small share of the time, however large the folders are.
                pause = min(max(min(settle, 2.0), 4 * (polled - started)), _SWEEP_SECONDS / 3)
            time.sleep(_TICK_SECONDS)
    finally:
        observer.stop()
        with contextlib.suppress(RuntimeError):
            observer.join()
