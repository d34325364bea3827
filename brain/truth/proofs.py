"""Builds proofs of facts, down to the claims and quotes that support them."""

from collections.abc import Callable
from functools import cached_property

from brain.logic.engine import Engine, Proof
from brain.logic.syntax import Rule, Signature, signature_of
from brain.logic.terms import Fact
from brain.results import ClaimInfo, ProofStep
from brain.truth.world import World
from brain.wiki import claims
from brain.wiki.claims import StoredClaim

_MAX_DEPTH = 60


class Explainer:
    def __init__(self, world: World, wanted: set[Signature]) -> None:
        self._world = world
        self._wanted = wanted
        self._claims_by_fact: dict[Signature, dict[Fact, list[str]]] = {}
        self._shown: set[object] = set()

    @cached_property
    def engine(self) -> Engine:
        return self._world.engine(self._wanted)

    def claims_stating(self, fact: Fact) -> list[StoredClaim]:
        """Return the claims that state a fact directly, without any rule."""
        signature = signature_of(fact)
        if signature not in self._claims_by_fact:
            by_fact = self._claims_by_fact[signature] = {}
            for args, claim_id in self._world.stated_rows(signature):
                if claim_id:
                    by_fact.setdefault(Fact(signature.name, args), []).append(claim_id)
        return self._load_claims(self._claims_by_fact[signature].get(fact, []))

    def _load_claims(self, ids: list[str]) -> list[StoredClaim]:
        return [stored for claim_id in sorted(set(ids)) if (stored := claims.get(self._world.tree, claim_id))]

    def _claims_for(self, step: Fact | Rule) -> list[StoredClaim]:
        if isinstance(step, Fact):
            return self.claims_stating(step)
        claim_id = self._world.claim_of.get(id(step))
        return self._load_claims([claim_id] if claim_id else [])

    def supporting_claims(self, fact: Fact) -> list[StoredClaim]:
        """Return every claim in one proof of a fact, or nothing if the fact does not hold."""
        proof = self.engine.why(fact)
        supporting = (
            stored
            for step in (proof.walk() if proof else ())
            for stored in self._claims_for(step.rule or step.fact)
        )
        return list({stored.id: stored for stored in supporting}.values())

    def confidence(self, fact: Fact) -> float:
        def weight(step: Fact | Rule) -> float:
            stated = (stored.claim.confidence for stored in self._claims_for(step))
            return max((1.0 if confidence is None else confidence for confidence in stated), default=1.0)

        return round(self.engine.confidence(fact, weight), 6)

    def proof_tree(self, fact: Fact, describe: Callable[[StoredClaim], ClaimInfo]) -> ProofStep | None:
        proof = self.engine.why(fact)
        return self._step(proof, describe, 0) if proof else None

    def _step(self, proof: Proof, describe: Callable[[StoredClaim], ClaimInfo], depth: int) -> ProofStep:
        rule = proof.rule
        elided = rule is not None and (proof.fact in self._shown or depth >= _MAX_DEPTH)
        self._shown.add(proof.fact)
        conditions = [*(f"not {atom}" for atom in proof.absent), *map(str, proof.comparisons)]
        conditions += [f"taken over {len(proof.rows)} rows"] if proof.rows else []
        return ProofStep(
            fact=str(proof.fact),
            rule=str(rule) if rule else None,
            claims=tuple(map(describe, self._claims_for(rule or proof.fact))),
            conditions=tuple(conditions),
            premises=()
            if elided
            else tuple(self._step(premise, describe, depth + 1) for premise in proof.premises),
            confidence=self.confidence(proof.fact) if depth == 0 else None,
            elided=elided,
        )
