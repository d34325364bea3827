"""The `page` and `project` commands, which rename, merge and list pages and projects."""

from collections.abc import Iterator
from typing import Annotated

import typer

from brain.cli import completion
from brain.cli.output import AsJson, show, warn
from brain.cli.workspace import open_workspace
from brain.operations import Operations
from brain.results import PageChanged, ProjectInfo
from brain.text.words import counted

app = typer.Typer()
page_app = typer.Typer(no_args_is_help=True, help="Rename or merge pages, or edit their aliases.")
app.add_typer(page_app, name="page")

_Page = Annotated[
    str,
    typer.Argument(
        metavar="PAGE", help="A page's title, alias, file name or path.", autocompletion=completion.page_names
    ),
]

project_app = typer.Typer(no_args_is_help=True, help="List or merge projects, or mark one private.")
app.add_typer(project_app, name="project")


def _show_page_change(result: PageChanged, as_json: bool, done: str) -> None:
    warn(*(f"note: {notice.path}: {notice.reason}" for notice in result.notices))
    lines = [done if result.commit else "Nothing changed.", f"Aliases: {', '.join(result.aliases) or 'none'}"]
    if result.relinked:
        lines.append(f"Rewrote links in {counted(len(result.relinked), 'file')}.")
    if result.merged:
        lines.append(f"Closed {counted(len(result.merged), 'duplicate claim')}: {', '.join(result.merged)}")
    show(result, as_json, lines)


@page_app.command()
def alias(
    ctx: typer.Context,
    page: _Page,
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="Other names for its subject.")],
    remove: Annotated[bool, typer.Option("--remove", help="Remove these aliases.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add or remove a page's aliases.

    Example: brain page alias Robert Bob Bobby
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).alias(page, *names, remove=remove)
    _show_page_change(result, as_json, f"Updated {result.path}.")


@page_app.command()
def rename(
    ctx: typer.Context,
    page: _Page,
    title: Annotated[str, typer.Argument(help="The new title.")],
    as_json: AsJson = False,
) -> None:
    """Change a page's title and file name. Links are updated, and the old names become aliases.

    Example: brain page rename Robert "Robert Okafor"
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).rename(page, title)
    _show_page_change(result, as_json, f"Renamed to {result.title}, in {result.path}.")


@page_app.command()
def merge(
    ctx: typer.Context,
    page: _Page,
    into: Annotated[str, typer.Argument(help="The page to keep.", autocompletion=completion.page_names)],
    as_json: AsJson = False,
) -> None:
    """Merge a page into another. Links are updated, and its names become aliases.

    Example: brain page merge Bob Robert
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).merge(page, into)
    _show_page_change(result, as_json, f"Merged {result.removed} into {result.path}.")


@project_app.command("list")
def list_projects(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the projects, with their other names and their folders.

    Example: brain project list
    """
    with open_workspace(ctx) as workspace:
        projects = Operations(workspace).projects()
    show(
        projects,
        as_json,
        [line for project in projects for line in _project_lines(project)] or ["No projects yet."],
    )


def _project_lines(project: ProjectInfo) -> Iterator[str]:
    details = (
        counted(project.sessions, "session"),
        project.last and f"last {project.last}",
        project.page,
        "private" * project.private,
    )
    yield f"{project.name}  ({', '.join(filter(None, details))})"
    others = dict.fromkeys((*project.aliases, *project.folders))
    yield from (f"  also {name}" for name in others if name != project.name)


@project_app.command("merge")
def merge_projects(
    ctx: typer.Context,
    project: Annotated[str, typer.Argument(help="A project's name or folder.")],
    into: Annotated[str, typer.Argument(help="The project to merge it into.")],
    as_json: AsJson = False,
) -> None:
    """Merge a project's sessions, claims and pages into another. `brain undo` reverts it.

    Example: brain project merge ~/old/shop acme/shop
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).merge_projects(project, into)
    moved = counted(result.sessions, "session")
    show(result, as_json, [f"Merged {result.merged} into {result.project}, with {moved}."])


@project_app.command()
def private(
    ctx: typer.Context,
    project: Annotated[str, typer.Argument(help="A project's name or folder.")],
    undo: Annotated[bool, typer.Option("--undo", help="Make it no longer private.")] = False,
    as_json: AsJson = False,
) -> None:
    """Hide a project from agents outside it, even if they ask for all projects.

    Example: brain project private ~/clients/acme
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).set_private(project, not undo)
    show(result, as_json, [f"{result.project} is {'private' if result.private else 'not private'}."])
