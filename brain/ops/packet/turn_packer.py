"""Putting turns on a sheet: each once, and cut to what its rank is worth."""

from datetime import date

from brain.formats import agent_word
from brain.ops.packet import dating
from brain.ops.packet.evidence import Place, Said
from brain.ops.packet.excerpts import excerpt
from brain.ops.packet.finding import GOOD
from brain.ops.packet.sheet import SHORTEST_LINE, Sheet, indented, inline
from brain.ops.packet.turn_lines import turn_entry
from brain.ops.tokens import bytes_in
from brain.text.english import content_roots

BEST = 5
"""How many turns are starred."""
WHOLE_TURN = 700
"""A turn of up to this many bytes is never cut, unless it is the first and does not fit."""
_BEST_TURNS_A_SHEET, _OTHER_TURNS_A_SHEET = 6, 12


class TurnPacker:
    def __init__(self, sheet: Sheet, terms: frozenset[str], today: date) -> None:
        self._sheet = sheet
        self._terms = terms
        self._today = today
        self._first_said: dict[str, Said] = {}
        self.shown: dict[Place, tuple[Said, str]] = {}
        """The turns on the sheet, best first, each with as much of its text as is there."""

    def add(self, said: Said, quoted: str = "", *, explains: bool = False) -> None:
        """An excerpt keeps near what is `quoted`. A turn that only `explains` another is never starred."""
        # The turn of a `remember` only repeats its claim, and only the claim knows whether it still stands.
        if said.place in self.shown or said.session.kind == "remember":
            return
        # In an agent's note, an event only puts the other turns in order.
        if said.session.kind == agent_word.NOTE and said.turn.role == "event":
            return
        rank = max(len(self.shown), BEST if explains else 0)
        text, remarks = self._wording(said, quoted, self._limit(said, rank))
        entry = turn_entry(said, text, remarks, self._today, best=rank < BEST)
        if not rank and (over := self._sheet.cost(entry) - self._sheet.room) > 0:
            text, remarks = self._wording(said, quoted, bytes_in(text) - over - SHORTEST_LINE)
            entry = turn_entry(said, text, remarks, self._today, best=True)
        if not (text or said.text in self._first_said):
            self._sheet.overflowed = True
        elif self._sheet.add(entry):
            self.shown[said.place] = said, text
            self._first_said.setdefault(said.text, said)

    def _limit(self, said: Said, rank: int) -> int:
        """People's words get more room than a tool's output, and the best matches more than the rest."""
        share = self._sheet.size // (_BEST_TURNS_A_SHEET if rank < BEST else _OTHER_TURNS_A_SHEET)
        limit = max(share, WHOLE_TURN)
        return limit // 2 if said.turn.role in ("tool", "system", "event") else limit

    def _wording(self, said: Said, quoted: str, limit: int) -> tuple[str, list[str]]:
        """As much of a turn's text as is shown, and the remarks on it."""
        first = self._first_said.get(said.text)
        if first and bytes_in(said.text) > SHORTEST_LINE * 2:
            return "", [f"same words as {inline(first.session.id)} t{first.turn.number}"]
        text, remarks = said.text, []
        if bytes_in(indented(text)) > limit:
            text = excerpt(text, self._terms | content_roots(quoted), limit)
            remarks.append(f"excerpt of {len(said.text):,} characters")
        if len(self.shown) < GOOD:
            remarks += dating.resolved(text, said)
        return text, remarks
