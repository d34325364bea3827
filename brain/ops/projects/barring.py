"""Keeping a forgotten project out, wherever its checkout has gone.

The deletion log holds a salted hash of each thing that the project was known by.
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
from brain.importers.projects import Place, creation_time, legacy_names
from brain.ops.projects.identity import Projects, doubtful_folders, entries_for, is_plain

_FOLDER = "folder "
_TOML_PIECE = re.compile(r""""(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#.*""")
_PRIVATE_LIST = re.compile(rf"""private["']?\s*=\s*\[(?:{_TOML_PIECE.pattern}|[^]])*+""", re.IGNORECASE)


def deletions_for(salt: str, keys: Iterable[str]) -> list[Deletion]:
    return [Deletion(today(), "forgotten", salt=salt, project=project_key(salt, key)) for key in keys]


def keys_of_project(known: Projects, project: str, going: list[str]) -> list[str]:
    """Less the remotes that a project which is not `going` has taken over."""
    others = set(known.names).difference(going)
    taken = others | {name for name in known.aliases(project) if others.intersection(known.with_remote(name))}
    keys = (*known.aliases(project), *_keys(known.entries_of(project)))
    return [key for key in dict.fromkeys(keys) if key not in taken]


def new_keys(barrier: TombstoneFilter, place: Place) -> list[str]:
    """What the log lacks about a forgotten project's checkout, as after a move or a new remote."""
    if not (place.checkout and _bars_checkout(barrier, place)):
        return []
    keys = (place.checkout.remote, *_keys(entries_for("", place.checkout)))
    return [key for key in dict.fromkeys(keys) if key and not barrier.bars_project(key)]


def is_forgotten(barrier: TombstoneFilter, known: Projects, place: Place) -> bool:
    if not barrier.forgets_projects:
        return False
    if barrier.bars_project(place.remote) or _bars_checkout(barrier, place):
        return True
    is_known, folders = known.of(place) in known.names, doubtful_folders(place)
    if is_known and place.remote:
        return False
    if is_known and not place.checkout:
        folders = folders[:1]
    keys = [*folders, *(_FOLDER + folder for folder in folders)]
    keys += legacy_names(place)
    if place.checkout and not is_known:
        keys.append(place.checkout.cloned_from)
    return any(map(barrier.bars_project, keys))


def meant_another(barrier: TombstoneFilter, name: str, entries: list[Entry]) -> bool:
    """Whether the log, which bars a project's name, shows that it meant another repository in that folder."""
    marks = [key for entry in entries for key in _mark_keys(entry.checkout, entry.folder)]
    remotes = [remote for entry in entries for remote in (entry.remote, entry.left)]
    was_repository = barrier.bars_project(_FOLDER + name)
    return bool(marks) and was_repository and not any(map(barrier.bars_project, (*marks, *remotes)))


def without_forgotten(barrier: TombstoneFilter, data: bytes | None) -> bytes | None:
    """projects.md without the forgotten projects and phrases."""
    held = projects.parse(data)
    kept = list(filter(None, (admitted(barrier, entry) for entry in held)))
    return projects.amend(data, kept, set(held).difference(kept))


def with_names_masked(barrier: TombstoneFilter, data: bytes) -> bytes:
    """brain.toml, even a damaged one, without forgotten projects' names. Their marks cover other folders."""

    def piece(found: re.Match[str]) -> str:
        try:
            name = tomllib.loads(f"name = {found[0]}")["name"]
        except ValueError:
            return found[0]
        return f'"{mask_name(name)}"' if barrier.bars_project(name) else found[0]

    encoding, text = Encoding.read(data)
    new = _PRIVATE_LIST.sub(lambda found: _TOML_PIECE.sub(piece, found[0]), text)
    return data if new == text else encoding.encode(new)


def admitted(barrier: TombstoneFilter, entry: Entry) -> Entry | None:
    if any(map(barrier.bars_project, (entry.project, entry.apart))):
        return None
    if barrier.bars_project(entry.was):
        # Masked as its private mark is, which then still passes to the project that it was merged into.
        entry = entry._replace(was=mask_name(entry.was))
    # Names are scrubbed as sessions' are. Part of a folder or a remote would match nothing.
    names = {key: barrier.phrases.scrub(getattr(entry, key)) for key in ("project", "was", "apart")}
    found = {key: "" for key in ("folder", "remote", "left") if barrier.phrases.found_in(getattr(entry, key))}
    return entry._replace(**names, **found)


def _bars_checkout(barrier: TombstoneFilter, place: Place) -> bool:
    checkout = place.checkout
    if checkout is None:
        return False
    keys = [checkout.remote, *_mark_keys(checkout.mark, checkout.root)]
    # The folder may have been forgotten before a repository was seen there.
    if not (checkout.cloned_from or barrier.bars_project(_FOLDER + checkout.root)):
        keys.append(checkout.root)
    return any(map(barrier.bars_project, keys))


def _keys(entries: Iterable[Entry]) -> Iterator[str]:
    for entry in entries:
        if entry.folder and not is_plain(entry):
            yield _FOLDER + entry.folder
            yield from _mark_keys(entry.checkout, entry.folder)


def _mark_keys(mark: str, folder: str) -> Iterator[str]:
    if "-" in mark:
        yield f"checkout {mark}"
    if creation_time(mark):
        yield f"checkout {mark.partition('-')[0]} {posixpath.basename(folder)}"
