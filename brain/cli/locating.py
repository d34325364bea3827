"""Which memory a command means."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from brain.cli.output import progress_bar, warn
from brain.errors import NotFoundError
from brain.settings import Settings, absolute

if TYPE_CHECKING:
    import typer

    from brain.memory import Memory


def named_memory(ctx: typer.Context) -> Path | None:
    return _named(ctx.find_root().obj)


def _named(option: Path | str | None) -> Path | None:
    named = option or os.environ.get("BRAIN_MEMORY")
    return absolute(named) if named else None


def find_memory(ctx: typer.Context) -> Path | None:
    return find_named(ctx.find_root().obj)


def find_named(option: Path | str | None) -> Path | None:
    """A memory that merely lies above the current folder could be anyone's, so it must be trusted first."""
    if named := _named(option):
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


def open_memory(ctx: typer.Context) -> contextlib.AbstractContextManager[Memory]:
    return open_named(ctx.find_root().obj)


@contextlib.contextmanager
def open_named(option: Path | str | None) -> Iterator[Memory]:
    """`option` is what `--memory` gave."""
    from brain.memory import Memory

    path = find_named(option)
    if path is None:
        raise NotFoundError("You have no memory yet. Make one with `brain init`, or name one with --memory.")
    with (
        progress_bar() as progress,
        Memory.open(path, progress=progress, warn=lambda text: warn(f"warning: {text}")) as memory,
    ):
        yield memory
