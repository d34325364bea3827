"""A session's turns, with what is quoted from them marked."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from markupsafe import Markup

from brain.formats.claim import Citation
from brain.formats.session import Session, Turn
from brain.viewer.addresses import quote_anchor
from brain.viewer.site import Site
from brain.wiki import claims
from brain.wiki.claims import StoredClaim


@dataclass(frozen=True, slots=True)
class ShownTurn:
    turn: Turn
    html: Markup
    citing: list[StoredClaim]


def turns_of(site: Site, path: str, session: Session) -> Iterator[ShownTurn | int]:
    """A number stands for so many turns left out."""
    cited: dict[int, list[tuple[StoredClaim, Citation]]] = {}
    for held in claims.citing(site.tree, path):
        for citation in held.claim.citations:
            if citation.path == path:
                cited.setdefault(citation.turn, []).append((held, citation))
    for shown, turns in groupby(session.turns, lambda turn: site.shows(path, turn)):
        if not shown:
            yield len(list(turns))
            continue
        for turn in turns:
            pairs = cited.get(turn.number, [])
            citing = {held.id: held for held, _ in pairs if held.id in site.claim_ids}
            yield ShownTurn(turn, marked(turn.text, [each for _, each in pairs]), list(citing.values()))


def marked(text: str, citations: Collection[Citation]) -> Markup:
    """Quotes may overlap, so the text is cut at every edge, and each piece names the quotes that cover it."""
    spans = {}
    for citation in citations:
        words = citation.quote.split()
        if found := words and re.search(r"\s+".join(map(re.escape, words)), text):
            spans[quote_anchor(citation)] = found.span()
    pieces = []
    for start, end in pairwise(sorted({0, len(text), *(edge for span in spans.values() for edge in span)})):
        covering = [name for name, span in spans.items() if span[0] <= start < span[1]]
        pieces += [
            Markup('<span id="{}"></span>').format(name) for name in covering if spans[name][0] == start
        ]
        piece = Markup('<mark data-quotes="{0}">{1}</mark>' if covering else "{1}")
        pieces.append(piece.format(" ".join(covering), text[start:end]))
    return Markup().join(pieces)
