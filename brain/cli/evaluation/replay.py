"""`brain eval replay`. It reads the user's memory, and changes nothing in it."""

from pathlib import Path
from typing import Annotated

import typer

from brain.cli.locating import open_workspace, require_whole
from brain.cli.output import AsJson, progress_bar, show
from brain.errors import UsageError

app = typer.Typer(add_completion=False)


@app.command()
def replay(
    ctx: typer.Context,
    questions: Annotated[
        Path | None, typer.Argument(exists=True, dir_okay=False, help="TOML: one table a question.")
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="COMMIT", help="Compare with this, not with the wiki withheld.")
    ] = None,
    commit: Annotated[str, typer.Option("--commit", metavar="COMMIT", help="The state to ask.")] = "HEAD",
    engine: Annotated[
        str, typer.Option(metavar="NAME", help="offline scores the packet; anthropic or openai, an answer.")
    ] = "offline",
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model that answers.")] = None,
    budget: Annotated[int, typer.Option(min=1, metavar="TOKENS", help="The size of a packet.")] = 2000,
    tolerate: Annotated[int, typer.Option(min=0, metavar="N", help="How many questions may do worse.")] = 0,
    trend: Annotated[
        Path | None, typer.Option(dir_okay=False, metavar="FILE", help="Keep the trend in this file.")
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print only if there is a regression.")] = False,
    trial: Annotated[
        bool, typer.Option("--trial", help="Instead, compare the arms of the start hook's trial.")
    ] = False,
    logs: Annotated[
        list[Path] | None,
        typer.Option(exists=True, file_okay=False, metavar="DIR", help="With --trial: a host's own logs."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Put your own questions to your memory, with and without the wiki or at two commits.

    Example: brain eval replay questions.toml
    Example: brain eval replay questions.toml --against HEAD~1
    Example: brain eval replay --trial
    """
    if trial == (questions is not None):
        raise UsageError("Give either a file of questions or --trial.")
    if logs and not trial:
        raise UsageError("--logs goes with --trial.")
    require_whole(ctx)
    with open_workspace(ctx) as workspace:
        if questions is None:
            from evals.replaying import trial as trials

            with progress_bar() as progress:
                report = trials.compare(workspace, logs or (), progress)
            show(report, as_json, trials.lines(report))
            return
    from evals.replaying import replay as replaying

    plan = replaying.Plan(
        commit=commit,
        against=against,
        engine=engine,
        model=model,
        budget=budget,
        tolerate=tolerate,
        trend=trend,
    )
    with progress_bar() as progress:
        result = replaying.replay(workspace.root, questions, plan, progress)
    if as_json or not (quiet and result.ok):
        show(result, as_json, replaying.lines(result))
    if not result.ok:
        raise typer.Exit(1)
