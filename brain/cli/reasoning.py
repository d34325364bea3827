"""Commands that ask what is true, and why."""

from typing import Annotated

import typer

from brain.cli.locating import narrowed, open_workspace
from brain.cli.output import AsJson, show
from brain.cli.scoping import AllProjects, Project
from brain.formatting import answer_lines, change_lines, claim_line, proof_lines
from brain.operations import Operations

app = typer.Typer()

AsOf = Annotated[str | None, typer.Option(metavar="TIME", help="What held then.")]
KnownAt = Annotated[str | None, typer.Option(metavar="TIME|COMMIT", help="What the memory believed then.")]


@app.command()
def query(
    ctx: typer.Context,
    goal: Annotated[str, typer.Argument(help="Facts to match. A word with a capital is a variable.")],
    as_of: AsOf = None,
    known_at: KnownAt = None,
    project: Project = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """Answer a goal from the claims' facts and the rules.

    Example: brain query "works_at(P, acme), not lives_in(P, oslo)" --as-of 2026-04
    """
    with open_workspace(ctx) as workspace:
        answers = Operations(narrowed(workspace, project, all_projects)).query(
            goal, as_of=as_of, known_at=known_at
        )
    show(answers, as_json, answer_lines(answers))


@app.command()
def why(
    ctx: typer.Context,
    target: Annotated[
        str, typer.Argument(metavar="ID-or-FACT", help="An id from `brain claims`, or a fact.")
    ],
    as_of: AsOf = None,
    known_at: KnownAt = None,
    project: Project = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """Show the proof of a claim or fact, down to the quotes.

    Example: brain why "works_at(nadia, acme)"
    Example: brain why p9d3w1za8r
    """
    with open_workspace(ctx) as workspace:
        proof = Operations(narrowed(workspace, project, all_projects)).why(
            target, as_of=as_of, known_at=known_at
        )
    show(proof, as_json, proof_lines(proof))


@app.command("why-not")
def why_not(
    ctx: typer.Context,
    fact: Annotated[str, typer.Argument(help="A fact that you expected to hold.")],
    as_of: AsOf = None,
    known_at: KnownAt = None,
    project: Project = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """Show which premise of a fact is missing.

    Example: brain why-not "former_employer(nadia, acme)"
    """
    with open_workspace(ctx) as workspace:
        result = Operations(narrowed(workspace, project, all_projects)).why_not(
            fact, as_of=as_of, known_at=known_at
        )
    lines = [result.explanation]
    if result.claims:
        lines += ("Stated, but not in force:", *(f"  {claim_line(each)}" for each in result.claims))
    show(result, as_json, lines)


@app.command("what-if")
def what_if(
    ctx: typer.Context,
    add: Annotated[list[str] | None, typer.Option(metavar="FACT", help="Suppose this. Repeatable.")] = None,
    remove: Annotated[
        list[str] | None, typer.Option(metavar="ID-or-FACT", help="Suppose this retracted. Repeatable.")
    ] = None,
    project: Project = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """Show what would follow from adding or retracting facts. Changes nothing.

    Example: brain what-if --add "works_at(nadia, northwind)"
    """
    with open_workspace(ctx) as workspace:
        result = Operations(narrowed(workspace, project, all_projects)).what_if(
            add=add or (), remove=remove or ()
        )
    show(result, as_json, change_lines(result))


@app.command()
def changes(
    ctx: typer.Context,
    since: Annotated[
        str, typer.Option(metavar="TIME|COMMIT", help="Default: the commit before the last.")
    ] = "HEAD~1",
    project: Project = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """Show what became true, and what stopped being true.

    Example: brain changes --since 2026-06-01
    """
    with open_workspace(ctx) as workspace:
        result = Operations(narrowed(workspace, project, all_projects)).changes(since)
    show(result, as_json, change_lines(result))


@app.command()
def timeline(
    ctx: typer.Context,
    target: Annotated[
        str,
        typer.Argument(
            metavar="FACT-or-SUBJECT", help="A fact, which may have variables, or a name in facts."
        ),
    ],
    known_at: KnownAt = None,
    project: Project = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """Show when facts began and ended.

    Example: brain timeline "works_at(nadia, X)"
    """
    with open_workspace(ctx) as workspace:
        periods = Operations(narrowed(workspace, project, all_projects)).timeline(target, known_at=known_at)
    lines = [
        f"{p.since or '?':10.10} to {p.until or '':10.10}  {p.fact}  {p.status}  {p.claim or 'derived'}"
        for p in periods
    ]
    show(periods, as_json, lines or ["No fact matches."])
