"""`brain sync`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from brain.cli.locating import open_workspace
from brain.cli.output import AsJson, is_attended, show, warn
from brain.errors import UsageError
from brain.formatting import conflict_line
from brain.operations import Operations
from brain.progress import Progress
from brain.results import Synced

app = typer.Typer()

_MANY = 200
"""A stage of up to this many items is over too soon to be worth a line."""


@app.command()
def sync(
    ctx: typer.Context,
    remote: Annotated[
        str | None, typer.Argument(help="A Git remote's name, a URL or a path. The first is remembered.")
    ] = None,
    keep: Annotated[
        str | None, typer.Option(metavar="ID-or-FILE", help="Instead, settle a conflict for this side.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Merge with your other machines, claim by claim, through a Git remote.

    Example: brain sync git@example.com:me/memory.git
    """
    if keep is not None and remote is not None:
        raise UsageError("--keep settles a conflict in this clone, and takes no remote.")
    if keep is not None:
        with open_workspace(ctx) as workspace:
            settled = Operations(workspace).settle(keep)
        show(
            settled, as_json, [f"Kept {keep}. Sync to pass that on.", *map(conflict_line, settled.conflicts)]
        )
        return
    # Git may ask for a password, so stages are named in lines.
    with open_workspace(ctx, _stages() if is_attended() else None) as workspace:
        workspace.attended = is_attended()
        result = Operations(workspace).sync(remote)
    if not as_json:
        warn(*(f"warning: {each}" for each in result.warnings))
    show(result, as_json, _lines(result))


def _stages() -> Progress:
    named: set[str] = set()

    def name(task: str, done: int, total: int | None) -> None:
        if task not in named and (total is None or total > _MANY):
            named.add(task)
            warn(f"{task}…")

    return name


def _lines(result: Synced) -> Iterator[str]:
    done = " and ".join(word for word, did in (("received", result.received), ("sent", result.sent)) if did)
    yield f"Synced with {result.remote}: {done} changes." if done else f"Up to date with {result.remote}."
    if result.before:
        yield f"To see what arrived: brain changes --since {result.before[:10]}"
    if "local" in result.replaced:
        yield "This clone's history was from before a purge. It was replaced, and its new work kept."
    if "remote" in result.replaced:
        yield "The remote's history was from before a purge, and was replaced."
        yield "Its server may keep the old objects until it is cleaned up there."
    yield from map(conflict_line, result.conflicts)
