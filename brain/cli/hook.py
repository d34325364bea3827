"""`brain hook status`, and the help for hooks. A host's hook calls bypass Typer: see `fast_paths`."""

from typing import Annotated

import typer

from brain.cli.locating import find_memory, require_whole
from brain.cli.output import AsJson, show
from brain.hooks import EVENTS
from brain.store import failures
from brain.text.words import counted

app = typer.Typer(add_completion=False)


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
    clear: Annotated[bool, typer.Option("--clear", help="With status: then clear the failures.")] = False,
    host: Annotated[
        str | None, typer.Option(metavar="NAME", help="The calling host, if it has its own hook format.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """What a host runs at the start and end of a conversation. `status` shows the queue and any failures.

    Example: brain hook status
    """
    from brain.cli.hook_runner import run_hook
    from brain.store import capture_queue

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
