"""The commands that write out histories, for use outside a study."""

import json
from pathlib import Path
from typing import Annotated

import typer

from brain.cli.evaluation.options import Data, Seed
from brain.cli.output import AsJson, progress_bar, say, show

app = typer.Typer(add_completion=False)


@app.command()
def personas(
    folder: Annotated[Path, typer.Argument(file_okay=False, help="A new or empty folder.")],
    seed: Seed = 0,
    count: Annotated[int, typer.Option("--personas", min=1, metavar="N", help="How many people.")] = 44,
    questions: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many in all; by default 640 to 44 personas.")
    ] = None,
    fill: Annotated[bool, typer.Option("--fill", help="Also import and dream a memory for each.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write invented people's sessions, and questions whose evidence is known.

    Example: brain eval personas out --personas 4 --fill
    """
    from evals.personas.writing import write_personas

    with progress_bar() as progress:
        written = write_personas(
            folder, seed, count, questions or count * 640 // 44, fill=fill, progress=progress
        )
    lines = (
        f"Wrote {written.personas} invented personas to {written.folder}: {written.sessions} sessions, "
        f"{written.turns} turns and {written.questions} questions, from seed {seed}.",
        *(f"{number:5}  {kind}" for kind, number in written.kinds.items()),
        *(f"{name}  {path}" for name, path in written.memories.items()),
    )
    show(written, as_json, lines)


@app.command()
def history(data: Data, case: Annotated[str, typer.Argument(help="Its id.")], seed: Seed = 0) -> None:
    """Print one history as JSON Lines, without labels, to import and dream in your own way.

    Example: brain eval history locomo10.json conv-26 > history.jsonl
    """
    from evals.datasets.loading import load_named, select

    chosen = select(load_named(data, seed), cases=[case])
    say(*map(json.dumps, chosen.cases[0].sessions))
