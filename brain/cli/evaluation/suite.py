"""`brain eval suite`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from brain.cli.evaluation.options import Seed, Workspace
from brain.cli.output import AsJson, progress_bar, show

app = typer.Typer(add_completion=False)


@app.command()
def suite(
    out: Annotated[
        Path, typer.Option(file_okay=False, metavar="DIR", help="Where report.html and report.json go.")
    ] = Path("brain-evals"),
    data: Annotated[
        Path | None,
        typer.Option(
            exists=True, file_okay=False, metavar="DIR", help="Also run the public sets found here."
        ),
    ] = None,
    small: Annotated[bool, typer.Option("--small", help="Only enough to show that it all runs.")] = False,
    seed: Seed = 0,
    workspace: Workspace = None,
    as_json: AsJson = False,
) -> None:
    """Run the ablation and the investigations without a model, and write one report.

    Example: brain eval suite --small
    Example: brain eval suite --data data --out report
    """
    from evals.studies.reporting import lines
    from evals.studies.suite import measure

    with progress_bar() as progress:
        out.mkdir(parents=True, exist_ok=True)
        result = measure(small=small, seed=seed, public=data, workspace=workspace, progress=progress)
        (out / "report.html").write_text(result.page(), encoding="utf-8", errors="replace")
        (out / "report.json").write_text(json.dumps(asdict(result), indent=1) + "\n", encoding="utf-8")
    counts = result.counts
    text = (
        *(line for study in result.studies for line in (*lines(study), "")),
        counts.about,
        *(f"{name}: {found['stale']} stale, {found['lost']} lost" for name, found in counts.systems.items()),
        f"The report is {out / 'report.html'}.",
    )
    show(result, as_json, text)
