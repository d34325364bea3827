"""`brain eval coding`. It reads the user's memory, and changes nothing in it."""

from pathlib import Path
from typing import Annotated

import typer

from brain.cli.evaluation.options import Seed
from brain.cli.locating import require_named, require_whole
from brain.cli.output import AsJson, progress_bar, show
from brain.errors import UsageError

app = typer.Typer(add_completion=False)


@app.command()
def coding(
    ctx: typer.Context,
    path: Annotated[Path, typer.Argument(metavar="LABELS", help="A labels.json, or the folder that has it.")],
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the task for a blind judge to a new file.")
    ] = None,
    verdicts: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, metavar="FILE", help="Add the figures from its verdicts."),
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Measure a memory of a coding history against labels: what it kept, let go and finds.

    Example: brain eval coding labels.json
    Example: brain eval coding labels.json --export judge/TASK.md
    Example: brain eval coding labels.json --verdicts judge/verdicts.jsonl
    """
    from brain.memory import Memory
    from evals.coding.contents import Contents
    from evals.coding.judging import Task
    from evals.coding.labels import read_labels
    from evals.coding.measuring import lines, measure, prepare_search
    from evals.scratch import fail_on_warning

    require_whole(ctx)
    labels, root = read_labels(path), require_named(ctx.find_root().obj)
    if export and export.exists():
        raise UsageError(f"{export} already exists. Give --export the name of a new file.")
    if export and export.resolve().is_relative_to(root.resolve()):
        raise UsageError(
            f"{export} is inside the memory, which must not hold its labels. Name another place."
        )
    with progress_bar() as progress, Memory.open(root, progress=progress, warn=fail_on_warning) as memory:
        contents = Contents(memory, labels)
        task = Task(labels, contents, seed)
        judged = task.score(verdicts) if verdicts else None
        mode = prepare_search(memory)
        report = measure(memory, labels, contents, mode, judged, progress)
        if export:
            export.parent.mkdir(parents=True, exist_ok=True)
            export.write_text(task.text(memory, mode), encoding="utf-8", errors="replace")
    show(report, as_json, [*lines(report), *([f"The judge's task is in {export}."] if export else [])])
