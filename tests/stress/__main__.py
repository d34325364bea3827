"""The command line of the stress harness. Run it with scripts/stress."""

import contextlib
import os
import signal
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from brain.cli.output import AsJson, progress_bar, show

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@contextlib.contextmanager
def _scratch() -> Iterator[Path]:
    """A temporary folder that is also the home folder, so that the user's settings have no effect."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with tempfile.TemporaryDirectory(prefix="brain-stress-") as folder:
        for name in list(os.environ):
            if name.startswith(("BRAIN_", "XDG_", "GIT_", "RAY_", "ANTHROPIC_", "OPENAI_")):
                del os.environ[name]
        os.environ.update(HOME=folder, BRAIN_SEARCH_MODEL="off")
        yield Path(folder)


def _format_counts(counts: Counter[str]) -> str:
    return "; ".join(f"{name}: {count}" for name, count in sorted(counts.items()))


@app.callback(invoke_without_command=True)
def writers(
    ctx: typer.Context,
    seed: int = 1,
    workers: Annotated[int, typer.Option(min=2)] = 8,
    kills: Annotated[int, typer.Option(min=1)] = 200,
    rounds: Annotated[int, typer.Option(min=0, help="How often to fill the disk and damage each cache.")] = 8,
    mount: Annotated[bool, typer.Option(help="Use a tmpfs where allowed, else RLIMIT_FSIZE.")] = True,
    as_json: AsJson = False,
) -> None:
    """Kill processes that share one memory, and check that no acknowledged write is lost."""
    if ctx.invoked_subcommand:
        return
    from stress.writers import stress_writers

    def count(task: str, done: int, total: int | None) -> None:
        # Print plain lines: a progress bar has a thread, which is unsafe to fork.
        if done and done % 20 == 0:
            sys.stderr.write(f"{task}: {done} of {total}\n")

    with _scratch() as folder:
        result = stress_writers(
            folder, seed=seed, workers=workers, kills=kills, rounds=rounds, mount=mount, progress=count
        )
    lines = [
        f"{result.kills.total()} kills among {workers} processes, {result.group_kills} of a whole group.",
        f"Where they landed: {_format_counts(result.kills)}.",
        f"Full disks ({result.disk}): {result.fills}, which refused {result.refused_for_room} operations.",
        f"Damaged: {_format_counts(result.damaged)}.",
        f"Acknowledged: {_format_counts(result.acknowledged)}.",
        *(result.faults or ["Every acknowledged write is there, and git fsck and lint are clean."]),
    ]
    show(result, as_json, lines)
    raise typer.Exit(0 if result.ok else 1)


@app.command()
def fleet(
    memories: Annotated[int, typer.Option(min=6)] = 50,
    workers: Annotated[int, typer.Option(min=1)] = 2,
    ray: Annotated[bool, typer.Option(help="On a local Ray cluster, else on local processes.")] = True,
    as_json: AsJson = False,
) -> None:
    """Dream a fleet while killing its workers, and check that each memory's Dream lands exactly once."""
    from stress.fleet import stress_fleet

    with _scratch() as folder, progress_bar() as progress:
        result = stress_fleet(folder, memories, workers, ray=ray, progress=progress)
    lines = [
        f"{result.once} of {memories} memories have exactly one Dream, after {result.attempts} attempts.",
        f"Killed: {'; '.join(result.kills)}. The fleet took {result.seconds:.0f} s.",
        *result.faults,
    ]
    show(result, as_json, lines)
    raise typer.Exit(0 if result.ok else 1)


if __name__ == "__main__":
    app()
