"""Options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

import typer

from brain.cli import offering
from brain.cli.output import warn
from brain.settings import Settings, choice_error

Engine = Annotated[
    str | None,
    typer.Option(
        "--engine",
        metavar="ENGINE",
        help="offline, anthropic or openai. Default: the setting dream.engine.",
        autocompletion=lambda: [each for each in offering.engines() if each != "command"],
    ),
]
ModelName = Annotated[
    str | None, typer.Option("--model", metavar="NAME", help="Default: the setting model.name.")
]
TokenFile = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, metavar="FILE", help="Holds the token. Else $BRAIN_TOKEN."),
]


def warn_of_unknown_engine(engine: str | None) -> None:
    """With a setting that names no engine, a question is answered as if it named `offline`."""
    if not engine and (fault := choice_error("dream.engine", Settings.load().text("dream.engine"))):
        warn(f"warning: {fault}")


def token_from(file: Path | None) -> str:
    """Never an argument, which other users could see."""
    text = (
        file.read_text(encoding="utf-8-sig", errors="replace") if file else os.environ.get("BRAIN_TOKEN", "")
    )
    return text.strip()
