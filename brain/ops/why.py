"""The `why` and `why_not` operations: the proof of a claim or fact, or the premises that are missing."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated

from brain.errors import NotFoundError, UsageError
from brain.formatting import absence_lines, proof_lines
from brain.logic.engine import WhyNot
from brain.logic.syntax import Atom, Constant, Signature, signature_of
from brain.logic.terms import Fact
from brain.ops import arguments
from brain.ops.definition import ToolSpec, operation
from brain.ops.list_claims import claim_info
from brain.ops.query import AsOf, KnownAt, atom_matches
from brain.ops.suggestions import claim_hint
from brain.ops.workspace import Workspace
from brain.results import Absence, ClaimInfo, ProofStep
from brain.store import ledger
from brain.store.catalog_tables import load_arguments
from brain.truth.dependents import Dependents
from brain.truth.proofs import Explainer
from brain.truth.world import World
from brain.wiki import claims
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree

_MAX_PROOF_DEPTH = 30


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


def proof_of(world: World, target: str) -> ProofStep:
    """The proof of a claim, by id, or of a fact."""
    if stored := claims.lookup(world.tree, target):
        ledger.record_opened(world.tree.git.root, [stored.id])
        dependents = tuple(claim_info(world.tree, other) for other in Dependents(world).of(stored))
        return replace(claim_proof(world, stored), dependents=dependents)
    hint = _id_hint(world, target)
    if hint or ("(" not in target and target[:1].isdigit()):
        raise NotFoundError(f"There is no claim {target!r}.{hint} `brain claims` lists their ids.")
    fact = world.entities.fact(arguments.fact(target))
    proof = _fact_proof(world, fact)
    if proof is None:
        raise NotFoundError(
            f"{fact} is not a claim id, and does not hold. `brain why-not` says what is missing."
        )
    return proof


def _id_hint(world: World, target: str) -> str:
    """A hint if the target is probably part of a claim id, which also parses as a fact without arguments."""
    if "(" in target or Signature(target.strip().rstrip(". "), 0) in world.signatures:
        return ""
    return claim_hint(world.tree, target)


def _fact_proof(world: World, fact: Fact) -> ProofStep | None:
    return Explainer(world, {signature_of(fact)}).proof_tree(fact, partial(_dated_info, world.tree))


def _dated_info(tree: Tree, stored: StoredClaim) -> ClaimInfo:
    info, times = claim_info(tree, stored), (claims.said_at(tree, cited) for cited in stored.claim.citations)
    citations = (
        replace(citation, date=time.date().isoformat() if time else None)
        for citation, time in zip(info.citations, times, strict=True)
    )
    return replace(info, citations=tuple(citations))


def _failed_proof(world: World, text: str) -> ProofStep:
    absence = explain_absence(world, text)
    stating = filter(None, (claims.get(world.tree, info.id) for info in absence.claims))
    return ProofStep(
        fact=str(world.fact(text)),
        holds=False,
        claims=tuple(_dated_info(world.tree, stored) for stored in stating if stored.claim.closed),
        conditions=tuple(absence.explanation.split("\n")),
        confidence=0.0,
    )


def claim_proof(world: World, stored: StoredClaim, ancestors: frozenset[str] = frozenset()) -> ProofStep:
    """`ancestors` are the claims that this one is a premise of. They stop a circular proof."""
    claim, premises, conditions = stored.claim, [], []
    confidence = 1.0 if claim.confidence is None else claim.confidence
    if claim.when:
        premises.append(_fact_proof(world, world.fact(claim.when)) or _failed_proof(world, claim.when))
    for premise in claim.premises if len(ancestors) < _MAX_PROOF_DEPTH else ():
        if premise not in ancestors and (other := claims.get(world.tree, premise)):
            premises.append(claim_proof(world, other, ancestors | {stored.id}))
    for step in premises:
        confidence *= 1.0 if step.confidence is None else step.confidence
    conditions += [claim.note + (f" See claim {claim.by}." if claim.by else "")] if claim.closed else []
    successor = claims.get(world.tree, claim.by) if claim.closed and claim.by else None
    return ProofStep(
        fact=None,
        holds=not claim.closed,
        claims=(_dated_info(world.tree, stored),),
        successor=_dated_info(world.tree, successor) if successor else None,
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


def _claims_stating(world: World, atoms: Sequence[Atom]) -> list[StoredClaim]:
    """The claims that state a matching fact, whether or not they are in force."""
    ids: list[str] = []
    for atom in atoms:
        rows = world.tree.rows(
            "SELECT id, args FROM {db}.facts WHERE {seen} AND relation = ? AND arity = ?", *atom.signature
        )
        loaded = load_arguments((row[1] for row in rows), world.entities.symbol)
        ids += [row[0] for row, args in zip(rows, loaded, strict=True) if atom_matches(atom, args)]
    return [stored for claim_id in dict.fromkeys(ids) if (stored := claims.get(world.tree, claim_id))]
