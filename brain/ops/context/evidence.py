"""Loading the turns and claims that a context may show, with retracted text removed."""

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
    """A live turn. `text` is its text with retracted spans replaced."""

    path: str
    session: Session
    turn: Turn
    text: str
    claims: tuple[StoredClaim, ...]
    """The claims that cite the turn."""

    @property
    def key(self) -> TurnKey:
        return self.path, self.turn.number

    @property
    def day(self) -> date | None:
        time = self.session.time_of(self.turn)
        return time.date() if time else None


class Evidence:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._reworded = reworded(tree)
        self._session = cache(tree.lazy_session)
        self._turns: dict[TurnKey, VisibleTurn | None] = {}
        self._deletions: dict[str | None, list[Deletion]] = defaultdict(list)
        for entry in tree.deletions:
            self._deletions[entry.session].append(entry)

    def claim(self, claim_id: str) -> StoredClaim | None:
        """The claim with its latest hand-edited wording, from any copy. None if missing or a guess."""
        stored, edit = claims.get(self.tree, claim_id), self._reworded.get(claim_id)
        if not edit and is_guess(self.tree, claim_id):
            return None
        return replace(stored, claim=edit.merged_with(stored.claim)) if stored and edit else stored

    def at(self, path: str, number: int) -> VisibleTurn | None:
        if (path, number) not in self._turns:
            self._turns[path, number] = self._load_turn(path, number)
        return self._turns[path, number]

    def cited_turns(self, stored: StoredClaim) -> list[VisibleTurn]:
        """The visible turns that a claim cites, last citation first."""
        keys = dict.fromkeys((citation.path, citation.turn) for citation in reversed(stored.claim.citations))
        return [visible for key in keys if (visible := self.at(*key))]

    def _load_turn(self, path: str, number: int) -> VisibleTurn | None:
        session = self._session(path)
        turn = session.turn(number) if session else None
        if session is None or turn is None or not turn.live:
            return None
        entries = [entry for entry in self._deletions[session.id] if entry.turn in (None, number)]
        if any(entry.span is None for entry in entries):
            return None
        citing = self._citing(path, number)
        # A claim retracted by hand reaches the deletion log only with the next write.
        by_hand = (
            span_of(citation.quote, turn.text)
            for stored in citing
            if stored.claim.owner_retracted
            for citation in stored.claim.citations
            if (citation.path, citation.turn) == (path, number)
        )
        text = _redact_spans(turn.text, filter(None, (*(entry.span for entry in entries), *by_hand)))
        return (
            VisibleTurn(path, session, turn, text, citing)
            if text.replace(RETRACTED, "").strip(" .\n\t")
            else None
        )

    def _citing(self, path: str, number: int) -> tuple[StoredClaim, ...]:
        query = "SELECT id FROM {db}.cites WHERE {seen} AND transcript = ? AND turn = ?"
        ids = sorted({claim_id for (claim_id,) in self.tree.rows(query, path, number)})
        return tuple(stored for claim_id in ids if (stored := self.claim(claim_id)))


def _redact_spans(text: str, spans: Iterable[Span]) -> str:
    cuts = sorted(spans)
    if not cuts:
        return text
    text, redacted, position = fold_space(text), "", 0
    for start, end in cuts:
        if start >= position:
            redacted += text[position:start] + RETRACTED
        position = max(position, end)
    return redacted + text[position:]
