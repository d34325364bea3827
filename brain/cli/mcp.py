"""`brain mcp`."""

import os
from typing import Annotated

import typer

from brain.cli.locating import open_workspace, scoped
from brain.cli.scoping import AllProjects, Project

app = typer.Typer(add_completion=False)


@app.command()
def mcp(
    ctx: typer.Context,
    read_only: Annotated[
        bool,
        typer.Option("--read-only/--writable", help="Leave out the tools that write. Default: --writable."),
    ] = False,
    project: Project = None,
    all_projects: AllProjects = False,
) -> None:
    """Serve the memory to an MCP host, on standard input and output.

    It keeps to the project of the folder that the host starts it in.

    Example: brain mcp --read-only
    """
    host = os.getppid()
    with open_workspace(ctx) as workspace:
        from brain.mcp import server, stdio

        stdio.serve(
            server.build(scoped(workspace, project, all_projects, is_agent=True), read_only=read_only), host
        )
