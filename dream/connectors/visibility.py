"""Decides which connectors, and which of their files, a project's Dream may use."""

import contextlib
from pathlib import Path

from brain.formats.policy import Policy
from brain.formats.scope import ALL_BUT_PRIVATE, Audience, Visibility, is_private
from brain.importers.checkouts import is_general_folder, place_of
from brain.ops.audience import project_at
from brain.ops.projects.tracking import load_projects
from brain.wiki.tree import Tree
from dream.connectors.config import Connector


class FolderProjects:
    """Finds which of a memory's projects a connector, or a folder on this machine, belongs to."""

    def __init__(self, tree: Tree, policy: Policy) -> None:
        self._known, self._policy, self._memory = load_projects(tree), policy, tree.git.root
        self._cache: dict[Path, str | None] = {}
        # Look folders up by inode: a symlink or a case-insensitive disk gives a folder several paths.
        folders = (Path(folder) for name in self._known.names for folder in self._known.folders(name))
        self._by_inode = {inode: folder for folder in folders if (inode := _inode(folder))}

    def offers(self, audience: Audience | None, connector: Connector) -> bool:
        """Whether a stage may use the connector. A stage with no audience counts as outside any project."""
        project = audience.project if audience else None
        if connector.project is not None and not self._is_same(connector.project, project):
            return False
        if connector.kind != "mcp":
            return not self.hides(audience or ALL_BUT_PRIVATE, connector.path)
        # A server receives the Dream's text as arguments. A stage with no audience can read every project.
        if audience is None and self._policy.private:
            return False
        if connector.project is not None:
            return True
        if is_private(project, self._policy):
            return False
        if connector.all_projects:
            return True
        # The first release stored no project, but `cwd` is the folder where the server was added.
        added_in = self._project_of(connector.path) or project_at(self._known, connector.path, self._memory)
        return self._is_same(added_in, project)

    def _is_same(self, first: str | None, second: str | None) -> bool:
        return self._known.canonical(first or "") == self._known.canonical(second or "")

    def hides(self, audience: Audience, root: Path, path: str = "") -> bool:
        """Whether `root`, or a folder on the way down to `path`, is in a project outside the audience."""
        visibility, parts = Visibility(audience, self._policy), Path(path).parts
        projects = (self._project_of(root.joinpath(*parts[:depth])) for depth in range(len(parts) + 1))
        return any(project and not visibility.sees_project(project) for project in projects)

    def _project_of(self, folder: Path) -> str | None:
        if folder not in self._cache:
            self._cache[folder] = self._look_up(self._as_recorded(folder))
        return self._cache[folder]

    def _as_recorded(self, folder: Path) -> Path:
        """The folder's path as the memory records it, or records the nearest folder above it."""
        for parent in (folder, *folder.parents):
            if (inode := _inode(parent)) and inode in self._by_inode:
                return self._by_inode[inode] / folder.relative_to(parent)
        return folder

    def _look_up(self, folder: Path) -> str | None:
        project = project_at(self._known, folder, self._memory)
        if project in self._known.names and not is_general_folder(project):
            return project
        if above := [name for name in self._policy.private if folder.is_relative_to(name)]:
            return max(above, key=len)
        if is_private(project, self._policy):
            return project
        # A repository with no sessions of its own, such as a submodule, is part of the project around it.
        checkout = place_of(str(folder)).checkout
        is_inside = checkout and folder.is_relative_to(checkout.root)
        return self._project_of(Path(checkout.root).parent) if checkout and is_inside else None


def _inode(folder: Path) -> tuple[int, int] | None:
    with contextlib.suppress(OSError, ValueError):
        status = folder.stat()
        return status.st_dev, status.st_ino
    return None
