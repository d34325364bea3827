"""The `brain eval` commands that run, export and report question-answering studies."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from brain.cli.commands.evaluation.options import Data, Seed, Workspace
from brain.cli.output import AsJson, progress_bar, say, show
from brain.cli.workspace import require_whole
from brain.errors import UsageError

app = typer.Typer(add_completion=False)


@app.command()
def suite(
    out: Annotated[
        Path, typer.Option(file_okay=False, metavar="DIR", help="Where report.html and report.json go.")
    ] = Path("brain-evals"),
    data: Annotated[
        Path | None,
        typer.Option(
            exists=True, file_okay=False, metavar="DIR", help="Also run the public sets found here."
        ),
    ] = None,
    small: Annotated[
        bool, typer.Option("--small", help="A quick run, to check that everything works.")
    ] = False,
    seed: Seed = 0,
    workspace: Workspace = None,
    as_json: AsJson = False,
) -> None:
    """Run the ablation and the investigations without a model, and write one report.

    Example: brain eval suite --small
    Example: brain eval suite --data data --out report
    """
    from evals.studies.figures import lines
    from evals.studies.suite import measure

    with progress_bar() as progress:
        out.mkdir(parents=True, exist_ok=True)
        result = measure(small=small, seed=seed, public=data, workspace=workspace, progress=progress)
        (out / "report.html").write_text(result.page(), encoding="utf-8", errors="replace")
        (out / "report.json").write_text(json.dumps(asdict(result), indent=1) + "\n", encoding="utf-8")
    counts = result.counts
    text = (
        *(line for study in result.studies for line in (*lines(study), "")),
        counts.about,
        *(
            f"{name}: {totals['stale']} stale, {totals['lost']} lost"
            for name, totals in counts.systems.items()
        ),
        f"The report is {out / 'report.html'}.",
    )
    show(result, as_json, text)


if TYPE_CHECKING:
    from evals.studies.figures import Study
    from evals.studies.runner import Models
    from evals.studies.scoring import Prices


Html = Annotated[
    Path | None, typer.Option(dir_okay=False, metavar="FILE", help="Also write a page with plots.")
]
Price = Annotated[
    tuple[float, float] | None, typer.Option("--prices", metavar="IN OUT", help="Prices per million tokens.")
]


def parse_prices(prices: tuple[float, float] | None) -> "Prices | None":
    from evals.studies.scoring import Prices

    if prices and not all(0 <= price < float("inf") for price in prices):
        raise UsageError("A price must be a number, and not negative.")
    return Prices(*prices) if prices else None


def show_study(study: "Study", html: Path | None, as_json: bool) -> None:
    from evals.studies.figures import lines
    from evals.studies.html_report import page

    show(study, as_json, lines(study))
    if html:
        html.write_text(page([study]), encoding="utf-8", errors="replace")
    if study.stopped:
        raise typer.Exit(1)


def _token_cap(max_tokens: int, max_cost: float | None, prices: "Prices | None") -> int:
    """Convert a cost cap to tokens, counting every token at the higher price."""
    if max_cost is None:
        return max_tokens
    if prices is None or not (highest := max(prices.input, prices.output)):
        raise UsageError("--max-cost needs --prices.")
    return int(min(max_tokens, max_cost * 1e6 / highest))


def _models(engine: str, model: str | None, judge: str | None) -> "Models | None":
    """Only the engine named by `--engine` is used, never the one that the settings choose for Dream."""
    from brain.settings import Settings
    from evals.studies.runner import Models
    from sandbox.providers import models_for, provider_for

    settings = Settings.load()
    provider = provider_for(engine, settings)
    if provider is None:
        if model or judge:
            raise UsageError("A model needs an --engine: anthropic or openai.")
        return None
    reader = models_for(provider, model, settings)[0]
    return Models(provider, reader, models_for(provider, judge, settings)[0] if judge else reader)


def _study_command(title: str, default_arms: tuple[str, ...]) -> Callable[..., None]:
    def command(
        ctx: typer.Context,
        data: Data = "personas",
        arm: Annotated[
            list[str] | None,
            typer.Option(
                metavar="NAME", help="wiki, no-wiki, transcripts, no-index, bm25 or full. Repeatable."
            ),
        ] = None,
        index: Annotated[bool, typer.Option(help="Give readers the compact index beforehand.")] = True,
        case: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only these histories.")] = None,
        kind: Annotated[
            list[str] | None, typer.Option(metavar="NAME", help="Only these kinds of question.")
        ] = None,
        sample: Annotated[int | None, typer.Option(min=1, metavar="N", help="Sample N questions.")] = None,
        seed: Seed = 0,
        personas: Annotated[int, typer.Option(min=1, metavar="N", help="How many to generate.")] = 44,
        questions: Annotated[int, typer.Option(min=1, metavar="N", help="How many to generate.")] = 640,
        dream: Annotated[
            str | None,
            typer.Option(metavar="ENGINE", help="The Dream engine (offline), or the one that made --dreamt."),
        ] = None,
        dreamt: Annotated[
            Path | None,
            typer.Option(exists=True, file_okay=False, metavar="DIR", help="An existing memory of the case."),
        ] = None,
        budget: Annotated[
            int, typer.Option(min=100, metavar="TOKENS", help="The size of a context, or of BM25's turns.")
        ] = 2000,
        mode: Annotated[str, typer.Option(metavar="NAME", help="lexical or hybrid.")] = "lexical",
        engine: Annotated[
            str, typer.Option(metavar="NAME", help="The reader's provider: anthropic or openai.")
        ] = "offline",
        model: Annotated[str | None, typer.Option(metavar="NAME", help="The reader's model.")] = None,
        judge: Annotated[
            str | None, typer.Option(metavar="NAME", help="The judge's model, if different.")
        ] = None,
        runs: Annotated[int, typer.Option(min=1, metavar="N", help="How often each question is asked.")] = 1,
        max_tokens: Annotated[
            int, typer.Option(min=1, metavar="N", help="Stop before exceeding N tokens.")
        ] = 2_000_000,
        max_cost: Annotated[
            float | None,
            typer.Option(min=0, metavar="X", help="Stop before exceeding this cost, at --prices."),
        ] = None,
        price: Price = None,
        workspace: Workspace = None,
        export: Annotated[
            Path | None,
            typer.Option(metavar="DIR", help="Ask nothing; write a folder for each arm's reader."),
        ] = None,
        study: Annotated[
            Path | None, typer.Option(metavar="DIR", help="With --export: the folder for the gold answers.")
        ] = None,
        html: Html = None,
        as_json: AsJson = False,
    ) -> None:
        from evals.datasets.loading import load_named, select
        from evals.studies import runner
        from evals.studies.exchange import export_study
        from evals.studies.plan import Plan

        if (export is None) != (study is None):
            raise UsageError("--export and --study go together.")
        if export and (engine != "offline" or html or runs > 1):
            raise UsageError("--export asks no questions, so it takes no --engine, --runs or --html.")
        if dreamt:
            require_whole(ctx, dreamt)
        prices = parse_prices(price)
        plan = Plan(
            arms=arm or default_arms,
            seed=seed,
            engine=dream or ("not stated" if dreamt else "offline"),
            dreamt=dreamt,
            index=index,
            budget=budget,
            mode=mode,
            runs=runs,
            max_tokens=_token_cap(max_tokens, max_cost, prices),
            prices=prices,
        )
        models = _models(engine, model, judge)
        with progress_bar() as progress:
            data_set = load_named(data, seed, personas, questions)
            chosen = select(data_set, cases=case or (), kinds=kind or (), sample=sample, seed=seed)
            if export and study:
                transfer = export_study(title, chosen, plan, study, export, workspace, progress)
                return show(
                    transfer, as_json, (f"{transfer.count} questions are in each of:", *transfer.folders)
                )
            result = runner.run(title, chosen, plan, workspace, models, progress)
        return show_study(result, html, as_json)

    return command


_ABLATE = """Ask the same questions of the same memories, with the wiki and without.

