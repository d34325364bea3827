"""Options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

import typer

from brain.cli import completion
from brain.cli.output import warn
from brain.settings import Settings, choice_error

Engine = Annotated[
    str | None,
    typer.Option(
        "--engine",
        metavar="ENGINE",
        help="offline, anthropic or openai. Default: the setting dream.engine.",
        autocompletion=lambda: [name for name in completion.engines() if name != "command"],
    ),
]
ModelName = Annotated[
    str | None, typer.Option("--model", metavar="NAME", help="The model. Default: the setting model.name.")
]
TokenFile = Annotated[
    Path | None,
    typer.Option(
        exists=True, dir_okay=False, metavar="FILE", help="A file with the token. Default: $BRAIN_TOKEN."
    ),
]

Project = Annotated[
    str | None,
    typer.Option(
        "--project", metavar="NAME", help="Use what an agent in this project sees. A name or a folder."
    ),
]
AllProjects = Annotated[
    bool, typer.Option("--all-projects", help="Include other projects and personal chats, unless private.")
]


def warn_of_unknown_engine(engine: str | None) -> None:
    """Warn if the setting dream.engine is invalid, since `ask` and `recall` then fall back to `offline`."""
    if not engine and (problem := choice_error("dream.engine", Settings.load().text("dream.engine"))):
        warn(f"warning: {problem}")


def read_token(file: Path | None) -> str:
    """The token from a file or $BRAIN_TOKEN. It is never an argument, because other users can see those."""
    text = (
        file.read_text(encoding="utf-8-sig", errors="replace") if file else os.environ.get("BRAIN_TOKEN", "")
    )
    return text.strip()


Projects = Annotated[
    list[str] | None,
    typer.Option("--project", metavar="NAME", help="A project: shop, acme/shop or its folder. Repeatable."),
]
