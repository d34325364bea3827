"""Operations that restructure a memory or take something back: pages, projects, `undo` and `forget`."""

import os
from collections.abc import Callable
from typing import Annotated

from brain.formats.scope import is_private
from brain.ops.definition import PathLike, ToolSpec, operation
from brain.ops.pages.naming import find_own
from brain.ops.workspace import Workspace
from brain.results import Forgotten, PageChanged, ProjectMerged, Undone


@operation(
    "destroys",
    tool=ToolSpec(
        "Give a page other names",
        "Give a page further names. Links and facts then treat them all as one subject.",
    ),
)
def alias(
    workspace: Workspace,
    page: Annotated[str, "A page, by any of its names or its path."],
    *names: Annotated[str, "Other names for the same subject."],
    remove: Annotated[bool, "Take these names away instead."] = False,
) -> PageChanged:
    """Give a page more names, or remove some. A page is identified by any of its names, or by its path."""
    from brain.ops.pages import restructure

    if remove:
        _protect_private_page(workspace, "page alias --remove")
    with workspace.git() as git:
        return restructure.alias(git, _editable_page(workspace, page), names, remove, workspace.progress)


@alias.text
def _alias_lines(workspace: Workspace, result: PageChanged) -> list[str]:
    for notice in result.notices:
        workspace.warn(f"{notice.path}: {notice.reason}")
    return [f"{result.path} goes by: {', '.join((result.title, *result.aliases))}."]


@operation("destroys")
def rename(workspace: Workspace, page: str, title: str) -> PageChanged:
    """Change a page's title and file name. Links follow, and the old names become aliases."""
    from brain.ops.pages import restructure

    with workspace.git() as git:
        return restructure.rename(git, _editable_page(workspace, page), title, workspace.progress)


@operation("destroys")
def merge(workspace: Workspace, page: str, into: str) -> PageChanged:
    """Move all of a page into another. Links follow, and its names become aliases."""
    from brain.ops.pages import restructure

    _protect_private_page(workspace, "page merge")
    with workspace.git() as git:
        source, target = _editable_page(workspace, page), _editable_page(workspace, into)
        return restructure.merge(git, source, target, workspace.progress)


def _protect_private_page(workspace: Workspace, command: str) -> None:
    """Hand-written text is private because of the page that it is on, and of that page's names."""
    if workspace.audience and is_private(workspace.audience.project, workspace.policy()):
        workspace.require_owner_if_private(command)


def _editable_page(workspace: Workspace, name: str) -> str:
    """An agent can only name the pages of its own project."""
    if workspace.audience is None:
        return name
    with workspace.tree() as tree:
        return find_own(tree, name)


@operation("destroys")
def merge_projects(workspace: Workspace, project: PathLike, into: PathLike) -> ProjectMerged:
    """Make two projects one, under the name of `into`. Each is given by its name or its folder."""
    from brain.ops.projects import merging

    workspace.require_owner_if_private("project merge")
    with workspace.git() as git:
        return merging.merge(git, os.fspath(project), os.fspath(into), workspace.progress)


@operation("destroys")
def undo(workspace: Workspace, commit: str | None = None) -> Undone:
    """Revert a write in a new commit; by default the newest one that has not been undone."""
    from brain.ops.undo import undo as undo_commit

    workspace.require_whole("undo")
    with workspace.git() as git:
        return undo_commit(git, commit, workspace.audience, workspace.progress)


@operation("destroys")
def forget(
    workspace: Workspace,
    claim: str | None = None,
    *,
    session: str | None = None,
    project: str | None = None,
    text: str | None = None,
    purge: bool = False,
    dry_run: bool = False,
    confirm: Callable[[Forgotten], bool] | None = None,
) -> Forgotten:
    """Remove a claim, session, project or phrase, and keep it out. It cannot be undone.

    `purge` also rewrites Git's history. `confirm` is shown the plan, and can decline it.
    """
    from brain.ops.forgetting.operation import forget as forget_request
    from brain.ops.forgetting.selection import Request

    workspace.require_whole("forget")
    if text is not None:
        # The phrase is also erased from project names, in private marks too.
        workspace.require_owner_if_private("forget --text")
    request = Request(claim, session, project, text, purge)
    workspace.close()
    with workspace.git() as git:
        return forget_request(git, request, dry_run=dry_run, confirm=confirm, progress=workspace.progress)
