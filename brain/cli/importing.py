"""`import` and `sources`."""

import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from brain.cli.claim_lines import effect_lines
from brain.cli.locating import open_memory
from brain.cli.output import AsJson, say, show, warn
from brain.errors import UsageError
from brain.results import ImportResult, SourceInfo
from brain.settings import Settings
from brain.text.words import counted

if TYPE_CHECKING:
    from brain.importers.discovery import Found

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
Projects = Annotated[
    list[str] | None,
    typer.Option("--project", metavar="NAME", help="A project: shop, acme/shop or its folder. Repeatable."),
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
        typer.Option("--discover", help="List what your agents' usual folders hold, and ask to import it."),
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="With --discover, import without asking.")] = False,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Only sessions from then on.")] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only sessions begun before then.")
    ] = None,
    projects: Projects = None,
    remember: Annotated[
        bool | None,
        typer.Option(
            "--remember/--no-remember",
            help="Have each Dream import what is new there. Default: for folders and what --discover finds.",
            show_default=False,
        ),
    ] = None,
    tool_chars: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Characters kept of each tool call and result; 0 keeps all."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Import conversations and notes. Safe to repeat: only what is new is added.

    Example: brain import ~/Downloads/export.zip ~/vault
    Example: brain import --discover
    """
    from brain.ops.importing.selecting import Filters

    if bool(paths) == discover:
        raise UsageError("Name what to import, or give --discover and no path.")
    Filters.checked(since, until, projects or ())
    with open_memory(ctx) as memory:
        found = _discovered(as_json) if discover else []
        listing = {"found": found} if discover else {}
        paths = paths or [Path(each.path) for each in found if each.files]
        if discover and not (paths and (yes or _confirmed(remember is not False))):
            nothing = ImportResult(
                added=0, updated=0, unchanged=0, skipped=(), notices=(), redacted=0, commit=None
            )
            advice = "Add --yes to import all of it, or name" if paths else "Name"
            show(
                asdict(nothing) | listing,
                as_json,
                [f"Nothing was imported. {advice} paths to `brain import`."],
            )
            return
        result = memory.import_paths(
            paths,
            tool_chars=Settings.load().number("import.tool_chars") if tool_chars is None else tool_chars,
            since=since,
            until=until,
            projects=projects or (),
            remember=(discover or [each for each in paths if _is_folder(each)])
            if remember is None
            else remember,
        )
        fallen = list(effect_lines(memory, result.closed))
    warn(*(f"note: {each.path}: {each.reason}" for each in result.notices))
    warn(*(f"skipped {each.path}: {each.reason}" for each in result.skipped))
    show(asdict(result) | listing, as_json, _result_lines(result, fallen))
    if result.skipped:
        raise typer.Exit(1)


def _is_folder(path: Path) -> bool:
    try:
        return path.is_dir()
    except OSError:
        return False


def _discovered(as_json: bool) -> list["Found"]:
    from brain.importers.discovery import discover
    from brain.ops.importing.selecting import Exclusions

    found = discover(Exclusions.load().bars_file)
    lines = list(map(_found_line, found)) or [
        "No logs or memory files were found in the agents' usual folders."
    ]
    (warn if as_json else say)(*lines)
    return found


def _found_line(found: "Found") -> str:
    size = f"{found.bytes / 1e6:,.1f} MB" if found.bytes >= 1e6 else f"{-(-found.bytes // 1000)} kB"
    days = " to ".join(dict.fromkeys(filter(None, (found.first, found.last))))
    facts = [counted(found.files, "file"), size, days] if found.files else []
    facts += [f"{counted(found.excluded, 'file')} excluded"] if found.excluded else []
    return f"{found.host:<12} {found.path}  ({', '.join(facts)})"


def _confirmed(remembering: bool) -> bool:
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    sys.stdout.flush()
    later = ", and from now on what is new there at each Dream" if remembering else ""
    return typer.confirm(f"Import all of this{later}?", err=True)


def _result_lines(result: ImportResult, fallen: list[str]) -> Iterator[str]:
    yield f"{counted(result.added, 'session')} added, {result.updated} updated, {result.unchanged} unchanged."
    if result.redacted:
        yield f"Secrets were redacted in {counted(result.redacted, 'turn')}."
    if result.filtered:
        yield f"{counted(result.filtered, 'session')} left out by date or project."
    if result.excluded:
        yield f"{result.excluded:,} left out by your exclusions; `brain sources` lists those."
    if result.skipped:
        yield f"{len(result.skipped):,} skipped; see above."
    yield from fallen
    if kept := result.remembered:
        where = kept[0] if len(kept) == 1 else f"these {len(kept)} places"
        yield f"Each Dream will import what is new in {where}. `brain sources remove` stops that."
    if result.commit:
        yield "Next: brain dream"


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
    from brain.ops.importing.selecting import Exclusions

    with open_memory(ctx) as memory:
        held = memory.sources()
    barred = Exclusions.load()
    lines = list(map(_source_line, held)) or ["No sources. `brain import FOLDER` adds one."]
    lines += [f"Excluded: {each}" for each in barred.paths]
    lines += [f"Excluded project: {each}" for each in barred.projects]
    show(
        {"sources": held, "excluded_paths": barred.paths, "excluded_projects": barred.projects},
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
    with open_memory(ctx) as memory:
        memory.remove_source(path)
    show(
        {"removed": str(path)}, as_json, [f"Dream no longer imports from {path}. What it has brought stays."]
    )


@sources.command()
def exclude(paths: Paths = None, projects: Projects = None, as_json: AsJson = False) -> None:
    """Keep paths or projects out of every import, into any of your memories.

    Example: brain sources exclude ~/vault/diary --project payroll
    """
    from brain.ops.importing import selecting

    selecting.exclude(paths or (), projects or ())
    lines = ["Excluded from now on. What was imported earlier stays."]
    show(selecting.Exclusions.load(), as_json, lines)


@sources.command()
def include(paths: Paths = None, projects: Projects = None, as_json: AsJson = False) -> None:
    """Lift an exclusion.

    Example: brain sources include --project payroll
    """
    from brain.ops.importing import selecting

    selecting.include(paths or (), projects or ())
    show(selecting.Exclusions.load(), as_json, ["No longer excluded."])