Example: brain eval ablate personas --sample 100
Example: brain eval ablate locomo10.json --case conv-26 --export readers --study study
"""
_QA = """Score answers as a data set's authors do, against BM25 and the whole history.

Example: brain eval qa locomo10.json --engine anthropic --workspace kept --runs 3
"""
app.command("ablate", help=_ABLATE)(_study_command("Ablation", ("wiki", "no-wiki", "transcripts")))
app.command("qa", help=_QA)(_study_command("Question answering", ("wiki", "bm25", "full")))


StudyFolder = Annotated[
    Path, typer.Argument(exists=True, file_okay=False, help="The folder given as --study.")
]
Lines = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="JSON Lines.")]


@app.command()
def answers(
    study: StudyFolder,
    arm: Annotated[str, typer.Argument(help="The arm that the reader answered.")],
    file: Lines,
    reader: Annotated[str, typer.Option(metavar="NAME", help="Who answered, for the report.")],
    run: Annotated[int, typer.Option(min=1, metavar="N", help="Which run this is.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Import a reader's answers to exported questions.

    Example: brain eval answers study wiki readers/wiki/answers.jsonl --reader "my agent"
    """
    from evals.studies.exchange import Exchange

    transfer = Exchange(study).import_answers(arm, file, reader, run)
    show(
        transfer,
        as_json,
        [f"Answers imported: {transfer.count}. Still missing in this arm: {transfer.missing}."],
    )


