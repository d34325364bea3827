"""`brain dream`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from brain.cli.locating import open_memory
from brain.cli.output import AsJson, show, warn
from brain.results import DreamResult
from brain.settings import Settings
from brain.text.words import counted

app = typer.Typer(add_completion=False, rich_help_panel="Add and change")


@app.callback(invoke_without_command=True)
def dream(
    ctx: typer.Context,
    engine: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the setting dream.engine.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the first batch's diff; commit nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Turn waiting sessions into summaries, notes and linked, cited pages."""
    if ctx.invoked_subcommand:
        return
    with open_memory(ctx) as memory:
        result = memory.dream(engine=engine or Settings.load().text("dream.engine"), dry_run=dry_run)
    warn(
        *(f"warning: {each}" for each in result.warnings), *(f"left out: {each}" for each in result.left_out)
    )
    show(result, as_json, result_lines(result))


def result_lines(result: DreamResult) -> Iterator[str]:
    if result.diff:
        yield result.diff
    if result.commit or result.diff:
        claims = f"{counted(result.added, 'new claim')}, {result.closed:,} closed"
        verb = "Dreamt" if result.commit else "Would dream"
        yield f"{verb} {counted(result.sessions, 'session')}: {claims}, {counted(len(result.pages), 'page')}."
    else:
        yield "Nothing changed."
    if result.commit:
        yield "Start at knowledge/index.md. `brain diff` shows the change, and `brain undo` takes it back."
    if result.waiting and not result.diff:
        yield f"{counted(result.waiting, 'session')} still waiting."
