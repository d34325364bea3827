"""What an import leaves out: by the filters that it was given, and by the user's lasting exclusions."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path

from brain.disk import absolute
from brain.errors import FormatError, NotFoundError, UsageError
from brain.formats import layout
from brain.formats.times import start_of
from brain.importers.documents import SourceDocument
from brain.importers.files import modified
from brain.importers.projects import project_of, remote_name
from brain.importers.source import Notice, SourceSession
from brain.settings import Settings, store_setting

_PATHS, _PROJECTS = "import.exclude_paths", "import.exclude_projects"
_EXACTLY = "="


@dataclass(frozen=True, slots=True)
class Filters:
    since: str | None = None
    until: str | None = None
    projects: tuple[str, ...] = ()

    @classmethod
    def checked(cls, since: str | None, until: str | None, projects: Sequence[str]) -> "Filters":
        try:
            times = [start_of(each) for each in (since, until) if each is not None]
        except FormatError as error:
            raise UsageError(f"{error}.") from None
        if len(times) == 2 and times[0] >= times[1]:
            raise UsageError(
                f"Nothing lies between since {since} and until {until}; `until` is not included."
            )
        return cls(since, until, tuple(map(project_name, projects)))

    def admits(self, project: str | None, times: Sequence[datetime]) -> bool:
        """A session is taken whole if any of it falls in the period."""
        if self.projects and not any(is_named(project, name) for name in self.projects):
            return False
        early = self.since is not None and max(times) < start_of(self.since)
        return not early and (self.until is None or min(times) < start_of(self.until))


@dataclass(frozen=True)
class Exclusions:
    paths: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()

    @classmethod
    def load(cls) -> "Exclusions":
        settings = Settings.load()
        return cls(tuple(settings.texts(_PATHS)), tuple(settings.texts(_PROJECTS)))

    def bars_file(self, file: Path) -> bool:
        """By the path as given and as resolved, so that no link leads round an exclusion."""
        if not self.paths or "\0" in str(file):
            return False
        spellings = (os.path.abspath(file), os.path.realpath(file))  # noqa: PTH100
        return any(is_named(spelt, name) for spelt in spellings for name in self._paths)

    def bars_project(self, project: str | None) -> bool:
        return any(is_named(project, name) for name in self._projects)

    @cached_property
    def _paths(self) -> list[str]:
        anchored = [each for each in self.paths if _is_path(each)]
        return [*map(os.path.expanduser, self.paths), *(str(absolute(each)) for each in anchored)]

    @cached_property
    def _projects(self) -> list[str]:
        """Excluding a folder also excludes the sessions that were held in it."""
        folders = [each for each in self._paths if _is_path(each)]
        roots = [project_of(each) for each in folders if os.path.exists(Path(each) / ".git")]  # noqa: PTH110
        return [*map(project_name, filter(str.strip, self.projects)), *folders, *roots]


@dataclass(slots=True)
class Selection:
    """One import's choices, and a count of what they left out."""

    filters: Filters
    exclusions: Exclusions
    excluded: int = 0
    filtered: int = 0

    def among(self, found: Iterable[Path | Notice]) -> Iterator[Path | Notice]:
        for each in found:
            if not self.exclusions.bars_file(each if isinstance(each, Path) else Path(each.path)):
                yield each
            elif isinstance(each, Path):
                self.excluded += 1

    def takes(self, item: SourceSession | SourceDocument, file: Path) -> bool:
        if self.exclusions.bars_project(item.project):
            self.excluded += 1
        elif self.filters != Filters() and not self.filters.admits(item.project, times_of(item, file)):
            self.filtered += 1
        else:
            return True
        return False


def times_of(item: SourceSession | SourceDocument, file: Path) -> list[datetime]:
    """What states no time counts as of when its file was last written."""
    messages = item.messages if isinstance(item, SourceSession) else ()
    return list(filter(None, (item.started, *(each.time for each in messages)))) or [modified(file)]


def project_name(given: str) -> str:
    """A project as sessions have it: a folder becomes its repository, and a remote's address its name."""
    if not given.strip():
        raise UsageError("A project needs a name, such as shop, acme/shop or its folder.")
    if given.startswith(_EXACTLY):
        return given
    return project_of(str(absolute(given))) if _is_path(given) else remote_name(given) or given


def exclude(paths: Sequence[str], projects: Sequence[str]) -> None:
    for key, given in _spelt(paths, projects).items():
        if given:
            store_setting(key, given, append=True)


def leave_out(projects: Sequence[str], *, keeping: Sequence[str | None]) -> None:
    """Exclude projects, named as sessions have them.

    A name covers all that is under it. Where that would take in the home folder or a project to keep, it is
    stored after `=`, which matches that project alone.
    """
    spared = (*keeping, str(Path.home()))

    def spelt(project: str) -> str:
        plain = Exclusions(projects=(project,))
        fits = plain.bars_project(project) and not any(map(plain.bars_project, spared))
        return project if fits else _EXACTLY + project

    store_setting(_PROJECTS, list(map(spelt, projects)), append=True)


def include(paths: Sequence[str], projects: Sequence[str]) -> None:
    """Lift exclusions: all of those named, or none."""
    settings, kept = Settings.load(), {}
    for (key, spelt), typed in zip(_spelt(paths, projects).items(), (paths, projects), strict=True):
        held = settings.texts(key)
        for names in zip(spelt, typed, strict=True):
            if not {*names, _EXACTLY + names[0]} & set(held):
                raise NotFoundError(f"{names[0]} is not excluded. `brain sources` lists what is.")
        lifted = (*spelt, *typed, *(_EXACTLY + name for name in spelt))
        kept[key] = [each for each in held if each not in lifted]
    for key, names_kept in kept.items():
        store_setting(key, names_kept or None)


def _spelt(paths: Sequence[str], projects: Sequence[str]) -> dict[str, list[str]]:
    if not all(map(str.strip, paths)) or not (paths or projects):
        raise UsageError("Name a path, or a project with --project.")
    return {
        _PATHS: [each if each.startswith("*") else str(absolute(each)) for each in paths],
        _PROJECTS: list(map(project_name, projects)),
    }


def _is_path(given: str) -> bool:
    return given in (".", "..") or given.startswith(("~", "./", "../")) or Path(given).is_absolute()


def is_named(whole: str | None, name: str) -> bool:
    if whole is not None and name.startswith(_EXACTLY):
        return _folded(whole) == _folded(name.removeprefix(_EXACTLY))
    return whole is not None and _pattern(name).search(_folded(whole)) is not None


def _folded(path: str) -> str:
    """Under an ASCII locale, a path's UTF-8 arrives as escaped bytes."""
    with contextlib.suppress(UnicodeError):
        path = path.encode(errors="surrogateescape").decode()
    return layout.name_key(path.replace("\\", "/")).rstrip("/")


@cache
def _pattern(name: str) -> re.Pattern[str]:
    """An absolute path matches all that is under it; any other name, whole parts anywhere in a path."""
    body = ".*".join(map(re.escape, re.split(r"\*+", _folded(name))))
    start = "^" if Path(name).is_absolute() or name.startswith("*") else "(?:^|/)"
    return re.compile(f"{start}{body}(?:/|$)") if name.strip() else re.compile("(?!)")
