"""Commands that name and join pages."""

from typing import Annotated

import typer

from brain.cli import offering
from brain.cli.locating import open_workspace
from brain.cli.output import AsJson, show, warn
from brain.operations import Operations
from brain.results import PageChanged
from brain.text.words import counted

app = typer.Typer()
page_app = typer.Typer(no_args_is_help=True, help="Give a page aliases, rename it, or merge it into another.")
app.add_typer(page_app, name="page")

_Page = Annotated[
    str,
    typer.Argument(
        metavar="PAGE", help="A page's title, alias, file name or path.", autocompletion=offering.page_names
    ),
]


def _report(result: PageChanged, as_json: bool, done: str) -> None:
    warn(*(f"note: {each.path}: {each.reason}" for each in result.notices))
    lines = [done if result.commit else "Nothing changed.", f"Aliases: {', '.join(result.aliases) or 'none'}"]
    if result.relinked:
        lines.append(f"Rewrote links in {counted(len(result.relinked), 'file')}.")
    if result.merged:
        lines.append(f"Closed {counted(len(result.merged), 'duplicate claim')}: {', '.join(result.merged)}")
    show(result, as_json, lines)


@page_app.command()
def alias(
    ctx: typer.Context,
    page: _Page,
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="Other names for its subject.")],
    remove: Annotated[bool, typer.Option("--remove", help="Take these aliases away.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add or remove a page's aliases.

    Example: brain page alias Robert Bob Bobby
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).alias(page, *names, remove=remove)
    _report(result, as_json, f"Updated {result.path}.")


@page_app.command()
def rename(
    ctx: typer.Context,
    page: _Page,
    title: Annotated[str, typer.Argument(help="The new title.")],
    as_json: AsJson = False,
) -> None:
    """Change a page's title and file name. Links follow, and the old names become aliases.

    Example: brain page rename Robert "Robert Okafor"
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).rename(page, title)
    _report(result, as_json, f"Renamed to {result.title}, in {result.path}.")


@page_app.command()
def merge(
    ctx: typer.Context,
    page: _Page,
    into: Annotated[str, typer.Argument(help="The page that stays.", autocompletion=offering.page_names)],
    as_json: AsJson = False,
) -> None:
    """Move all of a page into another. Links follow, and its names become aliases.

    Example: brain page merge Bob Robert
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).merge(page, into)
    _report(result, as_json, f"Merged {result.removed} into {result.path}.")
