"""Conditional claims, which hold only while an atom (`when=`) or other claims (`from=`) hold."""

from dataclasses import dataclass
from datetime import UTC, datetime
from graphlib import CycleError, TopologicalSorter

from brain.formats.claim import Claim
from brain.formats.times import start_of
from brain.truth.timeline import ONCE_TRUE
from brain.wiki import claims
from brain.wiki.tree import Tree

# These notes mark the claims that inference closed. It may reopen only those.
UNDERIVABLE = "No longer derivable:"
PREMISE_CLOSED = "Its premise was closed."


def is_suspended(claim: Claim) -> bool:
    """Whether inference closed the claim, and will reopen it if its condition holds again."""
    return claim.closed == "unsupported" and claim.note.startswith((UNDERIVABLE, PREMISE_CLOSED))


def has_expired(claim: Claim) -> bool:
    """Whether the claim is closed only because its `until` date has passed."""
    plain = claim.closed == "ended" and not (claim.ended or claim.by)
    return plain and claim.until is not None and start_of(claim.until) <= datetime.now(UTC)


def is_revivable(claim: Claim) -> bool:
    """Whether the claim is current, suspended, or closed but true in the past."""
    return claim.closed in ONCE_TRUE or is_suspended(claim)


@dataclass(frozen=True, slots=True)
class Conditional:
    claim: Claim
    file: str
    possible: bool
    """False if the claim or one of its premises is closed for a reason that inference cannot reverse."""
    atoms: tuple[str, ...]
    """The `when` atoms of the claim and its premises. Its facts derive from these, so none is circular."""


def conditionals(tree: Tree) -> dict[str, Conditional]:
    """All conditional claims by id, with premises ordered before their conclusions."""
    ids = {row[0] for row in tree.rows("SELECT id FROM {db}.claims WHERE {seen} AND conditional = 1")}
    stored = {claim_id: entry for claim_id in sorted(ids) if (entry := claims.get(tree, claim_id))}
    graph = {
        claim_id: [premise for premise in entry.claim.premises if premise in stored]
        for claim_id, entry in stored.items()
    }
    circular: set[str] = set()
    while True:
        try:
            order = list(TopologicalSorter(graph).static_order())
            break
        except CycleError as error:
            circular.update(error.args[1])
            graph |= {claim_id: [] for claim_id in circular}
    result: dict[str, Conditional] = {}
    for claim_id in order:
        claim = stored[claim_id].claim
        conditional_premises = [result[premise] for premise in graph[claim_id]]
        plain_premises = [claims.get(tree, premise) for premise in claim.premises if premise not in stored]
        possible = (
            (not claim.closed or is_suspended(claim))
            and claim_id not in circular
            and all(conditional.possible for conditional in conditional_premises)
            and all(entry and not entry.claim.closed for entry in plain_premises)
        )
        atoms = (
            *filter(None, [claim.when]),
            *(atom for conditional in conditional_premises for atom in conditional.atoms),
        )
        result[claim_id] = Conditional(
            claim, stored[claim_id].files[0], possible, tuple(dict.fromkeys(atoms))
        )
    return result
