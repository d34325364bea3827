"""Estimate the chance that a claim bears on a prompt, from the terms that they share.

The chance is a logistic regression on five measures. Its weights were fitted to model-labelled pairs of a
prompt and a claim, in memories of several sizes: see "Pushed claims" in docs/benchmarks.md.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from brain.store import cues
from brain.store.catalog_reader import CatalogReader

_RECENT_SESSIONS = 100
_PRIOR_SIZE = 100
"""Added to the number of claims and of prompts, so that in a small memory no word looks common."""
_MAX_CLAIMS_PER_TERM, _MAX_ROWS, _MAX_TURNS, _CANDIDATES = 1000, 4000, 1000, 40
_PAIR_WEIGHT, _NAME_WEIGHT, _EVIDENCE_WEIGHT = 0.5, 1.5, 0.6
_USUAL_EVIDENCE_TERMS = 64
_MIN_CLAIMS, _MAX_CLAIMS = 60, 400
"""Limits on a memory's size. Among a few claims none could lead, and the weights were fitted on no more."""

_COUNT = "SELECT count(*) FROM (SELECT 1 FROM cues WHERE term = ? LIMIT ?)"
_PROMPTS = (
    "SELECT terms FROM {db}.prompts WHERE path IN"
    " (SELECT path FROM main.sessions WHERE kind = 'conversation' ORDER BY moment DESC LIMIT ?)"
)
# Transcripts are filed by month, so the last paths are recent.
_RECENT_TURNS = "SELECT path, terms FROM cited_turns ORDER BY path DESC LIMIT ?"
_EVIDENCE = (
    "SELECT claim.id, turn.path, turn.terms FROM {db}.pushable AS claim"
    " CROSS JOIN main.cites AS cite ON cite.path = claim.path AND cite.id = claim.id"
    " CROSS JOIN {db}.cited_turns AS turn ON turn.path = cite.transcript AND turn.turn = cite.turn"
    " WHERE claim.id IN (SELECT value FROM json_each(?))"
)


class _Measures(NamedTuple):
    """What is known of a claim's match. Each is positive, and the regression takes its logarithm."""

    shared_weight: float
    """The weight of the terms that the prompt shares with the claim, its quotes and its headings."""
    shared_terms: float
    prompt_terms: float
    lead: float
    """How far its score, which counts the cited turns too, is above that of the memory's average claim."""
    support: float
    """One, plus the scores of the other matches that cite the same session, as shares of the best."""


_INTERCEPT = -4.46
_WEIGHTS = _Measures(shared_weight=1.23, shared_terms=0.54, prompt_terms=-0.54, lead=1.12, support=0.89)


def chances(catalog: CatalogReader, terms: Sequence[str], names: set[str]) -> dict[str, float]:
    """The chance for each of the best matches. `names` are the terms that were written in camel case."""
    holders = {
        term: catalog.whole.rows(_COUNT, term, _MAX_CLAIMS_PER_TERM)[0][0] for term in sorted({*terms})
    }
    if not any(holders.values()):
        return {}
    claims = catalog.whole.rows("SELECT count(*) FROM pushable")[0][0]
    weights = _term_weights(catalog, holders, claims)
    weights |= {term: weights[term] * _NAME_WEIGHT for term in names}
    shared, visible_share = _shared_terms(catalog, terms, holders, weights)
    own = {claim_id: sum(found.values()) for claim_id, found in shared.items()}
    best = sorted(sorted(own), key=own.__getitem__, reverse=True)[:_CANDIDATES]
    sessions, evidence = _evidence(catalog, best)

    def score(claim_id: str) -> float:
        more = sum(weights[term] for term in evidence[claim_id] & weights.keys() - shared[claim_id].keys())
        length = max(0.6, (1 + len(evidence[claim_id]) / _USUAL_EVIDENCE_TERMS) / 2)
        return (own[claim_id] + _EVIDENCE_WEIGHT * more / length) ** 2

    scores = {claim_id: score(claim_id) for claim_id in best}
    average = sum(scores.values()) / min(max(claims * visible_share, _MIN_CLAIMS), _MAX_CLAIMS)

    def chance(claim_id: str) -> float:
        allies = (other for other in best if other != claim_id and sessions[other] & sessions[claim_id])
        measures = _Measures(
            shared_weight=own[claim_id],
            shared_terms=max(1, len(shared[claim_id].keys() & weights.keys())),
            prompt_terms=len(weights),
            lead=scores[claim_id] / average,
            support=1 + sum(map(scores.__getitem__, allies)) / max(scores.values()),
        )
        odds = math.exp(_INTERCEPT) * math.prod(map(math.pow, measures, _WEIGHTS))
        return odds / (1 + odds)

    return {claim_id: chance(claim_id) for claim_id in best}


