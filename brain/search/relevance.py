"""Telling a match from chance. Something is always nearest, and shares a common word."""

import math
import re
from collections.abc import Sequence
from heapq import nlargest
from operator import attrgetter

from brain.search.candidates import Candidate, Pool
from brain.search.index_view import IndexView, idf
from brain.search.question import Question
from brain.search.terms import analyse, name_parts

_SPREAD = 0.1
"""The standard deviation of the cosine between unrelated texts."""
_LEAST_COSINE = 0.25
_LEAST_SHARE = 0.4
_PASSAGES_READ = 20
_VERSION = re.compile(r"^\W*v?\d+(?:\.\d+)+\W*$")


def min_cosine(view: IndexView, asked: Question, pools: Sequence[Pool]) -> float:
    """What a passage needs if it has no word of the query. An identifier has no meaning to be near."""
    if _is_identifier(asked):
        return math.inf
    has_words = any(passage.words for pool in pools for passage in pool.passages.values())
    return -math.inf if asked.is_phrase and has_words else _chance_cosine(view)


def _chance_cosine(view: IndexView) -> float:
    """How near the nearest of so many unrelated passages would be. Tools' output has no vectors."""
    compared = view.turns.size - view.turns.count_in("speaker", "tool") + view.claims.size
    return max(_LEAST_COSINE, _SPREAD * math.sqrt(2 * math.log(max(compared, 1))))


def _is_identifier(asked: Question) -> bool:
    return (
        len(asked.identifiers) == len(asked.topic.split()) == 1
        and asked.topic.isascii()
        and not asked.periods
    )


def lacks_identifier(asked: Question, pools: Sequence[Pool]) -> bool:
    """Whether the query is one identifier that no passage has, whole or in parts. A version must be whole."""
    if not _is_identifier(asked):
        return False
    spellings = [(asked.identifiers[0], "exact")]
    if not _VERSION.search(asked.topic):
        spellings += [
            (tuple(name_parts(asked.topic)), "words"),
            (tuple(analyse(asked.topic.lower())[0]), "words"),
        ]
    return not any(pool.add_literal(1, terms, field) for pool in pools for terms, field in spellings)


def is_off_topic(view: IndexView, asked: Question, pools: Sequence[Pool]) -> bool:
    """Whether a phrase has an unknown word, nothing is near it in meaning, and no passage has much of it."""
    # The model may not know another script, and a time or a speaker is found without the words.
    if not (asked.is_phrase and asked.unknown and asked.topic.isascii()) or asked.periods or asked.speakers:
        return False
    nearest = max((passage.meaning for pool in pools for passage in pool.passages.values()), default=0)
    if nearest >= _chance_cosine(view) or any(pool.unembedded for pool in pools):
        return False
    if any(pool.add_literal(1, terms, "exact") for pool in pools for terms in asked.identifiers):
        return False
    size = view.turns.size + view.claims.size
    worth = {
        term: idf(min(view.turns.count(term) + view.claims.count(term), size), size)
        for term, weight in asked.terms.items()
        if weight == 1
    }
    best = (
        passage
        for pool in pools
        for passage in nlargest(_PASSAGES_READ, pool.passages.values(), key=attrgetter("words"))
    )
    return not any(_share(passage, worth) >= _LEAST_SHARE for passage in best)


def _share(passage: Candidate, worth: dict[str, float]) -> float:
    terms = set(analyse(passage.part.stored(passage.address)["hit"]["text"])[0])
    return sum(worth[term] for term in terms & worth.keys()) / sum(worth.values())
