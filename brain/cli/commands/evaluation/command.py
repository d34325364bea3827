"""The `brain eval` command group. None of its commands changes the content of the user's memory."""

import typer

from brain.cli.commands.evaluation import own_memory, quality, speed, studies, tune

app = typer.Typer(name="eval", add_completion=False, no_args_is_help=True)
for module in (studies, own_memory, tune, quality, speed):
    app.add_typer(module.app)


@app.callback()
def _eval() -> None:
    """Measure Brain on public and generated data.

    Example: brain eval suite --small --out report
    Example: brain eval retrieval locomo10.json
    Example: brain eval replay questions.toml
    """
