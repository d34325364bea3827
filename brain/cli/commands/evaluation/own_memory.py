"""`brain eval coding`, `replay` and `repeats`, which read the user's own memory without changing it."""

from pathlib import Path
from typing import Annotated

import typer

from brain.cli.commands.evaluation.options import Seed
from brain.cli.output import AsJson, progress_bar, show
from brain.cli.workspace import open_workspace, require_memory, require_whole
from brain.disk import absolute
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
        typer.Option(exists=True, dir_okay=False, metavar="FILE", help="Also score the judge's verdicts."),
    ] = None,
    published: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Measure what `brain publish` wrote there. --export is for a reader."
        ),
    ] = None,
    answers: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            metavar="FILE",
            help="That reader's answers. --export is then for the judge.",
        ),
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Measure a memory of a coding history against labels: what it kept, closed and finds.

    Example: brain eval coding labels.json
    Example: brain eval coding labels.json --export judge/TASK.md
    Example: brain eval coding labels.json --verdicts judge/verdicts.jsonl
    Example: brain eval coding labels.json --published shop --export reader/TASK.md
    """
    from brain.memory import Memory
    from evals.coding.judge import Task
    from evals.coding.labels import Contents, read_labels
    from evals.coding.report import lines, measure, prepare_search
    from evals.scratch import fail_on_warning

    if export and export.exists():
        raise UsageError(f"{export} already exists. Give --export the name of a new file.")
    if answers and not (published and export):
        raise UsageError("--answers needs --published and --export.")
    if published:
        from evals.coding.published import Trial

        trial = Trial(path, published)
        scores = trial.score(verdicts)
        if export and answers:
            trial.write_judges_task(export, answers)
        elif export:
            trial.write_readers_task(export)
        show(scores, as_json, [*scores.lines(), *([f"The task is in {export}."] if export else [])])
        return
    require_whole(ctx)
    labels, root = read_labels(path), require_memory(ctx.find_root().obj)
    if export and export.resolve().is_relative_to(root.resolve()):
        raise UsageError(f"{export} is inside the memory, which must not hold its labels. Name another path.")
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


@app.command()
def replay(
    ctx: typer.Context,
    questions: Annotated[
        Path | None, typer.Argument(exists=True, dir_okay=False, help="TOML: one table a question.")
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="COMMIT", help="Compare with this commit instead of no wiki.")
    ] = None,
    commit: Annotated[str, typer.Option("--commit", metavar="COMMIT", help="The commit to test.")] = "HEAD",
    engine: Annotated[
        str, typer.Option(metavar="NAME", help="offline scores the context; anthropic or openai, the answer.")
    ] = "offline",
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model that answers.")] = None,
    budget: Annotated[int, typer.Option(min=1, metavar="TOKENS", help="The size of a context.")] = 2000,
    tolerate: Annotated[int, typer.Option(min=0, metavar="N", help="How many questions may do worse.")] = 0,
    trend: Annotated[
        Path | None, typer.Option(dir_okay=False, metavar="FILE", help="Keep the trend in this file.")
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print only if there is a regression.")] = False,
    trial: Annotated[bool, typer.Option("--trial", help="Report on the start hook's trial instead.")] = False,
    logs: Annotated[
        list[Path] | None,
        typer.Option(exists=True, file_okay=False, metavar="DIR", help="With --trial: a host's own logs."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Ask your memory your own questions, with and without the wiki or at two commits.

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
            from evals import index_trial as trials

            with progress_bar() as progress:
                report = trials.compare(workspace, logs or (), progress)
            show(report, as_json, trials.lines(report))
            return
    from evals import replay as replaying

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


@app.command()
def repeats(
    ctx: typer.Context,
    workspace: Annotated[
        Path,
        typer.Option(file_okay=False, metavar="DIR", help="A folder for the copies, tasks and verdicts."),
    ],
    logs: Annotated[
        list[Path] | None,
        typer.Argument(exists=True, metavar="[LOGS]...", help="Default: your memory's conversations."),
    ] = None,
    engine: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="offline, anthropic, openai, command, or agent for an outside one."
        ),
    ] = "offline",
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model that dreams.")] = None,
    judge: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="anthropic, openai or command. Default: write tasks for a judge."),
    ] = None,
    judge_model: Annotated[str | None, typer.Option(metavar="NAME", help="The model that judges.")] = None,
    days: Annotated[int, typer.Option(min=1, metavar="N", help="The days between two Dreams.")] = 7,
    as_json: AsJson = False,
) -> None:
    """Replay a history, and count the repeated instructions that the agent had already been shown.

    It stops when it needs an outside agent or judge. Run it again to go on.

    Example: brain eval repeats --workspace repeats
    Example: brain eval repeats logs --workspace repeats --engine anthropic --judge anthropic
    """
    from evals.repeats import runner

    if judge_model and not judge:
        raise UsageError("--judge-model goes with --judge.")
    require_whole(ctx)
    root, folder = None if logs else require_memory(ctx.find_root().obj), absolute(workspace)
    paths = [absolute(path) for path in logs or ()]
    for source in [root] if root else paths:
        if folder.is_relative_to(source):
            raise UsageError(f"{workspace} is inside {source}. Give --workspace a folder outside it.")
    plan = runner.Plan(
        memory=str(root) if root else None, logs=list(map(str, paths)), engine=engine, model=model, days=days
    )
    with progress_bar() as progress:
        report = runner.run(folder, plan, judge, judge_model, progress)
    show(report, as_json, runner.lines(report))
