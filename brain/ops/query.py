"""The `query` and `vocabulary` operations, and `brain datalog`, which queries rule files alone."""

from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from brain.errors import FormatError, NotFoundError, explain_os_error
from brain.formatting import answer_lines
from brain.logic import checks, demand
from brain.logic.engine import Engine
from brain.logic.parser import parse_program
from brain.logic.syntax import Atom, Constant, Goal, Signature
from brain.logic.terms import Fact, Symbol, Value
from brain.ops import arguments
from brain.ops.definition import ToolSpec, operation
from brain.ops.workspace import Warn, Workspace
from brain.results import Relation
from brain.store.catalog_tables import load_arguments
from brain.text.decoding import decode
from brain.text.words import counted
from brain.truth.world import World

Row = dict[str, str | int | Decimal | date]
AsOf = Annotated[str | None, "What held at this time: 2026, 2026-06 or 2026-06-01. Default: now."]
KnownAt = Annotated[str | None, "What the memory believed at this time or commit. Default: now."]


def _as_rows(answers: Iterable[dict[str, Value]]) -> list[Row]:
    return [
        {key: value.name if isinstance(value, Symbol) else value for key, value in answer.items()}
        for answer in answers
    ]


@operation(
    "reads",
    tool=ToolSpec(
        "Query the facts",
        "Answer a Datalog goal exactly, from the claims' facts and the rules.\n\n"
        "`rules` lists the relations. "
        'Names are lower_snake_case, and `owner` is the user. Not every claim has facts, so "no" means only '
        "that no fact says so: try `context` too. `why` shows whose word an answer rests on.",
        paging="lines",
    ),
)
def query(
    workspace: Workspace,
    goal: Annotated[str, "Such as: works_at(P, acme), not lives_in(P, oslo). Variables are capitalised."],
    *,
    as_of: AsOf = None,
    known_at: KnownAt = None,
) -> list[Row]:
    """The variables of each answer to a goal. A true goal without any gives `[{}]`, and a false one `[]`.

    `as_of` is a time in the world; `known_at` is a commit or time in the memory's own history.
    """
    with workspace.world(as_of, known_at) as world:
        parsed = arguments.goal(goal)
        answers = world.answer(parsed)
        if not answers:
            warn_of_unknown_relations(world, parsed, workspace.warn)
        return _as_rows(answers)


@query.text
def _query_lines(workspace: Workspace, answers: list[Row]) -> list[str]:
    # The count comes first, because a model miscounts lines.
    count = [f"{counted(len(answers), 'answer')}:"] if len(answers) > 1 else []
    return [*count, *answer_lines(answers)]


@operation("reads")
def vocabulary(workspace: Workspace) -> list[Relation]:
    """Every relation that claims and rules use, the most used first."""
    with workspace.world() as world:
        return relations_in(world)


def warn_of_unknown_relations(world: World, goal: Goal, warn: Warn) -> None:
    """Warn if nothing defines a relation of the goal, or if a rule that it uses seems to misspell one."""
    known = world.base_signatures
    used_rules = demand.slice_programs(world.programs, demand.relations_in(goal.body))
    for warning in checks.goal_warnings(goal, world.programs, known):
        warn(f"{warning.message}. {warning.remedy}")
    for warning in checks.warnings(used_rules, known):
        if warning.remedy.startswith("Did you mean"):
            warn(str(warning))


def read_rules(file: Path) -> str:
    try:
        return decode(file.read_bytes())
    except OSError as error:
        raise NotFoundError(explain_os_error(error, file)) from None
    except FormatError as error:
        raise FormatError(f"{file}: {error}") from None


def datalog(files: Sequence[Path], text: str, warn: Warn) -> list[Row]:
    """Answer a goal from rule files alone. Like clingo, it gives no answer if a constraint is broken."""
    goal, programs = arguments.goal(text), [parse_program(read_rules(file), str(file)) for file in files]
    checks.check(programs)
    for warning in (*checks.warnings(programs), *checks.goal_warnings(goal, programs)):
        warn(str(warning))
    constrained = {
        signature
        for program in programs
        for rule in program.constraints
        for signature in demand.relations_in(rule.body)
    }
    if any(program.constraints for program in programs):
        for violation in Engine(demand.slice_programs(programs, constrained)).violations()[:1]:
            place = violation.constraint.position
            facts = ", ".join(map(str, violation.facts)) or "what is missing"
            raise FormatError(f"{place.file}:{place.line}: `{violation.constraint}` is broken by {facts}.")
    return _as_rows(demand.answer(programs, lambda signature: (), goal))


def atom_matches(atom: Atom, args: Sequence[Value]) -> bool:
    return all(
        not isinstance(term, Constant) or term.value == value
        for term, value in zip(atom.args, args, strict=True)
    )


def relations_in(world: World) -> list[Relation]:
    """Every relation, the most used first."""
    stated: dict[Signature, dict[str, str]] = {}
    for relation, arity, claim_id, args in world.tree.rows(
        "SELECT relation, arity, id, args FROM {db}.facts WHERE {seen} AND closed IS NULL"
    ):
        stated.setdefault(Signature(relation, arity), {})[claim_id] = args
    heads = [rule.head.signature for program in world.programs for rule in program.rules]
    relations = []
    for signature in world.signatures | world.singles:
        examples = load_arguments(list(stated.get(signature, {}).values())[-1:], world.entities.symbol)
        relations.append(
            Relation(
                name=signature.name,
                arity=signature.arity,
                facts=len(stated.get(signature, ())),
                rules=heads.count(signature),
                single=signature in world.singles,
                example=str(Fact(signature.name, examples[0])) if examples else None,
            )
        )
    return sorted(relations, key=lambda entry: (-entry.facts, entry.name, entry.arity))
