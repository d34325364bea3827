"""Tombstones for projects, which keep a forgotten project out even after its checkout moves.

The deletion log holds a salted hash of each key: a name, remote, folder or checkout mark of the project.
"""

import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator

from brain.formats import projects
from brain.formats.deletions import Deletion, mask_name
from brain.formats.encoding import Encoding
from brain.formats.projects import Entry
from brain.formats.times import today
from brain.formats.tombstones import TombstoneFilter, project_key
from brain.importers.checkouts import Place, creation_time, legacy_names
from brain.ops.projects.identity import Projects, checkout_entries, is_outside_git, possible_former_roots

_FOLDER = "folder "
_TOML_PIECE = re.compile(r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#.*""")
_PRIVATE_LIST = re.compile(rf"""private["']?\s*=\s*\[(?:{_TOML_PIECE.pattern}|[^]])*+""", re.IGNORECASE)


def tombstones_for_keys(salt: str, keys: Iterable[str]) -> list[Deletion]:
    return [Deletion(today(), "forgotten", salt=salt, project=project_key(salt, key)) for key in keys]


def keys_of_project(known: Projects, project: str, forgotten: list[str]) -> list[str]:
    """The project's keys, except remotes that now belong to a project that is not being forgotten."""
    others = set(known.names).difference(forgotten)
    taken = others | {name for name in known.aliases(project) if others.intersection(known.with_remote(name))}
    keys = (*known.aliases(project), *_checkout_keys(known.entries_of(project)))
    return [key for key in dict.fromkeys(keys) if key not in taken]


def new_keys(tombstones: TombstoneFilter, place: Place) -> list[str]:
    """The keys of a forgotten project's checkout that the log lacks, as after a move or a new remote."""
    if not (place.checkout and _blocks_checkout(tombstones, place)):
        return []
    keys = (place.checkout.remote, *_checkout_keys(checkout_entries("", place.checkout)))
    return [key for key in dict.fromkeys(keys) if key and not tombstones.blocks_project(key)]


def is_forgotten(tombstones: TombstoneFilter, known: Projects, place: Place) -> bool:
    if not tombstones.forgets_projects:
        return False
    if tombstones.blocks_project(place.remote) or _blocks_checkout(tombstones, place):
        return True
    is_known, folders = known.of(place) in known.names, possible_former_roots(place)
    if is_known and place.remote:
        return False
    if is_known and not place.checkout:
        folders = folders[:1]
    keys = [*folders, *(_FOLDER + folder for folder in folders)]
    keys += legacy_names(place)
    if place.checkout and not is_known:
        keys.append(place.checkout.cloned_from)
    return any(map(tombstones.blocks_project, keys))


def meant_another_repository(tombstones: TombstoneFilter, name: str, entries: list[Entry]) -> bool:
    """Whether the log blocks a project's name but evidently meant another repository in that folder."""
    marks = [key for entry in entries for key in _mark_keys(entry.checkout, entry.folder)]
    remotes = [remote for entry in entries for remote in (entry.remote, entry.left)]
    was_repository = tombstones.blocks_project(_FOLDER + name)
    return bool(marks) and was_repository and not any(map(tombstones.blocks_project, (*marks, *remotes)))


def without_forgotten(tombstones: TombstoneFilter, data: bytes | None) -> bytes | None:
    """projects.md without the forgotten projects and phrases."""
    entries = projects.parse(data)
    kept = list(filter(None, (scrub_entry(tombstones, entry) for entry in entries)))
    return projects.amend(data, kept, set(entries).difference(kept))


def with_names_masked(tombstones: TombstoneFilter, data: bytes) -> bytes:
    """brain.toml, even a damaged one, with forgotten projects' names masked.

    The names are not removed, because a private folder also covers the projects inside it.
    """

    def piece(match: re.Match[str]) -> str:
        try:
            name = tomllib.loads(f"name = {match[0]}")["name"]
        except ValueError:
            return match[0]
        return f'"{mask_name(name)}"' if tombstones.blocks_project(name) else match[0]

    encoding, text = Encoding.read(data)
    new = _PRIVATE_LIST.sub(lambda match: _TOML_PIECE.sub(piece, match[0]), text)
    return data if new == text else encoding.encode(new)


def scrub_entry(tombstones: TombstoneFilter, entry: Entry) -> Entry | None:
    """The entry as it may be stored, or None if it is about a forgotten project."""
    if any(map(tombstones.blocks_project, (entry.project, entry.apart))):
        return None
    if tombstones.blocks_project(entry.was):
        # Mask it like its private mark, so that the mark still passes to the project it was merged into.
        entry = entry._replace(was=mask_name(entry.was))
    # Scrub names as in sessions. Clear a folder or remote, since part of one would match nothing.
    names = {key: tombstones.phrases.scrub(getattr(entry, key)) for key in ("project", "was", "apart")}
    cleared = {
        key: "" for key in ("folder", "remote", "left") if tombstones.phrases.found_in(getattr(entry, key))
    }
    return entry._replace(**names, **cleared)


def _blocks_checkout(tombstones: TombstoneFilter, place: Place) -> bool:
    checkout = place.checkout
    if checkout is None:
        return False
    keys = [checkout.remote, *_mark_keys(checkout.mark, checkout.root)]
    # The folder may have been forgotten before a repository was seen there.
    if not (checkout.cloned_from or tombstones.blocks_project(_FOLDER + checkout.root)):
        keys.append(checkout.root)
    return any(map(tombstones.blocks_project, keys))


def _checkout_keys(entries: Iterable[Entry]) -> Iterator[str]:
    for entry in entries:
        if entry.folder and not is_outside_git(entry):
            yield _FOLDER + entry.folder
            yield from _mark_keys(entry.checkout, entry.folder)


def _mark_keys(mark: str, folder: str) -> Iterator[str]:
    if "-" in mark:
        yield f"checkout {mark}"
    if creation_time(mark):
        yield f"checkout {mark.partition('-')[0]} {posixpath.basename(folder)}"
