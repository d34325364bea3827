"""`brain ask`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from brain.cli.locating import hint_at_others, open_workspace, scoped
from brain.cli.options import Engine, ModelName, warn_of_unknown_engine
from brain.cli.output import AsJson, show, warn
from brain.cli.scoping import AllProjects, Project
from brain.operations import Operations
from brain.ops.context.operation import DEFAULT_BUDGET
from brain.text.own_output import mark

if TYPE_CHECKING:
    from brain.results import Answer

app = typer.Typer(add_completion=False)

_NO_MODEL = (
    "No model was asked, so this is the evidence and not an answer. "
    "For an answer, add --engine anthropic or --engine openai."
)


@app.command()
def ask(
    ctx: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="QUESTION...", help="In plain words.")],
    budget: Annotated[
        int, typer.Option(min=1, metavar="TOKENS", help="How much evidence to print, with no model.")
    ] = DEFAULT_BUDGET,
    engine: Engine = None,
    model: ModelName = None,
    project: Project = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """Answer a question from the memory, with checked citations. With no model, print the evidence.

    Example: brain ask "where does my sister live?"
    Example: brain ask "what did we decide about caching?" --engine anthropic
    """
    warn_of_unknown_engine(engine)
    with open_workspace(ctx) as workspace:
        given, question = scoped(workspace, project, all_projects), " ".join(words)
        answer = Operations(given).ask(question, budget=budget, engine=engine, model=model)
        hint_at_others(given, question)
    offline = answer.verdict == "evidence only"
    show(answer, as_json, [_NO_MODEL, answer.text] if offline else [mark("\n".join(_lines(answer)))])
    if answer.faults:
        warn("brain: this answer is not verified.", *answer.faults)
        raise typer.Exit(1)


def _lines(answer: "Answer") -> Iterator[str]:
    yield answer.text
    if answer.citations:
        yield ""
    for cited in answer.citations:
        yield f"[{cited.mark}] {cited.path}: “{cited.quote}”"
