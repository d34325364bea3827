"""How well whole sessions match: by the question's words, and by their likeness to the best of them."""

from collections import defaultdict
from collections.abc import Mapping
from heapq import nlargest

from brain.search import schema
from brain.search.gathering import weighted
from brain.search.view import Part, any_of, rarity

_EXAMPLES = 3
_EXAMPLE_TERMS = 16


def matching(part: Part, terms: Mapping[str, float], depth: int) -> dict[int, float]:
    """By the hash of each session's file, as a share of the best score."""
    found = part.search(any_of(weighted(part, terms)), depth)
    keys = part.column("key", found.addresses)
    return {
        key >> schema.PLACE_BITS: score / found.scores[0]
        for key, score in zip(keys, found.scores, strict=True)
    }


def alike(part: Part, scores: Mapping[int, float], depth: int) -> dict[int, float]:
    """The sessions that dwell on what the best ones do. Evidence on one subject is often in other words."""
    examples = nlargest(_EXAMPLES, scores, key=scores.__getitem__)
    found = part.search(part.among("key", [file << schema.PLACE_BITS for file in examples]), _EXAMPLES)
    terms: dict[str, float] = defaultdict(float)
    for key, address in zip(part.column("key", found.addresses), found.addresses, strict=True):
        for term, weight in _topic(part, part.stored(address)).items():
            terms[term] += weight * scores[key >> schema.PLACE_BITS] ** 2
    return matching(part, {term: weight for term, weight in terms.items() if weight > 0}, depth)


def _topic(part: Part, counts: Mapping[str, int]) -> dict[str, float]:
    """The terms that mark a session and that another has too, weighted so that it scores about one itself."""
    rarities = {term: rarity(held, part.size) for term in counts if (held := part.count(term)) > 1}
    weights = {term: rare * counts[term] / (counts[term] + 2) for term, rare in rarities.items()}
    best = nlargest(_EXAMPLE_TERMS, weights, key=weights.__getitem__)
    total = sum(weights[term] * rarities[term] for term in best)
    return {term: weights[term] / total for term in best}
