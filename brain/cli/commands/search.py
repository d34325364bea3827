"""Commands that search the memory: `search`, `context` and `ask`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from brain.cli import fast_paths
from brain.cli.options import AllProjects, Engine, ModelName, Project, warn_of_unknown_engine
from brain.cli.output import AsJson, show, warn
from brain.cli.workspace import agent_view, open_workspace, warn_of_matches_elsewhere
from brain.operations import Operations
from brain.ops.context.operation import DEFAULT_BUDGET
from brain.text.own_output import mark

if TYPE_CHECKING:
    from brain.results import Answer

app = typer.Typer()

Mode = Annotated[str, typer.Option("--mode", metavar="MODE", help="auto, lexical or hybrid.")]

_NO_MODEL = (
    "No model was asked, so this is the evidence and not an answer. "
    "For an answer, add --engine anthropic or --engine openai."
)


@app.command()
def search(
    ctx: typer.Context,
    words: Annotated[
        list[str], typer.Argument(metavar="QUERY...", help="Any words. No character is special.")
    ],
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, metavar="N", help="The number of results.")
    ] = 10,
    area: Annotated[
        str | None, typer.Option("--in", metavar="AREA", help="knowledge, notes, summaries or sessions.")
    ] = None,
    mode: Mode = "auto",
    per_session: Annotated[
        bool, typer.Option("--per-session", help="Show only each session's best result.")
    ] = False,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only what was said since this time.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only what was said before this time.")
    ] = None,
    project: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this project: its name or its folder.")
    ] = None,
    speaker: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this person's or role's turns.")
    ] = None,
    now: Annotated[
        str | None, typer.Option(metavar="TIME", help="The time that words like “last week” refer to.")
    ] = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """Find the turns and claims that best match some words.

    Example: brain search "why did we drop redis"
    Example: brain search deploy --in sessions --since 2026-06 --limit 5
    """
    fast_paths.run_search(
        ctx.find_root().obj,
        " ".join(words),
        as_json=as_json,
        limit=limit,
        area=area,
        mode=mode,
        per_session=per_session,
        now=now,
        since=since,
        until=until,
        project=project,
        speaker=speaker,
        all_projects=all_projects,
    )


@app.command()
def context(
    ctx: typer.Context,
    words: Annotated[
        list[str] | None, typer.Argument(metavar="QUESTION...", help="Leave it out to print a short index.")
    ] = None,
    budget: Annotated[
        int, typer.Option(min=1, metavar="TOKENS", help="The size limit. A token is four bytes.")
    ] = 2000,
    mode: Mode = "auto",
    now: Annotated[
        str | None, typer.Option(metavar="TIME", help="The time that words like “last week” refer to.")
    ] = None,
    project: Project = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """Print what the memory knows about a question, to paste into a prompt.

    By default it uses only the current folder's project.

    Example: brain context "how do we deploy?" --budget 1500
    """
    question = " ".join(words) if words else None
    fast_paths.run_context(
        ctx.find_root().obj,
        question,
        as_json=as_json,
        budget=budget,
        now=now,
        mode=mode,
        project=project,
        all_projects=all_projects,
    )


@app.command()
def ask(
    ctx: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="QUESTION...", help="A question in plain words.")],
    budget: Annotated[
        int, typer.Option(min=1, metavar="TOKENS", help="How much evidence to print if no model is used.")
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
        view, question = agent_view(workspace, project, all_projects), " ".join(words)
        answer = Operations(view).ask(question, budget=budget, engine=engine, model=model)
        warn_of_matches_elsewhere(view, question)
    offline = answer.verdict == "evidence only"
    show(answer, as_json, [_NO_MODEL, answer.text] if offline else [mark("\n".join(_answer_lines(answer)))])
    if answer.faults:
        warn("brain: this answer is not verified.", *answer.faults)
        raise typer.Exit(1)


def _answer_lines(answer: "Answer") -> Iterator[str]:
    yield answer.text
    if answer.citations:
        yield ""
    for citation in answer.citations:
        yield f"[{citation.mark}] {citation.path}: “{citation.quote}”"
