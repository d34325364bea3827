"""What a question is about, apart from the people in it."""

from collections.abc import Sequence
from itertools import islice

from brain.results import Hit
from brain.text.english import content_roots
from brain.wiki import claims
from brain.wiki.claims import Held
from brain.wiki.tree import Tree

_CLAIMS_BROUGHT = 3


class Topic:
    def __init__(self, terms: frozenset[str], names: frozenset[str], hits: Sequence[Hit]) -> None:
        """`names` are those of the question's `terms` that name people. `hits` were found without them."""
        self.terms = terms
        self.without_names = terms - names
        self._names = names
        self._hits = hits
        self._claims = {hit.claim for hit in hits}

    def covers(self, held: Held) -> bool:
        """False for a claim that shares only a name with the question."""
        if not (self._names and self.without_names) or held.id in self._claims:
            return True
        return bool(content_roots(" ".join((held.claim.text, *held.claim.facts))) & self.without_names)

    def weigh(self, tree: Tree, hits: Sequence[Hit]) -> list[Hit]:
        """If the people named have claims on the topic, those take the place of their others."""
        theirs = [
            hit for hit in self._hits if hit.claim and self._names & content_roots(f"{hit.text} {hit.path}")
        ]
        if not theirs:
            return list(hits)

        def stays(hit: Hit) -> bool:
            held = claims.get(tree, hit.claim) if hit.claim else None
            return held is None or self.covers(held)

        best = {hit.claim: hit for hit in sorted(theirs, key=lambda hit: -hit.score)}
        return [*filter(stays, hits), *islice(best.values(), _CLAIMS_BROUGHT)]
