"""What an import leaves out: by the filters that it was given, and by the user's lasting exclusions."""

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
from brain.formats.times import start_of
from brain.importers.documents import SourceDocument
from brain.importers.files import modified
from brain.importers.projects import Place, is_folder, place_of, project_of, released_names
from brain.importers.source import Notice, SourceSession
from brain.ops.projects.identity import Projects, doubtful_folders, entries_for
from brain.ops.projects.naming import EXACTLY, is_named, is_path, names_folder, project_name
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

    def bars(self, project: str | None, place: Place | None, known: Projects) -> bool:
        """By any name that the project has had, and in doubt. An excluded checkout is noted for later."""
        if not self._projects:
            return False
        if place is None:
            return bool(project and self._barred_names(known, project))
        sure, doubtful = self._barred_at(place, known)
        if sure and place.checkout:
            self._note([entry for name in sorted(sure) for entry in entries_for(name, place.checkout)])
        return bool(sure or doubtful or (project and self._barred_names(known, project)))

    def _barred_at(self, place: Place, known: Projects) -> tuple[set[str], bool]:
        """The excluded names that surely are the place's, and whether any other may be."""
        checkout = place.checkout
        own = (checkout.remote or checkout.root) if checkout else place.name
        sure = {own} if self.bars_project(own) else set()
        sure.update(filter(self._bars_folder, checkout.folders if checkout else [place.folder]))
        others = (*released_names(place), place.remote, checkout.cloned_from if checkout else "")
        doubtful = any(map(self.bars_project, filter(None, others))) or self._is_in_path(place.folder)
        for each in (known, self._noted):
            tied, near = each.related(place)
            sure.update(name for project in tied for name in self._barred_names(each, project))
            doubtful = doubtful or any(self._barred_names(each, project) for project in near)
        if not (place.exists or place.remote or known.related(place)[1]):
            # Nothing is left of the checkout but its folder's name, which is usually its remote's.
            remotes = (name for name in self._projects if not (is_folder(name) or name.startswith(EXACTLY)))
            ends = {layout.name_key(posixpath.basename(name)) for name in remotes}
            folders = doubtful_folders(place)
            doubtful = doubtful or any(layout.name_key(posixpath.basename(each)) in ends for each in folders)
        return sure, doubtful

    def _barred_names(self, known: Projects, project: str) -> list[str]:
        return [
            *filter(self.bars_project, known.aliases(project)),
            *filter(self._bars_folder, known.folders(project)),
        ]

    def _bars_folder(self, folder: str) -> bool:
        """A repository under an excluded project's folder is a project of its own."""
        return self._is_in_path(folder) or any(names_folder(folder, name) for name in self._projects)

    def _is_in_path(self, folder: str) -> bool:
        return any(is_named(folder, path) for path in self._paths if is_path(path))

    @cached_property
    def _noted(self) -> Projects:
        return Projects(projects_file.parse(_read_noted()))

    def _note(self, entries: list[projects_file.Entry]) -> None:
        if not set(entries) <= set(self._noted.entries):
            self._noted.add(*entries)
            _write_noted(projects_file.amend(_read_noted(), entries))

    @cached_property
    def _paths(self) -> list[str]:
        anchored = [each for each in self.paths if is_path(each)]
        return [*map(os.path.expanduser, self.paths), *(str(absolute(each)) for each in anchored)]

    @cached_property
    def _projects(self) -> list[str]:
        """Excluding a folder also excludes the sessions that were held in it."""
        folders = [each for each in self._paths if is_path(each)]
        roots = [project_of(each) for each in folders if os.path.exists(Path(each) / ".git")]  # noqa: PTH110
        return [*map(project_name, filter(str.strip, self.projects)), *folders, *roots]


