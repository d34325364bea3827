"""Which memory a command means."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import typer

from brain.cli.output import progress_bar, warn
from brain.errors import NotFoundError
from brain.memory import Memory
from brain.settings import Settings, absolute


def named_memory(ctx: typer.Context) -> Path | None:
    named = ctx.find_root().obj or os.environ.get("BRAIN_MEMORY")
    return absolute(named) if named else None


def find_memory(ctx: typer.Context) -> Path | None:
    """A memory that merely lies above the current folder could be anyone's, so it must be trusted first."""
    if named := named_memory(ctx):
        return named
    settings, here = Settings.load(), Path.cwd().resolve()
    default = absolute(settings.text("memory")) if settings.text("memory") else None
    trusted = {default, *map(absolute, settings.texts("trusted"))}
    for folder in (here, *here.parents):
        if folder in trusted and (folder / ".git").exists():
            return folder
        if (folder / "brain.toml").is_file():
            warn(
                f"brain: ignoring {folder}, which is not trusted. To use it, run `brain config trust` there."
            )
    return default


@contextlib.contextmanager
def open_memory(ctx: typer.Context) -> Iterator[Memory]:
    path = find_memory(ctx)
    if path is None:
        raise NotFoundError("You have no memory yet. Make one with `brain init`, or name one with --memory.")
    with (
        progress_bar() as progress,
        Memory.open(path, progress=progress, warn=lambda text: warn(f"warning: {text}")) as memory,
    ):
        yield memory
