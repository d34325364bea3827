"""Choose the claims that clearly bear on a prompt.

A claim is chosen if the prompt names a situation in its `applies`, or if they share enough terms. A term
weighs more the fewer claims have it and the less often the user says it, and a longer prompt must share more.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from brain.store import cues
from brain.store.catalog_reader import CatalogReader
from brain.store.ledger import Counts
from brain.text.own_output import without_own_output

_PROMPT_CHARACTERS = 1200
_RECENT_SESSIONS = 100
_PRIOR_SIZE = 100
"""Added to the number of claims and of prompts, so that in a small memory no word looks common."""
_MAX_CLAIMS_PER_TERM, _MAX_ROWS = 1000, 4000
_PAIR_WEIGHT, _NAME_WEIGHT = 0.7, 1.5
_UNKNOWN_WEIGHT = 0.5
"""A term that no claim has is often only a typing error, or a way of putting things."""
_SITUATION_SLACK = 3
"""How many other terms may stand among those of a situation."""

# Most prompts go on from the conversation, so their words are only part of their subject, and a match must be
# close. With looser limits for questions, most of the added lines only shared a word with the prompt.
_MIN_FIT = 0.95
"""The least score of the best claim, for each square root of the prompt's weight."""
_MIN_SHARE_OF_BEST = 0.87
_MAX_LINES = 8

_COUNT = "SELECT count(*) FROM (SELECT 1 FROM cues WHERE term = ? LIMIT ?)"
_PROMPTS = (
    "SELECT terms FROM {db}.prompts WHERE path IN"
    " (SELECT path FROM main.sessions WHERE kind = 'conversation' ORDER BY moment DESC LIMIT ?)"
)
_SITUATIONS = (
    "SELECT id, pattern FROM {db}.triggers"
    " WHERE key IN (SELECT value FROM json_each(?)) AND kind = 'situation' LIMIT ?"
)


def matching_claims(catalog: CatalogReader, prompt: str, counts: Mapping[str, Counts]) -> list[str]:
    """Claim ids, best first."""
    prompt = without_own_output(prompt[: 20 * _PROMPT_CHARACTERS])[:_PROMPT_CHARACTERS]
    prompt = cues.without_folders(prompt)
    terms = cues.terms(prompt)
    names = set(terms).difference(cues.name_parts(prompt))
    scores, size = _scores(catalog, terms, names) if names or len(set(terms)) > 1 else ({}, 0.0)
    best = max(scores.values(), default=0.0)
    is_clear = best >= _MIN_FIT * math.sqrt(max(size, 1))
    close = {
        claim_id for claim_id, score in scores.items() if is_clear and score >= _MIN_SHARE_OF_BEST * best
    }
    noted = set(_by_situation(catalog, prompt, terms))

    def rank(claim_id: str) -> tuple[bool, float]:
        return claim_id in noted, (1 + scores.get(claim_id, 0)) * counts.get(claim_id, Counts()).boost

    return sorted(sorted(close | noted), key=rank, reverse=True)[:_MAX_LINES]


def _by_situation(catalog: CatalogReader, prompt: str, terms: Sequence[str]) -> Iterator[str]:
    for claim_id, situation in catalog.rows(_SITUATIONS, json.dumps(terms), _MAX_ROWS):
        wanted = set(cues.terms(situation))
        if len(wanted) == 1:
            # Little is left of "up for review" without its function words.
            is_named = cues.phrase(situation) in cues.phrase(prompt)
        else:
            width = len(wanted) + _SITUATION_SLACK
            is_named = any(wanted.issubset(terms[start : start + width]) for start in range(len(terms)))
        if is_named:
            yield claim_id


def _scores(catalog: CatalogReader, terms: Sequence[str], names: set[str]) -> tuple[dict[str, float], float]:
    """The weight of the terms that each claim shares with the prompt, and the weight of all its terms.

    `names` are the terms that were written in camel case, which say more than a word does.
    """
    claims = catalog.whole.rows("SELECT count(*) FROM pushable")[0][0]
    prompts = [line for (lines,) in catalog.rows(_PROMPTS, _RECENT_SESSIONS) for line in lines.split("\n")]
    said = Counter(" ".join(prompts).split())
    holders = {
        term: catalog.whole.rows(_COUNT, term, _MAX_CLAIMS_PER_TERM)[0][0] for term in sorted({*terms})
    }
    weights = {
        term: _rarity(count, claims) ** 0.7 * _rarity(said[term], len(prompts)) ** 0.5
        for term, count in holders.items()
    }
    weights |= {term: weights[term] * _NAME_WEIGHT for term in names}
    size = sum(
        weight if holders[term] or term in names else weight * _UNKNOWN_WEIGHT
        for term, weight in weights.items()
    )
    lookups = {term: weights[term] for term in sorted(holders, key=holders.__getitem__) if holders[term]}
    for pair in cues.pairs(terms):
        if all(map(holders.get, pair.split(" "))):
            lookups[pair] = _PAIR_WEIGHT * min(map(weights.__getitem__, pair.split(" ")))
    scores: dict[str, float] = defaultdict(float)
    rows_left = _MAX_ROWS
    for term, weight in lookups.items():
        # In a large memory, the commonest terms are not looked up.
        if holders.get(term, 0) < min(_MAX_CLAIMS_PER_TERM, rows_left):
            rows = catalog.rows("SELECT id, weight FROM {db}.cues WHERE term = ? ORDER BY weight", term)
            rows_left -= len(rows)
            for claim_id, share in dict(rows).items():
                scores[claim_id] += weight * share
    return scores, size


def _rarity(count: int, total: int) -> float:
    """From 1, for a term that is in at most one of `total` texts, down to 0."""
    total += _PRIOR_SIZE
    return math.log(total / max(count, 1)) / math.log(total)
