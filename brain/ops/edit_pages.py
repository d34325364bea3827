"""The `alias`, `rename` and `merge` operations, on pages. `brain.ops.pages` does the work."""

from typing import Annotated

from brain.formats.scope import is_private
from brain.ops.definition import ToolSpec, operation
from brain.ops.pages.naming import find_unshared
from brain.ops.workspace import Workspace
from brain.results import PageChanged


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
        return find_unshared(tree, name)
