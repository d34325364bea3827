"""`brain init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from brain.cli.locating import named_memory
from brain.cli.output import AsJson, show, warn
from brain.disk import absolute
from brain.errors import UsageError
from brain.memory import Memory
from brain.settings import Settings, store_setting

app = typer.Typer()


@app.command()
def init(
    ctx: typer.Context,
    folder: Annotated[Path | None, typer.Argument(metavar="DIR", help="Default: ~/brain-memory.")] = None,
    owner: Annotated[str | None, typer.Option(metavar="NAME", help="Your name.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a memory in a new or empty folder.

    Example: brain init --owner "Your Name"
    Example: brain init ~/work-memory
    """
    default = Settings.load().text("memory")
    path = Memory.create(
        folder or named_memory(ctx) or default or Path.home() / "brain-memory", owner=owner
    ).path
    try:
        store_setting("trusted", [str(path)], append=True)
        if not default or not absolute(default).exists():
            store_setting("memory", str(path))
            default = str(path)
    except (OSError, UsageError) as error:
        warn(f"brain: could not note it in your settings ({error}), so name it with --memory.")
    named = "" if default and absolute(default) == path else f"--memory {shlex.quote(str(path))} "
    lines = [f"Made a memory in {path}.", f"Next: brain {named}import PATH, then brain {named}dream."]
    show({"path": str(path), "default": not named}, as_json, lines)
