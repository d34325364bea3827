"""Marks parts of a text in HTML: cited quotes, retracted words and searched words."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup, escape

from brain.formats.claim import Citation
from brain.formats.deletions import Span
from brain.viewer.urls import quote_anchor

RETRACTED = "retracted"
FOUND = "found"


class Mark(NamedTuple):
    start: int
    end: int
    name: str
    """`RETRACTED`, `FOUND`, or a quote's anchor."""


def quote_marks(text: str, citations: Iterable[Citation]) -> list[Mark]:
    marks = []
    for citation in citations:
        words = citation.quote.split()
        if match := words and re.search(r"\s+".join(map(re.escape, words)), text):
            marks.append(Mark(*match.span(), quote_anchor(citation)))
    return list(dict.fromkeys(marks))


def retraction_marks(text: str, spans: Sequence[Span]) -> list[Mark]:
    """`spans` count in the text with its white space collapsed, as the deletion log does."""
    words = re.finditer(r"\S+", text) if spans else ()
    offsets = [offset for word in words for offset in range(word.start(), word.end() + 1)]
    return [
        Mark(offsets[start], offsets[min(end, len(offsets)) - 1] + 1, RETRACTED)
        for start, end in spans
        if start < min(end, len(offsets))
    ]


class Marker:
    """Writes the pieces of one text. Marks may overlap, so a piece is split wherever one starts or ends."""

    def __init__(self, marks: Sequence[Mark]) -> None:
        self.marks = marks
        self.written: set[str] = set()
        """The names of the marks that have covered some visible text so far."""

    def slice(self, text: str, start: int = 0, end: int | None = None) -> Markup:
        return self.html(text[start:end], range(len(text))[start:end])

    def html(self, piece: str, offsets: Sequence[int]) -> Markup:
        """`offsets` has the place in the whole text of each of the piece's characters."""
        marks = [mark for mark in self.marks if piece and mark.start <= offsets[-1] and mark.end > offsets[0]]
        if not marks:
            return escape(piece)
        runs = groupby(
            zip(piece, offsets, strict=True),
            lambda pair: [mark.name for mark in marks if mark.start <= pair[1] < mark.end],
        )
        return Markup().join(self._wrap("".join(char for char, _ in run), names) for names, run in runs)

    def _wrap(self, text: str, names: list[str]) -> Markup:
        html = escape(text)
        quotes = [name for name in names if name not in (RETRACTED, FOUND)]
        if FOUND in names:
            html = Markup('<mark class="found">{}</mark>').format(html)
        if quotes:
            html = Markup('<mark data-quotes="{}">{}</mark>').format(" ".join(quotes), html)
        if RETRACTED in names:
            html = Markup('<s title="Retracted">{}</s>').format(html)
        new = [name for name in quotes if name not in self.written]
        self.written.update(names)
        return Markup().join(Markup('<span id="{}"></span>').format(name) for name in new) + html
