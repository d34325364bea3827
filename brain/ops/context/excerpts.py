"""The parts of a long text that bear on a question."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from itertools import accumulate

from brain.ops.context.builder import indented
from brain.ops.tokens import bytes_in
from brain.text.english import content_roots

_GAP = " […] "
_PIECE = re.compile(
    r"[^\n]{1,160}?(?:[.!?](?:[ \t]+|$)|[。！？]|$)\n*|[^\n]{1,160}[ \t]|[^\n]{1,60}|\n+", re.M
)
_WANTED = 10
_SPREAD = 0.45
"""The share of a piece's worth that passes to the next, so that a match comes with what follows it."""


def excerpt(text: str, terms: Set[str], limit: int, wanted: Sequence[str] = ()) -> str:
    """The best sentences and lines in their order, gaps marked. Indented, it has at most `limit` bytes.

    Those that lie in the `wanted` parts of the text come first.
    """
    pieces = _PIECE.findall(text)
    worth = _worth(pieces, terms)
    starts = list(accumulate(map(len, pieces), initial=0))
    for part in filter(None, wanted):
        if (start := text.find(part)) >= 0:
            end = bisect_left(starts, start + len(part), hi=len(pieces))
            for index in range(bisect_right(starts, start) - 1, end):
                worth[index] += _WANTED
    chosen: set[int] = set()
    room = limit - bytes_in(_GAP)
    for index in sorted(range(len(pieces)), key=lambda index: -worth[index]):
        alone = not {index - 1, index + 1} & chosen
        cost = bytes_in(indented(f".{pieces[index]}.")) + (bytes_in(_GAP) if alone else 0)
        if cost > room and chosen:
            break
        if cost <= room:
            chosen.add(index)
            room -= cost
    return "".join(_joined(pieces, chosen)).strip() if chosen else ""


def _worth(pieces: list[str], terms: Set[str]) -> list[float]:
    """A word that is all over the text says little about where to look."""
    matched = [content_roots(piece) & terms for piece in pieces]
    spread = Counter(term for found in matched for term in found)
    worth = [sum(spread[term] ** -0.5 for term in sorted(found)) for found in matched]
    if worth:
        worth[0] += 0.2
    for index in range(1, len(worth)):
        worth[index] = max(worth[index], worth[index - 1] * _SPREAD)
    for index in reversed(range(len(worth) - 1)):
        worth[index] = max(worth[index], worth[index + 1] * _SPREAD / 2)
    return worth


def _joined(pieces: list[str], chosen: Set[int]) -> Iterator[str]:
    for index, piece in enumerate(pieces):
        if index in chosen:
            yield piece if index + 1 in chosen else piece.rstrip()
        elif index == 0 or index - 1 in chosen:
            yield _GAP
