"""Keeping a memory up with its sources: remembering what was imported, and importing what is new there."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from brain.disk import absolute
from brain.errors import BrainError, Finding, UsageError
from brain.importers.files import is_memory
from brain.importers.report import DRIFTED
from brain.ops import commits
from brain.ops.importing import captures, sources
from brain.ops.importing.operation import import_paths
from brain.ops.importing.selecting import Exclusions, Filters
from brain.ops.importing.source_cache import SourceCache
from brain.ops.importing.sources import Source
from brain.ops.projects import merging
from brain.progress import Progress
from brain.results import ImportResult, Skipped, SourceInfo
from brain.settings import Settings
from brain.store.git import Git
from brain.text.decoding import GUESSED

_WARNINGS_A_SOURCE = 10
_NOTHING = "nothing to import"


@dataclass(frozen=True, slots=True)
class _Followed:
    """A path that is becoming a source. This import reads it as `given`, and later ones as `path`."""

    path: Path
    cache: SourceCache
    given: Path

    def spelling_of(self, file: Path) -> Path | None:
        return self.path / file.relative_to(self.given) if file.is_relative_to(self.given) else None

    def save(self, skipped: Sequence[Skipped]) -> None:
        self.cache.save(
            replace(each, path=str(spelt)) for each in skipped if (spelt := self.spelling_of(Path(each.path)))
        )


def import_and_remember(
    git: Git,
    paths: Sequence[Path],
    kept: Sequence[Path],
    tool_chars: int,
    filters: Filters,
    progress: Progress,
    *,
    by_default: bool = False,
) -> ImportResult:
    """An import that the user asked for. It reads every file; the paths in `kept` become sources.

    If they are kept only `by_default`, one that looks like the wrong folder is not.
    """
    captures.drain(git, progress)
    if not kept:
        return import_paths(git, paths, tool_chars, progress, filters)
    exclusions = Exclusions.load()
    fit = {given: absolute(given) for given in kept if os.path.exists(given) and not is_memory(given)}  # noqa: PTH110
    followed = [
        _Followed(path, SourceCache(git, path, (filters, exclusions, tool_chars), afresh=True), given)
        for given, path in fit.items()
        if not exclusions.bars_file(path)
    ]
    usual, earlier = Settings.load().number("import.tool_chars"), _standing_imports(git)

    def stamp(file: Path) -> bool:
        for each in followed:
            if spelt := each.spelling_of(file):
                each.cache.wants(spelt)
        return True

    result = import_paths(
        git,
        paths,
        tool_chars,
        progress,
        filters,
        wants=stamp,
        was_here=lambda file: any(source.cache.held(file) for source in followed),
    )
    chars = None if tool_chars == usual else tool_chars
    remembered, notices = [], list(result.notices)
    held = sources.remembered(git.root)
    for each in followed:
        if by_default and each.path not in held and _looks_mistaken(each.given, result):
            reason = "it gave nothing, so it is not made a source; --remember makes it one all the same"
            notices.append(Skipped(path=str(each.given), reason=reason))
            continue
        commit = result.commit or earlier.get(each.path)
        try:
            sources.store(
                git.root, Source(each.path, filters.since, filters.until, filters.projects, chars, commit)
            )
        except (OSError, UsageError) as error:
            notices.append(
                Skipped(path=str(each.path), reason=f"it could not be remembered as a source: {error}")
            )
        else:
            remembered.append(str(each.path))
            each.save(result.skipped)
    return replace(result, remembered=tuple(dict.fromkeys(remembered)), notices=tuple(notices))


def _looks_mistaken(folder: Path, result: ImportResult) -> bool:
    """Whether its import failed, on files of other kinds. An empty folder may be waiting for its logs."""
    failed = [each for each in result.skipped if Path(each.path).is_relative_to(folder)]
    found = result.added or result.updated or result.unchanged or result.filtered or result.excluded
    barren = any(each.reason.startswith(_NOTHING) for each in failed) or bool(failed and not found)
    return barren and any(files for _, _, files in os.walk(folder))


def _standing_imports(git: Git) -> dict[Path, str | None]:
    """By source, the last import that the user asked for, unless it was undone."""
    return {source.path: source.commit for source, state in _states(git) if state != "paused"}


def refresh(git: Git, progress: Progress) -> tuple[int, list[Finding]]:
    """Import what hooks have queued and what is new in the sources. Call it without the writer's lock.

    Gives how many sessions of the sources were added or updated, and warnings: no source can stop a Dream.
    """
    captures.drain(git, progress)
    merging.follow(git, progress)
    imported, warnings = 0, []
    for source, state in _states(git):
        if state == "missing":
            remedy = "Bring it back, or drop it with `brain sources remove`."
            warnings.append(
                Finding(str(source.path), 1, "source-missing", "This source is not there.", remedy)
            )
        elif state == "paused":
            remedy = "Import it again to go on, or drop it with `brain sources remove`."
            warnings.append(Finding(str(source.path), 1, "source-paused", "Its import was undone.", remedy))
        else:
            try:
                count, skipped, notices = _catch_up(git, source, progress)
            except BrainError as error:
                count, skipped, notices = 0, [Skipped(path=str(source.path), reason=str(error))], ()
            imported += count
            warnings += _warnings(source, skipped) + _doubts(notices)
    return imported, warnings


def listed(git: Git) -> list[SourceInfo]:
    return [
        SourceInfo(
            path=str(each.path), state=state, since=each.since, until=each.until, projects=each.projects
        )
        for each, state in _states(git)
    ]


def _states(git: Git) -> list[tuple[Source, str]]:
    held = sources.every(git.root)
    undone = commits.undone(git) if held else set()

    def state(source: Source) -> str:
        if source.commit in undone:
            return "paused"
        return "active" if os.path.exists(source.path) else "missing"  # noqa: PTH110

    return [(each, state(each)) for each in held]


def _catch_up(git: Git, source: Source, progress: Progress) -> tuple[int, list[Skipped], Sequence[Skipped]]:
    filters = Filters.checked(source.since, source.until, source.projects)
    chars = Settings.load().number("import.tool_chars") if source.tool_chars is None else source.tool_chars
    cache = SourceCache(git, source.path, (filters, Exclusions.load(), chars))
    result = import_paths(
        git, [source.path], chars, progress, filters, wants=cache.wants, restore=False, was_here=cache.held
    )
    cache.save(result.skipped)
    # Hosts clear out old logs, so a folder with nothing in it is no news.
    skipped = [each for each in result.skipped if not each.reason.startswith(_NOTHING)]
    return result.added + result.updated, [*skipped, *cache.skipped], result.notices


def _warnings(source: Source, skipped: Sequence[Skipped]) -> list[Finding]:
    remedy = "Mend it, or leave it out with `brain sources exclude`."
    shown = [
        Finding(each.path, 1, "not-imported", f"{each.reason.rstrip('.')}.", remedy)
        for each in skipped[:_WARNINGS_A_SOURCE]
    ]
    if more := len(skipped) - len(shown):
        remedy = "`brain import` of this path lists them."
        shown.append(Finding(str(source.path), 1, "not-imported", f"{more:,} more were skipped.", remedy))
    return shown


def _doubts(notices: Sequence[Skipped]) -> list[Finding]:
    """The notes that can mean a misread. Nobody sees the output of an import that Dream makes."""
    doubts = [each for each in notices if DRIFTED in each.reason or GUESSED in each.reason]
    remedy = "Compare its transcript with the file."
    return [
        Finding(each.path, 1, "import-doubtful", f"{each.reason}.", remedy)
        for each in doubts[:_WARNINGS_A_SOURCE]
    ]
