"""`brain eval ablate` and `qa`: one study, with different arms by default."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from brain.cli.evaluation.options import Data, Seed, Workspace
from brain.cli.output import AsJson, progress_bar, show
from brain.errors import UsageError

if TYPE_CHECKING:
    from evals.studies.figures import Study
    from evals.studies.running import Models
    from evals.studies.scoring import Prices

app = typer.Typer(add_completion=False)

Html = Annotated[
    Path | None, typer.Option(dir_okay=False, metavar="FILE", help="Also write a page with plots.")
]
Price = Annotated[
    tuple[float, float] | None, typer.Option("--prices", metavar="IN OUT", help="Of a million tokens.")
]


def parse_prices(given: tuple[float, float] | None) -> "Prices | None":
    from evals.studies.scoring import Prices

    if given and not all(0 <= price < float("inf") for price in given):
        raise UsageError("A price must be a number, and not negative.")
    return Prices(*given) if given else None


def show_study(study: "Study", html: Path | None, as_json: bool) -> None:
    from evals.studies.page import page
    from evals.studies.reporting import lines

    show(study, as_json, lines(study))
    if html:
        html.write_text(page([study]), encoding="utf-8", errors="replace")
    if study.stopped:
        raise typer.Exit(1)


def _token_cap(max_tokens: int, max_cost: float | None, prices: "Prices | None") -> int:
    """A cap in money counts every token at the higher price."""
    if max_cost is None:
        return max_tokens
    if prices is None or not (dearest := max(prices.input, prices.output)):
        raise UsageError("--max-cost needs --prices.")
    return int(min(max_tokens, max_cost * 1e6 / dearest))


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
        from evals.datasets.loading import load_named, select
        from evals.studies import exporting, running
        from evals.studies.plan import Plan

        if (export is None) != (study is None):
            raise UsageError("--export and --study go together.")
        if export and (engine != "offline" or html or runs > 1):
            raise UsageError("--export asks no questions, so it takes no --engine, --runs or --html.")
        prices = parse_prices(price)
        plan = Plan(
            arms=arm or usual_arms,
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
            whole = load_named(data, seed, personas, questions)
            chosen = select(whole, cases=case or (), kinds=kind or (), sample=sample, seed=seed)
            if export and study:
                moved = exporting.export(title, chosen, plan, study, export, workspace, progress)
                return show(moved, as_json, (f"{moved.count} questions are in each of:", *moved.folders))
            result = running.run(title, chosen, plan, workspace, models, progress)
        return show_study(result, html, as_json)

    return command


_ABLATE = """Ask the same questions of the same memories, with the wiki and without.

Example: brain eval ablate personas --sample 100
Example: brain eval ablate locomo10.json --case conv-26 --export readers --study study
"""
_QA = """Score answers as a data set's authors do, beside BM25 and the whole history.

Example: brain eval qa locomo10.json --engine anthropic --workspace kept --runs 3
"""
app.command("ablate", help=_ABLATE)(_study("Ablation", ("wiki", "no-wiki", "transcripts")))
app.command("qa", help=_QA)(_study("Question answering", ("wiki", "bm25", "full")))
