"""`brain watch`."""

import dataclasses
import json
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from brain.cli.locating import open_workspace, require_whole
from brain.cli.output import say, warn
from brain.disk import absolute
from brain.errors import NotFoundError
from brain.text.words import counted

if TYPE_CHECKING:
    from brain.watcher import Event

app = typer.Typer(add_completion=False)


@app.command()
def watch(
    ctx: typer.Context,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH...", help="Files and folders. Default: the remembered sources."),
    ] = None,
    settle: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long a file must stay unchanged.")
    ] = 5,
    as_json: Annotated[bool, typer.Option("--json", help="Print each event as a line of JSON.")] = False,
) -> None:
    """Import transcripts as they settle, and reindex hand edits, until stopped.

    Example: brain watch
    Example: brain watch ~/.claude/projects --settle 30
    """
    from brain import watcher

    require_whole(ctx)
    absolute_paths = [absolute(path) for path in paths or ()]
    if missing := [path for path in absolute_paths if not path.exists()]:
        raise NotFoundError(f"There is no {missing[0]} to watch.")
    stopping: list[int] = []

    def stop(number: int, frame: object) -> None:
        """The first signal lets a write finish. A second interrupts it, which the store survives."""
        if stopping:
            raise KeyboardInterrupt
        stopping.append(number)

    def report(event: "Event") -> None:
        if as_json:
            say(json.dumps(dataclasses.asdict(event)))
        else:
            _print_event(event)
        sys.stdout.flush()

    with open_workspace(ctx) as workspace:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        watcher.watch(workspace, absolute_paths, settle, report, lambda: bool(stopping))


def _print_event(event: "Event") -> None:
    if event.event == "imported":
        say(f"{counted(event.sessions, 'session')} added or updated.")
    elif event.event in ("captured", "reindexed"):
        say(*(f"{event.event.capitalize()} {path}" for path in event.paths))
    elif event.event == "skipped":
        warn(f"skipped: {event.paths[0]}: {event.reason}")
    elif event.event == "watching":
        warn(f"Watching {', '.join((*event.paths, 'the memory'))}. Ctrl-C stops.")
    else:
        warn(f"warning: {event.reason}")
