"""Commands about rules and relations."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from brain.cli import offering
from brain.cli.claim_lines import effect_lines
from brain.cli.locating import open_workspace
from brain.cli.output import AsJson, show, warn
from brain.errors import BrainError
from brain.formatting import answer_lines
from brain.operations import Operations
from brain.ops.workspace import Workspace
from brain.text.words import counted

app = typer.Typer()
rules = typer.Typer(no_args_is_help=True, help="Add, list or remove rule files.")
app.add_typer(rules, name="rules")

_FACTS_SHOWN = 5


@rules.command()
def add(
    ctx: typer.Context,
    file: Annotated[Path, typer.Argument(help="Rules in Datalog.")],
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Default: the file's name.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Copy a rule file into the memory, in place of any of the same name.

    Example: brain rules add family.dl
    """
    from brain.ops.rule_files import path_for

    path = path_for(name or file.stem)
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).add_rules(file, name=name)
        warn(*(f"warning: {each}" for each in result.warnings))
        head = (
            f"The rules are in {path}."
            if result.commit
            else f"The memory already has these rules, in {path}."
        )
        effects = effect_lines(workspace, result.closed, result.reopened)
        show(result, as_json, chain([head], _consequence_lines(workspace, path), effects))


def _consequence_lines(workspace: Workspace, path: str) -> Iterator[str]:
    from brain.ops.rule_files import consequences

    try:
        with workspace.world() as world:
            found = consequences(world, path)
    except BrainError:
        # The rules have landed, so this is no failure of the command.
        yield "What follows from them could not be worked out quickly; ask `brain query`."
        return
    for relation, facts in found.items():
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
    show(files, as_json, (f"%% {each.name} ({each.path})\n{each.text}" for each in files))


@rules.command()
def remove(
    ctx: typer.Context,
    name: Annotated[
        str, typer.Argument(help="As `brain rules list` shows it.", autocompletion=offering.rule_names)
    ],
    as_json: AsJson = False,
) -> None:
    """Remove a rule file. What only it derived is closed.

    Example: brain rules remove family
    """
    with open_workspace(ctx) as workspace:
        result = Operations(workspace).remove_rules(name)
        show(
            result,
            as_json,
            chain(["The rules are gone."], effect_lines(workspace, result.closed, result.reopened)),
        )


@app.command()
def vocabulary(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List the relations that claims and rules use.

    Example: brain vocabulary
    """
    with open_workspace(ctx) as workspace:
        relations = Operations(workspace).vocabulary()
    lines = []
    for each in relations:
        about = (
            counted(each.facts, "claim"),
            each.rules and counted(each.rules, "rule"),
            each.single and "single",
            each.example,
        )
        lines.append(f"{f'{each.name}/{each.arity}':24}  {', '.join(str(part) for part in about if part)}")
    show(relations, as_json, lines)


@app.command()
def datalog(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Facts and rules in Datalog.")],
    query: Annotated[str, typer.Option(metavar="GOAL", help="What to ask.")],
    as_json: AsJson = False,
) -> None:
    """Answer a goal from rule files alone, without any memory.

    Example: brain datalog graph.dl --query "path(a, X)"
    """
    from brain.ops.query import datalog

    answers = datalog(files, query, lambda text: warn(f"warning: {text}"))
    show(answers, as_json, answer_lines(answers))
