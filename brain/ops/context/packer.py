"""Putting hits on a sheet, each with what a reader needs in order to trust it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import islice

from brain.formats import attribution, layout
from brain.hits import Hit
from brain.ops.context import date_notes, relevance
from brain.ops.context.aggregates import Aggregator
from brain.ops.context.builder import SHORTEST_LINE, ContextBuilder, Entry, Section, indented, inline
from brain.ops.context.entries import claim_entry, is_past, is_servable, only_quotes, turn_entry
from brain.ops.context.evidence import Evidence, TurnKey, VisibleTurn
from brain.ops.context.excerpts import excerpt
from brain.ops.context.retrieval import TOP_HITS, Retrieved
from brain.ops.tokens import bytes_in
from brain.search.splitting import DIALOGUE_CHARACTERS
from brain.text.english import content_roots
from brain.wiki import pages
from brain.wiki.claims import StoredClaim

COMPUTED_SHARE = 0.2
_CLAIMS_SHARE = 0.4
_TURNS_WITH_CLAIMS = 8
_TURNS_A_CLAIM = 2
_CLAIMS_A_TURN = 2
_PREDECESSORS = 2
_REPLACEMENTS_FOLLOWED = 8
_DAYS_COMPARED = 4

STARRED_TURNS = 5
"""How many turns are starred."""
WHOLE_TURN = 700
"""A turn of up to this many bytes is never cut, unless it is the first and does not fit."""
_BEST_TURNS_A_SHEET, _OTHER_TURNS_A_SHEET = 6, 12
_LEADING = 3
_LEADING_PASSAGES_A_SHEET, _PASSAGES_A_SHEET = 14, 18
_REPLIES_SHARE = 0.45
"""At work an assistant and its tools write far more than the person does, and would take all the room."""


class Packer:
    def __init__(self, sheet: ContextBuilder, evidence: Evidence, found: Retrieved, today: date) -> None:
        self._sheet = sheet
        self._evidence = evidence
        self._tree = evidence.tree
        self._topic = found.topic
        self._doubtful = found.doubtful
        self._today = today
        passages = {(hit.path, hit.turn or 0): hit.text for hit in found.turns}
        self._turns = TurnPacker(sheet, found.topic.terms, passages, today)
        self._claims: dict[str, StoredClaim] = {}
        self._leading = {hit.claim for hit in found.weighed[:STARRED_TURNS]}
        """These are said in their words, even if they only quote and have no facts."""
        self._claims_room = int(sheet.size * _CLAIMS_SHARE)
        self.files: dict[str, None] = {}
        """Those behind what is on the sheet, in the order in which they were first needed."""

    def take(self, hits: Iterable[Hit], reserve: float = 0) -> None:
        """Until only the share `reserve` of the sheet is left."""
        for hit in hits:
            if self._sheet.room < max(self._sheet.size * reserve, SHORTEST_LINE):
                self._sheet.overflowed = True
                return
            if hit.claim:
                if held := self._evidence.claim(hit.claim):
                    self._add_with_history(held)
            elif hit.turn is None:
                self._add_paragraph(hit)
            elif said := self._evidence.at(hit.path, hit.turn):
                self._add_with_claims(said)

    def take_replies(self, hits: Iterable[Hit]) -> None:
        """Those that had no room in their share."""
        if self._turns.admit_replies():
            self.take(hits)

    def adds_words(self, hit: Hit) -> bool:
        """Whether a hit is a paragraph or a claim that no turn would stand in for."""
        if hit.claim is None:
            return hit.turn is None
        held = self._evidence.claim(hit.claim)
        return held is not None and not only_quotes(held.claim, self._evidence.behind(held))

    def add_antecedents(self) -> None:
        """The turns that the best ones lean on."""
        for said, _ in list(self._turns.shown.values())[:STARRED_TURNS]:
            if earlier := relevance.antecedent(said, self._topic.without_names, self._evidence):
                self._add_turn(earlier, [said.text], explains=True)

    def add_computed(self, reckoner: Aggregator, hits: Iterable[Hit], *, date_gaps: bool) -> None:
        """The conflicts of the claims taken so far, and totals over the facts of those and of `hits`."""
        found = [*self._claims.values(), *(held for hit in hits for held in self._claims_of(hit))]
        for message, ids in list(reckoner.conflicts(self._claims.values()))[:STARRED_TURNS]:
            self._sheet.add(Entry(Section.CONFLICTS, f"- {inline(message)}"))
            for held in self._held(ids[:STARRED_TURNS]):
                self._add_with_history(held)
        floor = self._sheet.room - self._sheet.size * COMPUTED_SHARE
        lines = [f"- {inline(line)}" for line in (*reckoner.totals(found), *reckoner.derived())]
        if date_gaps:
            days = (
                date_notes.pick_date(said, text, self._topic.terms)
                for said, text in self._turns.shown.values()
            )
            if gaps := date_notes.format_date_gaps(filter(None, days), self._today, _DAYS_COMPARED):
                lines.append(gaps)
        for entry in (Entry(Section.COMPUTED, line) for line in lines):
            if self._sheet.room - self._sheet.cost(entry) >= floor:
                self._sheet.add(entry)

    def add_owners_page(self) -> None:
        """Its other current claims, in their order and without their turns, while there is room."""
        if (path := pages.of_owner(self._tree)) is None:
            return
        query = "SELECT id FROM {db}.claims WHERE {seen} AND path = ? AND closed IS NULL ORDER BY rowid"
        for held in self._held(claim_id for (claim_id,) in self._tree.rows(query, path)):
            if self._sheet.room < SHORTEST_LINE:
                return
            if held.id in self._claims or held.claim.closed or is_past(held.claim, self._today):
                continue
            sources = self._evidence.behind(held)
            is_shown = only_quotes(held.claim, sources) and sources[0].place in self._turns.shown
            if is_shown or (held.claim.citations and not sources):
                continue
            entry = claim_entry(self._tree, held, sources, self._today, brief=False, titled=False)
            if entry and self._sheet.add(replace(entry, section=Section.OWNER)):
                self.files |= dict.fromkeys((path, *(said.path for said in sources)))

    def is_settled(self) -> bool:
        """Whether a current fact has every word of the question."""
        current = (held.claim for held in self._claims.values() if not is_past(held.claim, self._today))
        return any(self._topic.is_answered_by(claim.facts) for claim in current)

    def _held(self, ids: Iterable[str]) -> list[StoredClaim]:
        return [held for claim_id in ids if (held := self._evidence.claim(claim_id))]

    def _claims_of(self, hit: Hit) -> Sequence[StoredClaim]:
        if hit.claim:
            return self._held([hit.claim])
        said = None if hit.turn is None else self._evidence.at(hit.path, hit.turn)
        return said.claims if said else ()

    def _add_paragraph(self, hit: Hit) -> None:
        """A person's own text on a page."""
        fits = bytes_in(hit.text) <= WHOLE_TURN
        text = hit.text if fits else excerpt(hit.text, self._topic.terms, WHOLE_TURN)
        source = f"written by hand; {inline(hit.path)}:{hit.line}"
        if self._add_statement(Entry(Section.CURRENT, f"- [{source}] {inline(text)}")):
            self.files[hit.path] = None

    def _add_statement(self, entry: Entry) -> bool:
        """Claims and paragraphs have a share of the budget, so that there is room for their evidence."""
        if self._sheet.has_content and self._sheet.cost(entry) > self._claims_room:
            return False
        before = self._sheet.room
        added = self._sheet.add(entry)
        self._claims_room -= before - self._sheet.room
        return added

    def _add_with_history(self, held: StoredClaim) -> None:
        """A claim, what replaced it and what it replaced."""
        for each in (held, *self._successors(held), *self._predecessors(held)):
            if each.id not in self._claims and is_servable(each.claim, self._today):
                self._claims[each.id] = each
                self._add_claim(each)

    def _add_claim(self, held: StoredClaim) -> None:
        """With its turns. Where it only quotes them, they stand for it."""
        sources = self._evidence.behind(held)
        if held.claim.citations and not sources:
            return
        entry = claim_entry(self._tree, held, sources, self._today)
        if entry is None and held.id in self._leading and not is_past(held.claim, self._today):
            entry = claim_entry(self._tree, held, sources, self._today, brief=False)
        if entry and self._topic.is_answered_by(held.claim.facts):
            entry = replace(entry, order=-1)
        stated = entry is not None and self._add_statement(entry)
        # A claim says what a tool did more briefly than the tool's own turn does.
        turns = [said for said in sources if said.turn.role != "tool"][:_TURNS_A_CLAIM]
        # They are no evidence for what a person wrote over it.
        turns = [] if held.claim.by_hand else turns
        for said in turns:
            self._turns.add(said, [each.quote for each in held.claim.citations if each.path == said.path])
        if stated or any(said.place in self._turns.shown for said in turns):
            home = next(filter(layout.is_page, held.files), held.files[0])
            self.files |= dict.fromkeys((home, *(said.path for said in sources)))

    def _successors(self, held: StoredClaim) -> list[StoredClaim]:
        """What holds now, and the first step towards it."""
        chain = [held]
        while len(chain) <= _REPLACEMENTS_FOLLOWED and (by := chain[-1].claim.by):
            if not (following := self._evidence.claim(by)):
                break
            chain.append(following)
        return [chain[-1], *chain[1:2]]

    def _predecessors(self, held: StoredClaim) -> list[StoredClaim]:
        query = (
            "SELECT id FROM {db}.claims WHERE {seen} AND closed IN ('superseded', 'ended') AND successor = ?"
        )
        return self._held(sorted({each for (each,) in self._tree.rows(query, held.id)})[:_PREDECESSORS])

    def _add_with_claims(self, said: VisibleTurn) -> None:
        """Only the best turns bring their claims. A `remember` has nothing else to show."""
        shown, remembered = self._turns.shown, said.session.kind == "remember"
        if shown and relevance.is_greeting(said, self._topic.without_names):
            return
        best = len(shown) < _TURNS_WITH_CLAIMS or said.place in islice(shown, _TURNS_WITH_CLAIMS)
        doubtful = said.place in self._doubtful
        self._add_turn(said, explains=doubtful)
        if said.place in shown:
            for held in (each for each in said.claims if each.claim.by_hand):
                self._add_with_history(held)
        if (best and not doubtful) or remembered:
            nearest = sorted(
                said.claims, key=lambda held: -len(content_roots(held.claim.text) & self._topic.terms)
            )
            for held in nearest[:_CLAIMS_A_TURN]:
                # Whoever sees an old value must see the new one, whatever the question's words.
                if remembered or held.claim.closed or self._topic.covers(held):
                    self._add_with_history(held)

    def _add_turn(self, said: VisibleTurn, quoted: Sequence[str] = (), *, explains: bool = False) -> None:
        self._turns.add(said, quoted, explains=explains)
        if said.place in self._turns.shown:
            self.files[said.path] = None


