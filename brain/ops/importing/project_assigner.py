"""Assigning imported sessions and documents to projects, and recording what is learnt about checkouts."""

from collections.abc import Mapping
from dataclasses import replace

from brain.formats import deletions, layout
from brain.formats.projects import Checkout
from brain.formats.session import Session
from brain.formats.source import SourceSession
from brain.formats.work import project_path
from brain.importers.documents import SourceDocument
from brain.importers.projects import Place, is_folder, place_of
from brain.ops.projects import project_tombstones, tracking
from brain.ops.projects.identity import Projects
from brain.wiki.tree import Tree

_Item = SourceSession | SourceDocument


class ProjectAssigner:
    def __init__(self, known: Projects, seen: Mapping[str, Checkout] | None = None) -> None:
        """`seen` maps folders to the checkouts that hooks found there, which may be gone by now."""
        self.known = known
        self._seen = seen or {}
        self._places: dict[str, Place] = {}
        self._forgotten_keys: dict[str, None] = {}

    def assign(self, item: _Item) -> tuple[_Item, Place | None]:
        """Return the item with its canonical project name, and its place."""
        if not item.folder:
            project = item.project and (*self.known.with_remote(item.project), item.project)[0]
            return replace(item, project=project and self.known.canonical(project)), None
        place = self._place_of(item.folder)
        if isinstance(item, SourceDocument):
            return replace(item, project=self.known.of(place)), place
        started = item.started or next((message.time for message in item.messages if message.time), None)
        place = place._replace(remote=item.project or "", time=started.timestamp() if started else None)
        project = self.known.of(place)
        roots = place.checkout.folders if place.checkout else self.known.folders(project)
        root = max((folder for folder in roots if f"{place.folder}/".startswith(f"{folder}/")), default=None)
        root = root or (None if place.checkout or place.remote else place.folder)
        aliases = (root,) if root and project_path(root, project) != "." else ()
        return replace(item, project=project, project_aliases=aliases), place

    def _place_of(self, folder: str) -> Place:
        if folder not in self._places:
            place = place_of(folder)
            seen = self._seen.get(folder)
            if seen and not (place.checkout and place.checkout.mark == seen.mark):
                place = place._replace(checkout=seen, exists=True)
            self._places[folder] = place
        return self._places[folder]

    def is_forgotten(self, tree: Tree, place: Place | None) -> bool:
        if place is None or not project_tombstones.is_forgotten(tree.tombstones, self.known, place):
            return False
        self._forgotten_keys |= dict.fromkeys(project_tombstones.new_keys(tree.tombstones, place))
        return True

    def learn(self, place: Place | None, session: Session, *, is_new: bool) -> None:
        """Record what a stored session shows about its project."""
        if place is None or session.project is None:
            return
        project, remote = self.known.canonical(session.project), place.remote
        if is_new:
            tracking.record_new_session(self.known, place, project)
        elif not (remote or session.project_aliases or is_folder(session.project)):
            # An earlier import named the project after the remote that the folder had then.
            remote = session.project
        tracking.record_session(self.known, place, project, remote)

    def save(self, tree: Tree) -> None:
        tracking.save(tree, self.known)
        if self._forgotten_keys:
            salt = next(entry.salt for entry in tree.deletions if entry.salt)
            entries = project_tombstones.tombstones_for_keys(salt, self._forgotten_keys)
            tree.write(layout.DELETIONS, deletions.amend(tree.base.read(layout.DELETIONS), add=entries))
