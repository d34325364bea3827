"""The `brain eval` commands that measure the accuracy of one part of Brain."""

from pathlib import Path
from typing import Annotated

import typer

from brain.cli.commands.evaluation.options import Seed, Workspace
from brain.cli.output import AsJson, progress_bar, show
from evals.tables import table

app = typer.Typer(add_completion=False)

Memora = Annotated[
    Path, typer.Argument(exists=True, file_okay=False, help="Memora's folder, or a persona's.")
]


@app.command()
def grounding(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="LoCoMo's JSON file.")],
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Count the true claims that grounding accepts, and the falsified ones that it refuses.

    Example: brain eval grounding locomo10.json
    """
    from evals.quality.grounding import measure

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
def retrieval(
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="LoCoMo or LongMemEval: .json or .json.gz.")
    ],
    modes: Annotated[
        list[str] | None, typer.Option("--mode", metavar="MODE", help="lexical (the default) or hybrid.")
    ] = None,
    without: Annotated[
        list[str] | None, typer.Option(metavar="SIGNAL", help="Leave a ranking signal out.")
    ] = None,
    ablate: Annotated[bool, typer.Option("--ablate", help="Also leave out each signal in turn.")] = False,
    baselines: Annotated[
        list[str] | None,
        typer.Option("--baseline", metavar="NAME", help="bm25, whoosh or none. By default, both."),
    ] = None,
    dream: Annotated[bool, typer.Option("--dream", help="Dream offline before asking.")] = False,
    budget: Annotated[
        int, typer.Option(min=0, metavar="TOKENS", help="The size of LoCoMo's contexts; 0 skips them.")
    ] = 2700,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the first N memories.")] = None,
    workspace: Workspace = None,
    as_json: AsJson = False,
) -> None:
    """Measure how much of each question's evidence is found, against plain BM25 and Whoosh.

    Example: brain eval retrieval locomo10.json --mode lexical --mode hybrid
    Example: brain eval retrieval longmemeval_s.json --ablate --baseline none --workspace kept
    """
    from evals.quality.retrieval import Plan, lines, measure

    plan = Plan(
        modes=modes or ("lexical",),
        without=without or (),
        ablate=ablate,
        baselines=baselines or ("bm25", "whoosh"),
        dream=dream,
        budget=budget,
        limit=limit,
        workspace=workspace,
    )
    with progress_bar() as progress:
        report = measure(file, plan, progress)
    show(report, as_json, lines(report))


@app.command()
def admission(folder: Memora, as_json: AsJson = False) -> None:
    """Compare the turns that the offline engine keeps with those that Memora marks.

    Example: brain eval admission memora
    """
    from evals.quality.offline_engine import measure_admission

    rows = measure_admission(folder)
    show(rows, as_json, table(rows))


@app.command()
def closing(folder: Memora, as_json: AsJson = False) -> None:
    """Compare the claims that the offline engine closes with the preferences that Memora outdates.

    Example: brain eval closing memora
    """
    from evals.quality.offline_engine import measure_closing

    rows = measure_closing(folder)
    show(rows, as_json, table(rows))


@app.command()
def redaction(
    real: Annotated[
        list[Path] | None, typer.Argument(exists=True, metavar="[PATH]...", help="Real text without secrets.")
    ] = None,
    samples: Annotated[int, typer.Option(min=1, metavar="N", help="How many of each kind.")] = 500,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Count the made-up secrets that an import removes, and the harmless texts that it changes.

    Example: brain eval redaction --samples 100 notes
    """
    from evals.quality.redaction import measure

    with progress_bar() as progress:
        report = measure(samples, seed, real or (), progress)
    show(report, as_json, ("Removed:", *table(report.removed), "", "Changed:", *table(report.changed)))


@app.command()
def investigate(
    retractions: Annotated[
        int, typer.Option(min=1, metavar="N", help="The total number of retractions.")
    ] = 1000,
    seed: Seed = 0,
    jobs: Annotated[int, typer.Option(min=1, metavar="N", help="Investigations to run at once.")] = 2,
    as_json: AsJson = False,
) -> None:
    """Retract observations, and count stale conclusions returned and valid ones lost, against BM25.

    Example: brain eval investigate --retractions 100
    """
    from evals.investigation.runner import measure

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


@app.command()
def outdated(
    claims: Annotated[int, typer.Option(min=16, max=3000, metavar="N", help="How many claims.")] = 640,
    files: Annotated[int, typer.Option(min=1, metavar="N", help="Files that no claim is about.")] = 1000,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Count the claims that are marked as a generated repository changes, and measure the cost of checking.

    Example: brain eval outdated --claims 160
    """
    from evals.quality.outdated import measure

    report = measure(claims, files, seed)
    shares = f"Marked: {report.removed_marked:.1%} of claims about removed things"
    lines = (*table(report.fates), "", *table(report.costs), "")
    show(report, as_json, (*lines, f"{shares}, and {report.others_marked:.1%} of the others."))
