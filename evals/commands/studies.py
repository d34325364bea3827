"""`brain eval ablate` and `qa`: one study, with different arms by default."""

import contextlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from brain.cli.output import AsJson, progress_bar, say, show
from brain.errors import StoreError, UsageError

if TYPE_CHECKING:
    from evals.studies.data import DataSet
    from evals.studies.figures import Study
    from evals.studies.running import Models
    from evals.studies.scoring import Prices

app = typer.Typer(add_completion=False)

Data = Annotated[
    str, typer.Argument(metavar="DATA", help="personas, LoCoMo's or LongMemEval's file, or Memora's folder.")
]
Seed = Annotated[int, typer.Option(metavar="N", help="Seeds the personas, the sample and the intervals.")]
Workspace = Annotated[
    Path | None,
    typer.Option(file_okay=False, metavar="DIR", help="Keep memories and replies for the next run."),
]
Html = Annotated[
    Path | None, typer.Option(dir_okay=False, metavar="FILE", help="Also write a page with plots.")
]
Price = Annotated[
    tuple[float, float] | None, typer.Option("--prices", metavar="IN OUT", help="Of a million tokens.")
]


@contextlib.contextmanager
def file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"{error.filename}: {error.strerror or error}.") from error


def prices_of(given: tuple[float, float] | None) -> "Prices | None":
    from evals.studies.scoring import Prices

    if given and not all(0 <= price < float("inf") for price in given):
        raise UsageError("A price must be a number, and not negative.")
    return Prices(*given) if given else None


def present(study: "Study", html: Path | None, as_json: bool) -> None:
    from evals.studies.figures import lines
    from evals.studies.page import page

    show(study, as_json, lines(study))
    if html:
        with file_errors():
            html.write_text(page([study]), encoding="utf-8", errors="replace")
    if study.stopped:
        raise typer.Exit(1)


def _load(name: str, seed: int, personas: int = 44, questions: int = 640) -> "DataSet":
    from evals.studies import data

    return data.generated(seed, personas, questions) if name == data.PERSONAS else data.load(Path(name))


def _models(engine: str, model: str | None, judge: str | None) -> "Models | None":
    """Only an engine that is named here is used, whatever the settings choose for Dream."""
    from brain.settings import Settings
    from evals.studies.running import Models
    from sandbox.providers import models_for, provider_for

    settings = Settings.load()
    provider = provider_for(engine, settings)
    if provider is None:
        if model or judge:
            raise UsageError("A model needs an --engine: anthropic or openai.")
        return None
    reader = models_for(provider, model, settings)[0]
    return Models(provider, reader, models_for(provider, judge, settings)[0] if judge else reader)


def _study(title: str, usual_arms: tuple[str, ...]) -> Callable[..., None]:
    def command(
        data: Data = "personas",
        arm: Annotated[
            list[str] | None,
            typer.Option(
                metavar="NAME", help="wiki, no-wiki, transcripts, no-index, bm25 or full. Repeatable."
            ),
        ] = None,
        index: Annotated[bool, typer.Option(help="Give readers the compact index beforehand.")] = True,
        case: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only these histories.")] = None,
        kind: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only these questions.")] = None,
        sample: Annotated[int | None, typer.Option(min=1, metavar="N", help="Draw N questions.")] = None,
        seed: Seed = 0,
        personas: Annotated[int, typer.Option(min=1, metavar="N", help="How many to generate.")] = 44,
        questions: Annotated[int, typer.Option(min=1, metavar="N", help="How many to generate.")] = 640,
        dream: Annotated[
            str | None, typer.Option(metavar="ENGINE", help="Who dreams (offline), or who dreamt --dreamt.")
        ] = None,
        dreamt: Annotated[
            Path | None, typer.Option(exists=True, file_okay=False, metavar="DIR", help="The case's memory.")
        ] = None,
        budget: Annotated[
            int, typer.Option(min=100, metavar="TOKENS", help="Of a packet, or BM25's turns.")
        ] = 2000,
        mode: Annotated[str, typer.Option(metavar="NAME", help="lexical or hybrid.")] = "lexical",
        engine: Annotated[
            str, typer.Option(metavar="NAME", help="Who reads: anthropic or openai.")
        ] = "offline",
        model: Annotated[str | None, typer.Option(metavar="NAME", help="The reader's model.")] = None,
        judge: Annotated[str | None, typer.Option(metavar="NAME", help="The judge's, if another.")] = None,
        runs: Annotated[int, typer.Option(min=1, metavar="N", help="How often each question is asked.")] = 1,
        max_tokens: Annotated[
            int, typer.Option(min=1, metavar="N", help="Stop before spending more.")
        ] = 2_000_000,
        max_cost: Annotated[
            float | None, typer.Option(min=0, metavar="X", help="The same, at --prices.")
        ] = None,
        price: Price = None,
        workspace: Workspace = None,
        export: Annotated[
            Path | None,
            typer.Option(metavar="DIR", help="Ask nothing; write a folder for each arm's reader."),
        ] = None,
        study: Annotated[
            Path | None, typer.Option(metavar="DIR", help="With --export: where the gold goes.")
        ] = None,
        html: Html = None,
        as_json: AsJson = False,
    ) -> None:
        from evals.studies import exchange, running
        from evals.studies.data import select
        from evals.studies.plan import Plan

        if (export is None) != (study is None):
            raise UsageError("--export and --study go together.")
        if export and (engine != "offline" or html or runs > 1):
            raise UsageError("--export asks no questions, so it takes no --engine, --runs or --html.")
        prices = prices_of(price)
        if max_cost is not None:
            if prices is None or not max(prices.input, prices.output):
                raise UsageError("--max-cost needs --prices.")
            max_tokens = int(min(max_tokens, max_cost * 1e6 / max(prices.input, prices.output)))
        plan = Plan(
            arms=arm or usual_arms,
            seed=seed,
            engine=dream or ("not stated" if dreamt else "offline"),
            dreamt=dreamt,
            index=index,
            budget=budget,
            mode=mode,
            runs=runs,
            max_tokens=max_tokens,
            prices=prices,
        )
        models = _models(engine, model, judge)
        with file_errors(), progress_bar() as progress:
            whole = _load(data, seed, personas, questions)
            chosen = select(whole, cases=case or (), kinds=kind or (), sample=sample, seed=seed)
            if export and study:
                moved = exchange.export(title, chosen, plan, study, export, workspace, progress)
                return show(moved, as_json, (f"{moved.count} questions are in each of:", *moved.folders))
            result = running.run(title, chosen, plan, workspace, models, progress)
        return present(result, html, as_json)

    return command


app.command("ablate", help="Ask the same questions of the same memories, with the wiki and without.")(
    _study("Ablation", ("wiki", "no-wiki", "transcripts"))
)
app.command("qa", help="Score answers as a data set's authors do, beside BM25 and the whole history.")(
    _study("Question answering", ("wiki", "bm25", "full"))
)


@app.command()
def history(data: Data, case: Annotated[str, typer.Argument(help="Its id.")], seed: Seed = 0) -> None:
    """Print one history as JSON Lines, without labels, to import and dream in your own way."""
    from evals.studies.data import select

    with file_errors():
        chosen = select(_load(data, seed), cases=[case])
    say(*map(json.dumps, chosen.cases[0].sessions))
