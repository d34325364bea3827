"""Keeps a connector from giving one project's files to another project's Dream."""

import contextlib
from pathlib import Path

from brain.formats.policy import Policy
from brain.formats.scope import Audience, Visibility, is_private
from brain.importers.projects import is_general_folder, place_of
from brain.ops.projects.tracking import load_projects
from brain.ops.scoping import project_at
from brain.wiki.tree import Tree


class FolderProjects:
    """Finds which of a memory's projects a folder on this machine belongs to."""

    def __init__(self, tree: Tree, policy: Policy) -> None:
        self._known, self._policy, self._memory = load_projects(tree), policy, tree.git.root
        self._cache: dict[Path, str | None] = {}
        # Look folders up by inode: a symlink or a case-insensitive disk gives a folder several paths.
        folders = (Path(folder) for name in self._known.names for folder in self._known.folders(name))
        self._by_inode = {inode: folder for folder in folders if (inode := _inode(folder))}

    def hides(self, audience: Audience, root: Path, path: str = "") -> bool:
        """Whether `root`, or a folder on the way down to `path`, is in a project outside the audience."""
        visibility, parts = Visibility(audience, self._policy), Path(path).parts
        projects = (self._project_of(root.joinpath(*parts[:depth])) for depth in range(len(parts) + 1))
        return any(project and not visibility.reaches(project) for project in projects)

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
