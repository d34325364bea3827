"""The `query`, `why`, `why_not` and `vocabulary` operations."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Annotated

from brain.errors import FormatError, NotFoundError, UsageError, explain_os_error
from brain.formatting import absence_lines, answer_lines, proof_lines
from brain.logic import checks, demand
from brain.logic.engine import Engine, WhyNot
from brain.logic.parser import parse_program
from brain.logic.syntax import Atom, Constant, Goal, Signature, signature_of
from brain.logic.terms import Fact, Symbol, Value
from brain.ops import arguments
from brain.ops.definition import ToolSpec, operation
from brain.ops.reading import claim_info
from brain.ops.suggestions import claim_hint
from brain.ops.workspace import Warn, Workspace
from brain.results import Absence, ProofStep, Relation
from brain.store.catalog_tables import load_arguments
from brain.text.decoding import decode
from brain.text.words import counted
from brain.truth.proofs import Explainer
from brain.truth.world import World
from brain.wiki import claims
from brain.wiki.claims import StoredClaim

Row = dict[str, str | int | Decimal | date]
AsOf = Annotated[str | None, "What held at this time: 2026, 2026-06 or 2026-06-01. Default: now."]
KnownAt = Annotated[str | None, "What the memory believed at this time or commit. Default: now."]

_MAX_PROOF_DEPTH = 30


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
def why(workspace: Workspace, target: str, *, as_of: AsOf = None, known_at: KnownAt = None) -> ProofStep:
    """The proof of a claim, by id, or of a fact, down to quotes."""
    with workspace.world(as_of, known_at) as world:
        return proof_of(world, target)


@operation("reads")
def why_not(workspace: Workspace, fact: str, *, as_of: AsOf = None, known_at: KnownAt = None) -> Absence:
    """Why a fact does not hold: which premises are missing."""
    with workspace.world(as_of, known_at) as world:
        return explain_absence(world, fact)


@operation("reads", name="why", tool=ToolSpec("Show a proof", paging="lines"))
def explain_target(
    workspace: Workspace,
    target: Annotated[str, "A claim's id, or a fact without variables, such as works_at(nadia, acme)."],
    as_of: AsOf = None,
    known_at: KnownAt = None,
) -> str:
    """The proof of a claim or fact, down to the quoted words. If a fact does not hold: why not."""
    with workspace.world(as_of, known_at) as world:
        try:
            return "\n".join(proof_lines(proof_of(world, target)))
        except NotFoundError:
            if re.fullmatch(r"(?:c:)?[0-9a-z]{10}", target):
                raise NotFoundError(f"There is no claim {target!r}. `search` gives claims' ids.") from None
            if not re.match(r"\s*[a-z]", target):
                raise
        return "\n".join(absence_lines(explain_absence(world, target)))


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


def proof_of(world: World, target: str) -> ProofStep:
    """The proof of a claim, by id, or of a fact."""
    if stored := claims.lookup(world.tree, target):
        return _claim_proof(world, stored, set())
    hint = _id_hint(world, target)
    if hint or ("(" not in target and target[:1].isdigit()):
        raise NotFoundError(f"There is no claim {target!r}.{hint} `brain claims` lists their ids.")
    fact = world.entities.fact(arguments.fact(target))
    proof = _fact_proof(world, fact)
    if proof is None:
        raise NotFoundError(
            f"{fact} is no claim's id, and does not hold. `brain why-not` says what is missing."
        )
    return proof


def _id_hint(world: World, target: str) -> str:
    """A hint if the target is probably part of a claim id, which also parses as a fact without arguments."""
    if "(" in target or Signature(target.strip().rstrip(". "), 0) in world.signatures:
        return ""
    return claim_hint(world.tree, target)


def _fact_proof(world: World, fact: Fact) -> ProofStep | None:
    return Explainer(world, {signature_of(fact)}).proof_tree(fact, partial(claim_info, world.tree))


def _claim_proof(world: World, stored: StoredClaim, ancestors: set[str]) -> ProofStep:
    """`ancestors` are the claims that this one is a premise of. They stop a circular proof."""
    claim, premises, conditions = stored.claim, [], []
    confidence = 1.0 if claim.confidence is None else claim.confidence
    if claim.when:
        fact = world.fact(claim.when)
        proof = _fact_proof(world, fact)
        missing = () if proof else tuple(explain_absence(world, claim.when).explanation.split("\n"))
        premises.append(proof or ProofStep(fact=str(fact), holds=False, conditions=missing, confidence=0.0))
    for premise in claim.premises if len(ancestors) < _MAX_PROOF_DEPTH else ():
        if premise not in ancestors and (other := claims.get(world.tree, premise)):
            premises.append(_claim_proof(world, other, {*ancestors, stored.id}))
    for step in premises:
        confidence *= 1.0 if step.confidence is None else step.confidence
    conditions += [claim.note + (f" See claim {claim.by}." if claim.by else "")] if claim.closed else []
    return ProofStep(
        fact=None,
        holds=not claim.closed,
        claims=(claim_info(world.tree, stored),),
        conditions=tuple(conditions),
        premises=tuple(premises),
        confidence=0.0 if claim.closed else round(confidence, 6),
    )


def explain_absence(world: World, text: str) -> Absence:
    stored = claims.lookup(world.tree, text)
    hint = "" if stored else _id_hint(world, text)
    try:
        when = stored.claim.when if stored else None
        fact = world.fact(when) if when else world.entities.fact(arguments.fact(text))
    except UsageError as error:
        raise UsageError(f"There is no claim {text!r}.{hint}") if hint else error from None
    reasons = world.engine({signature_of(fact)}).why_not(fact)
    missing = list(dict.fromkeys(_missing(reasons))) if reasons else []
    atom = Atom(fact.relation, tuple(map(Constant, fact.args)))
    return Absence(
        fact=str(fact),
        holds=reasons is None,
        missing=tuple(map(str, missing)),
        explanation=f"{reasons}\n{hint.lstrip()}".rstrip()
        if reasons
        else f"{fact} holds. `brain why` gives its proof.",
        claims=tuple(
            claim_info(world.tree, claim)
            for claim in _claims_stating(world, [atom, *missing] if reasons else [])
        ),
    )


def _missing(reasons: WhyNot) -> Iterator[Atom]:
    for failure in reasons.failures:
        if failure.kind == "missing" and isinstance(failure.condition, Atom):
            yield failure.condition
            yield from _missing(failure.cause) if failure.cause else ()


def matches(atom: Atom, args: Sequence[Value]) -> bool:
    return all(
        not isinstance(term, Constant) or term.value == value
        for term, value in zip(atom.args, args, strict=True)
    )


def _claims_stating(world: World, atoms: Sequence[Atom]) -> list[StoredClaim]:
    """The claims that state a matching fact, whether or not they are in force."""
    ids: list[str] = []
    for atom in atoms:
        rows = world.tree.rows(
            "SELECT id, args FROM {db}.facts WHERE {seen} AND relation = ? AND arity = ?", *atom.signature
        )
        loaded = load_arguments((row[1] for row in rows), world.entities.symbol)
        ids += [row[0] for row, args in zip(rows, loaded, strict=True) if matches(atom, args)]
    return [stored for claim_id in dict.fromkeys(ids) if (stored := claims.get(world.tree, claim_id))]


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
