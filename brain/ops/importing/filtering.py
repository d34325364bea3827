"""Deciding what an import skips: the filters of one import, and the user's permanent exclusions."""

import contextlib
import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from brain.disk import absolute, make_private_folder, write_atomically
from brain.errors import FormatError, NotFoundError, UsageError
from brain.formats import layout
from brain.formats import projects as projects_file
from brain.formats.source import Notice, SourceSession
from brain.formats.times import start_of
from brain.importers.checkouts import Place, is_folder, legacy_names, place_of, project_of
from brain.importers.documents import SourceDocument
from brain.importers.files import modified_time
from brain.ops.projects.identity import Projects, checkout_entries, possible_former_roots
from brain.ops.projects.naming import EXACT_PREFIX, is_named, is_path, names_folder, project_name
from brain.settings import Settings, store_setting
from brain.store.paths import state_folder

_PATHS, _PROJECTS = "import.exclude_paths", "import.exclude_projects"


@dataclass(frozen=True, slots=True)
class Filters:
    since: str | None = None
    until: str | None = None
    projects: tuple[str, ...] = ()

    @classmethod
    def checked(cls, since: str | None, until: str | None, projects: Sequence[str]) -> "Filters":
        try:
            times = [start_of(bound) for bound in (since, until) if bound is not None]
        except FormatError as error:
            raise UsageError(f"{error}.") from None
        if len(times) == 2 and times[0] >= times[1]:
            raise UsageError(
                f"Nothing lies between since {since} and until {until}; `until` is not included."
            )
        return cls(since, until, tuple(map(project_name, projects)))

    def accepts(self, names: Sequence[str | None], times: Sequence[datetime]) -> bool:
        """Whether a session passes, given all names of its project. Any overlap with the period counts."""
        if self.projects and not any(is_named(name, wanted) for name in names for wanted in self.projects):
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

    def excludes_file(self, file: Path) -> bool:
        """Whether a file is excluded. The resolved path is checked too, so a symlink is no way around."""
        if not self.paths or "\0" in str(file):
            return False
        paths = (os.path.abspath(file), os.path.realpath(file))  # noqa: PTH100
        return any(is_named(path, name) for path in paths for name in self._paths)

    def excludes_project(self, project: str | None) -> bool:
        return any(is_named(project, name) for name in self._projects)

    def excludes(self, project: str | None, place: Place | None, known: Projects) -> bool:
        """Whether a project is or may be excluded, under any name that it has had.

        An excluded checkout is recorded, so that it is still recognised after it moves or is deleted.
        """
        if not self._projects:
            return False
        if place is None:
            return bool(project and self._excluded_names(known, project))
        certain, possible = self._exclusions_at(place, known)
        if certain and place.checkout:
            self._record(
                [entry for name in sorted(certain) for entry in checkout_entries(name, place.checkout)]
            )
        return bool(certain or possible or (project and self._excluded_names(known, project)))

    def _exclusions_at(self, place: Place, known: Projects) -> tuple[set[str], bool]:
        """Return the excluded names that certainly apply to the place, and whether any other might."""
        checkout = place.checkout
        own = (checkout.remote or checkout.root) if checkout else place.name
        certain = {own} if self.excludes_project(own) else set()
        certain.update(filter(self._excludes_folder, checkout.folders if checkout else [place.folder]))
        others = (*legacy_names(place), place.remote, checkout.cloned_from if checkout else "")
        possible = any(map(self.excludes_project, filter(None, others))) or self._is_in_path(place.folder)
        for projects in (known, self._recorded):
            linked, near = projects.related(place)
            certain.update(name for project in linked for name in self._excluded_names(projects, project))
            possible = possible or any(self._excluded_names(projects, project) for project in near)
        if not (place.exists or place.remote or known.related(place)[1]):
            # Only the checkout's folder name is left, which is usually also its remote's name.
            remotes = (
                name for name in self._projects if not (is_folder(name) or name.startswith(EXACT_PREFIX))
            )
            ends = {layout.name_key(posixpath.basename(name)) for name in remotes}
            folders = possible_former_roots(place)
            possible = possible or any(
                layout.name_key(posixpath.basename(folder)) in ends for folder in folders
            )
        return certain, possible

    def _excluded_names(self, known: Projects, project: str) -> list[str]:
        return [
            *filter(self.excludes_project, known.aliases(project)),
            *filter(self._excludes_folder, known.folders(project)),
        ]

    def _excludes_folder(self, folder: str) -> bool:
        """A repository nested in an excluded project's folder is a separate project, and is not excluded."""
        return self._is_in_path(folder) or any(names_folder(folder, name) for name in self._projects)

    def _is_in_path(self, folder: str) -> bool:
        return any(is_named(folder, path) for path in self._paths if is_path(path))

    @cached_property
    def _recorded(self) -> Projects:
        return Projects(projects_file.parse(_read_checkouts()))

    def _record(self, entries: list[projects_file.Entry]) -> None:
        if not set(entries) <= set(self._recorded.entries):
            self._recorded.add(*entries)
            self._save(entries)

    def _save(self, entries: list[projects_file.Entry]) -> None:
        _write_checkouts(projects_file.amend(_read_checkouts(), entries))

    @cached_property
    def _paths(self) -> list[str]:
        anchored = [path for path in self.paths if is_path(path)]
        return [*map(os.path.expanduser, self.paths), *(str(absolute(path)) for path in anchored)]

    @cached_property
    def _projects(self) -> list[str]:
        """The excluded project names. Excluding a folder also excludes the sessions that ran in it."""
        folders = [path for path in self._paths if is_path(path)]
        roots = [project_of(path) for path in folders if os.path.exists(Path(path) / ".git")]  # noqa: PTH110
        return [*map(project_name, filter(str.strip, self.projects)), *folders, *roots]


