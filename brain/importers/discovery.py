"""Find the hosts' logs and memory files on this machine. It lists folders and reads no file."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from brain.hosts import Host, all_hosts
from brain.importers.files import find_files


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


def discover(is_excluded: Callable[[Path], bool]) -> list[LogLocation]:
    locations = (_measure(host, path, is_excluded) for host in all_hosts() for path in _log_paths(host))
    return [location for location in locations if location.files or location.excluded]


def host_folders() -> list[Path]:
    """Every host's own folder, both the default and any custom one, with links resolved."""
    home = Path(os.path.realpath(Path.home()))
    defaults = [home / Path(host.default_folder).parts[0] for host in all_hosts()]
    custom = [Path(os.path.realpath(folder)) for host in all_hosts() if (folder := host.custom_folder())]
    return defaults + custom


def _log_paths(host: Host) -> Iterator[Path]:
    for pattern in host.logs:
        with contextlib.suppress(OSError):
            yield from sorted(host.folder().glob(pattern))


def _measure(host: Host, path: Path, is_excluded: Callable[[Path], bool]) -> LogLocation:
    size, days, excluded = 0, [], 0
    for file in (item for item in find_files([path]) if isinstance(item, Path)):
        if is_excluded(file):
            excluded += 1
            continue
        with contextlib.suppress(OSError, ValueError, OverflowError):
            status = file.stat()
            days.append(datetime.fromtimestamp(status.st_mtime, UTC).date().isoformat())
            size += status.st_size
    first, last = min(days, default=None), max(days, default=None)
    return LogLocation(host.title, str(path), len(days), size, first, last, excluded)
