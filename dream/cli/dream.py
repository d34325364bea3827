"""`brain dream`."""

import contextlib
from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated

import typer

from brain.cli.locating import open_memory
from brain.cli.output import AsJson, progress_bar, show, show_report, warn
from brain.progress import Progress
from brain.store.git import Git
from brain.results import DreamResult, Report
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


@contextlib.contextmanager
def _repository(ctx: typer.Context) -> Iterator[tuple[Git, Progress]]:
    with open_memory(ctx) as memory, Git(memory.path) as git, progress_bar() as progress:
        yield git, progress


@app.command()
def begin(
    ctx: typer.Context,
    limit: Annotated[int, typer.Option(min=0, metavar="N", help="How many waiting sessions to take.")] = 100,
    as_json: AsJson = False,
) -> None:
    """Open a stage for your own agent to edit, or take up the open one."""
    from dream import manual

    with _repository(ctx) as (git, progress):
        stage, resumed = manual.begin(git, limit, progress)
    result = {"run": stage.run, "stage": str(stage.folder), "sessions": stage.sessions, "resumed": resumed}
    show(result, as_json, [str(stage.folder), *(each.path for each in stage.sessions)])


@app.command()
def check(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Put the stage through the gate. Changes nothing."""
    from dream import landing, manual

    with _repository(ctx) as (git, progress):
        report = landing.check(git, manual.open_stage(git), progress)
    show_report(report, as_json, "No findings.")


@app.command()
def commit(
    ctx: typer.Context,
    partial: Annotated[
        bool, typer.Option("--partial", help="Leave out what fails, and land the rest.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Land the stage as one commit. If the gate refuses it, the stage stays open."""
    from dream import manual

    with _repository(ctx) as (git, progress):
        result = manual.commit(git, progress, partial=partial)
    warn(
        *(f"warning: {each}" for each in result.warnings), *(f"left out: {each}" for each in result.left_out)
    )
    show({"ok": True, "findings": (), **asdict(result)}, as_json, result_lines(result))


@app.command()
def abort(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Throw the stage away. Its sessions go on waiting."""
    from dream import manual

    with _repository(ctx) as (git, _):
        if stage := manual.current(git):
            stage.discard()
    show(Report(), as_json, ["The stage is gone." if stage else "No Dream is under way."])