@dataclass(slots=True)
class Selection:
    """One import's choices, and a count of what they left out."""

    filters: Filters
    exclusions: Exclusions
    known: Projects
    excluded: int = 0
    filtered: int = 0

    def among(self, found: Iterable[Path | Notice]) -> Iterator[Path | Notice]:
        for each in found:
            if not self.exclusions.bars_file(each if isinstance(each, Path) else Path(each.path)):
                yield each
            elif isinstance(each, Path):
                self.excluded += 1

    def takes(self, item: SourceSession | SourceDocument, place: Place | None, file: Path) -> bool:
        names = [item.project, *self.known.aliases(item.project or ""), *([place.name] if place else [])]
        if self.exclusions.bars(item.project, place, self.known):
            self.excluded += 1
        elif self.filters != Filters() and not any(
            self.filters.admits(name, times_of(item, file)) for name in names
        ):
            self.filtered += 1
        else:
            return True
        return False


def times_of(item: SourceSession | SourceDocument, file: Path) -> list[datetime]:
    """What states no time counts as of when its file was last written."""
    messages = item.messages if isinstance(item, SourceSession) else ()
    return list(filter(None, (item.started, *(each.time for each in messages)))) or [modified(file)]


def exclude(paths: Sequence[str], projects: Sequence[str]) -> None:
    for key, given in _spelt(paths, projects).items():
        if given:
            store_setting(key, given, append=True)
    # A checkout must be seen before it goes. One that was named by its remote is often near at hand.
    near = [".", *next(os.walk("."), ("", [], []))[1]]
    exclusions = Exclusions.load()
    for folder in (*filter(is_path, (*paths, *projects)), *near):
        exclusions.bars(None, place_of(str(absolute(folder))), Projects(()))


def leave_out(projects: Sequence[str], *, keeping: Sequence[str | None]) -> None:
    """Exclude projects, named as sessions have them.

    A name covers all that is under it. Where that would take in the home folder or a project to keep, it is
    stored after `=`, which matches that project alone.
    """
    spared = (*keeping, str(Path.home()))

    def spelt(project: str) -> str:
        plain = Exclusions(projects=(project,))
        fits = plain.bars_project(project) and not any(map(plain.bars_project, spared))
        return project if fits else EXACTLY + project

    store_setting(_PROJECTS, list(map(spelt, projects)), append=True)


def include(paths: Sequence[str], projects: Sequence[str]) -> None:
    """Lift exclusions: all of those named, or none."""
    settings, kept = Settings.load(), {}
    noted = Projects(projects_file.parse(_read_noted()))
    projects = [_as_excluded(noted, given, settings.texts(_PROJECTS)) for given in projects]
    for (key, spelt), typed in zip(_spelt(paths, projects).items(), (paths, projects), strict=True):
        held = settings.texts(key)
        for names in zip(spelt, typed, strict=True):
            if not {*names, EXACTLY + names[0]} & set(held):
                raise NotFoundError(f"{names[0]} is not excluded. `brain sources` lists what is.")
        lifted = (*spelt, *typed, *(EXACTLY + name for name in spelt))
        kept[key] = [each for each in held if each not in lifted]
    for key, names_kept in kept.items():
        store_setting(key, names_kept or None)
    still = Exclusions.load().bars_project
    if lapsed := [entry for entry in noted.entries if not still(entry.project)]:
        _write_noted(projects_file.amend(_read_noted(), drop=lapsed))


def _as_excluded(noted: Projects, given: str, held: Sequence[str]) -> str:
    """The name under which a folder's project was excluded, which it may have lost since."""
    tied, near = noted.related(place_of(str(absolute(given)))) if is_path(given) else (set(), set())
    return min((tied | near).intersection(held), default=given)


def _noted_file() -> Path:
    """The checkouts of excluded projects. It is outside every memory, which must not learn of them."""
    return state_folder() / "excluded-projects.md"


def _read_noted() -> bytes | None:
    try:
        return _noted_file().read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def _write_noted(data: bytes | None) -> None:
    # The exclusion holds by name even where nothing can be written.
    with contextlib.suppress(OSError):
        make_private_folder(_noted_file().parent)
        write_atomically(_noted_file(), data or b"", private=True)


def _spelt(paths: Sequence[str], projects: Sequence[str]) -> dict[str, list[str]]:
    if not all(map(str.strip, paths)) or not (paths or projects):
        raise UsageError("Name a path, or a project with --project.")
    return {
        _PATHS: [each if each.startswith("*") else str(absolute(each)) for each in paths],
        _PROJECTS: list(map(project_name, projects)),
    }
