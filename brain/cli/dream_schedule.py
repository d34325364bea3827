"""`brain dream schedule`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from brain.cli import offering
from brain.cli.locating import find_memory, open_workspace
from brain.cli.output import AsJson, show, warn
from brain.errors import NotFoundError, UsageError

_KEY = "The entry holds no key. An API engine gets its key from the setting model.key_command."
_MISSED = {
    "cron": "Cron skips a night on which this machine is asleep or off; the next run takes up its sessions.",
    "systemd": "A missed run is made up. To run while you are logged out: `loginctl enable-linger`.",
    "launchd": "A run that was missed during sleep is made up on waking.",
}


def schedule(
    ctx: typer.Context,
    at: Annotated[str, typer.Option(metavar="HH:MM", help="Local time.")] = "03:30",
    kind: Annotated[
        Literal["cron", "systemd", "launchd"] | None, typer.Option(help="Default: this machine's own.")
    ] = None,
    engine: Annotated[
        str | None,
        typer.Option(
            "--engine",
            metavar="ENGINE",
            help="Default: the setting dream.engine, read each night.",
            autocompletion=offering.engines,
        ),
    ] = None,
    install: Annotated[bool, typer.Option("--install", help="Install it, in place of any other.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Remove this memory's entry.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print, install or remove an entry that runs Dream every night.

    Example: brain dream schedule
    Example: brain dream schedule --at 02:00 --install
    """
    from dream import schedule as scheduling

    if install and remove:
        raise UsageError("Give --install or --remove, not both.")
    if remove:
        _remove(find_memory(ctx), kind, as_json)
        return
    with open_workspace(ctx) as workspace:
        job = scheduling.job_for(workspace.root, at, engine)
    chosen = kind or scheduling.default_kind()
    texts = scheduling.entry(job, chosen)
    replaced = scheduling.install(job, chosen) if install else []
    time, log = f"{job.hour:02}:{job.minute:02}", scheduling.log_of(job.memory)
    if install:
        lines = [f"Dream will run at {time} every day, through {chosen}. Its log is {log}."]
        lines += (f"Its entry in {other} is removed." for other in replaced)
    else:
        lines = [(f"# {place}\n" * (len(texts) > 1) + text).rstrip() for place, text in texts.items()]
    result = {"kind": chosen, "at": time, "log": log, "entry": texts, "installed": install}
    show({**result, "removed": replaced}, as_json, lines)
    warn(_MISSED[chosen], _KEY, *([] if install else ["Nothing is installed until you add --install."]))


def _remove(memory: Path | None, kind: str | None, as_json: bool) -> None:
    """The memory is not opened: its entry must be removable after it has moved or gone."""
    from dream import schedule as scheduling

    if memory is None:
        raise NotFoundError("Name the memory whose entry is to go with --memory.")
    removed = [each for each in ([kind] if kind else scheduling.KINDS) if scheduling.remove(memory, each)]
    lines = [f"Removed the entry from {each}." for each in removed] or [f"{memory} has no entry."]
    show({"installed": False, "removed": removed}, as_json, lines)
