"""`brain sources`."""

from pathlib import Path
from typing import Annotated

import typer

from brain.cli.importing import Projects
from brain.cli.locating import open_workspace, require_whole
from brain.cli.output import AsJson, show
from brain.operations import Operations
from brain.results import SourceInfo

app = typer.Typer()
sources = typer.Typer()
app.add_typer(sources, name="sources")

_STATES = {
    "missing": "not there",
    "paused": "paused, since its import was undone; import it again to go on",
}
Paths = Annotated[
    list[str] | None, typer.Argument(metavar="PATH...", help="Files or folders. `*` stands for any text.")
]


@sources.callback(invoke_without_command=True)
def _sources(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Show or change where each Dream imports from, and what no import takes.

    Example: brain sources
    Example: brain sources exclude --project payroll
    """
    if ctx.invoked_subcommand is None:
        list_sources(ctx, as_json)


@sources.command("list")
def list_sources(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Show this memory's sources, and your exclusions.

    Example: brain sources list
    """
    from brain.ops.importing.filtering import Exclusions

    with open_workspace(ctx) as workspace:
        held = Operations(workspace).sources()
    exclusions = Exclusions.load()
    lines = list(map(_source_line, held)) or ["No sources. `brain import FOLDER` adds one."]
    lines += [f"Excluded: {each}" for each in exclusions.paths]
    lines += [f"Excluded project: {each}" for each in exclusions.projects]
    show(
        {"sources": held, "excluded_paths": exclusions.paths, "excluded_projects": exclusions.projects},
        as_json,
        lines,
    )


def _source_line(source: SourceInfo) -> str:
    facts = [f"{name} {time}" for name, time in (("since", source.since), ("until", source.until)) if time]
    facts += [f"project {each}" for each in source.projects]
    facts += [_STATES[source.state]] if source.state in _STATES else []
    return f"{source.path}  ({'; '.join(facts)})" if facts else source.path


@sources.command()
def remove(
    ctx: typer.Context,
    path: Annotated[Path, typer.Argument(help="As `brain sources` lists it.", readable=False)],
    as_json: AsJson = False,
) -> None:
    """Stop importing from a source. What it has brought stays.

    Example: brain sources remove ~/vault
    """
    with open_workspace(ctx) as workspace:
        Operations(workspace).remove_source(path)
    show(
        {"removed": str(path)}, as_json, [f"Dream no longer imports from {path}. What it has brought stays."]
    )


@sources.command()
def exclude(
    ctx: typer.Context, paths: Paths = None, projects: Projects = None, as_json: AsJson = False
) -> None:
    """Keep paths or projects out of every import, into any of your memories.

    Example: brain sources exclude ~/vault/diary --project payroll
    """
    from brain.ops.importing import filtering

    require_whole(ctx)
    filtering.exclude(paths or (), projects or ())
    lines = ["Excluded from now on. What was imported earlier stays."]
    show(filtering.Exclusions.load(), as_json, lines)


@sources.command()
def include(
    ctx: typer.Context, paths: Paths = None, projects: Projects = None, as_json: AsJson = False
) -> None:
    """Lift an exclusion.

    Example: brain sources include --project payroll
    """
    from brain.ops.importing import filtering

    require_whole(ctx)
    filtering.include(paths or (), projects or ())
    show(filtering.Exclusions.load(), as_json, ["No longer excluded."])
