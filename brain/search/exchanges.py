"""Scoring the turns of sessions in which an agent works.

A chat goes turn by turn, so a turn is explained by the next one. Work goes by exchanges: a prompt, then
narration and tool calls, then a conclusion. A prompt such as "no, keep it" has few words of its subject, and
is found by what the assistant said before and after it.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from heapq import nlargest
from operator import attrgetter

from brain.search import schema
from brain.search.gathering import Candidate, Pool
from brain.search.weights import Weights

_COMPARED = 40
"""A turn is recent or not among so many of the best."""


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
            elif turn.flags & schema.CONCLUDES:
                turn.score += weights.concludes_match * self._prompts[exchange]


def own_score(turn: Candidate, in_session: float, weights: Weights) -> float:
    """A claim vouches for its turn, even if the rest of the session is about something else."""
    cited = weights.work_cited + weights.cited_prompt * bool(turn.flags & schema.USER)
    around = max(in_session, weights.work_session * turn.cited)
    return weights.work_match * turn.match + cited * turn.cited + around


def add_priors(turns: Sequence[Candidate], weights: Weights, share: float) -> None:
    """What was asked and concluded is the evidence, and the later word is likelier to hold."""
    days = sorted(turn.day for turn in nlargest(_COMPARED, turns, key=attrgetter("score")))
    for turn in turns:
        prior = weights.recent * bisect_left(days, turn.day) / max(len(days) - 1, 1)
        if not turn.flags & (schema.MACHINE | schema.NARRATION):
            prior += weights.dialogue + weights.work_length * schema.LENGTH_SHARES[turn.length]
        # A long prompt is mostly pasted.
        if turn.flags & (schema.USER | schema.SPLIT | schema.PASTED) == schema.USER:
            prior += weights.typed
        prior += weights.concludes * bool(turn.flags & schema.CONCLUDES)
        prior += weights.work_tells * bool(turn.flags & schema.TELLS)
        if turn.flags & schema.USER and turn.key & schema.LAST_PLACE == 1:
            prior += weights.opens
        turn.score += share * prior
