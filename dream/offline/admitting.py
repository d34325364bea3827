"""Whether a claim may be written. Asking before the gate does means that no page is built on a refusal."""

from dataclasses import replace

from brain.formats import markup
from brain.formats.claim import Claim
from brain.gate import evidence
from brain.text.secrets import find_secrets
from brain.wiki import claims
from brain.wiki.tree import Tree


def admitted(tree: Tree, claim: Claim, path: str) -> Claim | None:
    """The claim with its id, unless the deletion log bars it or its evidence does not carry it."""
    claim_id = claim.fresh_id()
    barred = claims.kept_off(tree, claim_id, path) or any(
        claims.barred_by(tree, each) for each in claim.citations
    )
    texts = (markup.plain(claim.text), *(citation.quote for citation in claim.citations))
    if barred or any(map(find_secrets, texts)) or evidence.faults(tree, claim, path):
        return None
    return replace(claim, id=claim_id)


def with_grounded_facts(tree: Tree, claim: Claim, path: str) -> Claim:
    """The claim less any fact that grounding refuses, or that it refuses with the claim's `since`."""
    facts = tuple(
        fact for fact in claim.facts if not evidence.faults(tree, replace(claim, facts=(fact,)), path)
    )
    return replace(claim, facts=facts, since=claim.since if facts else None)
