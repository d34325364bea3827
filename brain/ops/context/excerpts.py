"""Cutting a long text down to the parts that are relevant to a question."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from itertools import accumulate

from brain.ops.context.builder import indented
from brain.ops.context.tokens import bytes_in
from brain.text.english import content_roots

_GAP = " […] "
_PIECE = re.compile(
    r"[^\n]{1,160}?(?:[.!?](?:[ \t]+|$)|[。！？]|$)\n*|[^\n]{1,160}[ \t]|[^\n]{1,60}|\n+", re.M
)
_WANTED_BONUS = 10
_SPREAD = 0.45
"""The share of a piece's score passed to the next piece, so that a match is shown with what follows."""


def excerpt(text: str, terms: Set[str], limit: int, wanted: Sequence[str] = ()) -> str:
    """The best sentences and lines, in order, with gaps marked. At most `limit` bytes once indented.

    Pieces inside the `wanted` substrings are chosen first.
    """
    pieces = _PIECE.findall(text)
    scores = _score_pieces(pieces, terms)
    starts = list(accumulate(map(len, pieces), initial=0))
    for part in filter(None, wanted):
        if (start := text.find(part)) >= 0:
            end = bisect_left(starts, start + len(part), hi=len(pieces))
            for index in range(bisect_right(starts, start) - 1, end):
                scores[index] += _WANTED_BONUS
    chosen: set[int] = set()
    room = limit - bytes_in(_GAP)
    for index in sorted(range(len(pieces)), key=lambda index: -scores[index]):
        alone = not {index - 1, index + 1} & chosen
        cost = bytes_in(indented(f".{pieces[index]}.")) + (bytes_in(_GAP) if alone else 0)
        if cost > room and chosen:
            break
        if cost <= room:
            chosen.add(index)
            room -= cost
    return "".join(_join_with_gaps(pieces, chosen)).strip() if chosen else ""


def _score_pieces(pieces: list[str], terms: Set[str]) -> list[float]:
    """Score each piece by its query terms. A term that occurs throughout the text counts for less."""
    matched = [content_roots(piece) & terms for piece in pieces]
    frequency = Counter(term for piece_terms in matched for term in piece_terms)
    scores = [sum(frequency[term] ** -0.5 for term in sorted(piece_terms)) for piece_terms in matched]
    if scores:
        scores[0] += 0.2
    for index in range(1, len(scores)):
        scores[index] = max(scores[index], scores[index - 1] * _SPREAD)
    for index in reversed(range(len(scores) - 1)):
        scores[index] = max(scores[index], scores[index + 1] * _SPREAD / 2)
    return scores


def _join_with_gaps(pieces: list[str], chosen: Set[int]) -> Iterator[str]:
    for index, piece in enumerate(pieces):
        if index in chosen:
            yield piece if index + 1 in chosen else piece.rstrip()
        elif index == 0 or index - 1 in chosen:
            yield _GAP
