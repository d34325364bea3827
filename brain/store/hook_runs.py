"""When each host last ran each hook. A host's settings show only that a hook is installed, not that it runs.

A run is recorded as the modification time of an empty file in the user's state folder.
"""

import contextlib
from pathlib import Path

from brain.disk import make_private_folder
from brain.store.paths import state_folder


def record(host: str, event: str) -> None:
    """Never raises."""
    with contextlib.suppress(OSError, RuntimeError):
        make_private_folder(_folder(host))
        (_folder(host) / event).touch()


def last_runs(host: str) -> dict[str, str]:
    """The time of each event's last run, in UTC, newest first."""
    from brain.formats.times import format_timestamp  # Loads `datetime`, which a hook does not need.

    times = {}
    for file in _folder(host).glob("*"):
        with contextlib.suppress(OSError):
            times[file.name] = file.stat().st_mtime
    newest_first = sorted(times, key=times.__getitem__, reverse=True)
    return {event: format_timestamp(times[event]) for event in newest_first}


def clear(host: str) -> None:
    """Call when the host's hooks change: earlier runs say nothing about the new ones."""
    with contextlib.suppress(OSError):
        for file in _folder(host).iterdir():
            file.unlink()
        _folder(host).rmdir()


def _folder(host: str) -> Path:
    return state_folder() / "hook-runs" / host
