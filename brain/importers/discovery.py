"""Finds the hosts' history on this machine. It lists folders and tables, and reads no conversation."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from brain.errors import FormatError
from brain.formats import layout
from brain.formats.source import Notice
from brain.hosts import Host, all_hosts
from brain.importers.files import NO_FILES, file_reader, find_files, is_database


@dataclass(frozen=True, slots=True)
class LogLocation:
    """A file or folder in which a host keeps history."""

    host: str
    path: str
    files: int
    bytes: int
    first: str | None
    last: str | None
    """`first` and `last` are the modification dates of the oldest and newest files."""
    excluded: int
    """How many more files the user's exclusions leave out."""
    problem: str | None = None
    """Why some or all of it cannot be read."""


def discover(is_excluded: Callable[[Path], bool], memory: Path | None = None) -> list[LogLocation]:
    locations: list[LogLocation] = []
    for host in all_hosts():
        locations += (_measure(host, path, is_excluded) for path in _log_paths(host, memory))
        with contextlib.suppress(OSError):
            unread = ((path, cause) for path, cause in host.unread_stores() if not is_excluded(path))
            locations += (
                LogLocation(host.title, str(path), 0, 0, None, None, 0, cause) for path, cause in unread
            )
    return [location for location in locations if location.files or location.excluded or location.problem]


def _project_folders(memory: Path) -> list[Path]:
    from brain.formats import projects
    from brain.importers.checkouts import is_local

    with contextlib.suppress(OSError):
        entries = projects.parse((memory / layout.PROJECTS).read_bytes())
        names = (entry.folder or entry.project for entry in entries)
        return [Path(name) for name in names if is_local(name)]
    return []


def _log_paths(host: Host, memory: Path | None) -> Iterator[Path]:
    folders = list(host.log_folders() if host.log_folders else [host.folder()])
    folders += _project_folders(memory) if memory and host.logs_in_projects else []
    for folder in dict.fromkeys(folders):
        for pattern in host.logs:
            with contextlib.suppress(OSError):
                yield from sorted(folder.glob(pattern))


def _measure(host: Host, path: Path, is_excluded: Callable[[Path], bool]) -> LogLocation:
    size, days, excluded, problem = 0, [], 0, None
    for file in find_files([path]):
        if isinstance(file, Notice):
            if file.lost and file.reason != NO_FILES and not is_excluded(Path(file.path)):
                problem = problem or _named(Path(file.path), path, file.reason)
            continue
        if is_excluded(file):
            excluded += 1
            continue
        if not problem and (cause := _why_unreadable(file)):
            problem = _named(file, path, cause)
        with contextlib.suppress(OSError, ValueError, OverflowError):
            status = file.stat()
            days.append(datetime.fromtimestamp(status.st_mtime, UTC).date().isoformat())
            size += status.st_size
    first, last = min(days, default=None), max(days, default=None)
    return LogLocation(host.title, str(path), len(days), size, first, last, excluded, problem)


def _named(file: Path, location: Path, cause: str) -> str:
    return cause if file == location else f"{file.relative_to(location)}: {cause}"


def _why_unreadable(file: Path) -> str | None:
    if not os.access(file, os.R_OK):
        return "permission denied" if os.path.exists(file) else None  # noqa: PTH110
    if is_database(file) and not file_reader(file):
        from brain.importers.databases import check_database

        try:
            check_database(file)
        except (FormatError, OSError) as error:
            return str(error)
    return None
