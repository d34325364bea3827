"""`brain eval investigate`."""

from typing import Annotated

import typer

from brain.cli.output import AsJson, progress_bar, show

app = typer.Typer(add_completion=False)


@app.command()
def investigate(
    retractions: Annotated[int, typer.Option(min=1, metavar="N", help="How many to make in all.")] = 1000,
    seed: Annotated[int, typer.Option(metavar="N", help="Seeds the investigations.")] = 0,
    jobs: Annotated[int, typer.Option(min=1, metavar="N", help="Investigations to run at once.")] = 2,
    as_json: AsJson = False,
) -> None:
    """Overturn observations, and count stale conclusions served and valid ones lost, beside BM25."""
    from evals.investigation import measure

    with progress_bar() as progress:
        report = measure(retractions, seed, progress, jobs=jobs)
    channels = {f"  {name}": score for name, score in report.channels.items()}
    rows = {"Brain": report.brain, **channels, "Retrieval alone": report.retrieval}
    lines = (
        f"{report.brain.retractions} retractions, seed {seed}, judged by {report.judge}. "
        f"Conclusions fell {report.fallen} times and were restored {report.restored} times.",
        f"{'':16}{'stale':>8}{'lost':>8}{'valid':>8}",
        *(f"{name:16}{score.stale:8}{score.lost:8}{score.valid:8}" for name, score in rows.items()),
        *report.examples,
    )
    show(report, as_json, lines)
