"""Which project a folder belongs to, by what a memory has seen before.

A project keeps the name that it first had. Folders are one project only on evidence: the same repository on
disk, or the same remote. `related` casts wider, for exclusions and forgetting, which must fail closed.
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
from brain.importers.projects import (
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
# One seek for each project, however many sessions there are.
_STORED = """WITH RECURSIVE found(name) AS (
    SELECT min(project) FROM {db}.sessions WHERE {seen}
    UNION ALL
    SELECT (SELECT min(project) FROM {db}.sessions WHERE {seen} AND project > name)
    FROM found WHERE name NOT NULL
) SELECT name FROM found WHERE name NOT NULL"""


class Projects:
    def __init__(
        self,
        entries: Iterable[Entry],
        stored: Iterable[str] = (),
        is_forgotten: Callable[[str], bool] = lambda name: False,
    ) -> None:
        """`stored` are the names that sessions have. One that no entry explains speaks for itself."""
        self.entries = list(entries)
        self.stored = set(stored)
        self._is_forgotten = is_forgotten
        self._index()

    @classmethod
    def read(cls, root: Path, catalog: "RowSource") -> "Projects":
        """Those of the memory at `root`."""
        data = None
        with contextlib.suppress(OSError):
            data = (root / layout.PROJECTS).read_bytes()
        return cls(projects.parse(data), stored_names(catalog))

    def _index(self) -> None:
        self._into = {entry.was: entry.project for entry in sorted(self.entries) if entry.was}
        self._names = self.stored | {name for entry in self.entries for name in (entry.project, entry.was)}
        self._names.discard("")
        self._at: dict[str, list[Entry]] = defaultdict(list)
        self._with: dict[str, list[Entry]] = defaultdict(list)
        self._made: dict[str, list[Entry]] = defaultdict(list)
        explained = {entry.project for entry in self.entries if entry.folder}
        implied = [
            Entry(name, folder=name) if is_folder(name) else Entry(name, remote=name)
            for name in sorted(self._names - explained)
        ]
        self._of: dict[str, list[Entry]] = defaultdict(list)
        for entry in map(self._current, (*implied, *self.entries)):
            self._of[entry.project].append(entry)
            self._at[entry.folder].append(entry)
            self._with[entry.remote].append(entry)
            self._made[entry.checkout.partition("-")[0]].append(entry)
        for index in (self._at, self._with, self._made):
            index.pop("", None)
        self._left = {(self.canonical(entry.project), entry.left) for entry in self.entries if entry.left}
        self.names = sorted(self._of)

    def add(self, *entries: Entry) -> None:
        if new := [entry for entry in dict.fromkeys(entries) if entry not in self.entries_of(entry.project)]:
            self.entries += new
            self._index()

    def drop(self, gone: Entry) -> None:
        if gone in self.entries_of(gone.project):
            self.entries = [entry for entry in self.entries if self._current(entry) != gone]
            self._index()

    def _current(self, entry: Entry) -> Entry:
        return entry._replace(project=self.canonical(entry.project))

    def note(self, name: str) -> None:
        """A session now has this name."""
        if name not in self._names:
            self.stored.add(name)
            self._index()

    # Names

    def canonical(self, name: str) -> str:
        """What a project is called after all merges."""
        chain = [name]
        while (into := self._into.get(chain[-1])) is not None:
            if into in chain:
                # Two clones merged the same pair, each its own way round.
                return min(chain[chain.index(into) :])
            chain.append(into)
        return chain[-1]

    def entries_of(self, project: str) -> list[Entry]:
        return self._of.get(project, [])

    def entries_at(self, folder: str) -> list[Entry]:
        return self._at.get(folder, [])

    def are_apart(self, one: str, other: str) -> bool:
        pairs = (
            {*map(self.canonical, (entry.project, entry.apart))} for entry in self.entries if entry.apart
        )
        return {one, other} in pairs

    def aliases(self, project: str) -> list[str]:
        """Its name, its former names, and every remote that it has had."""
        found = (name for entry in self.entries_of(project) for name in (entry.was, entry.remote, entry.left))
        return list(dict.fromkeys(filter(None, (project, *found))))

    def folders(self, project: str) -> list[str]:
        return list(dict.fromkeys(entry.folder for entry in self.entries_of(project) if entry.folder))

    def repositories_of(self, project: str) -> set[str]:
        """The folders that are known to have been in its repositories."""
        return {entry.folder for entry in self.entries_of(project) if not is_plain(entry)}

    def with_remote(self, remote: str) -> list[str]:
        """The projects that have this remote now."""
        found = {entry.project for entry in self._with.get(remote, ())}
        return sorted(project for project in found if (project, remote) not in self._left)

    # Folders

    def at(self, folder: str) -> str:
        """The project of a conversation that is being held in a folder now."""
        place = place_of(folder.encode(errors="replace").decode())
        project = self.of(place)
        if project in self._names or place.checkout:
            return project
        # A folder with no history is shown the project that it lies in, unless that one holds others.
        for parent in candidate_roots(place.folder)[1:]:
            if entries := self._at.get(parent):
                holds_others = any(known.startswith(f"{parent}/") for known in self._at)
                return project if holds_others or not is_plain(entries[-1]) else entries[-1].project
        return project

    def of(self, place: Place) -> str:
        """The project of a session. A new one gets a name that no other has."""
        checkout = place.checkout
        if place.remote and not (checkout and checkout.remote == place.remote):
            # The log knows which repository was there.
            nearby = (*self._around(place), *(self.sightings(checkout) if checkout else ()))
            found = [entry.project for entry in nearby if place.remote in self.aliases(entry.project)]
            if found := found or self.with_remote(place.remote):
                return found[0]
            if not (checkout and was_there(place, place.remote)):
                return self._unused(place.remote, place.folder)
        if checkout is None:
            return self._without_checkout(place)
        return self._displaced(place, checkout) or self.of_checkout(checkout)

    def of_checkout(self, checkout: Checkout) -> str:
        seen = self.sightings(checkout)
        if same := [entry for entry in seen if entry.remote == checkout.remote]:
            return same[-1].project
        if seen and not self.has_parted(seen[-1].project, checkout):
            return seen[-1].project
        if found := self.with_remote(checkout.remote):
            return found[0]
        return self.adopted(checkout) or self._unused(checkout.remote or checkout.root, checkout.mark)

    def sightings(self, checkout: Checkout) -> list[Entry]:
        """The entries for this very repository, oldest first."""
        if not checkout.mark:
            return [entry for entry in self._at.get(checkout.root, ()) if entry.checkout == _UNMARKED]
        return [
            entry
            for entry in self._made.get(checkout.mark.partition("-")[0], ())
            if entry.checkout == checkout.mark or _is_carried_over(entry, checkout)
        ]

    def has_parted(self, project: str, checkout: Checkout) -> bool:
        """Whether the checkout has taken a new remote, and the rest of its project has not come along.

        So it goes with clones of a template: another one here keeps the old remote, or took a third.
        """
        own = {entry.remote for entry in self.sightings(checkout) if entry.project == project}
        if not checkout.remote or checkout.remote in self.aliases(project):
            return False
        others = (place_of(entry.folder).checkout for entry in self.entries_of(project) if entry.checkout)
        stays = any(other and other.remote and other.remote in own for other in others)
        return stays or all((project, remote) in self._left for remote in own)

    def adopted(self, checkout: Checkout) -> str | None:
        """The project that its folder was before a repository was seen there. A clone has none."""
        entries = [] if checkout.cloned_from else self._at.get(checkout.root, [])
        return entries[0].project if entries and all(map(is_plain, entries)) else None

    def _displaced(self, place: Place, checkout: Checkout) -> str | None:
        """The project of an earlier repository that held the session's folder."""
        own = self.sightings(checkout)
        others = [entry for entry in self._around(place) if entry not in own and not is_plain(entry)]
        if others and not place.exists and others[0].folder.startswith(f"{checkout.root}/"):
            return self._among(others, place)
        return _at_the_time(others, place) if place.predates_checkout else None

    def _without_checkout(self, place: Place) -> str:
        around = self._around(place)
        if checkouts := [entry for entry in around if not is_plain(entry)]:
            folder = checkouts[0].folder
            # Files where a repository was may be anything.
            if not (place.exists and _holds_files(folder)):
                return self._among(checkouts, place)
        plain = [entry for entry in self._at.get(place.folder, ()) if is_plain(entry)]
        return plain[0].project if plain else self._unused(place.folder, "")

    def _among(self, entries: list[Entry], place: Place) -> str:
        if len({entry.project for entry in entries}) == 1:
            return entries[0].project
        return _at_the_time(entries, place) or self._unused(place.folder, "")

    def _around(self, place: Place) -> list[Entry]:
        """The entries for the nearest known folder at or above the place."""
        return next(filter(None, map(self._at.get, candidate_roots(place.folder))), [])

    def _unused(self, name: str, salt: str) -> str:
        if name in self._names or self._is_forgotten(name):
            return self.canonical(second_name(name, salt))
        return name

    def related(self, place: Place) -> tuple[set[str], set[str]]:
        """The projects that a place's repository or remote ties it to, and those that it may yet be of."""
        checkout = place.checkout
        remotes = {place.remote, checkout.remote if checkout else ""} - {""}
        entries = [entry for remote in remotes for entry in self._with.get(remote, ())]
        entries += self.sightings(checkout) if checkout else ()
        around = [entry for folder in doubtful_folders(place) for entry in self._at.get(folder, ())]
        return {entry.project for entry in entries}, {
            entry.project for entry in around if not is_plain(entry)
        }


