"""The searches behind a packet, and what they show the question to be about."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from typing import Protocol

from brain.ops.packet import bearing
from brain.ops.packet.evidence import Evidence
from brain.ops.packet.strangers import HITS_READ, strangers
from brain.ops.packet.topic import Topic
from brain.ops.tokens import BYTES_A_TOKEN
from brain.results import Hit
from brain.search import SIGNALS
from brain.text.english import content_roots

GOOD = 20
"""How many hits count as good: they name the speakers, feed what is computed, and have dates resolved."""
_BYTES_A_HIT, _FEWEST_HITS, _MOST_HITS = 80, 20, 2000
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
    topic: Topic
    strangers: list[str]


def find(evidence: Evidence, search: Search, question: str, budget: int, now: datetime, mode: str) -> Found:
    ranked = partial(search, mode=mode, now=now)
    limit = min(max(budget * BYTES_A_TOKEN // _BYTES_A_HIT, _FEWEST_HITS), _MOST_HITS)
    turns, mixed = ranked(question, limit=limit, area="sessions"), ranked(question, limit=GOOD)

    terms = content_roots(question)
    names = bearing.names_of([*(hit.speaker for hit in turns[:GOOD]), evidence.tree.policy.owner]) & terms
    on_topic = []
    # A name is in most of its bearer's claims, so the topic is also searched for without it.
    if names and names != terms and (rest := bearing.without_names(question, names)):
        on_topic = [hit for area in _CLAIM_AREAS for hit in ranked(rest, limit=GOOD, area=area)]
    topic = Topic(terms, names, on_topic)

    by_word = partial(search, limit=HITS_READ, mode="lexical", without=_ALL_BUT_SPEAKER)
    return Found(
        turns, mixed, topic.weigh(evidence.tree, mixed), topic, strangers(question, evidence, by_word)
    )
