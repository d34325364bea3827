"""Commands that tie a coding agent to the memory: `connect`, `disconnect` and `hook`."""

import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from brain.cli.output import AsJson, say, show, warn
from brain.cli.workspace import find_memory, open_workspace, require_whole
from brain.errors import BrainError
from brain.hooks import EVENTS
from brain.hosts import integrations
from brain.text.words import counted

if TYPE_CHECKING:
    from brain.connect.edits import Change, Edit
    from brain.connect.status import Connection

app = typer.Typer()

_Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]
_DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")]
_HOSTS = list(integrations())


@app.command()
def connect(
    ctx: typer.Context,
    host: Annotated[
        str | None,
        typer.Argument(
            help=f"{', '.join(_HOSTS)}, or other to print an MCP configuration. Leave it out to list hosts.",
            autocompletion=lambda: [*_HOSTS, "other"],
        ),
    ] = None,
    yes: _Yes = False,
    dry_run: _DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Connect a coding agent to the memory: add the MCP server, a skill and hooks.

    Example: brain connect claude-code --dry-run
    Example: brain connect codex
    """
    from brain.connect import plan, status

    if host is None:
        states = status.connections()
        show(states, as_json, map(_state_line, states))
        return
    with open_workspace(ctx) as workspace:
        root = workspace.root
    if host == "other":
        show(plan.generic_mcp_config(root), True, ())
        warn(
            "Add this to the host's MCP settings. `--read-only` after `mcp` leaves out the tools that write."
        )
        return
    if warning := plan.shell_warning(host):
        warn(warning)
    if _confirm_and_apply(host, plan.plan_connect(host, root), yes, dry_run, as_json):
        next_step = integrations()[host].next_step or "It takes effect in the next conversation."
        warn(f"{host} is connected to {root}. {next_step}")
        warn("To learn from conversations every night: `brain dream schedule --install`.")
    elif not dry_run:
        warn(_state_line(status.connection_of(host)))


@app.command()
def disconnect(
    host: Annotated[str, typer.Argument(help=f"{' or '.join(_HOSTS)}.", autocompletion=lambda: _HOSTS)],
    yes: _Yes = False,
    dry_run: _DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Remove what `connect` added to a coding agent's settings. The memory is not changed.

    Example: brain disconnect codex
    """
    from brain.connect.plan import plan_disconnect

    if _confirm_and_apply(host, plan_disconnect(host), yes, dry_run, as_json):
        warn(f"{host} is disconnected.")


def _confirm_and_apply(host: str, edits: Sequence["Edit"], yes: bool, dry_run: bool, as_json: bool) -> bool:
    from brain.connect.edits import apply, preview

    changes = preview(edits)
    applied = bool(changes) and not dry_run
    if not as_json:
        say(*(list(_change_lines(changes)) or ["Nothing to change."]))
    if applied and not yes:
        if as_json:
            warn(*_change_lines(changes))
        sys.stdout.flush()
        sys.stderr.write("Make these changes? [y/N] ")
        sys.stderr.flush()
        if (sys.stdin.readline() if sys.stdin else "").strip().lower() not in ("y", "yes"):
            raise BrainError("Nothing was changed. Answer y, or add --yes.")
    if applied:
        apply(edits)
    show({"host": host, "applied": applied, "changes": changes}, as_json, ())
    return applied


def _change_lines(changes: Sequence["Change"]) -> Iterator[str]:
    for change in changes:
        yield f"{change.action.capitalize()} {change.file}: {change.what}"
        if change.action == "edit" or not change.file.endswith(".md"):
            yield from (f"  {line}" for line in change.diff.splitlines())


def _state_line(connection: "Connection") -> str:
    memory = f" ({connection.memory})" if connection.memory else ""
    memory = memory or (" (by the plugin)" if connection.plugin else "")
    details = connection.problems or ((connection.activity,) if connection.activity else ())
    return " ".join((f"{connection.host}: {connection.state}{memory}{'.' if details else ''}", *details))


@app.command()
def hook(
    ctx: typer.Context,
    event: Annotated[
        str,
        typer.Argument(
            help=f"{', '.join(EVENTS[:-1])} or {EVENTS[-1]}; or status.",
            autocompletion=lambda: ["status", *EVENTS],
        ),
    ],
    clear: Annotated[
        bool, typer.Option("--clear", help="With status: clear the failures afterwards.")
    ] = False,
    host: Annotated[
        str | None, typer.Option(metavar="NAME", help="The calling host, whose format the hook uses.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run by a coding agent in the course of a conversation. `status` shows the queue and any failures.

    Example: brain hook status
    """
    # A host's own hook calls bypass Typer and this function: see `fast_paths`.
    from brain.cli.hook_runner import run_hook
    from brain.store import capture_queue, failures

    if event != "status":
        run_hook(event, ctx.find_root().obj, ["--host", host] if host else [])
        return
    require_whole(ctx)
    # Do not open the memory: its absence may be the failure to show.
    root = find_memory(ctx)
    queued = [str(capture.transcript) for capture in capture_queue.list_due(root)] if root else []
    failed = failures.list_recent(root)
    lines = [f"{counted(len(queued), 'conversation')} queued" + (" for `brain dream`" if queued else "")]
    lines += (f"  {path}" for path in queued)
    lines += [f"{failure.time} {failure.event}: {failure.reason}" for failure in failed] or [
        "No hook has failed."
    ]
    show({"queued": queued, "failures": [failure._asdict() for failure in failed]}, as_json, lines)
    if clear:
        failures.clear(root)
