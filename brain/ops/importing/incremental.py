"""Registering sources, and importing what is new in them."""

import contextlib
import json
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from brain.disk import absolute, write_atomically
from brain.errors import BrainError, Finding, UsageError
from brain.formats import layout
from brain.importers.databases import session_named_in, session_stamps
from brain.importers.files import is_database, is_memory, with_siblings
from brain.importers.report import MAY_BE_LOST
from brain.ops import log_and_diff, source_registry
from brain.ops.importing import captures
from brain.ops.importing.batch import import_files
from brain.ops.importing.checkpoints import importer_version
from brain.ops.importing.dry_run import scratch_copy
from brain.ops.importing.filtering import DryRunExclusions, Exclusions, Filters
from brain.ops.importing.publications import import_publications
from brain.ops.projects import merging
from brain.ops.source_registry import Source
from brain.progress import Progress
from brain.results import ImportResult, Skipped, SourceInfo
from brain.settings import Settings
from brain.store import capture_queue, history
from brain.store.git import Git
from brain.store.paths import local_folder
from brain.text.decoding import GUESSED

# Caching which files of a source are already imported, so that they need not be read again.
# An entry is valid while the file's stamp, the importer code, the import options and the stored transcripts
# are unchanged. In any doubt the file is read again, which costs only time.

_APPEND_ONLY_OPERATIONS = ("import", "remember", "dream")
_SECOND = 10**9
_FINE_TICK = _SECOND // 50


class SourceCache:
    def __init__(self, git: Git, source: Path, options: object, *, reset: bool = False) -> None:
        self._file = local_folder(git.root) / "sources" / f"{layout.short_hash(str(source), 16)}.json"
        self._options = layout.short_hash(f"{importer_version()}\n{options!r}", 32)
        self._git = git
        self._source, self._real = source, Path(os.path.realpath(source))
        self._before = git.text("rev-parse", "HEAD")
        self._previous, self._previous_sessions = ({}, {}) if reset else self._load()
        self._current: dict[str, list[str]] = {}
        """For each file: its stamp, then the reason for each part that was skipped."""
        self._sessions: dict[str, dict[str, str]] = {}
        """For each database: the stamp of each session that was imported whole."""
        self.unchanged: dict[Path, set[str]] = {}
        """For each database that is wanted: the sessions that need not be read again."""
        self.skipped: list[Skipped] = []
        """What was skipped in the unchanged files when they were last read."""

    def wants(self, file: Path) -> bool:
        """Whether to read a file.

        It is stamped now, so anything appended during the read counts as a change.
        """
        stamp, previous = _stamp(file), self._previous.get(str(file), [""])
        known = self._previous_sessions.get(str(file), {})
        # A lock that stopped the last import may be gone, though the file is the same.
        if stamp and stamp == previous[0] and not (previous[1:] and is_database(file)):
            if known:
                self._sessions[str(file)] = known
            self._current[str(file)] = previous
            self.skipped += (Skipped(path=str(file), reason=reason) for reason in previous[1:])
            return False
        self._current[str(file)] = [stamp]
        if is_database(file):
            self._sessions[str(file)] = stamps = session_stamps(file)
            self.unchanged[file] = {name for name, _ in stamps.items() & known.items()}
        return True

    def had_file(self, file: Path) -> bool:
        """Whether a stored document's file was in this source, so that its absence means it was deleted."""
        if not (file.is_relative_to(self._real) and self._is_mounted):
            return False
        # Another clone may have a source at the same path, with different files in it.
        return not self._has_remote or str(self._source / file.relative_to(self._real)) in self._last_seen

    @cached_property
    def _is_mounted(self) -> bool:
        """An unmounted drive leaves an empty folder, which must not look like a deletion."""
        return next(os.walk(self._real), (None, [], []))[1:] != ([], [])

    @cached_property
    def _has_remote(self) -> bool:
        return bool(self._git.text("remote"))

    @cached_property
    def _last_seen(self) -> set[str]:
        """The files seen by the last import on this machine, whatever its options."""
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            return set(json.loads(self._file.read_bytes())["files"])
        return set()

    def save(self, skipped: Iterable[Skipped]) -> None:
        """Write the cache. Call after the import is committed."""
        for item in skipped:
            # An archive member's path starts with the archive's, so match by prefix.
            ends = range(len(item.path), 0, -1)
            if entry := next(filter(None, (self._current.get(item.path[:end]) for end in ends)), None):
                entry.append(item.reason)
            stamps = self._sessions.get(item.path, {})
            if name := session_named_in(item.reason):
                stamps.pop(name, None)
            else:
                stamps.clear()
        span = [self._before, self._git.text("rev-parse", "HEAD")]
        state = {"terms": self._options, "span": span, "files": self._current, "sessions": self._sessions}
        with contextlib.suppress(OSError):
            self._file.parent.mkdir(exist_ok=True)
            write_atomically(self._file, json.dumps(state).encode(), sync=False, private=True)

    def _load(self) -> tuple[dict[str, list[str]], dict[str, dict[str, str]]]:
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            state = json.loads(self._file.read_bytes())
            if state["terms"] == self._options and _has_only_grown(self._git, *state["span"]):
                files = {file: list(map(str, entry)) for file, entry in state["files"].items() if entry}
                stamps = state["sessions"].items()
                return files, {file: {name: str(entry[name]) for name in entry} for file, entry in stamps}
        return {}, {}