def _term_weights(catalog: CatalogReader, holders: Mapping[str, int], claims: int) -> dict[str, float]:
    """A term weighs more if it names a subject, if few claims have it, and if the user seldom says it."""
    prompts = [line for (lines,) in catalog.rows(_PROMPTS, _RECENT_SESSIONS) for line in lines.split("\n")]
    said = Counter(" ".join(prompts).split())
    topicality = _topicality(catalog.whole.rows(_RECENT_TURNS, _MAX_TURNS), set(holders))
    return {
        term: topicality[term] * _rarity(count, claims) ** 0.35 * _rarity(said[term], len(prompts)) ** 0.5
        for term, count in holders.items()
    }


def _topicality(turns: Iterable[tuple[str, str]], terms: set[str]) -> dict[str, float]:
    """A subject's name comes in bursts, in few sessions. A word such as "again" is spread evenly, if rare.

    The measure of this is residual IDF: how many fewer sessions have a term than would by chance.
    """
    by_session: dict[str, list[str]] = defaultdict(list)
    for path, text in turns:
        by_session[path] += filter(terms.__contains__, text.split())
    uses = Counter(term for found in by_session.values() for term in found)
    spread = Counter(term for found in by_session.values() for term in set(found))

    def burstiness(term: str) -> float:
        expected = len(by_session) * -math.expm1(-uses[term] / len(by_session))
        return max(0, math.log(expected / spread[term]))

    return {term: 0.5 + 1 / (1 + spread[term]) + (burstiness(term) if uses[term] else 0) for term in terms}


def _rarity(count: int, total: int) -> float:
    """From 1, for a term that is in at most one of `total` texts, down towards 0."""
    total += _PRIOR_SIZE
    return math.log(total / min(max(count, 1), total - 1)) / math.log(total)


def _shared_terms(
    catalog: CatalogReader, terms: Sequence[str], holders: Mapping[str, int], weights: Mapping[str, float]
) -> tuple[dict[str, dict[str, float]], float]:
    """Each claim's weight for each term or pair of the prompt, and the share of claims that are in scope."""
    lookups = {term: weights[term] for term in sorted(holders, key=holders.__getitem__) if holders[term]}
    for pair in cues.pairs(terms):
        if all(map(holders.get, pair.split(" "))):
            lookups[pair] = _PAIR_WEIGHT * min(map(weights.__getitem__, pair.split(" ")))
    shared: dict[str, dict[str, float]] = defaultdict(dict)
    rows_left, visible, held = _MAX_ROWS, 0, 0
    for term, weight in lookups.items():
        # In a large memory, the commonest terms are not looked up.
        if holders.get(term, 0) < min(_MAX_CLAIMS_PER_TERM, rows_left):
            rows = catalog.rows("SELECT id, weight FROM {db}.cues WHERE term = ? ORDER BY weight", term)
            rows_left -= len(rows)
            if term in holders:
                visible, held = visible + len(rows), held + holders[term]
            for claim_id, share in rows:
                shared[claim_id][term] = weight * share
    return shared, visible / max(held, 1)


def _evidence(
    catalog: CatalogReader, claim_ids: list[str]
) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """The sessions that each claim cites, and the terms of the cited turns."""
    sessions: dict[str, set[str]] = defaultdict(set)
    terms: dict[str, set[str]] = defaultdict(set)
    for claim_id, path, text in catalog.rows(_EVIDENCE, json.dumps(claim_ids)):
        sessions[claim_id].add(path)
        terms[claim_id].update(text.split())
    return sessions, terms
