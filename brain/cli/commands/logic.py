"""Commands that query facts and manage rules: `query`, `why`, `what-if`, `rules` and the like."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from brain.cli import completion
from brain.cli.options import AllProjects, Project
from brain.cli.output import AsJson, effect_lines, show, warn
from brain.cli.workspace import open_workspace, user_view
from brain.errors import BrainError
from brain.formatting import answer_lines, change_lines, claim_line, proof_lines
from brain.operations import Operations
from brain.ops.workspace import Workspace
from brain.text.words import counted

app = typer.Typer()

AsOf = Annotated[str | None, typer.Option(metavar="TIME", help="Use what was true at this time.")]
KnownAt = Annotated[
    str | None, typer.Option(metavar="TIME|COMMIT", help="Use what the memory knew at that point.")
]

rules = typer.Typer(no_args_is_help=True, help="Add, list or remove rule files.")
app.add_typer(rules, name="rules")

_FACTS_SHOWN = 5


@app.command()
def query(
    ctx: typer.Context,
    goal: Annotated[str, typer.Argument(help="Facts to match. Capitalised words are variables.")],
    as_of: AsOf = None,
    known_at: KnownAt = None,
    project: Project = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """Run a Datalog query over the memory's facts and rules.

    Example: brain query "works_at(P, acme), not lives_in(P, oslo)" --as-of 2026-04
    """
    with open_workspace(ctx) as workspace:
        answers = Operations(user_view(workspace, project, all_projects)).query(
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
        proof = Operations(user_view(workspace, project, all_projects)).why(
            target, as_of=as_of, known_at=known_at
        )
    show(proof, as_json, proof_lines(proof))


@app.command("why-not")
def why_not(
    ctx: typer.Context,
    fact: Annotated[str, typer.Argument(help="A fact that you expected to be true.")],
    as_of: AsOf = None,
    known_at: KnownAt = None,
    project: Project = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """Explain why a fact is not true: show the missing premise.

    Example: brain why-not "former_employer(nadia, acme)"
    """
    with open_workspace(ctx) as workspace:
        result = Operations(user_view(workspace, project, all_projects)).why_not(
            fact, as_of=as_of, known_at=known_at
        )
    lines = [result.explanation]
    if result.claims:
        lines += ("Stated, but not in force:", *(f"  {claim_line(claim)}" for claim in result.claims))
    show(result, as_json, lines)


@app.command("what-if")
def what_if(
    ctx: typer.Context,
    add: Annotated[
        list[str] | None, typer.Option(metavar="FACT", help="Assume this fact. Repeatable.")
    ] = None,
    remove: Annotated[
        list[str] | None, typer.Option(metavar="ID-or-FACT", help="Assume this is retracted. Repeatable.")
    ] = None,
    project: Project = None,
    all_projects: AllProjects = False,
    as_json: AsJson = False,
) -> None:
    """Show what would follow from adding or retracting facts. Changes nothing.

    Example: brain what-if --add "works_at(nadia, northwind)"
    """
    with open_workspace(ctx) as workspace:
        result = Operations(user_view(workspace, project, all_projects)).what_if(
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
        result = Operations(user_view(workspace, project, all_projects)).changes(since)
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
        periods = Operations(user_view(workspace, project, all_projects)).timeline(target, known_at=known_at)
    lines = [
        f"{period.since or '?':10.10} to {period.until or '':10.10}  "
        f"{period.fact}  {period.status}  {period.claim or 'derived'}"
        for period in periods
    ]
    show(periods, as_json, lines or ["No fact matches."])


@rules.command()
def add(
    ctx: typer.Context,
    file: Annotated[Path, typer.Argument(help="Rules in Datalog.")],
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Default: the file's name.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Copy a rule file into the memory, replacing one with the same name.

    Example: brain rules add family.dl
    """
    from brain.ops.rule_files import path_for

    path = path_for(name or file.stem)
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).add_rules(file, name=name)
        warn(*(f"warning: {warning}" for warning in result.warnings))
        head = (
            f"The rules are in {path}."
            if result.commit
            else f"The memory already has these rules, in {path}."
        )
        effects = effect_lines(workspace, result.closed, result.reopened)
        show(result, as_json, chain([head], _consequence_lines(workspace, path), effects))


def _consequence_lines(workspace: Workspace, path: str) -> Iterator[str]:
    from brain.ops.rule_files import derived_facts

    try:
        with workspace.world() as world:
            derived = derived_facts(world, path)
    except BrainError:
        # The rules are already committed, so the command has succeeded.
        yield "What follows from them could not be worked out quickly; ask `brain query`."
        return
    for relation, facts in derived.items():
        name = f"{relation.name}/{relation.arity}"
        yield f"{name} now has {counted(len(facts), 'fact')}:" if facts else f"{name} has no fact yet."
        yield from (f"  {fact}" for fact in facts[:_FACTS_SHOWN])
        if len(facts) > _FACTS_SHOWN:
            yield f"  and {len(facts) - _FACTS_SHOWN:,} more; `brain query` lists them"


@rules.command("list")
def list_rules(ctx: typer.Context, as_json: AsJson = False) -> None:
    """Print each rule file.

    Example: brain rules list
    """
    with open_workspace(ctx) as workspace:
        files = Operations(workspace).rules()
    show(files, as_json, (f"%% {file.name} ({file.path})\n{file.text}" for file in files))


@rules.command()
def remove(
    ctx: typer.Context,
    name: Annotated[
        str, typer.Argument(help="As `brain rules list` shows it.", autocompletion=completion.rule_names)
    ],
    as_json: AsJson = False,
) -> None:
    """Remove a rule file. Claims that depended only on it are closed.

    Example: brain rules remove family
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).remove_rules(name)
        show(
            result,
            as_json,
            chain(["Removed the rules."], effect_lines(workspace, result.closed, result.reopened)),
        )


@app.command()
def vocabulary(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the relations that claims and rules use.

    Example: brain vocabulary
    """
    with open_workspace(ctx) as workspace:
        relations = Operations(workspace).vocabulary()
    lines = []
    for relation in relations:
        details = (
            counted(relation.facts, "claim"),
            relation.rules and counted(relation.rules, "rule"),
            relation.single and "single",
            relation.example,
        )
        name = f"{relation.name}/{relation.arity}"
        lines.append(f"{name:24}  {', '.join(str(part) for part in details if part)}")
    show(relations, as_json, lines)


@app.command()
def datalog(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Facts and rules in Datalog.")],
    query: Annotated[str, typer.Option(metavar="GOAL", help="The query to run.")],
    as_json: AsJson = False,
) -> None:
    """Run a Datalog query over rule files, without a memory.

    Example: brain datalog graph.dl --query "path(a, X)"
    """
    from brain.ops.query import datalog

    answers = datalog(files, query, lambda text: warn(f"warning: {text}"))
    show(answers, as_json, answer_lines(answers))
