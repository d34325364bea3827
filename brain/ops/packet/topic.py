"""What a question is about, apart from the people in it."""

from collections.abc import Iterable, Sequence
from itertools import islice

from brain.hits import Hit
from brain.text.english import content_roots
from brain.wiki import claims
from brain.wiki.claims import Held
from brain.wiki.tree import Tree

_CLAIMS_BROUGHT = 3


class Topic:
    def __init__(
        self, terms: frozenset[str], names: frozenset[str], hits: Sequence[Hit], mixed: Sequence[Hit]
    ) -> None:
        """`names` are those of the question's `terms` that name people.

        `hits` were found without them, and `mixed` by the whole question.
        """
        self.terms = terms
        self.without_names = terms - names
        self._names = names
        self._hits = hits
        self._claims = {hit.claim for hit in (hits if names and self.without_names else mixed)}

    def covers(self, held: Held) -> bool:
        """False for a claim that was not found, and shares no word with the question, or only a name."""
        if held.id in self._claims or not self.without_names:
            return True
        return bool(content_roots(" ".join((held.claim.text, *held.claim.facts))) & self.without_names)

    def is_answered_by(self, texts: Iterable[str]) -> bool:
        """Whether one of them has every term."""
        return bool(self.terms) and any(self.terms <= content_roots(text) for text in texts)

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
