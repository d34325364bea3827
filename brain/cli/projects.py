"""Commands that list and join projects."""

from collections.abc import Iterator
from typing import Annotated

import typer

from brain.cli.locating import open_workspace
from brain.cli.output import AsJson, show
from brain.operations import Operations
from brain.results import ProjectInfo
from brain.text.words import counted

app = typer.Typer()
project_app = typer.Typer(
    no_args_is_help=True, help="List the projects, merge two that are one, or mark one private."
)
app.add_typer(project_app, name="project")


@project_app.command("list")
def list_projects(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the projects, with their other names and their folders.

    Example: brain project list
    """
    with open_workspace(ctx) as workspace:
        found = Operations(workspace).projects()
    show(found, as_json, [line for project in found for line in _lines(project)] or ["No projects yet."])


def _lines(project: ProjectInfo) -> Iterator[str]:
    facts = (
        counted(project.sessions, "session"),
        project.last and f"last {project.last}",
        project.page,
        "private" * project.private,
    )
    yield f"{project.name}  ({', '.join(filter(None, facts))})"
    others = dict.fromkeys((*project.aliases, *project.folders))
    yield from (f"  also {name}" for name in others if name != project.name)


@project_app.command()
def merge(
    ctx: typer.Context,
    project: Annotated[str, typer.Argument(help="A project's name or folder.")],
    into: Annotated[str, typer.Argument(help="The project whose name stays.")],
    as_json: AsJson = False,
) -> None:
    """Make two projects one, with their sessions, claims and pages. `brain undo` takes it back.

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
    undo: Annotated[bool, typer.Option("--undo", help="Take the mark off.")] = False,
    as_json: AsJson = False,
) -> None:
    """Keep what is said in a project from agents anywhere else, even those that ask for all projects.

    Example: brain project private ~/clients/acme
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).set_private(project, not undo)
    show(result, as_json, [f"{result.project} is {'private' if result.private else 'not private'}."])
