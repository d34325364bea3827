"""The commands that follow `--export`: answers in, a judge's packet out, verdicts in, and the report."""

from pathlib import Path
from typing import Annotated

import typer

from brain.cli.evaluation.studies import Html, Price, parse_prices, show_study
from brain.cli.output import AsJson, show

app = typer.Typer(add_completion=False)

Study = Annotated[Path, typer.Argument(exists=True, file_okay=False, help="The folder given as --study.")]
Lines = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="JSON Lines.")]


@app.command()
def answers(
    study: Study,
    arm: Annotated[str, typer.Argument(help="Whose folder the reader had.")],
    file: Lines,
    reader: Annotated[str, typer.Option(metavar="NAME", help="Who answered, for the report.")],
    run: Annotated[int, typer.Option(min=1, metavar="N", help="Which run this is.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Import a reader's answers to exported questions.

    Example: brain eval answers study wiki readers/wiki/answers.jsonl --reader "my agent"
    """
    from evals.studies.exchange import Exchange

    moved = Exchange(study).import_answers(arm, file, reader, run)
    show(moved, as_json, [f"Answers imported: {moved.count}. Still missing in this arm: {moved.missing}."])


@app.command()
def judging(
    study: Study, folder: Annotated[Path, typer.Argument(help="A new folder.")], as_json: AsJson = False
) -> None:
    """Export the answers for a judge, shuffled and without their arms.

    Example: brain eval judging study judge
    """
    from evals.studies.exchange import Exchange

    moved = Exchange(study).export_judging(folder)
    show(moved, as_json, [f"Items to judge in {folder}: {moved.count}."])


@app.command()
def verdicts(
    study: Study,
    file: Lines,
    judge: Annotated[str, typer.Option(metavar="NAME", help="Who judged, for the report.")],
    as_json: AsJson = False,
) -> None:
    """Import a judge's verdicts.

    Example: brain eval verdicts study judge/verdicts.jsonl --judge "my agent"
    """
    from evals.studies.exchange import Exchange

    moved = Exchange(study).import_verdicts(file, judge)
    show(moved, as_json, [f"Verdicts imported: {moved.count}. Still missing: {moved.missing}."])


@app.command()
def report(study: Study, price: Price = None, html: Html = None, as_json: AsJson = False) -> None:
    """Score the answers and verdicts that were imported.

    Example: brain eval report study --html report.html
    """
    from evals.studies.exchange import Exchange

    result = Exchange(study).report(parse_prices(price))
    show_study(result, html, as_json)
