"""`brain import`."""

import math
import os
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from brain.cli.claim_lines import effect_lines
from brain.cli.locating import open_workspace, require_whole
from brain.cli.output import AsJson, is_attended, say, show, warn
from brain.errors import UsageError
from brain.results import ImportResult
from brain.settings import Settings
from brain.text.words import counted

if TYPE_CHECKING:
    from brain.importers.files import LogLocation

app = typer.Typer()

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
    from brain.ops.importing.filtering import Filters
    from brain.ops.importing.incremental import import_and_remember

    if bool(paths) == discover:
        raise UsageError("Name what to import, or give --discover and no path.")
    filters = Filters.checked(since, until, projects or ())
    require_whole(ctx)
    with open_workspace(ctx) as workspace:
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
        usually_kept = paths if discover else list(filter(os.path.isdir, paths))
        kept = {None: usually_kept, True: paths, False: []}[remember]
        chars = Settings.load().number("import.tool_chars") if tool_chars is None else tool_chars
        by_default = remember is None and not discover
        with workspace.git() as git:
            result = import_and_remember(
                git, paths, kept, chars, filters, workspace.progress, by_default=by_default
            )
        fallen = list(effect_lines(workspace, result.closed))
    warn(*(f"note: {each.path}: {each.reason}" for each in result.notices))
    warn(*(f"skipped {each.path}: {each.reason}" for each in result.skipped))
    show(asdict(result) | listing, as_json, _result_lines(result, fallen))
    if result.skipped:
        raise typer.Exit(1)


def _discovered(as_json: bool) -> list["LogLocation"]:
    from brain.importers.files import discover
    from brain.ops.importing.filtering import Exclusions

    found = discover(Exclusions.load().excludes_file)
    lines = list(map(_found_line, found)) or [
        "No logs or memory files were found in the agents' usual folders."
    ]
    (warn if as_json else say)(*lines)
    return found


def _found_line(found: "LogLocation") -> str:
    size = f"{found.bytes / 1e6:,.1f} MB" if found.bytes >= 1e6 else f"{math.ceil(found.bytes / 1000)} kB"
    days = " to ".join(dict.fromkeys(filter(None, (found.first, found.last))))
    facts = [counted(found.files, "file"), size, days] if found.files else []
    facts += [f"{counted(found.excluded, 'file')} excluded"] if found.excluded else []
    return f"{found.host:<12} {found.path}  ({', '.join(facts)})"


def _confirmed(remembering: bool) -> bool:
    if not is_attended():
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
