"""`brain sync`."""

import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from brain.cli.locating import open_memory
from brain.cli.output import AsJson, progress_bar, show, warn
from brain.errors import UsageError
from brain.progress import Progress

if TYPE_CHECKING:
    from brain.results import Conflict, Synced

app = typer.Typer()

_MANY = 200


@app.command(rich_help_panel="Add and change")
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
    from brain.ops.syncing import exchanging, settling
    from brain.store.git import Git

    if keep is not None and remote is not None:
        raise UsageError("--keep settles a conflict in this clone, and takes no remote.")
    with open_memory(ctx) as memory, Git(memory.path) as git, progress_bar() as progress:
        if keep is not None:
            settled = settling.settle(git, progress, keep)
            show(settled, as_json, [f"Kept {keep}. Sync to pass that on.", *_queue(settled.conflicts)])
            return
        attended = bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()
        # A progress bar would draw over Git's question for a password, so stages are named in lines.
        result = exchanging.sync(git, _stages() if attended else progress, remote, interactive=attended)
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


def _lines(result: "Synced") -> Iterator[str]:
    done = " and ".join(word for word, did in (("received", result.received), ("sent", result.sent)) if did)
    yield f"Synced with {result.remote}: {done} changes." if done else f"Up to date with {result.remote}."
    if result.before:
        yield f"To see what arrived: brain changes --since {result.before[:10]}"
    if "local" in result.replaced:
        yield "This clone's history was from before a purge. It was replaced, and its new work kept."
    if "remote" in result.replaced:
        yield "The remote's history was from before a purge, and was replaced."
        yield "Its server may keep the old objects until it is cleaned up there."
    yield from _queue(result.conflicts)


def _queue(conflicts: Iterable["Conflict"]) -> Iterator[str]:
    return (f"conflict: {each.message} ({', '.join(each.claims + each.pages)})" for each in conflicts)
