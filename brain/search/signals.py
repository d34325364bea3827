"""Ranking signals that score a turn by its context: claims that cite it, its exchange, and its session."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from heapq import nlargest
from operator import attrgetter
from typing import Any, NamedTuple

from brain.search import schema
from brain.search.candidates import Candidate, Pool, boosted_terms
from brain.search.index_view import Part, any_of, idf
from brain.search.request import Request
from brain.search.weights import Weights

_CLAIMS_IN_CHAT = 5
_CLAIMS_IN_WORK_SESSIONS = 30
_MAX_TURNS_PER_CLAIM = 20
_MAX_SUCCESSORS = 8

_RECENCY_SAMPLE = 40
"""A turn's recency is its rank by date among this many of the best turns."""

_EXAMPLES = 3
_EXAMPLE_TERMS = 16


class _CitingClaim(NamedTuple):
    claim: Candidate
    share: float
    """The claim's match, relative to the best claim's."""
    quotes: dict[int, str]
    """Quotes by turn key. For a superseded claim, those of its successor."""
    outdated: list[int]
    """For a superseded claim, the keys of the turns that it cites."""


class Citations:
    """Passes scores between the best matching claims and the turns that they cite."""

    def __init__(self, claims: Pool, turns: Pool, request: Request) -> None:
        self._turns, self._weights = turns, request.weights
        has_work_turns = any(turn.flags & schema.WORK for turn in turns.members.values())
        matching = (claim for claim in claims.members.values() if claim.match)
        best = nlargest(
            _CLAIMS_IN_WORK_SESSIONS if has_work_turns else _CLAIMS_IN_CHAT, matching, key=attrgetter("match")
        )
        self._citing = []
        for claim in best:
            stored, outdated = claims.part.stored(claim.address), []
            if claim.flags & schema.CLOSED:
                outdated = [key for key, _ in stored["cites"]]
                stored = _current_successor(claims.part, stored["by"]) if request.uses("links") else None
            if stored:
                share = claim.match / best[0].match
                share *= 1 if claim.flags & schema.ON_PAGE else self._weights.off_page
                self._citing.append(
                    _CitingClaim(claim, share, dict(stored["cites"][:_MAX_TURNS_PER_CLAIM]), outdated)
                )

    def boost_turns(self) -> None:
        """Add the cited turns to the pool, and give each a share of its claim's match."""
        weights = self._weights
        quotes = {key: quote for citing in reversed(self._citing) for key, quote in citing.quotes.items()}
        for passage in self._turns.add_quoted(quotes):
            if passage.flags & schema.WORK:
                passage.cited = max(citing.share for citing in self._citing if passage.key in citing.quotes)
            elif leading := [
                citing for citing in self._citing[:_CLAIMS_IN_CHAT] if passage.key in citing.quotes
            ]:
                match = leading[0].claim.match
                passage.match = max(passage.match, weights.cited * match) + weights.cited_extra * match

    def put_current_first(self) -> None:
        """Rank the turn behind a current claim above the turn behind the claim that it replaced."""
        turns = self._turns.members
        settled = {key for citing in self._citing for key in citing.quotes}
        for citing in self._citing[:_CLAIMS_IN_CHAT]:
            if old := [turns[key] for key in set(citing.outdated) - settled if key in turns]:
                settled.update(citing.outdated)
                for key in citing.quotes.keys() & turns.keys():
                    turns[key].score = max(turns[key].score, *(turn.score for turn in old))
                for turn in old:
                    turn.score *= self._weights.outdated

    def boost_claims(self) -> None:
        """In work sessions, citation boosts a turn strongly. Keep the claim from being outranked by it."""
        turns = self._turns.members
        for claim, share, quotes, outdated in self._citing:
            turn_scores = [turns[key].score for key in quotes if key in turns and turns[key].cited]
            if turn_scores and not outdated:
                claim.score = max(claim.score, share * max(turn_scores) + self._weights.on_page)


def _current_successor(claims: Part, claim_id: str | None) -> Any:
    """The stored fields of the current claim that ends a chain of replacements, or None."""
    for _ in range(_MAX_SUCCESSORS):
        addresses = claims.search(claims.term("claim", claim_id), 1).addresses if claim_id else []
        if not addresses:
            return None
        stored = claims.stored(addresses[0])
        if stored["hit"]["status"] == "current":
            return stored
        claim_id = stored["by"]
    return None


