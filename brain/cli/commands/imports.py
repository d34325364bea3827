"""Commands that bring sessions in: `import`, `sources` and `watch`."""

import dataclasses
import json
import math
import os
import signal
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from brain.cli.options import Projects
from brain.cli.output import AsJson, effect_lines, has_terminal, say, show, warn
from brain.cli.workspace import open_workspace, require_whole
from brain.disk import absolute
from brain.errors import NotFoundError, UsageError
from brain.operations import Operations
from brain.settings import Settings
from brain.text.words import counted

if TYPE_CHECKING:
    from brain.importers.discovery import LogLocation
    from brain.results import SourceInfo
    from brain.watcher import Event

app = typer.Typer()

sources = typer.Typer()
app.add_typer(sources, name="sources")

_SOURCE_STATES = {
    "missing": "not there",
    "paused": "paused, since its import was undone; import it again to resume",
}
Paths = Annotated[
    list[str] | None, typer.Argument(metavar="PATH...", help="Files or folders. `*` matches any text.")
]


@app.command("import")
def import_paths(
    ctx: typer.Context,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="PATH...", help="Transcripts, exports, notes, or folders of them.", readable=False
        ),
    ] = None,
    discover: Annotated[
        bool,
        typer.Option("--discover", help="Find your coding agents' logs, and offer to import them."),
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="With --discover, import without asking.")] = False,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Only sessions since this time.")] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only sessions started before this time.")
    ] = None,
    projects: Projects = None,
    remember: Annotated[
        bool | None,
        typer.Option(
            "--remember/--no-remember",
            help="Import new files from there at each Dream. Default: on for folders and --discover.",
            show_default=False,
        ),
    ] = None,
    tool_chars: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Characters kept of each tool call and result; 0 keeps all."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Report what would be imported, and change nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Import conversations and notes. Safe to repeat: only what is new is added.

    Example: brain import ~/Downloads/export.zip ~/vault
    Example: brain import --discover
    """
    from brain.cli.import_report import left_out_lines, summary_lines
    from brain.ops.importing.filtering import Filters
    from brain.ops.importing.incremental import import_and_remember
    from brain.results import ImportResult

    if bool(paths) == discover:
        raise UsageError("Name what to import, or give --discover and no path.")
    filters = Filters.checked(since, until, projects or ())
    require_whole(ctx)
    with open_workspace(ctx) as workspace:
        locations = _discover_logs(workspace.root, as_json) if discover else []
        listing = {"found": locations} if discover else {}
        paths = paths or [Path(location.path) for location in locations if location.files]
        if discover and not (paths and (yes or _confirm_import(remember is not False, dry_run))):
            nothing = ImportResult(
                added=0,
                updated=0,
                unchanged=0,
                skipped=(),
                notices=(),
                redacted=0,
                commit=None,
                dry_run=dry_run,
            )
            advice = "Add --yes to import all of it, or name" if paths else "Name"
            show(
                asdict(nothing) | listing,
                as_json,
                [f"Nothing was imported. {advice} paths to `brain import`."],
            )
            return
        default_sources = paths if discover else list(filter(os.path.isdir, paths))
        new_sources = {None: default_sources, True: paths, False: []}[remember]
        chars = Settings.load().number("import.tool_chars") if tool_chars is None else tool_chars
        by_default = remember is None and not discover
        with workspace.git() as git:
            result = import_and_remember(
                git,
                paths,
                new_sources,
                chars,
                filters,
                workspace.progress,
                by_default=by_default,
                dry_run=dry_run,
            )
        closed_lines = list(effect_lines(workspace, result.closed))
    warn(*left_out_lines("note:", result.notices), *left_out_lines("skipped", result.skipped))
    show(asdict(result) | listing, as_json, summary_lines(result, closed_lines))
    if result.skipped:
        raise typer.Exit(1)


def _discover_logs(memory: Path, as_json: bool) -> list["LogLocation"]:
    from brain.importers.discovery import discover
    from brain.ops.importing.filtering import Exclusions

    locations = discover(Exclusions.load().excludes_file, memory)
    lines = list(map(_location_line, locations)) or [
        "No logs or memory files were found in the agents' usual folders."
    ]
    (warn if as_json else say)(*lines)
    return locations


def _location_line(location: "LogLocation") -> str:
    size = (
        f"{location.bytes / 1e6:,.1f} MB"
        if location.bytes >= 1e6
        else f"{math.ceil(location.bytes / 1000)} kB"
    )
    days = " to ".join(dict.fromkeys(filter(None, (location.first, location.last))))
    details = [counted(location.files, "file"), size, days] if location.files else []
    details += [f"{counted(location.excluded, 'file')} excluded"] if location.excluded else []
    details += [f"cannot be read: {location.problem}"] if location.problem else []
    return f"{location.host:<12} {location.path}  ({', '.join(details)})"


def _confirm_import(remembering: bool, dry_run: bool) -> bool:
    if not has_terminal():
        return False
    sys.stdout.flush()
    later = ", and new files there at each Dream" if remembering else ""
    return typer.confirm(
        "Read all of this, for a dry run?" if dry_run else f"Import all of this{later}?", err=True
    )


@sources.callback(invoke_without_command=True)
def _sources(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Show or change the paths that each Dream imports from, and the exclusions.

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
        remembered = Operations(workspace).sources()
    exclusions = Exclusions.load()
    lines = list(map(_source_line, remembered)) or ["No sources. `brain import FOLDER` adds one."]
    lines += [f"Excluded: {path}" for path in exclusions.paths]
    lines += [f"Excluded project: {project}" for project in exclusions.projects]
    show(
        {"sources": remembered, "excluded_paths": exclusions.paths, "excluded_projects": exclusions.projects},
        as_json,
        lines,
    )


def _source_line(source: "SourceInfo") -> str:
    details = [f"{name} {time}" for name, time in (("since", source.since), ("until", source.until)) if time]
    details += [f"project {project}" for project in source.projects]
    details += [_SOURCE_STATES[source.state]] if source.state in _SOURCE_STATES else []
    return f"{source.path}  ({'; '.join(details)})" if details else source.path


@sources.command()
def remove(
    ctx: typer.Context,
    path: Annotated[Path, typer.Argument(help="As `brain sources` lists it.", readable=False)],
    as_json: AsJson = False,
) -> None:
    """Stop importing from a source. Sessions already imported stay.

    Example: brain sources remove ~/vault
    """
    with open_workspace(ctx) as workspace:
        Operations(workspace).remove_source(path)
    show({"removed": str(path)}, as_json, [f"Dream no longer imports from {path}. Its sessions stay."])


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
    """Remove an exclusion.

    Example: brain sources include --project payroll
    """
    from brain.ops.importing import filtering

    require_whole(ctx)
    filtering.include(paths or (), projects or ())
    show(filtering.Exclusions.load(), as_json, ["No longer excluded."])


@app.command()
def watch(
    ctx: typer.Context,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH...", help="Files and folders. Default: the remembered sources."),
    ] = None,
    settle: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="Wait until a file is this long unchanged.")
    ] = 5,
    as_json: Annotated[bool, typer.Option("--json", help="Print each event as a line of JSON.")] = False,
) -> None:
    """Keep importing new transcripts and reindexing hand edits, until stopped.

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
