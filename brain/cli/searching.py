"""`search`, `context` and `reindex`."""

from typing import Annotated

import typer

from brain.cli import fast_paths
from brain.cli.locating import open_workspace
from brain.cli.output import AsJson, show
from brain.cli.scoping import AllProjects, Project
from brain.operations import Operations
from brain.text.words import counted

app = typer.Typer()

Mode = Annotated[str, typer.Option("--mode", metavar="MODE", help="auto, lexical or hybrid.")]


@app.command()
def search(
    ctx: typer.Context,
    words: Annotated[
        list[str], typer.Argument(metavar="QUERY...", help="Any words. No character is special.")
    ],
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, metavar="N", help="How many hits.")] = 10,
    area: Annotated[
        str | None, typer.Option("--in", metavar="AREA", help="knowledge, notes, summaries or sessions.")
    ] = None,
    mode: Mode = "auto",
    per_session: Annotated[bool, typer.Option("--per-session", help="Only each session's best hit.")] = False,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only what was said from then on.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Only what was said before then.")] = None,
    project: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this project: its name or its folder.")
    ] = None,
    speaker: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this person's or role's turns.")
    ] = None,
    now: Annotated[str | None, typer.Option(metavar="TIME", help="What “last week” is counted from.")] = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """Find the turns and claims that best match some words.

    Example: brain search "why did we drop redis"
    Example: brain search deploy --in sessions --since 2026-06 --limit 5
    """
    fast_paths.run_search(
        ctx.find_root().obj,
        " ".join(words),
        as_json=as_json,
        limit=limit,
        area=area,
        mode=mode,
        per_session=per_session,
        now=now,
        since=since,
        until=until,
        project=project,
        speaker=speaker,
        all_projects=all_projects,
    )


@app.command()
def context(
    ctx: typer.Context,
    words: Annotated[
        list[str] | None, typer.Argument(metavar="QUESTION...", help="Without one, the compact index.")
    ] = None,
    budget: Annotated[int, typer.Option(min=1, metavar="TOKENS", help="A token is four bytes.")] = 2000,
    mode: Mode = "auto",
    now: Annotated[
        str | None, typer.Option(metavar="TIME", help="When the question is asked, if not now.")
    ] = None,
    project: Project = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """Print what the memory knows that bears on a question, within a budget.

    It keeps to the project of the current folder.

    Example: brain context "how do we deploy?" --budget 1500
    """
    question = " ".join(words) if words else None
    fast_paths.run_context(
        ctx.find_root().obj,
        question,
        as_json=as_json,
        budget=budget,
        now=now,
        mode=mode,
        project=project,
        all_projects=all_projects,
    )


@app.command()
def reindex(
    ctx: typer.Context,
    embed: Annotated[bool, typer.Option(help="Embed what has no vector. Downloads the model once.")] = True,
    as_json: AsJson = False,
) -> None:
    """Build the search index and caches again. They otherwise follow the files by themselves.

    Example: brain reindex --no-embed
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).reindex(embed=embed)
    embedded = f" Embedded {result.embedded:,}." if result.embedded else ""
    show(result, as_json, [f"Indexed {counted(result.passages, 'passage')}.{embedded}"])
