"""`brain eval tune`, which writes only to its output folder."""

from pathlib import Path
from typing import Annotated

import typer

from brain.cli.commands.evaluation.options import Seed, Workspace
from brain.cli.output import AsJson, progress_bar, show
from brain.errors import UsageError

app = typer.Typer(add_completion=False)


@app.command()
def tune(
    data: Annotated[str, typer.Argument(help="A data set's file. For a text, also `personas`.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, for the trials and the winner.")],
    target: Annotated[
        str, typer.Option(metavar="WHAT", help="ranking; or a text: ask (its prompt) or dream (the skill).")
    ] = "ranking",
    guards: Annotated[
        list[str] | None,
        typer.Option("--guard", metavar="DATA", help="A winner must not score lower on this."),
    ] = None,
    trials: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="The maximum. Default: 150 for ranking, 5 for a text."),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=2, metavar="N", help="Only the first N memories of each data set.")
    ] = None,
    modes: Annotated[
        list[str] | None,
        typer.Option("--mode", metavar="MODE", help="Ranking: lexical or hybrid. A second one is a guard."),
    ] = None,
    max_seconds: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Ranking: stop searching after N seconds.")
    ] = None,
    dream: Annotated[bool, typer.Option("--dream", help="Ranking: dream offline before asking.")] = False,
    engine: Annotated[str | None, typer.Option(metavar="NAME", help="A text: anthropic or openai.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="A text: the model.")] = None,
    sample: Annotated[
        int | None, typer.Option(min=2, metavar="N", help="A text: at most N questions of each data set.")
    ] = None,
    max_tokens: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="A text: the cap. Default: budget.run_tokens.")
    ] = None,
    workspace: Workspace = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Try changes to ranking, a prompt or the skill, and keep only what also wins on held-back memories.

    Example: brain eval tune locomo10.json --guard longmemeval_s.json --out run1
    Example: brain eval tune personas --target ask --engine anthropic --sample 60 --out run2
    """
    from evals.tuning.contest import lines

    if target == "ranking" and (engine or model or sample or max_tokens):
        raise UsageError("--engine, --model, --sample and --max-tokens go with --target ask or dream.")
    if target != "ranking" and (modes or dream or max_seconds):
        raise UsageError("--mode, --max-seconds and --dream go with --target ranking.")
    with progress_bar() as progress:
        if target == "ranking":
            from evals.tuning import ranking

            ranking_plan = ranking.Plan(
                out=out,
                guards=[Path(guard) for guard in guards or ()],
                modes=modes or ("lexical",),
                trials=trials or 150,
                seconds=max_seconds,
                dream=dream,
                limit=limit,
                workspace=workspace,
                seed=seed,
            )
            outcome = ranking.tune(Path(data), ranking_plan, progress)
        else:
            from evals.tuning import prompts

            prompt_plan = prompts.Plan(
                out=out,
                target=target,
                guards=guards or (),
                engine=engine,
                model=model,
                trials=trials or 5,
                limit=limit,
                sample=sample,
                tokens=max_tokens,
                workspace=workspace,
                seed=seed,
            )
            outcome = prompts.tune(data, prompt_plan, progress)
    show(outcome, as_json, lines(outcome))
