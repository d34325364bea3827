"""Turns as a packet may serve them: live, and without anything that was retracted."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import cache

from brain.formats.deletions import Deletion, Span, span_of
from brain.formats.session import Session, Turn
from brain.store.guess_filter import is_guess
from brain.text.words import fold_space
from brain.wiki import claims
from brain.wiki.claims import StoredClaim, reworded
from brain.wiki.tree import Tree

TurnKey = tuple[str, int]
"""A transcript's path and a turn's number."""

RETRACTED = "[retracted]"


@dataclass(frozen=True, slots=True)
class VisibleTurn:
    path: str
    session: Session
    turn: Turn
    text: str
    claims: tuple[StoredClaim, ...]
    """Those that cite the turn."""

    @property
    def place(self) -> TurnKey:
        return self.path, self.turn.number

    @property
    def day(self) -> date | None:
        time = self.session.time_of(self.turn)
        return time.date() if time else None


class Evidence:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._reworded = reworded(tree)
        self._session = cache(tree.skimmed_session)
        self._read: dict[TurnKey, VisibleTurn | None] = {}
        self._deletions: dict[str | None, list[Deletion]] = defaultdict(list)
        for entry in tree.deletions:
            self._deletions[entry.session].append(entry)

    def claim(self, claim_id: str) -> StoredClaim | None:
        """In a person's latest words, whichever copy has them."""
        held, edit = claims.get(self.tree, claim_id), self._reworded.get(claim_id)
        if not edit and is_guess(self.tree, claim_id):
            return None
        return replace(held, claim=edit.united(held.claim)) if held and edit else held

    def at(self, path: str, number: int) -> VisibleTurn | None:
        if (path, number) not in self._read:
            self._read[path, number] = self._said(path, number)
        return self._read[path, number]

    def behind(self, held: StoredClaim) -> list[VisibleTurn]:
        """A claim's turns, the last cited first."""
        places = dict.fromkeys((each.path, each.turn) for each in reversed(held.claim.citations))
        return [said for place in places if (said := self.at(*place))]

    def _said(self, path: str, number: int) -> VisibleTurn | None:
        session = self._session(path)
        turn = session.turn(number) if session else None
        if session is None or turn is None or not turn.live:
            return None
        entries = [each for each in self._deletions[session.id] if each.turn in (None, number)]
        if any(entry.span is None for entry in entries):
            return None
        citing = self._citing(path, number)
        # A claim retracted by hand reaches the deletion log only with the next write.
        by_hand = (
            span_of(citation.quote, turn.text)
            for held in citing
            if held.claim.owner_retracted
            for citation in held.claim.citations
            if (citation.path, citation.turn) == (path, number)
        )
        text = _without(turn.text, filter(None, (*(entry.span for entry in entries), *by_hand)))
        return (
            VisibleTurn(path, session, turn, text, citing)
            if text.replace(RETRACTED, "").strip(" .\n\t")
            else None
        )

    def _citing(self, path: str, number: int) -> tuple[StoredClaim, ...]:
        query = "SELECT id FROM {db}.cites WHERE {seen} AND transcript = ? AND turn = ?"
        ids = sorted({claim_id for (claim_id,) in self.tree.rows(query, path, number)})
        return tuple(held for claim_id in ids if (held := self.claim(claim_id)))


def _without(text: str, spans: Iterable[Span]) -> str:
    cuts = sorted(spans)
    if not cuts:
        return text
    text, kept, done = fold_space(text), "", 0
    for start, end in cuts:
        if start >= done:
            kept += text[done:start] + RETRACTED
        done = max(done, end)
    return kept + text[done:]
