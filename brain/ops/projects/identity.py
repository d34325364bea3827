"""Decides which project a folder belongs to, from the entries in projects.md.

A project keeps its first name. Folders are one project only on evidence: the same repository on disk, or the
same remote. `related` matches more widely, for exclusions and forgetting, which must fail closed.
"""

import contextlib
import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from brain.formats import layout, projects
from brain.formats.projects import Checkout, Entry
from brain.importers.checkouts import (
    Place,
    candidate_roots,
    creation_time,
    is_folder,
    is_general_folder,
    is_local,
    place_of,
)

if TYPE_CHECKING:
    from brain.store.catalog_reader import RowSource

_UNMARKED = "unmarked"
# One index seek for each project, however many sessions there are.
_STORED_NAMES_QUERY = """WITH RECURSIVE found(name) AS (
    SELECT min(project) FROM {db}.sessions WHERE {seen}
    UNION ALL
    SELECT (SELECT min(project) FROM {db}.sessions WHERE {seen} AND project > name)
    FROM found WHERE name NOT NULL
) SELECT name FROM found WHERE name NOT NULL"""


class Projects:
    """An index of a memory's projects by name, folder, remote and checkout."""

    def __init__(
        self,
        entries: Iterable[Entry],
        stored: Iterable[str] = (),
        is_forgotten: Callable[[str], bool] = lambda name: False,
    ) -> None:
        """`stored` are the project names that sessions have. A name without an entry implies its own."""
        self.entries = list(entries)
        self.stored = set(stored)
        self._is_forgotten = is_forgotten
        self._index()

    @classmethod
    def read(cls, root: Path, catalog: "RowSource") -> "Projects":
        """The projects of the memory at `root`."""
        data = None
        with contextlib.suppress(OSError):
            data = (root / layout.PROJECTS).read_bytes()
        return cls(projects.parse(data), stored_names(catalog))

    def _index(self) -> None:
        self._merged_into = {entry.was: entry.project for entry in sorted(self.entries) if entry.was}
        self._names = self.stored | {name for entry in self.entries for name in (entry.project, entry.was)}
        self._names.discard("")
        self._by_folder: dict[str, list[Entry]] = defaultdict(list)
        self._by_remote: dict[str, list[Entry]] = defaultdict(list)
        self._by_creation_time: dict[str, list[Entry]] = defaultdict(list)
        explained = {entry.project for entry in self.entries if entry.folder}
        implied = [
            Entry(name, folder=name) if is_folder(name) else Entry(name, remote=name)
            for name in sorted(self._names - explained)
        ]
        self._by_project: dict[str, list[Entry]] = defaultdict(list)
        for entry in map(self._current, (*implied, *self.entries)):
            self._by_project[entry.project].append(entry)
            self._by_folder[entry.folder].append(entry)
            self._by_remote[entry.remote].append(entry)
            self._by_creation_time[entry.checkout.partition("-")[0]].append(entry)
        for index in (self._by_folder, self._by_remote, self._by_creation_time):
            index.pop("", None)
        self._former_remotes = {
            (self.canonical(entry.project), entry.left) for entry in self.entries if entry.left
        }
        self.names = sorted(self._by_project)

    def add(self, *entries: Entry) -> None:
        if new := [entry for entry in dict.fromkeys(entries) if entry not in self.entries_of(entry.project)]:
            self.entries += new
            self._index()

    def drop(self, unwanted: Entry) -> None:
        if unwanted in self.entries_of(unwanted.project):
            self.entries = [entry for entry in self.entries if self._current(entry) != unwanted]
            self._index()

    def _current(self, entry: Entry) -> Entry:
        return entry._replace(project=self.canonical(entry.project))

    def add_name(self, name: str) -> None:
        """Record that a session has this project name."""
        if name not in self._names:
            self.stored.add(name)
            self._index()

    # Names

    def canonical(self, name: str) -> str:
        """The project's name after all merges."""
        chain = [name]
        while (into := self._merged_into.get(chain[-1])) is not None:
            if into in chain:
                # A cycle: two clones merged the same pair in opposite directions.
                return min(chain[chain.index(into) :])
            chain.append(into)
        return chain[-1]

    def entries_of(self, project: str) -> list[Entry]:
        return self._by_project.get(project, [])

    def entries_at(self, folder: str) -> list[Entry]:
        return self._by_folder.get(folder, [])

    def are_apart(self, first: str, second: str) -> bool:
        """Whether a merge of the two was undone."""
        pairs = (
            {*map(self.canonical, (entry.project, entry.apart))} for entry in self.entries if entry.apart
        )
        return {first, second} in pairs

    def aliases(self, project: str) -> list[str]:
        """The project's name, its former names, and every remote that it has had."""
        names = (name for entry in self.entries_of(project) for name in (entry.was, entry.remote, entry.left))
        return list(dict.fromkeys(filter(None, (project, *names))))

    def folders(self, project: str) -> list[str]:
        return list(dict.fromkeys(entry.folder for entry in self.entries_of(project) if entry.folder))

    def repositories_of(self, project: str) -> set[str]:
        """The project's folders that are known to have been in a repository."""
        return {entry.folder for entry in self.entries_of(project) if not is_outside_git(entry)}

    def with_remote(self, remote: str) -> list[str]:
        """The projects that have this remote now."""
        candidates = {entry.project for entry in self._by_remote.get(remote, ())}
        return sorted(project for project in candidates if (project, remote) not in self._former_remotes)

    # Folders

    def at(self, folder: str) -> str:
        """The project for a session that is running in this folder now."""
        place = place_of(folder.encode(errors="replace").decode())
        project = self.of(place)
        if project in self._names or place.checkout:
            return project
        # A folder without sessions takes the project above it, unless other projects lie there too.
        for parent in candidate_roots(place.folder)[1:]:
            if entries := self._by_folder.get(parent):
                holds_others = any(known.startswith(f"{parent}/") for known in self._by_folder)
                return project if holds_others or not is_outside_git(entries[-1]) else entries[-1].project
        return project

    def of(self, place: Place) -> str:
        """The project of a session. A new project gets an unused name."""
        checkout = place.checkout
        if place.remote and not (checkout and checkout.remote == place.remote):
            # The session's log names its remote, which outranks what is on disk now.
            nearby = (
                *self._nearest_entries(place),
                *(self.entries_of_checkout(checkout) if checkout else ()),
            )
            matches = [entry.project for entry in nearby if place.remote in self.aliases(entry.project)]
            if matches := matches or self.with_remote(place.remote):
                return matches[0]
            if not (checkout and checkout_had_remote(place, place.remote)):
                return self._unused_name(place.remote, place.folder)
        if checkout is None:
            return self._without_checkout(place)
        return self._earlier_project(place, checkout) or self.of_checkout(checkout)

    def of_checkout(self, checkout: Checkout) -> str:
        seen = self.entries_of_checkout(checkout)
        if same := [entry for entry in seen if entry.remote == checkout.remote]:
            return same[-1].project
        if seen and not self.has_diverged(seen[-1].project, checkout):
            return seen[-1].project
        if matches := self.with_remote(checkout.remote):
            return matches[0]
        return self.project_before_git(checkout) or self._unused_name(
            checkout.remote or checkout.root, checkout.mark
        )

    def entries_of_checkout(self, checkout: Checkout) -> list[Entry]:
        """The entries for this very repository, oldest first."""
        if not checkout.mark:
            return [entry for entry in self._by_folder.get(checkout.root, ()) if entry.checkout == _UNMARKED]
        return [
            entry
            for entry in self._by_creation_time.get(checkout.mark.partition("-")[0], ())
            if entry.checkout == checkout.mark or _is_restored_copy(entry, checkout)
        ]

    def has_diverged(self, project: str, checkout: Checkout) -> bool:
        """Whether the checkout has a new remote that the rest of its project has not moved to.

        This happens with clones of a template: another clone here keeps the old remote, or took a third.
        """
        own = {entry.remote for entry in self.entries_of_checkout(checkout) if entry.project == project}
        if not checkout.remote or checkout.remote in self.aliases(project):
            return False
        others = (place_of(entry.folder).checkout for entry in self.entries_of(project) if entry.checkout)
        other_keeps_remote = any(other and other.remote and other.remote in own for other in others)
        return other_keeps_remote or all((project, remote) in self._former_remotes for remote in own)

    def project_before_git(self, checkout: Checkout) -> str | None:
        """The project that the checkout's folder was before it became a repository. None for a clone."""
        entries = [] if checkout.cloned_from else self._by_folder.get(checkout.root, [])
        return entries[0].project if entries and all(map(is_outside_git, entries)) else None

    def _earlier_project(self, place: Place, checkout: Checkout) -> str | None:
        """The project of an earlier repository that contained the session's folder."""
        own = self.entries_of_checkout(checkout)
        others = [
            entry for entry in self._nearest_entries(place) if entry not in own and not is_outside_git(entry)
        ]
        if others and not place.exists and others[0].folder.startswith(f"{checkout.root}/"):
            return self._choose(others, place)
        return _project_at_session_time(others, place) if place.predates_checkout else None

    def _without_checkout(self, place: Place) -> str:
        around = self._nearest_entries(place)
        if checkouts := [entry for entry in around if not is_outside_git(entry)]:
            folder = checkouts[0].folder
            # Files in a folder where a repository once was may be unrelated to it.
            if not (place.exists and _holds_files(folder)):
                return self._choose(checkouts, place)
        plain = [entry for entry in self._by_folder.get(place.folder, ()) if is_outside_git(entry)]
        return plain[0].project if plain else self._unused_name(place.folder, "")

    def _choose(self, entries: list[Entry], place: Place) -> str:
        if len({entry.project for entry in entries}) == 1:
            return entries[0].project
        return _project_at_session_time(entries, place) or self._unused_name(place.folder, "")

    def _nearest_entries(self, place: Place) -> list[Entry]:
        """The entries for the nearest known folder at or above the place."""
        return next(filter(None, map(self._by_folder.get, candidate_roots(place.folder))), [])

    def _unused_name(self, name: str, salt: str) -> str:
        if name in self._names or self._is_forgotten(name):
            return self.canonical(suffixed_name(name, salt))
        return name

    def related(self, place: Place) -> tuple[set[str], set[str]]:
        """The projects tied to a place by repository or remote, and those that it might belong to."""
        checkout = place.checkout
        remotes = {place.remote, checkout.remote if checkout else ""} - {""}
        entries = [entry for remote in remotes for entry in self._by_remote.get(remote, ())]
        entries += self.entries_of_checkout(checkout) if checkout else ()
        around = [
            entry for folder in possible_former_roots(place) for entry in self._by_folder.get(folder, ())
        ]
        return {entry.project for entry in entries}, {
            entry.project for entry in around if not is_outside_git(entry)
        }