class Exchanges:
    """Scores the exchanges of work sessions by how well their prompts and replies match.

    An exchange is a prompt, the assistant's narration and tool calls, and its conclusion. A prompt such as
    "no, keep it" does not name its subject, so it is found by what the assistant said before and after it.
    """

    def __init__(self, pool: Pool, matched: Sequence[Candidate]) -> None:
        self._pool = pool
        self._prompts: dict[int, float] = defaultdict(float)
        self._replies: dict[int, float] = defaultdict(float)
        self._matches: dict[int, float] = defaultdict(float)
        dialogue = [turn for turn in matched if not turn.flags & (schema.MACHINE | schema.CLOSED)]
        for turn, exchange in zip(dialogue, self._exchanges_of(dialogue), strict=True):
            side = self._prompts if turn.flags & schema.USER else self._replies
            side[exchange] = max(side[exchange], turn.match)
            self._matches[exchange] = max(self._matches[exchange], turn.match)

    def _exchanges_of(self, turns: Sequence[Candidate]) -> list[int]:
        return self._pool.part.column("exchange", [turn.address for turn in turns])

    def around_best(self, count: int) -> set[int]:
        """The `count` best exchanges, and the ones before and after each."""
        best = nlargest(count, self._matches, key=lambda key: (self._matches[key], key))
        return {exchange + step for exchange in best for step in (-1, 0, 1)}

    def boost_turns(self, turns: Sequence[Candidate], weights: Weights) -> None:
        for turn, exchange in zip(turns, self._exchanges_of(turns), strict=True):
            before, after = self._matches[exchange - 1], self._matches[exchange + 1]
            turn.score += weights.next_exchange * max(before, after)
            if turn.flags & schema.USER:
                turn.score += weights.exchange * (self._replies[exchange] + before)
            elif turn.flags & schema.CONCLUSION:
                turn.score += weights.concludes_match * self._prompts[exchange]


def work_turn_score(turn: Candidate, in_session: float, weights: Weights) -> float:
    """The base score of a turn in a work session.

    A citing claim can stand in for the session's score, in case the rest of the session is on another
    subject.
    """
    cited = weights.work_cited + weights.cited_prompt * bool(turn.flags & schema.USER)
    around = max(in_session, weights.work_session * turn.cited)
    return weights.work_match * turn.match + cited * turn.cited + around


def add_work_priors(turns: Sequence[Candidate], weights: Weights, share: float) -> None:
    """Favour prompts and conclusions, which hold the evidence, and recent turns, which supersede."""
    days = sorted(turn.day for turn in nlargest(_RECENCY_SAMPLE, turns, key=attrgetter("score")))
    for turn in turns:
        prior = weights.recent * bisect_left(days, turn.day) / max(len(days) - 1, 1)
        if not turn.flags & (schema.MACHINE | schema.NARRATION):
            prior += weights.dialogue + weights.work_length * schema.LENGTH_SHARES[turn.length]
        # A prompt of several passages is usually pasted, not typed.
        if turn.flags & (schema.USER | schema.SPLIT | schema.PASTED) == schema.USER:
            prior += weights.typed
        prior += weights.concludes * bool(turn.flags & schema.CONCLUSION)
        prior += weights.work_tells * bool(turn.flags & schema.FIRST_PERSON)
        if turn.flags & schema.USER and turn.key & schema.MAX_POSITION == 1:
            prior += weights.opens
        turn.score += share * prior


def match_sessions(part: Part, terms: Mapping[str, float], depth: int) -> dict[int, float]:
    """Score whole sessions relative to the best one. Keys are hashes of the transcripts' paths."""
    matches = part.search(any_of(boosted_terms(part, terms)), depth)
    keys = part.column("key", matches.addresses)
    return {
        key >> schema.POSITION_BITS: score / matches.scores[0]
        for key, score in zip(keys, matches.scores, strict=True)
    }


def similar_sessions(part: Part, scores: Mapping[int, float], depth: int) -> dict[int, float]:
    """Score sessions by their similarity to the best ones, to find evidence that uses other words."""
    examples = nlargest(_EXAMPLES, scores, key=scores.__getitem__)
    matches = part.search(part.among("key", [file << schema.POSITION_BITS for file in examples]), _EXAMPLES)
    terms: dict[str, float] = defaultdict(float)
    for key, address in zip(part.column("key", matches.addresses), matches.addresses, strict=True):
        for term, weight in _topic_terms(part, part.stored(address)).items():
            terms[term] += weight * scores[key >> schema.POSITION_BITS] ** 2
    return match_sessions(part, {term: weight for term, weight in terms.items() if weight > 0}, depth)


def _topic_terms(part: Part, counts: Mapping[str, int]) -> dict[str, float]:
    """A session's distinctive terms that occur in another session too, weighted so it scores about 1."""
    idfs = {term: idf(frequency, part.size) for term in counts if (frequency := part.count(term)) > 1}
    weights = {term: term_idf * counts[term] / (counts[term] + 2) for term, term_idf in idfs.items()}
    best = nlargest(_EXAMPLE_TERMS, weights, key=weights.__getitem__)
    total = sum(weights[term] * idfs[term] for term in best)
    return {term: weights[term] / total for term in best}
