"""Options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

import typer

Engine = Annotated[
    str | None,
    typer.Option(
        "--engine", metavar="ENGINE", help="offline, anthropic or openai. Default: the setting dream.engine."
    ),
]
ModelName = Annotated[
    str | None, typer.Option("--model", metavar="NAME", help="Default: the setting model.name.")
]
TokenFile = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, metavar="FILE", help="Holds the token. Else $BRAIN_TOKEN."),
]


def token_from(file: Path | None) -> str:
    """Never an argument, which other users could see."""
    text = (
        file.read_text(encoding="utf-8-sig", errors="replace") if file else os.environ.get("BRAIN_TOKEN", "")
    )
    return text.strip()
