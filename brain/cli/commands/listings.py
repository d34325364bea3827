"""Commands that list what a memory holds: `sessions`, `claims`, `log` and `diff`."""

from typing import Annotated

import typer

from brain.cli import completion
from brain.cli.options import AllProjects, Project
from brain.cli.output import AsJson, show, warn
from brain.cli.workspace import open_workspace, user_view
from brain.formatting import claim_line, session_lines
from brain.operations import Operations

app = typer.Typer()


@app.command()
def sessions(
    ctx: typer.Context,
    on: Annotated[
        str | None, typer.Option(metavar="DATE", help="Only sessions active on this day or month.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only sessions active since then.")
    ] = None,
    file: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Only sessions that used a file whose path ends in this."),
    ] = None,
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only sessions on this Git branch.")
    ] = None,
    project: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this project: its name or its folder.")
    ] = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """List sessions with their ids, most recent first. --json adds each one's files, commands and commits.

    Example: brain sessions --on 2026-02-04
    Example: brain sessions --file cart.py --branch main
    """
    with open_workspace(ctx) as workspace:
        result = Operations(user_view(workspace, None, all_projects)).sessions(
            on=on, since=since, file=file, branch=branch, project=project
        )
    if not result and not as_json:
        warn("No session matches.")
    show(result, as_json, (line for record in result for line in session_lines(record)))


@app.command()
def claims(
    ctx: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="Include closed claims.")] = False,
    page: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Only claims on this page: a title, alias or path.",
            autocompletion=completion.page_names,
        ),
    ] = None,
    project: Project = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """List the current claims.

    Example: brain claims --all
    Example: brain claims --page Nadia
    """
    with open_workspace(ctx) as workspace:
        result = Operations(user_view(workspace, project, all_projects)).claims(all=everything, page=page)
    show(result, as_json, map(claim_line, result))


@app.command()
def log(
    ctx: typer.Context,
    path: Annotated[
        str | None, typer.Argument(help="Only commits to this file or folder of the memory.")
    ] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, metavar="N", help="How many commits.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the memory's commits, newest first.

    Example: brain log knowledge --limit 5
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).log(limit=limit, path=path)
    lines = (
        f"{entry.commit[:10]}  {entry.time[:16].replace('T', ' ')}  {entry.author}: {entry.subject}"
        for entry in result
    )
    show(result, as_json, lines)


@app.command()
def diff(
    ctx: typer.Context,
    commit: Annotated[str, typer.Argument(help="A commit from `brain log`.")] = "HEAD",
    as_json: AsJson = False,
) -> None:
    """Show what a commit changed; by default the last.

    Example: brain diff
    Example: brain diff HEAD~1
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).diff(commit)
    show(result, as_json, [result.patch.rstrip("\n")])