def suffixed_name(name: str, salt: str) -> str:
    """The name for a project whose natural name is taken."""
    return f"{name}~{layout.short_hash(salt)}"


def checkout_entries(project: str, checkout: Checkout) -> list[Entry]:
    mark = checkout.mark or _UNMARKED
    return [Entry(project, folder, checkout.remote, mark) for folder in checkout.folders]


def stored_names(catalog: "RowSource") -> set[str]:
    return {name for (name,) in catalog.rows(_STORED_NAMES_QUERY)}


def possible_former_roots(place: Place) -> list[str]:
    """The folders where a repository that is now gone may have contained the session."""
    if place.checkout is None or place.predates_checkout:
        folders = candidate_roots(place.folder)
        return [folder for folder in folders if not place.checkout or len(folder) >= len(place.root)]
    return (
        []
        if place.exists
        else [folder for folder in candidate_roots(place.folder) if len(folder) > len(place.root)]
    )


def checkout_had_remote(place: Place, remote: str) -> bool:
    """Whether the present checkout is the one that had this remote at the time of the session."""
    checkout = place.checkout
    if checkout is None or not place.exists:
        return False
    return remote == checkout.cloned_from or (
        bool(creation_time(checkout.mark)) and not place.predates_checkout
    )


def is_outside_git(entry: Entry) -> bool:
    """Whether nothing shows that the entry's folder was a repository."""
    return not (entry.checkout or entry.remote)


def _project_at_session_time(entries: list[Entry], place: Place) -> str | None:
    """The project of the last of these repositories to be created before the session."""
    dated = [
        (creation_time(entry.checkout), entry.project) for entry in entries if creation_time(entry.checkout)
    ]
    earlier = [pair for pair in dated if place.time is None or pair[0] <= place.time]
    return max(earlier)[1] if earlier else None


def _is_restored_copy(entry: Entry, checkout: Checkout) -> bool:
    """A restored backup, or a move to another disk, keeps the time and the folder name but not the inode."""
    if not creation_time(checkout.mark) or posixpath.basename(entry.folder) != posixpath.basename(
        checkout.root
    ):
        return False
    return entry.folder == checkout.root or not (is_local(entry.folder) and os.path.exists(entry.folder))  # noqa: PTH110


def _holds_files(folder: str) -> bool:
    if is_general_folder(folder) or not is_local(folder):
        return False
    return bool(next(os.walk(folder), ("", [], []))[2])
