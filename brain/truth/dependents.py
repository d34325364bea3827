"""Finds the conclusions that rest on a claim: the reverse of a proof."""

import contextlib
from collections import defaultdict
from functools import cached_property

from brain.errors import BrainError
from brain.logic.syntax import signature_of
from brain.truth.proofs import Explainer
from brain.truth.world import World
from brain.wiki import claims
from brain.wiki.claims import StoredClaim


class Dependents:
    """A conclusion with several proofs is counted under the one that `why` shows."""

    def __init__(self, world: World) -> None:
        self._world = world

    def of(self, stored: StoredClaim) -> list[StoredClaim]:
        """The claims that rest on this one, directly or through others, nearest first."""
        found = {stored.id: stored}
        queue = [stored]
        for premise in queue:
            # Only a claim with facts can be in a proof, so the rules need not run for any other.
            by_proof = self._by_proof.get(premise.id, []) if premise.claim.facts else []
            for claim_id in (*self._by_premise.get(premise.id, ()), *by_proof):
                if claim_id not in found and (conclusion := claims.get(self._world.tree, claim_id)):
                    found[claim_id] = conclusion
                    queue.append(conclusion)
        return queue[1:]

    @cached_property
    def _by_premise(self) -> dict[str, list[str]]:
        conclusions = defaultdict(list)
        for claim_id, conditional in self._world.conditionals.items():
            for premise in conditional.claim.premises:
                conclusions[premise].append(claim_id)
        return conclusions

    @cached_property
    def _by_proof(self) -> dict[str, list[str]]:
        world, conclusions = self._world, defaultdict(list)
        # Rules that cannot run prove nothing. `conflicts` and `lint` report them.
        with contextlib.suppress(BrainError):
            conditions = {
                claim_id: world.fact(conditional.claim.when)
                for claim_id, conditional in world.conditionals.items()
                if conditional.claim.when and not conditional.claim.closed
            }
            explainer = Explainer(world, set(map(signature_of, conditions.values())))
            for claim_id, fact in conditions.items():
                for support in explainer.supporting_claims(fact):
                    conclusions[support.id].append(claim_id)
        return conclusions
