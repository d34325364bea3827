"""Commands that report on the memory."""

from collections.abc import Iterator
from typing import Annotated

import typer

from brain.cli import offering
from brain.cli.claim_lines import conflict_line
from brain.cli.locating import open_memory
from brain.cli.output import AsJson, show, show_report
from brain.results import Status
from brain.telling import claim_line
from brain.text.words import counted

app = typer.Typer()


@app.command()
def status(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Count sessions, pages and claims, and say what is waiting.

    Example: brain status
    """
    with open_memory(ctx) as memory:
        result = memory.status()
    show(result, as_json, _status_lines(result))


def _status_lines(result: Status) -> Iterator[str]:
    yield result.path
    advice = " for `brain dream`" if result.waiting else ""
    yield f"{counted(result.sessions, 'session')}, {result.waiting:,} waiting{advice}"
    yield ", ".join(
        map(counted, (result.pages, result.notes, result.claims), ("page", "note", "current claim"))
    )
    yield from (f"set aside: {each.session}: {each.reason}" for each in result.set_aside)
    yield from map(conflict_line, result.conflicts)
    if result.unreviewed:
        yield f"{counted(result.unreviewed, 'paraphrased claim')} not reviewed; see `brain dream review`"
    if result.queued:
        yield f"{counted(result.queued, 'captured conversation')} queued for the next write"
    if result.hook_failures:
        yield f"{counted(result.hook_failures, 'hook failure')}; see `brain hook status`"
    if result.edited:
        yield f"{counted(result.edited, 'file')} edited by hand, to be committed as yours by the next write"


@app.command()
def claims(
    ctx: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="Add the closed claims.")] = False,
    page: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Only this page's: its title, alias or path.",
            autocompletion=offering.page_names,
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the current claims.

    Example: brain claims --all
    Example: brain claims --page Nadia
    """
    with open_memory(ctx) as memory:
        result = memory.claims(all=everything, page=page)
    show(result, as_json, map(claim_line, result))


@app.command()
def lint(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Check every file: front matter, links, citations, quotes, rules and secrets.

    Example: brain lint
    """
    with open_memory(ctx) as memory:
        report = memory.lint()
    show_report(report, as_json, "No findings.")


@app.command()
def log(
    ctx: typer.Context,
    path: Annotated[
        str | None, typer.Argument(help="Only commits to this file or folder of the tree.")
    ] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, metavar="N", help="How many commits.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the memory's commits, newest first.

    Example: brain log knowledge --limit 5
    """
    with open_memory(ctx) as memory:
        result = memory.log(limit=limit, path=path)
    lines = (
        f"{each.commit[:10]}  {each.time[:16].replace('T', ' ')}  {each.author}: {each.subject}"
        for each in result
    )
    show(result, as_json, lines)


@app.command()
def diff(
    ctx: typer.Context,
    commit: Annotated[str, typer.Argument(help="A commit from `brain log`.")] = "HEAD",
    as_json: AsJson = False,
) -> None:
    """Show what a commit changed; by default the last.

    Example: brain diff
    Example: brain diff HEAD~1
    """
    with open_memory(ctx) as memory:
        result = memory.diff(commit)
    show(result, as_json, [result.patch.rstrip("\n")])
