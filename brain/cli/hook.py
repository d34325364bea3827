"""`brain hook`. A host's own calls never get this far: see `sandbox.hosts.hooks.dispatch`."""

from typing import Annotated

import typer

from brain.cli.locating import find_memory, require_whole
from brain.cli.output import AsJson, show
from brain.store import failures
from brain.text.words import counted

app = typer.Typer(add_completion=False)


@app.command()
def hook(
    ctx: typer.Context,
    event: Annotated[
        str,
        typer.Argument(
            help="session-start, session-end, pre-compact or catch-up; or status.",
            autocompletion=lambda: ["status", "session-start", "session-end", "pre-compact", "catch-up"],
        ),
    ],
    clear: Annotated[bool, typer.Option("--clear", help="With status: then forget the failures.")] = False,
    as_json: AsJson = False,
) -> None:
    """What a host runs at the start and end of a conversation. `status` shows the queue and any failures.

    Example: brain hook status
    """
    from brain.hooks import capture
    from brain.store import capture_queue

    if event != "status":
        capture.run(event, ctx.find_root().obj)
        return
    require_whole(ctx)
    # Not opened: that the memory is gone may be the very failure.
    root = find_memory(ctx)
    queued = [str(each.transcript) for each in capture_queue.list_due(root)] if root else []
    failed = failures.list_recent(root)
    lines = [f"{counted(len(queued), 'conversation')} queued" + (" for `brain dream`" if queued else "")]
    lines += (f"  {path}" for path in queued)
    lines += [f"{each.time} {each.event}: {each.reason}" for each in failed] or ["No hook has failed."]
    show({"queued": queued, "failures": [each._asdict() for each in failed]}, as_json, lines)
    if clear:
        failures.clear(root)
