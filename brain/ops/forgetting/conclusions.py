"""The claims whose words were drawn from a forgotten claim, and so may repeat it."""

import contextlib
from collections.abc import Iterator, Set

from brain.logic.diagnostics import RuleError
from brain.logic.syntax import signature_of
from brain.truth.proofs import Explainer
from brain.truth.world import World
from brain.wiki import claims
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree


def drawn_from(tree: Tree, lost: Set[str]) -> dict[str, StoredClaim]:
    """`lost` are the claims that were taken out of a file, or that the log names."""
    query = "SELECT id FROM {db}.claims WHERE {seen} AND conditional = 1"
    every = [held for (each,) in sorted(set(tree.rows(query))) if (held := claims.get(tree, each))]
    gone = {each for each in lost if every and claims.get(tree, each) is None}
    drawn = [held for held in every if gone.intersection(held.claim.premises)]
    # A conditional claim with a citation, or a person's, has its words from there and not from its proof.
    bare = [held for held in every if held.claim.when and not (held.claim.citations or held.claim.by_hand)]
    if gone and bare:
        with contextlib.suppress(RuleError):
            drawn += _unproved(tree, bare, gone)
    return {held.id: held for held in drawn}


def _unproved(tree: Tree, conditional: list[StoredClaim], gone: Set[str]) -> Iterator[StoredClaim]:
    """Those whose atom a claim that has gone stated or helped to prove, and that has no other proof."""
    before = World(tree.base)
    atoms = {held.id: before.fact(held.claim.when or "") for held in conditional}
    wanted = set(map(signature_of, atoms.values()))
    explainer, now = Explainer(before, wanted), World(tree).engine(wanted)
    stated = {fact for each in gone if (old := claims.get(tree.base, each)) for fact in old.claim.facts}
    for held in conditional:
        atom = atoms[held.id]
        if not now.holds(atom) and (
            held.claim.when in stated or any(each.id in gone for each in explainer.claims_under(atom))
        ):
            yield held