class DryRunExclusions(Exclusions):
    def _save(self, entries: list[projects_file.Entry]) -> None:
        """Keep the excluded checkouts in this object only."""


@dataclass(slots=True)
class ImportSelector:
    """Applies filters and exclusions to one import, and counts what they skip."""

    filters: Filters
    exclusions: Exclusions
    known: Projects
    excluded: int = 0
    filtered: int = 0

    def filter_files(self, entries: Iterable[Path | Notice]) -> Iterator[Path | Notice]:
        for entry in entries:
            if not self.exclusions.excludes_file(entry if isinstance(entry, Path) else Path(entry.path)):
                yield entry
            elif isinstance(entry, Path):
                self.excluded += 1

    def accepts(self, item: SourceSession | SourceDocument, place: Place | None, file: Path) -> bool:
        names = [item.project, *self.known.aliases(item.project or ""), *([place.name] if place else [])]
        if self.exclusions.excludes(item.project, place, self.known):
            self.excluded += 1
        elif self.filters != Filters() and not self.filters.accepts(names, times_of(item, file)):
            self.filtered += 1
        else:
            return True
        return False


def times_of(item: SourceSession | SourceDocument, file: Path) -> list[datetime]:
    """Return the item's times, or its file's modification time if it has none."""
    messages = item.messages if isinstance(item, SourceSession) else ()
    return list(filter(None, (item.started, *(message.time for message in messages)))) or [
        modified_time(file)
    ]


def exclude(paths: Sequence[str], projects: Sequence[str]) -> None:
    for key, names in _normalize(paths, projects).items():
        if names:
            store_setting(key, names, append=True)
    # Record checkouts while they exist. One named by its remote is often in or just under this folder.
    nearby = [".", *next(os.walk("."), ("", [], []))[1]]
    exclusions = Exclusions.load()
    for folder in (*filter(is_path, (*paths, *projects)), *nearby):
        exclusions.excludes(None, place_of(str(absolute(folder))), Projects(()))


def exclude_projects(projects: Sequence[str], *, keeping: Sequence[str | None]) -> None:
    """Exclude projects by the names that their sessions have.

    A name normally covers everything under it. If that would include the home folder or a project in
    `keeping`, the name is stored with a leading `=`, which matches only that project.
    """
    protected = (*keeping, str(Path.home()))

    def setting_for(project: str) -> str:
        plain = Exclusions(projects=(project,))
        fits = plain.excludes_project(project) and not any(map(plain.excludes_project, protected))
        return project if fits else EXACT_PREFIX + project

    store_setting(_PROJECTS, list(map(setting_for, projects)), append=True)


def include(paths: Sequence[str], projects: Sequence[str]) -> None:
    """Remove the named exclusions. If any name is not excluded, raise and remove none."""
    settings, remaining = Settings.load(), {}
    recorded = Projects(projects_file.parse(_read_checkouts()))
    projects = [_as_excluded(recorded, project, settings.texts(_PROJECTS)) for project in projects]
    for (key, normalized), typed in zip(_normalize(paths, projects).items(), (paths, projects), strict=True):
        current = settings.texts(key)
        for names in zip(normalized, typed, strict=True):
            if not {*names, EXACT_PREFIX + names[0]} & set(current):
                raise NotFoundError(f"{names[0]} is not excluded. `brain sources` lists what is.")
        removed = (*normalized, *typed, *(EXACT_PREFIX + name for name in normalized))
        remaining[key] = [name for name in current if name not in removed]
    for key, remaining_names in remaining.items():
        store_setting(key, remaining_names or None)
    is_excluded = Exclusions.load().excludes_project
    if stale := [entry for entry in recorded.entries if not is_excluded(entry.project)]:
        _write_checkouts(projects_file.amend(_read_checkouts(), drop=stale))


def _as_excluded(recorded: Projects, name: str, current: Sequence[str]) -> str:
    """Return the name under which a folder's project was excluded; it may have been renamed since."""
    linked, near = recorded.related(place_of(str(absolute(name)))) if is_path(name) else (set(), set())
    return min((linked | near).intersection(current), default=name)


def _checkouts_file() -> Path:
    """The file listing excluded projects' checkouts. It is outside every memory, to keep them private."""
    return state_folder() / "excluded-projects.md"


def _read_checkouts() -> bytes | None:
    try:
        return _checkouts_file().read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def _write_checkouts(data: bytes | None) -> None:
    # The exclusion still applies by name if the file cannot be written.
    with contextlib.suppress(OSError):
        make_private_folder(_checkouts_file().parent)
        write_atomically(_checkouts_file(), data or b"", private=True)


def _normalize(paths: Sequence[str], projects: Sequence[str]) -> dict[str, list[str]]:
    if not all(map(str.strip, paths)) or not (paths or projects):
        raise UsageError("Name a path, or a project with --project.")
    return {
        _PATHS: [path if path.startswith("*") else str(absolute(path)) for path in paths],
        _PROJECTS: list(map(project_name, projects)),
    }
