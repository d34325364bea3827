"""`brain eval`. None of these commands touches the user's memory."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from brain.cli.output import AsJson, progress_bar, show

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_help_panel="Inspect")

Seed = Annotated[int, typer.Option(metavar="N", help="Seeds whatever is generated.")]


@app.callback()
def _eval() -> None:
    """Measure Brain on public and generated data."""


def table(rows: Sequence[Any]) -> Iterator[str]:
    """Dataclasses of one kind, in aligned columns."""
    cells = (
        [list(asdict(rows[0])), *([str(value) for value in asdict(row).values()] for row in rows)]
        if rows
        else []
    )
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for line in cells:
        yield "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()


@app.command()
def grounding(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="LoCoMo's JSON file.")],
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Count the true claims that grounding accepts, and the falsified ones that it refuses."""
    from evals.grounding import measure

    report = measure(file, seed)
    groups = {
        "accepted": (report.accepted, report.accepted_with_pronoun, report.accepted_denials),
        "refused": report.refused,
    }
    lines = (
        f"{verdict:8}  {count.kind:40}  {count.hits:5} of {count.total:5}  {count.rate or 0:6.1%}"
        for verdict, counts in groups.items()
        for count in counts
    )
    show(report, as_json, lines)


@app.command()
def admission(
    folder: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, help="Memora's folder, or a persona's.")
    ],
    as_json: AsJson = False,
) -> None:
    """Compare the turns that the offline engine keeps with those that Memora marks."""
    from evals.admission import measure

    rows = measure(folder)
    show(rows, as_json, table(rows))


@app.command()
def closing(
    folder: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, help="Memora's folder, or a persona's.")
    ],
    as_json: AsJson = False,
) -> None:
    """Compare the claims that the offline engine closes with the preferences that Memora outdates."""
    from evals.closing import measure

    rows = measure(folder)
    show(rows, as_json, table(rows))


@app.command()
def scale(
    sessions: Annotated[int, typer.Option(min=10, metavar="N", help="The larger memory's size.")] = 10_000,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Time import and a nightly Dream in a large memory, beside one a tenth of its size."""
    from evals.scale import measure

    with progress_bar() as progress:
        report = measure(sessions, seed, progress)
    ratios = f"Ten times the sessions: import {report.import_ratio}x, nightly Dream {report.nightly_ratio}x."
    show(report, as_json, (*table(report.rows), ratios))
