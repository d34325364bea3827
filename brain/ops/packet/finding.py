"""The searches behind a packet, and what they show the question to be about."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from typing import Protocol

from brain.ops.packet import bearing
from brain.ops.packet.evidence import Evidence, Place
from brain.ops.packet.strangers import HITS_READ, strangers
from brain.ops.packet.topic import Topic
from brain.ops.tokens import BYTES_A_TOKEN
from brain.results import Hit
from brain.search import SIGNALS
from brain.search.weights import Weights
from brain.text.english import content_roots

GOOD = 20
"""How many hits count as good: they name the speakers, feed what is computed, and have dates resolved."""
_BYTES_A_HIT, _FEWEST_HITS, _MOST_HITS = 80, 20, 2000
_FAINT_TURN, _FAINT_CLAIM = 0.35, 0.25
"""A hit with less than this share of the best one's score does not bear on the question."""
_NO_EVIDENCE = ("priors", "session")
"""These signals order the turns that match, but would lift any other turn too."""
_GUESSES = 10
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
class Found:
    turns: list[Hit]
    """Ranked apart, so that however many claims a Dream adds, they crowd out no evidence."""
    mixed: list[Hit]
    """Turns, claims and paragraphs, ranked together."""
    weighed: list[Hit]
    """`mixed`, with claims on the topic in place of those that share only a name with the question."""
    beside: set[Place]
    """The turns that do not match, but lie beside one that does."""
    topic: Topic
    strangers: list[str]
    only_near: bool
    """Whether all was found by meaning, and nothing by a word."""


def find(evidence: Evidence, search: Search, question: str, budget: int, now: datetime, mode: str) -> Found:
    ranked = partial(search, mode=mode, now=now)
    limit = min(max(budget * BYTES_A_TOKEN // _BYTES_A_HIT, _FEWEST_HITS), _MOST_HITS)
    turns, beside = _bearing_turns(evidence, ranked, question, limit)
    places = {(hit.path, hit.turn) for hit in turns}
    mixed = [
        hit
        for hit in _clear(ranked(question, limit=GOOD), _FAINT_CLAIM)
        if hit.claim or hit.turn is None or (hit.path, hit.turn) in places
    ]

    terms = content_roots(question)
    has_words = any(terms & content_roots(hit.text) for hit in mixed)
    only_near = bool(mixed) and not (has_words or search(question, limit=1, mode="lexical", now=now))
    if only_near:
        turns, mixed = turns[:_GUESSES], mixed[:_GUESSES]
    names = bearing.names_of([*(hit.speaker for hit in turns[:GOOD]), evidence.tree.policy.owner]) & terms
    on_topic = []
    # A name is in most of its bearer's claims, so the topic is also searched for without it.
    if names and names != terms and (rest := bearing.without_names(question, names)):
        on_topic = [hit for area in _CLAIM_AREAS for hit in ranked(rest, limit=GOOD, area=area)]
    topic = Topic(terms, names, on_topic, mixed)

    by_word = partial(search, limit=HITS_READ, mode="lexical", without=_ALL_BUT_SPEAKER)
    unknown = strangers(question, evidence, by_word)
    return Found(turns, mixed, topic.weigh(evidence.tree, mixed), beside, topic, unknown, only_near)


def _bearing_turns(
    evidence: Evidence, ranked: Callable[..., list[Hit]], question: str, limit: int
) -> tuple[list[Hit], set[Place]]:
    """The turns that bear on the question, and the places of those that are only beside a match.

    Any turn may match clearly. Else it must be spoken and have a word of the question, or be a user's
    and lie beside one: an answer is often in other words, but a faint likeness in meaning is mostly chance.
    """
    ranked, terms = partial(ranked, question, limit=limit * 2, area="sessions"), content_roots(question)
    clear = {(hit.path, hit.turn) for hit in _clear(ranked(without=_NO_EVIDENCE), _FAINT_TURN)}
    by_words = {(hit.path, hit.turn) for hit in ranked(mode="lexical")}
    turns, beside = [], set()
    for hit in ranked(limit=limit):
        place = hit.path, hit.turn or 0
        if place in clear:
            turns.append(hit)
        elif place in by_words and (said := evidence.at(*place)):
            if said.turn.role in bearing.SPOKEN and terms & content_roots(said.text):
                turns.append(hit)
            elif said.turn.role == "user":
                turns.append(hit)
                beside.add(place)
    return turns, beside


def _clear(hits: Sequence[Hit], faint: float) -> list[Hit]:
    """Without the faint ones. That a hit is closed lowers its rank, but not its bearing."""
    closed = Weights().closed
    return [
        hit
        for hit in hits
        if hit.score >= faint * hits[0].score * (1 if hit.status in (None, "current") else closed)
    ]
