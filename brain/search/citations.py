"""What the claims that match say about the turns that they cite."""

from heapq import nlargest
from operator import attrgetter
from typing import Any, NamedTuple

from brain.search import schema
from brain.search.gathering import Candidate, Pool
from brain.search.request import Request
from brain.search.view import Part

_LEADING_CLAIMS = 5
_CLAIMS_AT_WORK = 30
_TURNS_A_CLAIM = 20
_REPLACEMENTS_FOLLOWED = 8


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
        best = nlargest(_CLAIMS_AT_WORK if at_work else _LEADING_CLAIMS, matching, key=attrgetter("match"))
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
            elif leading := [link for link in self._links[:_LEADING_CLAIMS] if passage.key in link.quotes]:
                match = leading[0].claim.match
                passage.match = max(passage.match, weights.cited * match) + weights.cited_extra * match

    def put_current_first(self) -> None:
        """Of two scored turns, the one whose claim replaced the other's goes before it."""
        turns = self._turns.members
        settled = {key for link in self._links for key in link.quotes}
        for link in self._links[:_LEADING_CLAIMS]:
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
