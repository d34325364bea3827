"""The options that say whose view of the memory a command takes."""

from typing import Annotated

import typer

Project = Annotated[
    str | None,
    typer.Option(
        "--project", metavar="NAME", help="As an agent is given it in this project: its name or its folder."
    ),
]
AllProjects = Annotated[
    bool, typer.Option("--all-projects", help="Also other projects and personal chats, unless private.")
]
