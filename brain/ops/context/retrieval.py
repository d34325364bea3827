"""The searches behind a packet, and what they show the question to be about."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache, partial
from typing import Any, Protocol

from brain.formats import layout
from brain.hits import Hit
from brain.ops.context import relevance
from brain.ops.context.evidence import Evidence, TurnKey
from brain.ops.context.relevance import Topic
from brain.ops.context.unknown_names import HITS_READ, find_unknown_names
from brain.ops.tokens import BYTES_A_TOKEN
from brain.search import SIGNALS
from brain.search.weights import Weights
from brain.store.guess_filter import search_without_guesses
from brain.text.english import content_roots

TOP_HITS = 20
"""How many hits count as good: they name the speakers, feed what is computed, and have dates resolved."""
_BYTES_A_HIT, _FEWEST_HITS, _MOST_HITS = 80, 20, 2000
_FAINT_CLAIM, _FAINT_TURN, _NEAR, _NEAR_IF_ANSWERED = 0.25, 0.35, 0.05, 0.2
"""Shares of the best hit's score."""
_NO_EVIDENCE = ("priors", "session")
"""These signals order the turns that match, but would lift any other turn too."""
_LEADING = 3
_GUESSES = 10
"""How many hits are shown of those found when no word of the question was."""
_CLAIM_AREAS = ("knowledge", "notes")
_ALL_BUT_SPEAKER = [signal for signal in SIGNALS if signal != "speaker"]


class Search(Protocol):
    def __call__(
        self,
        query: str,
        *,
        limit: int,
        mode: str,
        area: str | None = None,
        now: date | None = None,
        without: Sequence[str] = (),
    ) -> list[Hit]: ...


@dataclass(frozen=True, slots=True)
class Retrieved:
    turns: list[Hit]
    """Ranked apart, so that however many claims a Dream adds, they crowd out no evidence."""
    mixed: list[Hit]
    """Turns, claims and paragraphs, ranked together."""
    weighed: list[Hit]
    """`mixed`, with claims on the topic in place of those that share only a name with the question."""
    doubtful: set[TurnKey]
    """The turns that may bear on the question, though they match it faintly or not at all."""
    topic: Topic
    strangers: list[str]
    only_near: bool
    """Whether all was found by meaning, and nothing by a word."""


def retrieve(
    evidence: Evidence, search: Search, question: str, budget: int, now: datetime, mode: str
) -> Retrieved:
    def ranked(text: str, *, limit: int, **options: Any) -> list[Hit]:
        options = {"mode": mode, "now": now, **options}
        return search_without_guesses(partial(search, text, **options), limit)

    limit = min(max(budget * BYTES_A_TOKEN // _BYTES_A_HIT, _FEWEST_HITS), _MOST_HITS)
    terms, together = content_roots(question), ranked(question, limit=TOP_HITS)
    standing = (hit for hit in together[:_LEADING] if layout.is_page(hit.path) and hit.status == "current")
    answered = bool(terms) and any(terms <= content_roots(hit.text) for hit in standing)
    turns, doubtful = _bearing_turns(evidence, ranked, question, limit, answered=answered)
    places = _places(turns)
    mixed = [
        hit
        for hit in _clear(together, _FAINT_CLAIM)
        if hit.claim or hit.turn is None or (hit.path, hit.turn) in places
    ]

    has_words = any(terms & content_roots(hit.text) for hit in mixed)
    only_near = bool(mixed) and not (has_words or search(question, limit=1, mode="lexical", now=now))
    if only_near:
        turns, mixed = turns[:_GUESSES], mixed[:_GUESSES]
    names = (
        relevance.speaker_terms([*(hit.speaker for hit in turns[:TOP_HITS]), evidence.tree.policy.owner])
        & terms
    )
    on_topic = []
    # A name is in most of its bearer's claims, so the topic is also searched for without it.
    if names and names != terms and (rest := relevance.without_names(question, names)):
        on_topic = [hit for area in _CLAIM_AREAS for hit in ranked(rest, limit=TOP_HITS, area=area)]
    topic = Topic(terms, names, on_topic, mixed)

    by_word = partial(search, limit=HITS_READ, mode="lexical", without=_ALL_BUT_SPEAKER)
    unknown = find_unknown_names(question, evidence, by_word)
    return Retrieved(turns, mixed, topic.weigh(evidence.tree, mixed), doubtful, topic, unknown, only_near)


def _bearing_turns(
    evidence: Evidence, ranked: Callable[..., list[Hit]], question: str, limit: int, *, answered: bool
) -> tuple[list[Hit], set[TurnKey]]:
    """The turns that bear on the question, and the places of those among them that only may.

    A turn bears if it matches clearly, or is spoken and has a word of the question. An answer is often in
    other words, so a user's turn may bear if it lies beside such a word, or is somewhat near in meaning.
    It must be nearer once the question is `answered` by a page's claim that has all its words.
    """
    ranked, terms = partial(ranked, question, limit=limit * 2, area="sessions"), content_roots(question)
    found, plainly = ranked(limit=limit), ranked(without=_NO_EVIDENCE)
    clear = _places(_clear(plainly, _FAINT_TURN))
    near = _places(_clear(plainly, _NEAR_IF_ANSWERED if answered else _NEAR))
    by_words = cache(lambda: _places(ranked(mode="lexical")))
    turns, doubtful = [], set()
    for hit in found:
        place = hit.path, hit.turn or 0
        if place in clear:
            turns.append(hit)
        # At work, a turn that does not match is found only beside an exchange that does.
        elif (said := evidence.at(*place)) and (said.session.project or place in near or place in by_words()):
            # The passage is far less to read, but may hold words that were retracted.
            text = said.text if hit.status else hit.text
            if said.turn.role in relevance.DIALOGUE_ROLES and terms & content_roots(text):
                turns.append(hit)
            elif said.turn.role == "user":
                turns.append(hit)
                doubtful.add(place)
    return turns, doubtful


def _places(hits: Sequence[Hit]) -> set[TurnKey]:
    return {(hit.path, hit.turn or 0) for hit in hits}


def _clear(hits: Sequence[Hit], faint: float) -> list[Hit]:
    """Without the faint ones. That a hit is closed lowers its rank, but not its bearing."""
    closed = Weights().closed
    return [
        hit
        for hit in hits
        if hit.score >= faint * hits[0].score * (1 if hit.status in (None, "current") else closed)
    ]
