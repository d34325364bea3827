"""Claims that stand only while something else does: an atom (`when=`) or other claims (`from=`)."""

from dataclasses import dataclass
from datetime import UTC, datetime
from graphlib import CycleError, TopologicalSorter

from brain.formats.claim import Claim
from brain.formats.times import start_of
from brain.truth.timeline import ONCE_TRUE
from brain.wiki import claims
from brain.wiki.tree import Tree

# The notes by which code knows its own closings, the only ones that it may reopen.
UNDERIVABLE = "No longer derivable:"
PREMISE_CLOSED = "Its premise was closed."


def is_suspended(claim: Claim) -> bool:
    return claim.closed == "unsupported" and claim.note.startswith((UNDERIVABLE, PREMISE_CLOSED))


def has_expired(claim: Claim) -> bool:
    """Whether it is closed only because the end that it states has come."""
    plain = claim.closed == "ended" and not (claim.ended or claim.by)
    return plain and claim.until is not None and start_of(claim.until) <= datetime.now(UTC)


def is_revivable(claim: Claim) -> bool:
    """Whether a claim is current, or closed in a way that leaves it good evidence of what once held."""
    return claim.closed in ONCE_TRUE or is_suspended(claim)


@dataclass(frozen=True, slots=True)
class Conditional:
    claim: Claim
    file: str
    possible: bool
    """False if it, or a premise, is closed in a way that no derivation can mend."""
    atoms: tuple[str, ...]
    """Its own `when`, and those of its premises. Its facts follow from these, so none can support itself."""


def conditionals(tree: Tree) -> dict[str, Conditional]:
    """Premises come before what is drawn from them."""
    ids = {row[0] for row in tree.rows("SELECT id FROM {db}.claims WHERE {seen} AND conditional = 1")}
    held = {claim_id: each for claim_id in sorted(ids) if (each := claims.get(tree, claim_id))}
    graph = {
        claim_id: [each for each in entry.claim.premises if each in held] for claim_id, entry in held.items()
    }
    circular: set[str] = set()
    while True:
        try:
            order = list(TopologicalSorter(graph).static_order())
            break
        except CycleError as error:
            circular.update(error.args[1])
            graph |= {claim_id: [] for claim_id in circular}
    found: dict[str, Conditional] = {}
    for claim_id in order:
        claim = held[claim_id].claim
        inner = [found[each] for each in graph[claim_id]]
        outer = [claims.get(tree, each) for each in claim.premises if each not in held]
        possible = (
            (not claim.closed or is_suspended(claim))
            and claim_id not in circular
            and all(each.possible for each in inner)
            and all(each and not each.claim.closed for each in outer)
        )
        atoms = (*filter(None, [claim.when]), *(atom for each in inner for atom in each.atoms))
        found[claim_id] = Conditional(claim, held[claim_id].files[0], possible, tuple(dict.fromkeys(atoms)))
    return found
