"""`brain eval`. None of these commands changes the user's memory."""

import typer

from brain.cli.evaluation import coding, exchange, histories, quality, replay, speed, studies, suite, tune

app = typer.Typer(add_completion=False, no_args_is_help=True)
for module in (suite, studies, exchange, histories, coding, replay, tune, quality, speed):
    app.add_typer(module.app)


@app.callback()
def _eval() -> None:
    """Measure Brain on public and generated data.

    Example: brain eval suite --small --out report
    Example: brain eval retrieval locomo10.json
    Example: brain eval replay questions.toml
    """
