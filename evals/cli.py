"""`brain eval`. None of these commands changes the user's memory."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from brain.cli.output import AsJson, progress_bar, show
from evals.commands import exchange, investigate, personas, replay, studies, suite, tune

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_help_panel="Inspect")
for module in (suite, studies, exchange, personas, investigate, replay, tune):
    app.add_typer(module.app)

Memora = Annotated[
    Path, typer.Argument(exists=True, file_okay=False, help="Memora's folder, or a persona's.")
]
Workspace = Annotated[
    Path | None, typer.Option(file_okay=False, metavar="DIR", help="Keep the memories here for the next run.")
]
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
    """Measure how much of each question's evidence is found, beside plain BM25 and Whoosh."""
    from evals.retrieval import Plan, lines, measure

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
    """Compare the turns that the offline engine keeps with those that Memora marks."""
    from evals.admission import measure

    rows = measure(folder)
    show(rows, as_json, table(rows))


@app.command()
def closing(folder: Memora, as_json: AsJson = False) -> None:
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


@app.command()
def datalog(
    size: Annotated[float, typer.Option(min=0.01, max=1.5, metavar="X", help="1 is full size.")] = 1,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Time the Datalog engine beside clingo and SQLite, and a cold query on a memory."""
    from evals import cold_query
    from evals.datalog import measure

    with progress_bar() as progress:
        report = measure(size, seed, progress)
        cold = cold_query.measure(int(100_000 * size), seed)
    tables = {"batch": report.batch, "updates": report.updates, "reads": report.reads, "cold": cold}
    show(tables, as_json, (line for rows in tables.values() for line in (*table(rows), "")))


@app.command()
def speed(
    turns: Annotated[int, typer.Option(min=1000, metavar="N", help="The larger memory's size.")] = 200_000,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Time warm and cold search beside Whoosh and Python's start, and in a memory a tenth the size."""
    from evals.speed import measure

    with progress_bar() as progress:
        report = measure(turns, seed, progress)
    figures = asdict(report)
    rows = figures.pop("rows")
    columns = (f"{name:22}" + "".join(f"{row[name]!s:>10}" for row in rows) for name in rows[0])
    show(report, as_json, (*columns, "", *(f"{name}: {value}" for name, value in figures.items())))


@app.command()
def access(
    sessions: Annotated[int, typer.Option(min=10, metavar="N", help="The memory's size.")] = 10_000,
    runs: Annotated[int, typer.Option(min=1, metavar="N", help="How often each command is timed.")] = 9,
    workspace: Workspace = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Time a working set, a recall over HTTP, the hooks and MCP's start, each beside its baseline."""
    from evals.access import measure

    with progress_bar() as progress:
        rows = measure(sessions, runs, workspace, seed, progress)
    show(rows, as_json, table(rows))


@app.command("import")
def importing(
    megabytes: Annotated[float, typer.Option(min=0.1, metavar="MB", help="The larger export's size.")] = 1000,
    times: Annotated[float, typer.Option(min=1, metavar="X", help="How much larger than the smaller.")] = 10,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Time `brain import` on a generated ChatGPT export, beside a smaller one."""
    from evals.importing import measure

    with progress_bar() as progress:
        report = measure(megabytes, times, seed, progress)
    ratio = f"{report.size_ratio}x the export: {report.time_ratio}x the time."
    show(report, as_json, (*table(report.rows), ratio))


@app.command()
def redaction(
    real: Annotated[
        list[Path] | None, typer.Argument(exists=True, metavar="[PATH]...", help="Real text without secrets.")
    ] = None,
    samples: Annotated[int, typer.Option(min=1, metavar="N", help="How many of each kind.")] = 500,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Count the made-up secrets that an import removes, and the harmless texts that it changes."""
    from evals.redaction import measure

    with progress_bar() as progress:
        report = measure(samples, seed, real or (), progress)
    show(report, as_json, ("Removed:", *table(report.removed), "", "Changed:", *table(report.changed)))
