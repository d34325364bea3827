"""Which files of a source the memory already has as they are, told without reading them.

An entry holds while the file's stamp, the importers, the terms of the import and the stored transcripts are
what they were. In any doubt the file is read again, which costs only time.
"""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path

from brain.disk import write_atomically
from brain.formats import layout
from brain.results import Skipped
from brain.store import history
from brain.store.git import Git
from brain.store.paths import local_folder

_CODE = (
    "importers/**/*.py",
    "text/*.py",
    "ops/intake.py",
    "ops/importing/*.py",
)
_ONLY_ADDING = ("import", "remember", "dream")
_SECOND = 10**9
_FINE_TICK = _SECOND // 50


class SourceCache:
    def __init__(self, git: Git, source: Path, terms: object, *, afresh: bool = False) -> None:
        self._file = local_folder(git.root) / "sources" / f"{layout.short_hash(str(source), 16)}.json"
        self._terms = layout.short_hash(f"{importer_version()}\n{terms!r}", 32)
        self._git = git
        self._source, self._real = source, Path(os.path.realpath(source))
        self._before = git.text("rev-parse", "HEAD")
        self._held = {} if afresh else self._load()
        self._kept: dict[str, list[str]] = {}
        """For each file: its stamp, then why any of it was skipped."""
        self.skipped: list[Skipped] = []
        """What was skipped of the unchanged files when they were read."""

    def wants(self, file: Path) -> bool:
        """Whether to read a file. It is stamped now, so that what is added meanwhile counts as a change."""
        stamp, held = _stamp(file), self._held.get(str(file), [""])
        if stamp and stamp == held[0]:
            self._kept[str(file)] = held
            self.skipped += (Skipped(path=str(file), reason=reason) for reason in held[1:])
            return False
        self._kept[str(file)] = [stamp]
        return True

    def held(self, file: Path) -> bool:
        """Whether a stored document's file was in this source, so that its absence means a deletion."""
        if not (file.is_relative_to(self._real) and self._is_mounted):
            return False
        # Another clone may follow a folder at the same path, with other files in it.
        return not self._is_shared or str(self._source / file.relative_to(self._real)) in self._listed

    @cached_property
    def _is_mounted(self) -> bool:
        """A drive that is not mounted leaves an empty folder."""
        return next(os.walk(self._real), (None, [], []))[1:] != ([], [])

    @cached_property
    def _is_shared(self) -> bool:
        return bool(self._git.text("remote"))

    @cached_property
    def _listed(self) -> set[str]:
        """The files that the last import on this machine saw, whatever its terms."""
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            return set(json.loads(self._file.read_bytes())["files"])
        return set()

    def save(self, skipped: Iterable[Skipped]) -> None:
        """Call it once the import has landed."""
        for each in skipped:
            # A member of an archive is named after the archive.
            ends = range(len(each.path), 0, -1)
            if entry := next(filter(None, (self._kept.get(each.path[:end]) for end in ends)), None):
                entry.append(each.reason)
        span = [self._before, self._git.text("rev-parse", "HEAD")]
        state = {"terms": self._terms, "span": span, "files": self._kept}
        with contextlib.suppress(OSError):
            self._file.parent.mkdir(exist_ok=True)
            write_atomically(self._file, json.dumps(state).encode(), sync=False, private=True)

    def _load(self) -> dict[str, list[str]]:
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            state = json.loads(self._file.read_bytes())
            if state["terms"] == self._terms and _has_only_grown(self._git, *state["span"]):
                return {file: list(map(str, entry)) for file, entry in state["files"].items() if entry}
        return {}


@cache
def importer_version() -> str:
    """A hash of the code that reads, so that no release can forget to say that it reads differently."""
    package = Path(__file__).parents[2]
    files = sorted(file for pattern in _CODE for file in package.glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _has_only_grown(git: Git, before: str, after: str) -> bool:
    """Whether the import is still in the history, and nothing since it began has taken a turn away."""
    if not (before + after).isalnum() or not history.is_ancestor(git, after, "HEAD"):
        return False
    commits = history.commits(git, f"{before}..HEAD", "--", "sessions")
    return all(commit.trailers.get(history.OPERATION) in _ONLY_ADDING for commit in commits)


def _stamp(file: Path) -> str:
    """Empty where the file could change again within the same tick of its file system's clock."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except (OSError, ValueError):
        return ""
    tick = _FINE_TICK if status.st_mtime_ns % _SECOND else 2 * _SECOND
    if abs(time.time_ns() - status.st_mtime_ns) < tick:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
