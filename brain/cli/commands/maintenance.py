"""Commands that keep a memory healthy and up to date: `doctor`, `lint`, `reindex` and `sync`."""

import contextlib
import sys
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from brain.cli.output import AsJson, has_terminal, progress_bar, show, show_report, warn
from brain.cli.workspace import find_memory, open_workspace, require_whole
from brain.errors import FormatError, UsageError
from brain.formatting import conflict_line
from brain.operations import Operations
from brain.progress import Progress
from brain.text.words import counted

if TYPE_CHECKING:
    from brain.doctor.results import Checkup
    from brain.results import Synced

app = typer.Typer()

# The words printed for the states whose names in JSON are less plain.
_STATE_LABELS = {"fault": "error", "mended": "fixed"}

# A step of `sync` with at most this many items ends too soon to be worth announcing.
_QUICK_STEP_ITEMS = 200


@app.command()
def doctor(
    ctx: typer.Context,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only check, and fix nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check the memory, your settings and connected agents, and fix what is safe to fix.

    Example: brain doctor --dry-run
    """
    from brain.doctor.run import doctor
    from brain.store.git import Git

    path = None
    # With unreadable settings, go on without a memory: the settings check reports the error.
    with contextlib.suppress(FormatError, OSError):
        path = find_memory(ctx)
        require_whole(ctx)
    with Git(path) if path else contextlib.nullcontext() as git, progress_bar() as progress:
        result = doctor(git, progress, dry_run=dry_run)
    show(result, as_json, _checkup_lines(result))
    if not result.ok:
        sys.exit(1)


def _checkup_lines(result: "Checkup") -> Iterator[str]:
    for diagnosis in result.checks:
        state = _STATE_LABELS.get(diagnosis.state, diagnosis.state)
        yield f"{state:8} {diagnosis.check:12} {diagnosis.message}".rstrip()
        if diagnosis.remedy:
            yield f"{'':21} {diagnosis.remedy}"
    counts = Counter(diagnosis.state for diagnosis in result.checks)
    tally = f"{counted(counts['fault'], 'error')}, {counted(counts['warning'], 'warning')}"
    yield f"{result.path or 'This machine'}: {tally}, {counts['mended']} fixed."


@app.command()
def lint(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Check every file: front matter, links, citations, quotes, rules and secrets.

    Example: brain lint
    """
    with open_workspace(ctx) as workspace:
        report = Operations(workspace).lint()
    show_report(report, as_json, "No findings.")


@app.command()
def reindex(
    ctx: typer.Context,
    embed: Annotated[bool, typer.Option(help="Compute missing embeddings. Downloads the model once.")] = True,
    as_json: AsJson = False,
) -> None:
    """Rebuild the search index and caches. Normally they update automatically.

    Example: brain reindex --no-embed
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).reindex(embed=embed)
    embedded = f" Embedded {result.embedded:,}." if result.embedded else ""
    show(result, as_json, [f"Indexed {counted(result.passages, 'passage')}.{embedded}"])


@app.command()
def sync(
    ctx: typer.Context,
    remote: Annotated[
        str | None, typer.Argument(help="A Git remote's name, a URL or a path. The first one is saved.")
    ] = None,
    keep: Annotated[
        str | None, typer.Option(metavar="ID-or-FILE", help="Resolve a conflict by keeping this side.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Merge with your other machines, claim by claim, through a Git remote.

    Example: brain sync git@example.com:me/memory.git
    """
    if keep is not None and remote is not None:
        raise UsageError("--keep resolves a conflict in this clone, and takes no remote.")
    if keep is not None:
        with open_workspace(ctx) as workspace:
            settled = Operations(workspace).settle(keep)
        show(
            settled,
            as_json,
            [f"Kept {keep}. Run `brain sync` to share that.", *map(conflict_line, settled.conflicts)],
        )
        return
    # A progress bar would draw over Git's password prompt, so print a line for each step instead.
    with open_workspace(ctx, _step_printer() if has_terminal() else None) as workspace:
        workspace.attended = has_terminal()
        result = Operations(workspace).sync(remote)
    if not as_json:
        warn(*(f"warning: {warning}" for warning in result.warnings))
    show(result, as_json, _sync_lines(result))


def _step_printer() -> Progress:
    printed: set[str] = set()

    def print_step(task: str, done: int, total: int | None) -> None:
        if task not in printed and (total is None or total > _QUICK_STEP_ITEMS):
            printed.add(task)
            warn(f"{task}…")

    return print_step


def _sync_lines(result: "Synced") -> Iterator[str]:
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