class TurnPacker:
    def __init__(
        self, sheet: ContextBuilder, terms: frozenset[str], passages: Mapping[TurnKey, str], today: date
    ) -> None:
        """`passages` has the part of each turn that search found, best first."""
        self._passages = passages
        self._leading = set(islice(passages, _LEADING))
        self._replies_room = sheet.size * _REPLIES_SHARE
        self._sheet = sheet
        self._terms = terms
        self._today = today
        self._first_said: dict[str, VisibleTurn] = {}
        self.shown: dict[TurnKey, tuple[VisibleTurn, str]] = {}
        """The turns on the sheet, best first, each with as much of its text as is there."""

    def add(self, said: VisibleTurn, quoted: Sequence[str] = (), *, explains: bool = False) -> None:
        """An excerpt keeps near what is `quoted`. A turn that only `explains` another is never starred."""
        # The turn of a `remember` only repeats its claim, and only the claim knows whether it still stands.
        if said.place in self.shown or said.session.kind == "remember":
            return
        # In an agent's note, an event only puts the other turns in order.
        if said.session.kind == attribution.NOTE and said.turn.role == "event":
            return
        is_reply = bool(said.session.project) and said.turn.role != "user"
        if is_reply and self._replies_room <= 0:
            return
        rank = max(len(self.shown), STARRED_TURNS if explains else 0)
        text, remarks = self._wording(said, quoted, self._limit(said, rank))
        entry = turn_entry(said, text, remarks, self._today, best=rank < STARRED_TURNS)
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

    def _limit(self, said: VisibleTurn, rank: int) -> int:
        """People's words get more room than a tool's output, and the best matches more than the rest."""
        if said.session.project:
            if said.place in self._leading or not rank:
                return max(self._sheet.size // _LEADING_PASSAGES_A_SHEET, WHOLE_TURN)
            return max(self._sheet.size // _PASSAGES_A_SHEET, DIALOGUE_CHARACTERS)
        share = self._sheet.size // (_BEST_TURNS_A_SHEET if rank < STARRED_TURNS else _OTHER_TURNS_A_SHEET)
        limit = max(share, WHOLE_TURN)
        return limit // 2 if said.turn.role in ("tool", "system", "event") else limit

    def _wording(self, said: VisibleTurn, quoted: Sequence[str], limit: int) -> tuple[str, list[str]]:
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
        if len(self.shown) < TOP_HITS:
            remarks += date_notes.resolve_relative_dates(text, said)
        return text, remarks

    def _cited(self, said: VisibleTurn) -> Iterator[str]:
        """The turn's words that current claims quote, if those have a word of the question."""
        for claim in (held.claim for held in said.claims):
            if not claim.closed and content_roots(claim.text) & self._terms:
                yield from (
                    cited.quote for cited in claim.citations if (cited.path, cited.turn) == said.place
                )
