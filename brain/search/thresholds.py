"""Deciding when a query matches nothing.

Some passage is always the nearest in meaning, and often shares a common word, so results need a threshold.
"""

import math
import re
from collections.abc import Sequence
from heapq import nlargest
from operator import attrgetter

from brain.search.candidates import Candidate, Pool
from brain.search.index_view import IndexView, idf
from brain.search.question import Question
from brain.search.terms import analyse, name_parts

_UNRELATED_DEVIATION = 0.1
"""The standard deviation of the cosine between unrelated texts."""
_MIN_COSINE = 0.25
_MIN_COVERAGE = 0.4
_PASSAGES_READ = 20
_VERSION = re.compile(r"^\W*v?\d+(?:\.\d+)+\W*$")


def min_cosine(view: IndexView, question: Question, pools: Sequence[Pool]) -> float:
    """The cosine that a passage needs if it has no query word. Identifiers never match by meaning."""
    if _is_identifier(question):
        return math.inf
    has_words = any(passage.words for pool in pools for passage in pool.passages.values())
    return -math.inf if question.is_phrase and has_words else _chance_cosine(view)


def _chance_cosine(view: IndexView) -> float:
    """The highest cosine expected by chance among this many vectors. Tool output has no vectors."""
    compared = view.turns.size - view.turns.count_in("speaker", "tool") + view.claims.size
    return max(_MIN_COSINE, _UNRELATED_DEVIATION * math.sqrt(2 * math.log(max(compared, 1))))


def _is_identifier(question: Question) -> bool:
    return (
        len(question.identifiers) == len(question.topic.split()) == 1
        and question.topic.isascii()
        and not question.periods
    )


def lacks_identifier(question: Question, pools: Sequence[Pool]) -> bool:
    """Whether the query is one identifier that no passage has, whole or in parts.

    A version number must match whole.
    """
    if not _is_identifier(question):
        return False
    spellings = [(question.identifiers[0], "exact")]
    if not _VERSION.search(question.topic):
        spellings += [
            (tuple(name_parts(question.topic)), "words"),
            (tuple(analyse(question.topic.lower())[0]), "words"),
        ]
    return not any(pool.add_literal(1, terms, field) for pool in pools for terms, field in spellings)


def is_off_topic(view: IndexView, question: Question, pools: Sequence[Pool]) -> bool:
    """Whether a phrase has an unknown word, and no passage is close to it by meaning or by words."""
    # The model may not know other scripts, and a date or speaker can match without any word.
    if (
        not (question.is_phrase and question.unknown and question.topic.isascii())
        or question.periods
        or question.speakers
    ):
        return False
    nearest = max((passage.meaning for pool in pools for passage in pool.passages.values()), default=0)
    if nearest >= _chance_cosine(view) or any(pool.unembedded for pool in pools):
        return False
    if any(pool.add_literal(1, terms, "exact") for pool in pools for terms in question.identifiers):
        return False
    size = view.turns.size + view.claims.size
    idfs = {
        term: idf(min(view.turns.count(term) + view.claims.count(term), size), size)
        for term, weight in question.terms.items()
        if weight == 1
    }
    best = (
        passage
        for pool in pools
        for passage in nlargest(_PASSAGES_READ, pool.passages.values(), key=attrgetter("words"))
    )
    return not any(_coverage(passage, idfs) >= _MIN_COVERAGE for passage in best)


def _coverage(passage: Candidate, idfs: dict[str, float]) -> float:
    """The IDF-weighted share of the query's terms that a passage contains."""
    terms = set(analyse(passage.part.stored(passage.address)["hit"]["text"])[0])
    return sum(idfs[term] for term in terms & idfs.keys()) / sum(idfs.values())