def _has_only_grown(git: Git, before: str, after: str) -> bool:
    """Whether the import is still in the history, and no commit since it began can have removed a turn."""
    if not (before + after).isalnum() or not history.is_ancestor(git, after, "HEAD"):
        return False
    commits = history.commits(git, f"{before}..HEAD", "--", "sessions")
    return all(commit.trailers.get(history.OPERATION) in _APPEND_ONLY_OPERATIONS for commit in commits)


def _stamp(file: Path) -> str:
    """Return one stamp for the file and its siblings; empty if any of them has none."""
    stamps = list(map(_file_stamp, with_siblings(file)))
    return layout.short_hash("\n".join(stamps), 32) if all(stamps) else ""


def _file_stamp(file: Path) -> str:
    """Return the file's size, times and inode; empty if it could still change within the same clock tick."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except (OSError, ValueError):
        return ""
    tick = _FINE_TICK if status.st_mtime_ns % _SECOND else 2 * _SECOND
    if abs(time.time_ns() - status.st_mtime_ns) < tick:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


# Importing sources.

_MAX_WARNINGS_PER_SOURCE = 10
_NOTHING_TO_IMPORT = "nothing to import"


@dataclass(frozen=True, slots=True)
class _NewSource:
    """A path that is becoming a source. This import reads it as `argument`, and later ones as `path`."""

    path: Path
    cache: SourceCache
    argument: Path

    def absolute_path_of(self, file: Path) -> Path | None:
        return self.path / file.relative_to(self.argument) if file.is_relative_to(self.argument) else None

    def save(self, skipped: Sequence[Skipped]) -> None:
        self.cache.save(
            replace(item, path=str(full_path))
            for item in skipped
            if (full_path := self.absolute_path_of(Path(item.path)))
        )


def import_and_remember(
    git: Git,
    paths: Sequence[Path],
    to_remember: Sequence[Path],
    tool_chars: int,
    filters: Filters,
    progress: Progress,
    *,
    by_default: bool = False,
    dry_run: bool = False,
) -> ImportResult:
    """Run an import that the user asked for: read every file, and register `to_remember` as sources.

    With `by_default`, a path that looks like the wrong folder is not registered. A `dry_run` imports into a
    scratch copy of the memory, and registers nothing.
    """
    if not dry_run:
        captures.drain(git, progress, importer=importer_version())
    exclusions = Exclusions.load()
    eligible = {
        argument: absolute(argument)
        for argument in to_remember
        if os.path.exists(argument) and not is_memory(argument)  # noqa: PTH110
    }
    new_sources = [
        _NewSource(path, SourceCache(git, path, (filters, exclusions, tool_chars), reset=True), argument)
        for argument, path in eligible.items()
        if not exclusions.excludes_file(path)
    ]
    default_chars = Settings.load().number("import.tool_chars")
    earlier = _last_imports(git) if new_sources else {}

    def stamp(file: Path) -> bool:
        for source in new_sources:
            if full_path := source.absolute_path_of(file):
                source.cache.wants(full_path)
        return True

    def in_source(file: Path) -> bool:
        return any(source.cache.had_file(file) for source in new_sources)

    with scratch_copy(git) if dry_run else contextlib.nullcontext(git) as target:
        if dry_run:
            exclusions = DryRunExclusions.load()
            captures.import_due_into(target, git, importer_version(), exclusions, progress)
        result = import_files(
            target,
            paths,
            tool_chars,
            progress,
            filters,
            wants=stamp,
            in_source=in_source if new_sources else None,
            exclusions=exclusions,
        )
    result = replace(result, commit=None, dry_run=True) if dry_run else result
    if not new_sources:
        return result
    chars = None if tool_chars == default_chars else tool_chars
    remembered, notices = [], list(result.notices)
    registered = source_registry.source_paths(git.root)
    for source in new_sources:
        if by_default and source.path not in registered and _looks_mistaken(source.argument, result):
            reason = "nothing was imported, so it was not added as a source; pass --remember to add it"
            notices.append(Skipped(path=str(source.argument), reason=reason))
            continue
        if dry_run:
            remembered.append(str(source.path))
            continue
        commit = result.commit or earlier.get(source.path)
        try:
            source_registry.store(
                git.root, Source(source.path, filters.since, filters.until, filters.projects, chars, commit)
            )
        except (OSError, UsageError) as error:
            notices.append(
                Skipped(path=str(source.path), reason=f"it could not be remembered as a source: {error}")
            )
        else:
            remembered.append(str(source.path))
            source.save(result.skipped)
    return replace(result, remembered=tuple(dict.fromkeys(remembered)), notices=tuple(notices))


def _looks_mistaken(folder: Path, result: ImportResult) -> bool:
    """Whether the folder has files but none could be imported. An empty folder may get its logs later."""
    failed = [item for item in result.skipped if Path(item.path).is_relative_to(folder)]
    recognised = result.added or result.updated or result.unchanged or result.filtered or result.excluded
    gave_nothing = any(item.reason.startswith(_NOTHING_TO_IMPORT) for item in failed) or bool(
        failed and not recognised
    )
    return gave_nothing and any(files for _, _, files in os.walk(folder))


def _last_imports(git: Git) -> dict[Path, str | None]:
    """Map each source to the commit of its last explicit import, unless that was undone."""
    return {source.path: source.commit for source, state in _states(git) if state != "paused"}


def import_pending(git: Git, progress: Progress) -> tuple[int, list[Finding]]:
    """Import queued captures and what is new in the sources. Call without the writer's lock.

    Returns the number of sessions added or updated from sources, and warnings. A failing source never stops a
    Dream.
    """
    captures.drain(git, progress, importer=importer_version())
    import_publications(git, (capture.folder for capture in capture_queue.list_all(git.root)), progress)
    merging.track_checkouts(git, progress)
    imported, warnings = 0, []
    for source, state in _states(git):
        if state == "missing":
            remedy = "Restore it, or drop it with `brain sources remove`."
            warnings.append(
                Finding(str(source.path), 1, "source-missing", "This source is not there.", remedy)
            )
        elif state == "paused":
            remedy = "Import it again to resume, or drop it with `brain sources remove`."
            warnings.append(Finding(str(source.path), 1, "source-paused", "Its import was undone.", remedy))
        else:
            try:
                count, skipped, notices = _import_new(git, source, progress)
            except BrainError as error:
                count, skipped, notices = 0, [Skipped(path=str(source.path), reason=str(error))], ()
            imported += count
            warnings += _warnings(source, skipped) + _misread_warnings(notices)
    return imported, warnings


def list_sources(git: Git) -> list[SourceInfo]:
    return [
        SourceInfo(
            path=str(source.path),
            state=state,
            since=source.since,
            until=source.until,
            projects=source.projects,
        )
        for source, state in _states(git)
    ]


def _states(git: Git) -> list[tuple[Source, str]]:
    registered = source_registry.load(git.root)
    undone = log_and_diff.undone_commits(git) if registered else set()

    def state(source: Source) -> str:
        if source.commit in undone:
            return "paused"
        return "active" if os.path.exists(source.path) else "missing"  # noqa: PTH110

    return [(source, state(source)) for source in registered]


def _import_new(git: Git, source: Source, progress: Progress) -> tuple[int, list[Skipped], Sequence[Skipped]]:
    filters = Filters.checked(source.since, source.until, source.projects)
    chars = Settings.load().number("import.tool_chars") if source.tool_chars is None else source.tool_chars
    cache = SourceCache(git, source.path, (filters, Exclusions.load(), chars))
    result = import_files(
        git,
        [source.path],
        chars,
        progress,
        filters,
        wants=cache.wants,
        unchanged=cache.unchanged,
        restore=False,
        resume=True,
        in_source=cache.had_file,
    )
    cache.save(result.skipped)
    # Hosts delete old logs, so an empty source is not worth a warning.
    skipped = [item for item in result.skipped if not item.reason.startswith(_NOTHING_TO_IMPORT)]
    return result.added + result.updated, [*skipped, *cache.skipped], result.notices


def _warnings(source: Source, skipped: Sequence[Skipped]) -> list[Finding]:
    remedy = "Fix the file, or exclude it with `brain sources exclude`."
    findings = [
        Finding(item.path, 1, "not-imported", f"{item.reason.rstrip('.')}.", remedy)
        for item in skipped[:_MAX_WARNINGS_PER_SOURCE]
    ]
    if more := len(skipped) - len(findings):
        remedy = "`brain import` of this path lists them."
        findings.append(Finding(str(source.path), 1, "not-imported", f"{more:,} more were skipped.", remedy))
    return findings


def _misread_warnings(notices: Sequence[Skipped]) -> list[Finding]:
    """Turn notices of a possible misread into warnings, since nobody sees the output of Dream's import."""
    suspect = [notice for notice in notices if MAY_BE_LOST in notice.reason or GUESSED in notice.reason]
    remedy = "Compare its transcript with the file."
    return [
        Finding(notice.path, 1, "import-doubtful", f"{notice.reason}.", remedy)
        for notice in suspect[:_MAX_WARNINGS_PER_SOURCE]
    ]
