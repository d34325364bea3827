"""The `list_projects` and `merge_projects` operations. `brain.ops.projects` does the work."""

import os
from collections import defaultdict

from brain.errors import UsageError
from brain.formats.projects import Entry
from brain.formats.scope import is_private
from brain.ops.definition import PathLike, operation
from brain.ops.projects import merging, naming, tracking
from brain.ops.workspace import Workspace
from brain.results import ProjectInfo, ProjectMerged
from brain.store.history import Message
from brain.wiki import pages, sessions
from brain.write.writer import open_writer


@operation("reads")
def list_projects(workspace: Workspace) -> list[ProjectInfo]:
    """The projects, the last active first."""
    with workspace.tree() as tree:
        known, by_project = tracking.load_projects(tree), defaultdict(list)
        for info in reversed(sessions.list_all(tree)):
            if info.project:
                by_project[known.canonical(info.project)].append(info)
        return [
            ProjectInfo(
                name=name,
                sessions=len(infos),
                last=infos[0].date,
                page=pages.of_project(tree, name),
                aliases=tuple(known.aliases(name)[1:]),
                folders=tuple(known.folders(name)),
                private=is_private(name, tree.policy),
            )
            for name, infos in by_project.items()
        ]


@operation("destroys")
def merge_projects(workspace: Workspace, project: PathLike, into: PathLike) -> ProjectMerged:
    """Make two projects one, under the name of `into`. Each is given by its name or its folder."""
    workspace.require_owner_if_private("project merge")
    with workspace.git() as git, open_writer(git, workspace.progress) as writer:
        tree = writer.tree
        known = tracking.load_projects(tree)
        old, new = naming.find(known, os.fspath(project)), naming.find(known, os.fspath(into))
        if old == new:
            raise UsageError(f"Both names mean {new}, so there is nothing to merge.")
        count = sum(info.project == old for info in sessions.list_all(tree))
        known.add(Entry(new, was=old))
        merging.apply_merges(tree, known, with_pages=True)
        commit = writer.land(merging.MERGE_POLICY, Message(f"Merge project {old} into {new}"))
    return ProjectMerged(project=new, merged=old, sessions=count, commit=commit)
