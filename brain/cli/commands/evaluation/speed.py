"""The `brain eval` commands that measure speed."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from brain.cli.commands.evaluation.options import Seed, Workspace
from brain.cli.output import AsJson, progress_bar, show
from brain.cli.workspace import require_whole
from brain.errors import UsageError
from evals.tables import table

app = typer.Typer(add_completion=False)


@app.command()
def speed(
    turns: Annotated[int, typer.Option(min=1000, metavar="N", help="The larger memory's size.")] = 200_000,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Time warm and cold search against Whoosh and Python's start, and in a memory a tenth the size.

    Example: brain eval speed --turns 20000
    """
    from evals.speed.search import measure

    with progress_bar() as progress:
        report = measure(turns, seed, progress)
    figures = asdict(report)
    rows = figures.pop("rows")
    columns = (f"{name:22}" + "".join(f"{row[name]!s:>10}" for row in rows) for name in rows[0])
    show(report, as_json, (*columns, "", *(f"{name}: {value}" for name, value in figures.items())))


@app.command()
def cold(
    ctx: typer.Context,
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="A memory, which is reindexed. Default: an invented one."),
    ] = None,
    question: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="What to ask that memory. Can be repeated.")
    ] = None,
    runs: Annotated[int, typer.Option(min=1, metavar="N", help="How often each command is timed.")] = 21,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Time a cold `search`, `context` and the frequent hooks, against `import typer, tantivy`.

    Example: brain eval cold --runs 9
    """
    from evals.speed.cold_start import measure

    if folder and not question:
        raise UsageError("Give at least one --question that this memory can answer.")
    if folder:
        require_whole(ctx, folder)
    with progress_bar() as progress:
        rows = measure(folder, question or (), runs, seed, progress)
    show(rows, as_json, table(rows))


@app.command()
def scale(
    sessions: Annotated[int, typer.Option(min=10, metavar="N", help="The larger memory's size.")] = 10_000,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Time import and a nightly Dream in a large memory, against one a tenth of its size.

    Example: brain eval scale --sessions 1000
    """
    from evals.speed.scale import measure

    with progress_bar() as progress:
        report = measure(sessions, seed, progress)
    ratios = f"Ten times the sessions: import {report.import_ratio}x, nightly Dream {report.nightly_ratio}x."
    show(report, as_json, (*table(report.rows), ratios))


@app.command("import")
def importing(
    logs: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="A folder of .jsonl logs. Default: a generated export."),
    ] = None,
    megabytes: Annotated[
        float | None,
        typer.Option(min=0.1, metavar="MB", help="The larger file's size. Default: 1000, or 100 if growing."),
    ] = None,
    times: Annotated[float, typer.Option(min=1, metavar="X", help="How much larger than the smaller.")] = 10,
    growing: Annotated[
        bool, typer.Option("--growing", help="Time captures of a generated log that grows.")
    ] = False,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Time `brain import` on a generated ChatGPT export, against a smaller one.

    Given logs, time their import and the first search against only parsing them, then X copies of them.

    Example: brain eval import --megabytes 100
    Example: brain eval import ~/.claude/projects --times 1
    Example: brain eval import --growing --times 100
    """
    from evals.speed import growing as growing_logs
    from evals.speed import real_logs
    from evals.speed.importing import measure

    if growing and logs:
        raise UsageError("--growing generates its logs. Leave out DIR.")
    if growing:
        with progress_bar() as progress:
            growth = growing_logs.measure(megabytes or 100, times, seed, progress)
        ratio = f"{growth.size_ratio}x the log: {growth.capture_ratio}x the time of a capture."
        show(growth, as_json, (*table(growth.rows), ratio))
        return
    if logs:
        with progress_bar() as progress:
            rows = real_logs.measure(logs, round(times), progress)
        show(rows, as_json, table(rows))
        return
    with progress_bar() as progress:
        report = measure(megabytes or 1000, times, seed, progress)
    ratio = f"{report.size_ratio}x the export: {report.time_ratio}x the time."
    show(report, as_json, (*table(report.rows), ratio))


@app.command()
def access(
    sessions: Annotated[int, typer.Option(min=10, metavar="N", help="The memory's size.")] = 10_000,
    runs: Annotated[int, typer.Option(min=1, metavar="N", help="How often each command is timed.")] = 9,
    workspace: Workspace = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Time a working set, a recall over HTTP, the hooks and MCP's start, each against its baseline.

    Example: brain eval access --sessions 1000 --workspace kept
    """
    from evals.speed.access import measure

    with progress_bar() as progress:
        rows = measure(sessions, runs, workspace, seed, progress)
    show(rows, as_json, table(rows))


@app.command()
def datalog(
    size: Annotated[float, typer.Option(min=0.01, max=1.5, metavar="X", help="1 is full size.")] = 1,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Time the Datalog engine against clingo and SQLite, and a cold query on a memory.

    Example: brain eval datalog --size 0.1
    """
    from evals.speed import cold_start
    from evals.speed.datalog import measure

    with progress_bar() as progress:
        report = measure(size, seed, progress)
        cold = cold_start.measure_query(int(100_000 * size), seed)
    tables = {"batch": report.batch, "updates": report.updates, "reads": report.reads, "cold": cold}
    show(tables, as_json, (line for rows in tables.values() for line in (*table(rows), "")))