def second_name(name: str, salt: str) -> str:
    """For a project whose own name another has."""
    return f"{name}~{layout.short_hash(salt)}"


def entries_for(project: str, checkout: Checkout) -> list[Entry]:
    mark = checkout.mark or _UNMARKED
    return [Entry(project, folder, checkout.remote, mark) for folder in checkout.folders]


def stored_names(catalog: "RowSource") -> set[str]:
    return {name for (name,) in catalog.rows(_STORED)}


def doubtful_folders(place: Place) -> list[str]:
    """The folders in which a repository that is now gone may have held the session."""
    if place.checkout is None or place.predates_checkout:
        folders = candidate_roots(place.folder)
        return [each for each in folders if not place.checkout or len(each) >= len(place.root)]
    return (
        []
        if place.exists
        else [each for each in candidate_roots(place.folder) if len(each) > len(place.root)]
    )


def was_there(place: Place, remote: str) -> bool:
    """Whether the checkout is the one that had this remote when the session was held."""
    checkout = place.checkout
    if checkout is None or not place.exists:
        return False
    return remote == checkout.cloned_from or (
        bool(creation_time(checkout.mark)) and not place.predates_checkout
    )


def is_plain(entry: Entry) -> bool:
    """Whether nothing says that the folder was a repository."""
    return not (entry.checkout or entry.remote)


def _at_the_time(entries: list[Entry], place: Place) -> str | None:
    """The project of the last of these repositories to be made before the session."""
    dated = [
        (creation_time(entry.checkout), entry.project) for entry in entries if creation_time(entry.checkout)
    ]
    earlier = [pair for pair in dated if place.time is None or pair[0] <= place.time]
    return max(earlier)[1] if earlier else None


def _is_carried_over(entry: Entry, checkout: Checkout) -> bool:
    """A restored backup or a move to another disk keeps the time and the folder's name, not the inode."""
    if not creation_time(checkout.mark) or posixpath.basename(entry.folder) != posixpath.basename(
        checkout.root
    ):
        return False
    return entry.folder == checkout.root or not (is_local(entry.folder) and os.path.exists(entry.folder))  # noqa: PTH110


def _holds_files(folder: str) -> bool:
    if is_general_folder(folder) or not is_local(folder):
        return False
    return bool(next(os.walk(folder), ("", [], []))[2])