@app.command()
def judging(
    study: StudyFolder, folder: Annotated[Path, typer.Argument(help="A new folder.")], as_json: AsJson = False
) -> None:
    """Export the answers for a judge, shuffled and without their arms.

    Example: brain eval judging study judge
    """
    from evals.studies.exchange import Exchange

    transfer = Exchange(study).export_judging(folder)
    show(transfer, as_json, [f"Items to judge in {folder}: {transfer.count}."])


@app.command()
def verdicts(
    study: StudyFolder,
    file: Lines,
    judge: Annotated[str, typer.Option(metavar="NAME", help="Who judged, for the report.")],
    as_json: AsJson = False,
) -> None:
    """Import a judge's verdicts.

    Example: brain eval verdicts study judge/verdicts.jsonl --judge "my agent"
    """
    from evals.studies.exchange import Exchange

    transfer = Exchange(study).import_verdicts(file, judge)
    show(transfer, as_json, [f"Verdicts imported: {transfer.count}. Still missing: {transfer.missing}."])


@app.command()
def report(study: StudyFolder, price: Price = None, html: Html = None, as_json: AsJson = False) -> None:
    """Score the answers and verdicts that were imported.

    Example: brain eval report study --html report.html
    """
    from evals.studies.exchange import Exchange

    result = Exchange(study).report(parse_prices(price))
    show_study(result, html, as_json)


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
    from evals.personas.generator import write_personas

    with progress_bar() as progress:
        files = write_personas(
            folder, seed, count, questions or count * 640 // 44, fill=fill, progress=progress
        )
    lines = (
        f"Wrote {files.personas} invented personas to {files.folder}: {files.sessions} sessions, "
        f"{files.turns} turns and {files.questions} questions, from seed {seed}.",
        *(f"{number:5}  {kind}" for kind, number in files.kinds.items()),
        *(f"{name}  {path}" for name, path in files.memories.items()),
    )
    show(files, as_json, lines)


@app.command()
def history(
    data: Data, case: Annotated[str, typer.Argument(help="The history's id.")], seed: Seed = 0
) -> None:
    """Print one history as JSON Lines, without labels, to import and dream in your own way.

    Example: brain eval history locomo10.json conv-26 > history.jsonl
    """
    from evals.datasets.loading import load_named, select

    chosen = select(load_named(data, seed), cases=[case])
    say(*map(json.dumps, chosen.cases[0].sessions))
