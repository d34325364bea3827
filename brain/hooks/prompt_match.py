"""Choose the claims that clearly bear on a prompt.

A claim is chosen if the prompt names a situation in its `applies`, or if they share enough terms. A term
weighs more the fewer claims have it and the less often the user says it, and a longer prompt must share more.
"""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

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

_QUESTION_CHARACTERS = 400
# A question that opens with a modal verb is mostly a request: "can we add a test?"
_QUESTION = re.compile(
    r"(?:^|[.!?:] )(?:wh(?:at|y|en|ere|ich|o)|how|is|are|was|were|do|does|did|has|have"
    r"|(?:can|should) I)\b[^?]*\?",
    re.IGNORECASE,
)
_POINTER = re.compile(r"\b(?:this|these|those|here|you|your)\b", re.IGNORECASE)
_PRONOUN = re.compile(r"\b(?:we|it|they|them|he|she|that)\b", re.IGNORECASE)
_BEYOND_THE_CODE = re.compile(r"\b(?:why|did|was|were|had|should I|I should)\b", re.IGNORECASE)


class _Threshold(NamedTuple):
    fit: float
    """The least score of the best claim, for each square root of the prompt's weight."""
    near: float
    """The least score of another claim, as a share of the best."""
    lines: int


# Most prompts go on from the conversation, so their words are only part of their subject, and a match must be
# close. A question that stands alone has its whole subject in its words, and any near claim may answer it.
_FOR_REQUESTS, _FOR_QUESTIONS = _Threshold(0.95, 0.87, 8), _Threshold(0.55, 0.65, 6)
# A reason, the past and what ought to be done cannot be read from the code, so memory is the only source.
_FOR_RECOLLECTIONS = _Threshold(0.45, 0.55, 8)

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
    threshold = _threshold_for(prompt)
    best = max(scores.values(), default=0.0)
    is_clear = best >= threshold.fit * math.sqrt(max(size, 1))
    close = {claim_id for claim_id, score in scores.items() if is_clear and score >= threshold.near * best}
    noted = set(_by_situation(catalog, prompt, terms))

    def rank(claim_id: str) -> tuple[bool, float]:
        return claim_id in noted, (1 + scores.get(claim_id, 0)) * counts.get(claim_id, Counts()).boost

    return sorted(sorted(close | noted), key=rank, reverse=True)[: threshold.lines]


def _threshold_for(prompt: str) -> _Threshold:
    """A question stands alone if it is short, and points neither at the conversation nor at the agent."""
    questions = " ".join(_QUESTION.findall(prompt)) if len(prompt) < _QUESTION_CHARACTERS else ""
    if not questions or _POINTER.search(prompt):
        return _FOR_REQUESTS
    if _BEYOND_THE_CODE.search(questions):
        return _FOR_RECOLLECTIONS
    return _FOR_REQUESTS if _PRONOUN.search(questions) else _FOR_QUESTIONS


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
