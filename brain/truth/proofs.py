"""Proofs that go down to claims and their quotes."""

from collections.abc import Callable
from functools import cached_property

from brain.logic.engine import Engine, Proof
from brain.logic.syntax import Rule, Signature, signature_of
from brain.logic.terms import Fact
from brain.results import ClaimInfo, ProofStep
from brain.truth.world import World
from brain.wiki import claims
from brain.wiki.claims import StoredClaim

_DEEPEST = 60


class Explainer:
    def __init__(self, world: World, wanted: set[Signature]) -> None:
        self._world = world
        self._wanted = wanted
        self._staters: dict[Signature, dict[Fact, list[str]]] = {}
        self._shown: set[object] = set()

    @cached_property
    def engine(self) -> Engine:
        return self._world.engine(self._wanted)

    def stating(self, fact: Fact) -> list[StoredClaim]:
        """The claims that give a fact without any rule."""
        signature = signature_of(fact)
        if signature not in self._staters:
            staters = self._staters[signature] = {}
            for args, claim_id in self._world.stating(signature):
                if claim_id:
                    staters.setdefault(Fact(signature.name, args), []).append(claim_id)
        return self._held(self._staters[signature].get(fact, []))

    def _held(self, ids: list[str]) -> list[StoredClaim]:
        return [held for claim_id in sorted(set(ids)) if (held := claims.get(self._world.tree, claim_id))]

    def _behind(self, step: Fact | Rule) -> list[StoredClaim]:
        if isinstance(step, Fact):
            return self.stating(step)
        claim_id = self._world.claim_of.get(id(step))
        return self._held([claim_id] if claim_id else [])

    def claims_under(self, fact: Fact) -> list[StoredClaim]:
        """Every claim in one proof of a fact; none if it does not hold."""
        proof = self.engine.why(fact)
        found = (
            held for each in (proof.walk() if proof else ()) for held in self._behind(each.rule or each.fact)
        )
        return list({held.id: held for held in found}.values())

    def confidence(self, fact: Fact) -> float:
        def weight(step: Fact | Rule) -> float:
            stated = (held.claim.confidence for held in self._behind(step))
            return max((1.0 if each is None else each for each in stated), default=1.0)

        return round(self.engine.confidence(fact, weight), 6)

    def tree_of(self, fact: Fact, describe: Callable[[StoredClaim], ClaimInfo]) -> ProofStep | None:
        proof = self.engine.why(fact)
        return self._step(proof, describe, 0) if proof else None

    def _step(self, proof: Proof, describe: Callable[[StoredClaim], ClaimInfo], depth: int) -> ProofStep:
        rule = proof.rule
        elided = rule is not None and (proof.fact in self._shown or depth >= _DEEPEST)
        self._shown.add(proof.fact)
        conditions = [*(f"not {atom}" for atom in proof.absent), *map(str, proof.comparisons)]
        conditions += [f"taken over {len(proof.rows)} rows"] if proof.rows else []
        return ProofStep(
            fact=str(proof.fact),
            rule=str(rule) if rule else None,
            claims=tuple(map(describe, self._behind(rule or proof.fact))),
            conditions=tuple(conditions),
            premises=()
            if elided
            else tuple(self._step(each, describe, depth + 1) for each in proof.premises),
            confidence=self.confidence(proof.fact) if depth == 0 else None,
            elided=elided,
        )
