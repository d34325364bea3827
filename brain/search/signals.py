"""What the claims that match say about the turns that they cite."""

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
_CLAIMS_AT_WORK = 30
_TURNS_A_CLAIM = 20
_REPLACEMENTS_FOLLOWED = 8

_COMPARED = 40
"""A turn is recent or not among so many of the best."""

_EXAMPLES = 3
_EXAMPLE_TERMS = 16


class _Link(NamedTuple):
    claim: Candidate
    share: float
    """Its match, as a share of the best claim's."""
    quotes: dict[int, str]
    """By the keys of its turns or, if it was superseded, those of its successor."""
    outdated: list[int]
    """Its own turns, if it was superseded."""


class Citations:
    def __init__(self, claims: Pool, turns: Pool, request: Request) -> None:
        self._turns, self._weights = turns, request.weights
        at_work = any(turn.flags & schema.WORK for turn in turns.members.values())
        matching = (claim for claim in claims.members.values() if claim.match)
        best = nlargest(_CLAIMS_AT_WORK if at_work else _CLAIMS_IN_CHAT, matching, key=attrgetter("match"))
        self._links = []
        for claim in best:
            stored, outdated = claims.part.stored(claim.address), []
            if claim.flags & schema.CLOSED:
                outdated = [key for key, _ in stored["cites"]]
                stored = _standing_successor(claims.part, stored["by"]) if request.uses("links") else None
            if stored:
                share = claim.match / best[0].match
                share *= 1 if claim.flags & schema.ON_PAGE else self._weights.off_page
                self._links.append(_Link(claim, share, dict(stored["cites"][:_TURNS_A_CLAIM]), outdated))

    def lend(self) -> None:
        """Bring in the cited turns, each with some of its claim's match."""
        weights = self._weights
        quotes = {key: quote for link in reversed(self._links) for key, quote in link.quotes.items()}
        for passage in self._turns.add_quoted(quotes):
            if passage.flags & schema.WORK:
                passage.cited = max(link.share for link in self._links if passage.key in link.quotes)
            elif leading := [link for link in self._links[:_CLAIMS_IN_CHAT] if passage.key in link.quotes]:
                match = leading[0].claim.match
                passage.match = max(passage.match, weights.cited * match) + weights.cited_extra * match

    def put_current_first(self) -> None:
        """Of two scored turns, the one whose claim replaced the other's goes before it."""
        turns = self._turns.members
        settled = {key for link in self._links for key in link.quotes}
        for link in self._links[:_CLAIMS_IN_CHAT]:
            if old := [turns[key] for key in set(link.outdated) - settled if key in turns]:
                settled.update(link.outdated)
                for key in link.quotes.keys() & turns.keys():
                    turns[key].score = max(turns[key].score, *(turn.score for turn in old))
                for turn in old:
                    turn.score *= self._weights.outdated

    def lift_claims(self) -> None:
        """At work a turn gains much from its claims, and must not crowd them out for it."""
        turns = self._turns.members
        for claim, share, quotes, outdated in self._links:
            lifted = [turns[key].score for key in quotes if key in turns and turns[key].cited]
            if lifted and not outdated:
                claim.score = max(claim.score, share * max(lifted) + self._weights.on_page)


def _standing_successor(claims: Part, claim_id: str | None) -> Any:
    """What is stored of the current claim at the end of a chain of replacements, if there is one."""
    for _ in range(_REPLACEMENTS_FOLLOWED):
        found = claims.search(claims.term("claim", claim_id), 1).addresses if claim_id else []
        if not found:
            return None
        stored = claims.stored(found[0])
        if stored["hit"]["status"] == "current":
            return stored
        claim_id = stored["by"]
    return None


