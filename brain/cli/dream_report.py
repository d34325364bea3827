"""What Dream's commands share."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import typer

from brain.cli.locating import open_workspace
from brain.cli.output import progress_bar, show, warn
from brain.formats.scope import Audience
from brain.progress import Progress
from brain.results import DreamResult
from brain.store.git import Git
from brain.text.words import counted
from dream.fleet.messages import FleetResult


@contextlib.contextmanager
def repository(ctx: typer.Context, projects: Sequence[str]) -> Iterator[tuple[Git, Progress]]:
    from dream.privacy import hide_private_errors

    with (
        open_workspace(ctx) as workspace,
        Git(workspace.root) as git,
        progress_bar() as progress,
        hide_private_errors(git, workspace.audience, projects),
    ):
        yield git, progress


@contextlib.contextmanager
def staging(ctx: typer.Context) -> Iterator[tuple[Git, Progress, Audience | None]]:
    """With the agent in whose shell this runs, if any. Raises if the open stage is not for it to see."""
    from dream import own_agent

    with open_workspace(ctx) as workspace, Git(workspace.root) as git, progress_bar() as progress:
        caller, stage = workspace.audience, own_agent.current_stage(git)
        if not (stage and Path.cwd().resolve().is_relative_to(stage.folder.resolve())):
            own_agent.require_access(git, caller)
        elif caller:
            # An agent that has moved into the stage works for the stage's project.
            caller = stage.audience
        yield git, progress, caller


def show_result(result: DreamResult, as_json: bool) -> None:
    warn(*(f"warning: {each}" for each in result.warnings))
    warn(*(f"left out: {each}" for each in result.left_out))
    warn(
        *(f"set aside: {each.session}: {each.reason} `--retry` tries it again." for each in result.set_aside)
    )
    if result.stopped:
        warn(f"brain: stopped: {result.stopped} The next run goes on from here.")
    ok = not (result.stopped or result.set_aside)
    show({"ok": ok, "findings": (), **asdict(result)}, as_json, _lines(result))


def show_fleet(result: FleetResult, as_json: bool) -> None:
    show(result, as_json, _fleet_lines(result))


def _fleet_lines(result: FleetResult) -> Iterator[str]:
    for each in result.memories:
        parts = [
            each.commits and f"{counted(each.sessions, 'session')}, {counted(each.added, 'new claim')}.",
            each.left_out and f"{counted(each.left_out, 'finding')} left out.",
            each.waiting and f"{each.waiting:,} still waiting.",
            each.attempts > 1 and f"{each.attempts} attempts.",
            each.reason,
        ]
        yield "  ".join(
            (f"{each.status:9}", each.memory, " ".join(str(part) for part in parts if part))
        ).rstrip()
    counts = Counter(each.status for each in result.memories)
    tally = ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))
    spent = f" Spent {result.tokens:,} tokens in {counted(result.steps, 'step')}." if result.steps else ""
    yield f"{tally}.{spent}"


def _lines(result: DreamResult) -> Iterator[str]:
    if result.imported:
        yield f"Imported {counted(result.imported, 'new or grown session')} from your sources."
    if result.diff:
        yield result.diff
    if result.commit or result.diff:
        claims = f"{counted(result.added, 'new claim')}, {result.closed:,} closed"
        verb = "Dreamt" if result.commit else "Would dream"
        yield f"{verb} {counted(result.sessions, 'session')}: {claims}, {counted(len(result.pages), 'page')}."
    else:
        yield "Nothing changed."
    if result.steps:
        yield f"Spent {result.tokens:,} tokens in {counted(result.steps, 'step')}. Trace: {result.trace}"
    if result.commit:
        yield "Start at knowledge/index.md. `brain diff` shows the change, and `brain undo` takes it back."
    if result.waiting and not result.diff:
        yield f"{counted(result.waiting, 'session')} still waiting."
