"""Adding to what is known of projects: from the disk, from logs, and from what sessions have in common."""

from collections.abc import Iterator

from brain.formats import layout, projects
from brain.formats.projects import Checkout, Entry
from brain.importers.projects import (
    Place,
    candidate_roots,
    home_remote,
    is_folder,
    is_general_folder,
    place_of,
)
from brain.ops.intake import safe_label
from brain.ops.projects import barring
from brain.ops.projects.identity import Projects, entries_for, is_plain, stored_names, was_there
from brain.wiki.tree import Tree

_BRANCHES = """SELECT DISTINCT value FROM {db}.work WHERE kind = 'branch'
    AND path IN (SELECT path FROM {db}.sessions WHERE {seen} AND project = ?)"""


def known_in(tree: Tree) -> Projects:
    return Projects(projects.parse(tree.read(layout.PROJECTS)), stored_names(tree), tree.barrier.bars_project)


def up_to_date(tree: Tree) -> Projects:
    """What is known once the known folders have been looked at, and the merges that follow are made."""
    known = known_in(tree)
    for folder in [folder for project in known.names for folder in known.folders(project)]:
        place = place_of(folder)
        is_known = place.exists and known.of(place) in known.names
        if place.checkout and is_known and not barring.is_forgotten(tree.barrier, known, place):
            _note_checkout(known, place.checkout)
    for pair in [*_sharing_a_remote(known), *_inside_others(tree, known)]:
        # A remote says more than a folder, and a root more than a subfolder.
        into, *others = sorted({*map(known.canonical, pair)}, key=lambda name: (is_folder(name), name))
        if others and not known.are_apart(into, others[0]):
            known.add(Entry(into, was=others[0]))
    return known


def save(tree: Tree, known: Projects) -> None:
    data = tree.read(layout.PROJECTS)
    held = set(projects.parse(data))
    new = (entry for entry in known.entries if entry not in held and _is_storable(entry))
    added = filter(None, (barring.admitted(tree.barrier, entry) for entry in new))
    tree.write(layout.PROJECTS, projects.amend(data, added, held.difference(known.entries)))


def _is_storable(entry: Entry) -> bool:
    return all(safe_label(value) == value for value in entry if value)


def learn(known: Projects, place: Place, project: str, remote: str) -> None:
    """From a session that the memory holds. `remote` is what its folder had then, if that is known."""
    known.note(project)
    checkout = place.checkout
    if remote and remote != home_remote() and project in known.with_remote(remote):
        folders = known.repositories_of(project)
        if checkout is None:
            if not is_general_folder(place.folder) and folders.isdisjoint(candidate_roots(place.folder)):
                known.add(Entry(project, place.folder, remote))
        elif remote != checkout.remote and was_there(place, remote) and checkout.root not in folders:
            known.add(*entries_for(project, checkout._replace(remote=remote)))
            if not known.has_parted(project, checkout):
                known.add(*entries_for(project, checkout))
                _note_remotes_left(known, project, checkout)
    if checkout and known.of_checkout(checkout) in known.names:
        _note_checkout(known, checkout)


def note_new(known: Projects, place: Place, project: str) -> None:
    """Call it before `learn`: a name that is in use no longer looks free to the checkout that took it."""
    if place.checkout and known.of_checkout(place.checkout) == project:
        _note_checkout(known, place.checkout)


def _note_checkout(known: Projects, checkout: Checkout) -> None:
    project = known.of_checkout(checkout)
    earlier = None if known.sightings(checkout) else known.adopted(checkout)
    for name in filter(None, (earlier, project)):
        known.add(*entries_for(name, checkout))
    _note_remotes_left(known, project, checkout)


def _note_remotes_left(known: Projects, project: str, checkout: Checkout) -> None:
    had = {entry.remote for entry in known.sightings(checkout) if entry.project == project}
    if checkout.remote and (left := sorted(had - {"", checkout.remote})):
        known.add(*(Entry(project, left=remote) for remote in left))
        known.drop(Entry(project, left=checkout.remote))


def _sharing_a_remote(known: Projects) -> Iterator[tuple[str, str]]:
    for remote in sorted({entry.remote for name in known.names for entry in known.entries_of(name)}):
        found = known.with_remote(remote)
        yield from ((found[0], other) for other in found[1:])


def _inside_others(tree: Tree, known: Projects) -> Iterator[tuple[str, str]]:
    """The projects that are named after a folder which proves to have been in another's repository."""
    for name in filter(is_folder, known.names):
        if not all(map(is_plain, known.entries_of(name))) or is_general_folder(name):
            continue
        place = place_of(name)
        if place.checkout and place.exists and place.root != name:
            if (project := known.of(place)) in known.names:
                yield name, project
        elif not (place.checkout or place.exists):
            yield from ((name, project) for project in _once_around(tree, known, name))


def _once_around(tree: Tree, known: Projects, folder: str) -> set[str]:
    for parent in candidate_roots(folder):
        entries = [entry for entry in known.entries_at(parent) if entry.project != folder]
        # A repository that was seen in this very folder came later, and did not adopt it.
        found = {
            entry.project
            for entry in entries
            if not is_plain(entry) and not (parent == folder and entry.checkout)
        }
        # Logs can show that both folders were in a repository: they give the same branch.
        found = found or {
            entry.project
            for entry in entries
            if is_plain(entry) and {*tree.rows(_BRANCHES, parent)} & {*tree.rows(_BRANCHES, folder)}
        }
        if entries:
            return found if len(found) == 1 else set()
    return set()
