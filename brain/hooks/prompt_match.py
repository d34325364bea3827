"""Choose the claims that clearly bear on a prompt, from the terms that they share with it.

A term weighs more the fewer claims have it, and the less often the user says it. A claim is chosen only if
the shared terms weigh enough, both in themselves and as a share of the prompt.
"""

import math
from collections import defaultdict
from collections.abc import Mapping

from brain.store import cues
from brain.store.catalog_reader import CatalogReader
from brain.store.ledger import Counts
from brain.text.own_output import without_own_output

_PROMPT_CHARACTERS = 1500
_MIN_SCORE, _MIN_SHARE, _NEAR_BEST = 2.0, 0.4, 0.7


def matching_claims(catalog: CatalogReader, prompt: str, counts: Mapping[str, Counts]) -> list[str]:
    """Claim ids, best first."""
    sequence = cues.terms(without_own_output(prompt)[:_PROMPT_CHARACTERS])
    total = catalog.whole.rows("SELECT count(*) FROM pushable")[0][0]
    scores: dict[str, float] = defaultdict(float)
    whole = 0.0
    for term in set(sequence):
        found = dict(catalog.rows("SELECT id, weight FROM {db}.cues WHERE term = ? LIMIT 500", term))
        rarity = math.log((total + 2) / (len(found) + 1)) / math.log(total + 2)
        whole += rarity
        for claim_id, weight in found.items():
            scores[claim_id] += rarity * weight
    floor = max(_MIN_SCORE, _MIN_SHARE * whole, _NEAR_BEST * max(scores.values(), default=0))
    chosen = [claim_id for claim_id, score in scores.items() if score >= floor]
    return sorted(
        chosen, key=lambda claim_id: (-scores[claim_id] * counts.get(claim_id, Counts()).boost, claim_id)
    )
