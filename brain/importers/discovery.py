"""Where agents usually keep their logs and memory files. Finding them lists folders and reads no file."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from brain.importers.files import find_files


@dataclass(frozen=True, slots=True)
class _Host:
    name: str
    folder: str
    variable: str
    """Names another place for the folder."""
    patterns: tuple[str, ...]
    """Only these are looked at: a host's folder also holds its credentials."""
    below: str = ""
    """Where the folder is under the variable's value."""

    @property
    def moved_to(self) -> Path | None:
        named = os.environ.get(self.variable)
        return Path(os.path.expanduser(named), self.below) if named else None  # noqa: PTH111


_HOSTS = (
    _Host("Claude Code", ".claude", "CLAUDE_CONFIG_DIR", ("projects", "CLAUDE.md")),
    _Host(
        "Codex", ".codex", "CODEX_HOME", ("sessions", "archived_sessions", "AGENTS.md", "memories/MEMORY.md")
    ),
    _Host("Gemini CLI", ".gemini", "GEMINI_CLI_HOME", ("tmp", "GEMINI.md"), below=".gemini"),
    _Host("pi", ".pi/agent", "PI_CODING_AGENT_DIR", ("sessions", "AGENTS.md")),
    _Host(
        "OpenClaw",
        ".openclaw",
        "OPENCLAW_STATE_DIR",
        ("agents/*/sessions", "workspace/MEMORY.md", "workspace/memory", "workspace/AGENTS.md"),
    ),
)


@dataclass(frozen=True, slots=True)
class LogLocation:
    host: str
    path: str
    files: int
    bytes: int
    first: str | None
    last: str | None
    """The days on which its oldest and newest files were last written."""
    excluded: int
    """Further files, which the user's exclusions keep out."""


def discover(is_excluded: Callable[[Path], bool]) -> list[LogLocation]:
    found = (_measured(host.name, path, is_excluded) for host in _HOSTS for path in _places(host))
    return [each for each in found if each.files or each.excluded]


def host_folders() -> list[Path]:
    """Where the hosts keep what is theirs, by default or as moved, with links resolved."""
    home = Path(os.path.realpath(Path.home()))
    usual = [home / Path(host.folder).parts[0] for host in _HOSTS]
    return usual + [Path(os.path.realpath(folder)) for host in _HOSTS if (folder := host.moved_to)]


def _places(host: _Host) -> Iterator[Path]:
    folder = host.moved_to or Path.home() / host.folder
    for pattern in host.patterns:
        with contextlib.suppress(OSError):
            yield from sorted(folder.absolute().glob(pattern))


def _measured(host: str, path: Path, is_excluded: Callable[[Path], bool]) -> LogLocation:
    size, days, excluded = 0, [], 0
    for file in (each for each in find_files([path]) if isinstance(each, Path)):
        if is_excluded(file):
            excluded += 1
            continue
        with contextlib.suppress(OSError, ValueError, OverflowError):
            status = file.stat()
            days.append(datetime.fromtimestamp(status.st_mtime, UTC).date().isoformat())
            size += status.st_size
    return LogLocation(
        host, str(path), len(days), size, min(days, default=None), max(days, default=None), excluded
    )
