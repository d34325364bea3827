"""Putting turns on a sheet: each once, and cut to what its rank is worth."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from itertools import islice

from brain.formats import agent_word
from brain.ops.packet import dating
from brain.ops.packet.evidence import Place, Said
from brain.ops.packet.excerpts import excerpt
from brain.ops.packet.finding import GOOD
from brain.ops.packet.sheet import SHORTEST_LINE, Sheet, indented, inline
from brain.ops.packet.turn_lines import turn_entry
from brain.ops.tokens import bytes_in
from brain.search.splitting import SPOKEN_CHARACTERS
from brain.text.english import content_roots

BEST = 5
"""How many turns are starred."""
WHOLE_TURN = 700
"""A turn of up to this many bytes is never cut, unless it is the first and does not fit."""
_BEST_TURNS_A_SHEET, _OTHER_TURNS_A_SHEET = 6, 12
_LEADING = 3
_LEADING_PASSAGES_A_SHEET, _PASSAGES_A_SHEET = 14, 18
_REPLIES_SHARE = 0.45
"""At work an assistant and its tools write far more than the person does, and would take all the room."""


class TurnPacker:
    def __init__(
        self, sheet: Sheet, terms: frozenset[str], passages: Mapping[Place, str], today: date
    ) -> None:
        """`passages` has the part of each turn that search found, best first."""
        self._passages = passages
        self._leading = set(islice(passages, _LEADING))
        self._replies_room = sheet.size * _REPLIES_SHARE
        self._sheet = sheet
        self._terms = terms
        self._today = today
        self._first_said: dict[str, Said] = {}
        self.shown: dict[Place, tuple[Said, str]] = {}
        """The turns on the sheet, best first, each with as much of its text as is there."""

    def add(self, said: Said, quoted: Sequence[str] = (), *, explains: bool = False) -> None:
        """An excerpt keeps near what is `quoted`. A turn that only `explains` another is never starred."""
        # The turn of a `remember` only repeats its claim, and only the claim knows whether it still stands.
        if said.place in self.shown or said.session.kind == "remember":
            return
        # In an agent's note, an event only puts the other turns in order.
        if said.session.kind == agent_word.NOTE and said.turn.role == "event":
            return
        is_reply = bool(said.session.project) and said.turn.role != "user"
        if is_reply and self._replies_room <= 0:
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
            self._replies_room -= is_reply * bytes_in(text)

    def admit_replies(self) -> bool:
        """Let replies have whatever room is left, and say whether any may have been kept out."""
        was_full, self._replies_room = self._replies_room <= 0, self._sheet.size
        return was_full

    def _limit(self, said: Said, rank: int) -> int:
        """People's words get more room than a tool's output, and the best matches more than the rest."""
        if said.session.project:
            if said.place in self._leading or not rank:
                return max(self._sheet.size // _LEADING_PASSAGES_A_SHEET, WHOLE_TURN)
            return max(self._sheet.size // _PASSAGES_A_SHEET, SPOKEN_CHARACTERS)
        share = self._sheet.size // (_BEST_TURNS_A_SHEET if rank < BEST else _OTHER_TURNS_A_SHEET)
        limit = max(share, WHOLE_TURN)
        return limit // 2 if said.turn.role in ("tool", "system", "event") else limit

    def _wording(self, said: Said, quoted: Sequence[str], limit: int) -> tuple[str, list[str]]:
        """As much of a turn's text as is shown, and the remarks on it."""
        first = self._first_said.get(said.text)
        if first and bytes_in(said.text) > SHORTEST_LINE * 2:
            return "", [f"same words as {inline(first.session.id)} t{first.turn.number}"]
        text, remarks = said.text, []
        if bytes_in(indented(text)) > limit:
            quoted = [*quoted, *self._cited(said)]
            wanted = [*quoted, self._passages.get(said.place, "")]
            text = excerpt(text, self._terms | content_roots(" ".join(quoted)), limit, wanted)
            remarks.append(f"excerpt of {len(said.text):,} characters")
        if len(self.shown) < GOOD:
            remarks += dating.resolved(text, said)
        return text, remarks

    def _cited(self, said: Said) -> Iterator[str]:
        """The turn's words that current claims quote, if those have a word of the question."""
        for claim in (held.claim for held in said.claims):
            if not claim.closed and content_roots(claim.text) & self._terms:
                yield from (
                    cited.quote for cited in claim.citations if (cited.path, cited.turn) == said.place
                )
