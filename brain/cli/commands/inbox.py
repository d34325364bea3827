"""The `inbox` command, and its subcommands, which do what its keys do."""

import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from brain.cli import inbox_text
from brain.cli.output import AsJson, has_terminal, show, warn
from brain.cli.workspace import open_workspace
from brain.errors import BrainError, UsageError
from brain.operations import Operations
from brain.progress import silent
from brain.results.inbox import OVERVIEW_ITEMS, SHORT_INBOX

app = typer.Typer(name="inbox")

Ids = Annotated[list[str] | None, typer.Argument(metavar="[ID...]", help="Ids from `brain inbox --list`.")]
Group = Annotated[
    str | None, typer.Option("--group", metavar="NAME", help="Only this group, such as reversals, or page.")
]
Everything = Annotated[bool, typer.Option("--all", help="Every item in the inbox.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what would change, and fall with it.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="On a terminal, do not ask first.")]


@app.callback(invoke_without_command=True)
def inbox(
    ctx: typer.Context,
    as_list: Annotated[bool, typer.Option("--list", help="Print it, even on a terminal.")] = False,
    group: Group = None,
    everything: Annotated[bool, typer.Option("--all", help="Print every item, not an overview.")] = False,
    as_json: AsJson = False,
) -> None:
    """See what Dream changed since you last looked, and keep, reword, drop, pin or promote it.

    On a terminal, each takes one key. Otherwise the inbox is printed, which takes nothing out of it.
    Reviewing is optional: what Dream wrote is already in use.

    Example: brain inbox
    Example: brain inbox --group reversals
    """
    prints = as_list or everything or as_json or group is not None
    if ctx.invoked_subcommand:
        if prints:
            raise UsageError("Put options after the command, as in `brain inbox keep --all`.")
        return
    is_interactive = not prints and has_terminal() and sys.stdout.isatty()
    with open_workspace(ctx, silent if is_interactive else None) as workspace:
        memory, is_owner = Operations(workspace), workspace.audience is None
        if is_interactive and is_owner:
            from brain.cli.inbox_review import review

            review(workspace)
            return
        is_whole = everything or as_json or group is not None
        overview = not is_whole and memory.inbox(limit=0).waiting > SHORT_INBOX
        result = memory.inbox(group=group, limit=OVERVIEW_ITEMS if overview else None)
    show(result, as_json, inbox_text.listing(result, overview=overview, is_owner=is_owner))


def _decide(
    ctx: typer.Context,
    action: str,
    ids: Sequence[str] | None,
    dry_run: bool,
    yes: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """On a terminal, ask before a drop or promotion, and before any change to claims that were not named."""
    may_ask = action != "keep" and not (dry_run or yes or as_json) and has_terminal()
    with open_workspace(ctx, silent if may_ask else None) as workspace:
        memory = Operations(workspace)
        if may_ask:
            plan = memory.decide(action, *ids or (), dry_run=True, **options)
            if plan.items and (inbox_text.needs_consent(plan) or not ids):
                warn(*inbox_text.decision_lines(plan))
                if not typer.confirm("Go ahead?", err=True):
                    raise BrainError("Nothing changed.")
                ids, options = plan.items, options | {"group": None, "all": False}
        result = memory.decide(action, *ids or (), dry_run=dry_run, **options)
    left = [f"{result.waiting:,} left in the inbox. `brain undo` reverts this."] if result.commit else []
    show(result, as_json, [*inbox_text.decision_lines(result), *left])


@app.command()
def keep(
    ctx: typer.Context,
    ids: Ids = None,
    group: Group = None,
    everything: Everything = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Take items out of the inbox, and leave their claims as they are.

    Example: brain inbox keep p9d3w1za8r
    Example: brain inbox keep --all
    """
    _decide(ctx, "keep", ids, dry_run, True, as_json, group=group, all=everything)


@app.command()
def reword(
    ctx: typer.Context,
    claim: Annotated[str, typer.Argument(metavar="ID", help="A claim.")],
    text: Annotated[str, typer.Argument(help="Its new text. Code spans and wikilinks work.")],
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Put a claim in your own words. It loses any fact that they do not state.

    Example: brain inbox reword p9d3w1za8r "Nadia has worked at Northwind since May."
    """
    _decide(ctx, "reword", [claim], dry_run, yes, as_json, text=text)


@app.command()
def drop(
    ctx: typer.Context,
    ids: Ids = None,
    group: Group = None,
    everything: Everything = False,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Why. It is stored, and later Dreams are told.")
    ] = None,
    ended: Annotated[bool, typer.Option("--ended", help="It was true, and no longer is.")] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Retract claims, and close what was concluded from them. What they replaced is current again.

    Example: brain inbox drop p9d3w1za8r --reason "That was only for one task."
    """
    _decide(ctx, "drop", ids, dry_run, yes, as_json, group=group, all=everything, reason=reason, ended=ended)


@app.command()
def reopen(
    ctx: typer.Context, ids: Ids = None, dry_run: DryRun = False, yes: Yes = False, as_json: AsJson = False
) -> None:
    """Say that ended claims are still true. They are current again.

    Example: brain inbox reopen p9d3w1za8r
    """
    _decide(ctx, "reopen", ids, dry_run, yes, as_json)


@app.command()
def pin(
    ctx: typer.Context,
    ids: Ids = None,
    group: Group = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Keep claims, and put them first in the text that agents get at the start of a conversation.

    Example: brain inbox pin p9d3w1za8r
    """
    _decide(ctx, "pin", ids, dry_run, yes, as_json, group=group)


@app.command()
def promote(
    ctx: typer.Context,
    ids: Ids = None,
    group: Group = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Keep claims, and show them to agents in all projects.

    Example: brain inbox promote p9d3w1za8r
    """
    _decide(ctx, "promote", ids, dry_run, yes, as_json, group=group)
