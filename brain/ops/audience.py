"""Resolves a folder or a name to a project, and so to the audience that an agent works as."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from brain.disk import absolute
from brain.errors import UsageError
from brain.formats.scope import Audience, Visibility, project_or_none
from brain.ops.projects.identity import Projects
from brain.store.catalog_reader import StaleCatalogError, open_catalog

if TYPE_CHECKING:
    from brain.ops.workspace import Workspace


def project_at(known: Projects, folder: Path | str, root: Path) -> str | None:
    """The project of a folder. Neither the home folder nor the memory at `root` is a project."""
    return None if Path(folder).is_relative_to(root) else project_or_none(known.at(str(folder)))


def audience_here(workspace: Workspace, *, is_agent: bool) -> Audience:
    """The audience for the current folder.

    An agent's folder always counts as a project. A person's counts only if it is a checkout or already known.
    """
    from brain.ops import copy_registry

    here = Path.cwd()
    folder = copy_registry.enclosing_working_set(here)
    if folder and (origin := copy_registry.origin_of(folder)):
        return origin.audience
    if not project_or_none(here.as_posix()) or here.is_relative_to(workspace.root):
        return Audience(None)
    known = _load_projects(workspace)
    project = project_at(known, here, workspace.root)
    is_checkout = any((parent / ".git").exists() for parent in (here, *here.parents) if parent != Path.home())
    return Audience(project if is_agent or is_checkout or project in known.names else None)


def in_project(
    workspace: Workspace, project: str | os.PathLike[str] | None, all_projects: bool = False
) -> Workspace:
    """The workspace as an agent sees it in a project; with None, outside any."""
    return workspace.with_audience(Audience(project_named(workspace, project), all_projects))


def project_named(workspace: Workspace, name_or_folder: str | os.PathLike[str] | None) -> str | None:
    """A project, by its folder or any of its names. An agent cannot name another private project."""
    from brain.ops.projects import naming

    if name_or_folder is None:
        return None
    text = name_or_folder if isinstance(name_or_folder, str) else str(absolute(name_or_folder))
    known, policy = _load_projects(workspace), workspace.policy()
    caller = workspace.audience and Visibility(workspace.audience._replace(all_projects=True), policy)
    if naming.is_path(text) and text not in known.names:
        project = project_at(known, absolute(text), workspace.root)
        if caller and not caller.sees_project(project):
            raise UsageError(f"{text} is private. Only an agent that works there is given its memory.")
        return project

    def may_name(name: str) -> bool:
        return caller is None or caller.sees_project(known.canonical(name))

    entries = [entry for entry in known.entries if may_name(entry.project)]
    names = filter(may_name, (*known.stored, *policy.private))
    return project_or_none(naming.find(Projects(entries, names), text))


def _load_projects(workspace: Workspace) -> Projects:
    try:
        with open_catalog(workspace.root) as catalog:
            return Projects.read(workspace.root, catalog)
    except StaleCatalogError:
        with workspace.whole_tree() as tree:
            return Projects.read(workspace.root, tree)