class Exchanges:
    """How well each exchange matches: by its prompt, and by what the assistant said."""

    def __init__(self, pool: Pool, matched: Sequence[Candidate]) -> None:
        self._pool = pool
        self._prompts: dict[int, float] = defaultdict(float)
        self._replies: dict[int, float] = defaultdict(float)
        self._matches: dict[int, float] = defaultdict(float)
        spoken = [turn for turn in matched if not turn.flags & (schema.MACHINE | schema.CLOSED)]
        for turn, exchange in zip(spoken, self._of(spoken), strict=True):
            side = self._prompts if turn.flags & schema.USER else self._replies
            side[exchange] = max(side[exchange], turn.match)
            self._matches[exchange] = max(self._matches[exchange], turn.match)

    def _of(self, turns: Sequence[Candidate]) -> list[int]:
        return self._pool.part.column("exchange", [turn.address for turn in turns])

    def around_best(self, count: int) -> set[int]:
        best = nlargest(count, self._matches, key=lambda key: (self._matches[key], key))
        return {exchange + step for exchange in best for step in (-1, 0, 1)}

    def lend(self, turns: Sequence[Candidate], weights: Weights) -> None:
        for turn, exchange in zip(turns, self._of(turns), strict=True):
            before, after = self._matches[exchange - 1], self._matches[exchange + 1]
            turn.score += weights.next_exchange * max(before, after)
            if turn.flags & schema.USER:
                turn.score += weights.exchange * (self._replies[exchange] + before)
            elif turn.flags & schema.CONCLUSION:
                turn.score += weights.concludes_match * self._prompts[exchange]


def work_turn_score(turn: Candidate, in_session: float, weights: Weights) -> float:
    """A claim vouches for its turn, even if the rest of the session is about something else."""
    cited = weights.work_cited + weights.cited_prompt * bool(turn.flags & schema.USER)
    around = max(in_session, weights.work_session * turn.cited)
    return weights.work_match * turn.match + cited * turn.cited + around


def add_work_priors(turns: Sequence[Candidate], weights: Weights, share: float) -> None:
    """What was asked and concluded is the evidence, and the later word is likelier to hold."""
    days = sorted(turn.day for turn in nlargest(_COMPARED, turns, key=attrgetter("score")))
    for turn in turns:
        prior = weights.recent * bisect_left(days, turn.day) / max(len(days) - 1, 1)
        if not turn.flags & (schema.MACHINE | schema.NARRATION):
            prior += weights.dialogue + weights.work_length * schema.LENGTH_SHARES[turn.length]
        # A long prompt is mostly pasted.
        if turn.flags & (schema.USER | schema.SPLIT | schema.PASTED) == schema.USER:
            prior += weights.typed
        prior += weights.concludes * bool(turn.flags & schema.CONCLUSION)
        prior += weights.work_tells * bool(turn.flags & schema.FIRST_PERSON)
        if turn.flags & schema.USER and turn.key & schema.MAX_POSITION == 1:
            prior += weights.opens
        turn.score += share * prior


def match_sessions(part: Part, terms: Mapping[str, float], depth: int) -> dict[int, float]:
    """By the hash of each session's file, as a share of the best score."""
    found = part.search(any_of(boosted_terms(part, terms)), depth)
    keys = part.column("key", found.addresses)
    return {
        key >> schema.POSITION_BITS: score / found.scores[0]
        for key, score in zip(keys, found.scores, strict=True)
    }


def similar_sessions(part: Part, scores: Mapping[int, float], depth: int) -> dict[int, float]:
    """The sessions that dwell on what the best ones do. Evidence on one subject is often in other words."""
    examples = nlargest(_EXAMPLES, scores, key=scores.__getitem__)
    found = part.search(part.among("key", [file << schema.POSITION_BITS for file in examples]), _EXAMPLES)
    terms: dict[str, float] = defaultdict(float)
    for key, address in zip(part.column("key", found.addresses), found.addresses, strict=True):
        for term, weight in _topic(part, part.stored(address)).items():
            terms[term] += weight * scores[key >> schema.POSITION_BITS] ** 2
    return match_sessions(part, {term: weight for term, weight in terms.items() if weight > 0}, depth)


def _topic(part: Part, counts: Mapping[str, int]) -> dict[str, float]:
    """The terms that mark a session and that another has too, weighted so that it scores about one itself."""
    rarities = {term: idf(held, part.size) for term in counts if (held := part.count(term)) > 1}
    weights = {term: rare * counts[term] / (counts[term] + 2) for term, rare in rarities.items()}
    best = nlargest(_EXAMPLE_TERMS, weights, key=weights.__getitem__)
    total = sum(weights[term] * rarities[term] for term in best)
    return {term: weights[term] / total for term in best}
