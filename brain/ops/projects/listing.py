"""`brain project list`."""

from collections import defaultdict

from brain.formats.scope import is_private
from brain.ops.projects.learning import known_in
from brain.results import ProjectInfo
from brain.wiki import pages, sessions
from brain.wiki.tree import Tree


def list_projects(tree: Tree) -> list[ProjectInfo]:
    """The most recently active first."""
    known, held = known_in(tree), defaultdict(list)
    for info in reversed(sessions.list_all(tree)):
        if info.project:
            held[known.canonical(info.project)].append(info)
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
        for name, infos in held.items()
    ]
