"""Commands that change the memory."""

from pathlib import Path
from typing import Annotated

import typer

from brain.cli.locating import open_memory
from brain.cli.output import AsJson, show, warn
from brain.settings import Settings
from brain.text.words import counted

app = typer.Typer()

_PANEL = "Add and change"


@app.command("import", rich_help_panel=_PANEL)
def import_paths(
    ctx: typer.Context,
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="Transcript files, or folders of them.", readable=False),
    ],
    tool_chars: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Characters kept of each tool call and result; 0 keeps all."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Import conversations. Safe to repeat: only what is new is added.

    Example: brain import ~/.claude/projects
    """
    with open_memory(ctx) as memory:
        limit = Settings.load().number("import.tool_chars") if tool_chars is None else tool_chars
        result = memory.import_paths(paths, tool_chars=limit)
    warn(*(f"note: {each.path}: {each.reason}" for each in result.notices))
    warn(*(f"skipped {each.path}: {each.reason}" for each in result.skipped))
    lines = [
        f"{counted(result.added, 'session')} added, {result.updated} updated, {result.unchanged} unchanged."
    ]
    lines += [f"Secrets were redacted in {counted(result.redacted, 'turn')}."] if result.redacted else []
    lines += [f"{len(result.skipped):,} skipped; see above."] if result.skipped else []
    show(result, as_json, [*lines, "Next: brain dream"] if result.commit else lines)
    if result.skipped:
        raise typer.Exit(1)


@app.command(rich_help_panel=_PANEL)
def remember(
    ctx: typer.Context,
    text: Annotated[str, typer.Argument(help="One statement, kept word for word.")],
    subject: Annotated[str | None, typer.Option(metavar="NAME", help="The page to put it on.")] = None,
    fact: Annotated[
        list[str] | None, typer.Option(metavar="ATOM", help="A fact that it states. Repeatable.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="When it became true.")] = None,
    as_json: AsJson = False,
) -> None:
    """Add a claim in your own words.

    Example: brain remember "Deploys go out on Tuesdays" --subject Harbour
    """
    with open_memory(ctx) as memory:
        result = memory.remember(text, subject=subject, facts=fact or (), since=since)
    show(result, as_json, [f"Remembered {result.id} in {', '.join(result.files)}."])


@app.command(rich_help_panel=_PANEL)
def undo(
    ctx: typer.Context,
    commit: Annotated[str | None, typer.Argument(help="Default: the newest write not yet undone.")] = None,
    as_json: AsJson = False,
) -> None:
    """Take back a write, in a new commit. Later changes are kept."""
    with open_memory(ctx) as memory:
        result = memory.undo(commit)
    done = "Undid" if result.commit else "Nothing was left to undo of"
    show(result, as_json, [f"{done} {result.undone[:10]}: {result.subject}"])
