"""The `publish` command."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from brain.cli.output import AsJson, has_terminal, say, show, warn
from brain.cli.workspace import open_workspace
from brain.operations import Operations
from brain.progress import silent
from brain.results import Published
from brain.text.words import counted

app = typer.Typer()


@app.command()
def publish(
    ctx: typer.Context,
    project: Annotated[str, typer.Option(metavar="NAME", help="The project's name or folder.")],
    into: Annotated[Path, typer.Option(metavar="DIR", help="The checkout to write into.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Also replace published text that a person has edited.")
    ] = False,
    include: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Also publish this held claim. Repeat for more.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a project's knowledge into its repository, for teammates and their agents.

    It shows the changes to AGENTS.md, the linked pages and the skills, and asks. It commits nothing.

    Example: brain publish --project . --into .
    """
    asks = not yes and has_terminal()

    def confirm(plan: Published) -> bool:
        (warn if as_json else say)(*_plan_lines(plan))
        return typer.confirm(f"Change {_files(plan)} in {plan.folder}?", err=True)

    with open_workspace(ctx, silent if asks else None) as workspace:
        result = Operations(workspace).publish(
            project,
            into,
            dry_run=not (yes or asks),
            overwrite=overwrite,
            include=include or (),
            confirm=confirm if asks else None,
        )
    if result.written:
        outcome = f"Changed {_files(result)} in {result.folder}. Review and commit them there."
    elif result.diff:
        outcome = "Nothing was written." + ("" if asks else " To write these changes, add --yes.")
    elif result.statements:
        outcome = f"{result.folder} is up to date."
    elif result.held:
        outcome = "Nothing was written."
    else:
        outcome = (
            f"There is nothing to publish for {result.project}. A Dream with a model writes such claims."
        )
    show(result, as_json, [*([] if asks and result.diff else _plan_lines(result)), outcome])


def _files(result: Published) -> str:
    return counted(len(result.changed) + len(result.deleted), "file")


def _plan_lines(plan: Published) -> Iterator[str]:
    yield from plan.diff.splitlines()
    if reasons := Counter(plan.left_out.values()):
        counts = ", ".join(f"{reason} {count}" for reason, count in reasons.most_common())
        yield f"Left out {counted(len(plan.left_out), 'claim')} ({counts}). --json lists them."
    if plan.held:
        yield "Held back, as they may be personal or another project's. To publish one, add --include ID:"
        yield from (f"  {claim_id}  {text}" for claim_id, text in plan.held.items())
    yield from (f"note: {note}" for note in plan.notes)
