"""Loads and updates the known projects, from the disk, from logs and from what sessions share."""

from collections.abc import Iterator

from brain.formats import layout, projects
from brain.formats.projects import Checkout, Entry
from brain.importers.checkouts import (
    Place,
    candidate_roots,
    home_remote,
    is_folder,
    is_general_folder,
    place_of,
)
from brain.ops.projects import project_tombstones
from brain.ops.projects.identity import (
    Projects,
    checkout_entries,
    checkout_had_remote,
    is_outside_git,
    stored_names,
)
from brain.ops.sanitize import safe_label
from brain.wiki.tree import Tree

_BRANCHES = """SELECT DISTINCT value FROM {db}.work WHERE kind = 'branch'
    AND path IN (SELECT path FROM {db}.sessions WHERE {seen} AND project = ?)"""


def load_projects(tree: Tree) -> Projects:
    return Projects(
        projects.parse(tree.read(layout.PROJECTS)), stored_names(tree), tree.tombstones.blocks_project
    )


def scan_projects(tree: Tree) -> Projects:
    """The projects after checking their folders on disk, with the merges that follow from that."""
    known = load_projects(tree)
    for folder in [folder for project in known.names for folder in known.folders(project)]:
        place = place_of(folder)
        is_known = place.exists and known.of(place) in known.names
        if place.checkout and is_known and not project_tombstones.is_forgotten(tree.tombstones, known, place):
            _record_checkout(known, place.checkout)
    for pair in [*_pairs_sharing_a_remote(known), *_pairs_by_enclosing_repository(tree, known)]:
        # Prefer a remote to a folder as the merged name, and a root to a subfolder.
        into, *others = sorted({*map(known.canonical, pair)}, key=lambda name: (is_folder(name), name))
        if others and not known.are_apart(into, others[0]):
            known.add(Entry(into, was=others[0]))
    return known


def save(tree: Tree, known: Projects) -> None:
    data = tree.read(layout.PROJECTS)
    stored = set(projects.parse(data))
    new = (entry for entry in known.entries if entry not in stored and _is_storable(entry))
    added = filter(None, (project_tombstones.scrub_entry(tree.tombstones, entry) for entry in new))
    tree.write(layout.PROJECTS, projects.amend(data, added, stored.difference(known.entries)))


def _is_storable(entry: Entry) -> bool:
    return all(safe_label(value) == value for value in entry if value)


def record_session(known: Projects, place: Place, project: str, remote: str) -> None:
    """Record what a stored session shows. `remote` is its folder's remote at the time, if known."""
    known.add_name(project)
    checkout = place.checkout
    if remote and remote != home_remote() and project in known.with_remote(remote):
        folders = known.repositories_of(project)
        if checkout is None:
            if not is_general_folder(place.folder) and folders.isdisjoint(candidate_roots(place.folder)):
                known.add(Entry(project, place.folder, remote))
        elif (
            remote != checkout.remote and checkout_had_remote(place, remote) and checkout.root not in folders
        ):
            known.add(*checkout_entries(project, checkout._replace(remote=remote)))
            if not known.has_diverged(project, checkout):
                known.add(*checkout_entries(project, checkout))
                _record_former_remotes(known, project, checkout)
    if checkout and known.of_checkout(checkout) in known.names:
        _record_checkout(known, checkout)


def record_new_session(known: Projects, place: Place, project: str) -> None:
    """Call this before `record_session`, after which the name is taken, even for its own checkout."""
    if place.checkout and known.of_checkout(place.checkout) == project:
        _record_checkout(known, place.checkout)


def _record_checkout(known: Projects, checkout: Checkout) -> None:
    project = known.of_checkout(checkout)
    earlier = None if known.entries_of_checkout(checkout) else known.project_before_git(checkout)
    for name in filter(None, (earlier, project)):
        known.add(*checkout_entries(name, checkout))
    _record_former_remotes(known, project, checkout)


def _record_former_remotes(known: Projects, project: str, checkout: Checkout) -> None:
    remotes = {entry.remote for entry in known.entries_of_checkout(checkout) if entry.project == project}
    if checkout.remote and (former := sorted(remotes - {"", checkout.remote})):
        known.add(*(Entry(project, left=remote) for remote in former))
        known.drop(Entry(project, left=checkout.remote))


def _pairs_sharing_a_remote(known: Projects) -> Iterator[tuple[str, str]]:
    for remote in sorted({entry.remote for name in known.names for entry in known.entries_of(name)}):
        matches = known.with_remote(remote)
        yield from ((matches[0], other) for other in matches[1:])


def _pairs_by_enclosing_repository(tree: Tree, known: Projects) -> Iterator[tuple[str, str]]:
    """Each project named after a folder that was inside another project's repository, with that project."""
    for name in filter(is_folder, known.names):
        if not all(map(is_outside_git, known.entries_of(name))) or is_general_folder(name):
            continue
        place = place_of(name)
        if place.checkout and place.exists and place.root != name:
            if (project := known.of(place)) in known.names:
                yield name, project
        elif not (place.checkout or place.exists):
            yield from ((name, project) for project in _former_enclosing_projects(tree, known, name))


def _former_enclosing_projects(tree: Tree, known: Projects, folder: str) -> set[str]:
    for parent in candidate_roots(folder):
        entries = [entry for entry in known.entries_at(parent) if entry.project != folder]
        # A repository seen in this very folder came later, and did not take over the project.
        matches = {
            entry.project
            for entry in entries
            if not is_outside_git(entry) and not (parent == folder and entry.checkout)
        }
        # The same branch in both folders' logs shows that they were in one repository.
        matches = matches or {
            entry.project
            for entry in entries
            if is_outside_git(entry) and {*tree.rows(_BRANCHES, parent)} & {*tree.rows(_BRANCHES, folder)}
        }
        if entries:
            return matches if len(matches) == 1 else set()
    return set()
