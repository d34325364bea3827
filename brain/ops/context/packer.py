"""Choosing the claims and turns that go into a context, with their history and evidence."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import islice

from brain.formats import layout
from brain.formats.session import AGENT_NOTE
from brain.hits import Hit
from brain.ops.context import date_notes, relevance
from brain.ops.context.aggregates import Aggregator
from brain.ops.context.builder import SHORTEST_LINE, ContextBuilder, Entry, Section, indented, inline
from brain.ops.context.entries import claim_entry, is_past, may_be_shown, only_quotes, turn_entry
from brain.ops.context.evidence import Evidence, TurnKey, VisibleTurn
from brain.ops.context.excerpts import excerpt
from brain.ops.context.retrieval import TOP_HITS, Retrieved
from brain.ops.context.tokens import bytes_in
from brain.search.splitting import DIALOGUE_CHARACTERS
from brain.text.english import content_roots
from brain.wiki import pages
from brain.wiki.claims import StoredClaim

COMPUTED_SHARE = 0.2
_CLAIMS_SHARE = 0.4
_TURNS_WITH_CLAIMS = 8
_TURNS_PER_CLAIM = 2
_CLAIMS_PER_TURN = 2
_MAX_PREDECESSORS = 2
_MAX_SUCCESSORS = 8
_DAYS_COMPARED = 4

STARRED_TURNS = 5
_WHOLE_TURN_BYTES = 700
"""A turn up to this size is never cut, unless it is the first and does not fit."""
_STARRED_TURN_DIVISOR, _OTHER_TURN_DIVISOR = 6, 12
"""A turn's size limit is the context's size divided by one of these."""
_LEADING = 3
_LEADING_PASSAGE_DIVISOR, _PASSAGE_DIVISOR = 14, 18
_REPLIES_SHARE = 0.45
"""In a work session, assistant and tool output would otherwise fill the whole context."""


class Packer:
    def __init__(
        self, builder: ContextBuilder, evidence: Evidence, retrieved: Retrieved, today: date
    ) -> None:
        self._builder = builder
        self._evidence = evidence
        self._tree = evidence.tree
        self._topic = retrieved.topic
        self._doubtful = retrieved.doubtful
        self._today = today
        passages = {(hit.path, hit.turn or 0): hit.text for hit in retrieved.turns}
        self._turns = _TurnPacker(builder, retrieved.topic.terms, passages, today)
        self._claims: dict[str, StoredClaim] = {}
        self._leading = {hit.claim for hit in retrieved.focused[:STARRED_TURNS]}
        """The best claims are shown in full, even if they only quote and have no facts."""
        self._claims_room = int(builder.size * _CLAIMS_SHARE)
        self.files: dict[str, None] = {}
        """The source files of everything added, in order of first use."""

    def add_hits(self, hits: Iterable[Hit], reserve: float = 0) -> None:
        """Add hits until only the share `reserve` of the budget is left."""
        for hit in hits:
            if self._builder.room < max(self._builder.size * reserve, SHORTEST_LINE):
                self._builder.overflowed = True
                return
            if hit.claim:
                if stored := self._evidence.claim(hit.claim):
                    self._add_with_history(stored)
            elif hit.turn is None:
                self._add_paragraph(hit)
            elif visible := self._evidence.at(hit.path, hit.turn):
                self._add_with_claims(visible)

    def add_remaining_replies(self, hits: Iterable[Hit]) -> None:
        """Use any spare room for the replies that exceeded their share."""
        if self._turns.lift_reply_limit():
            self.add_hits(hits)

    def adds_words(self, hit: Hit) -> bool:
        """Whether a hit is a paragraph, or a claim that says more than its turns do."""
        if hit.claim is None:
            return hit.turn is None
        stored = self._evidence.claim(hit.claim)
        return stored is not None and not only_quotes(stored.claim, self._evidence.cited_turns(stored))

    def add_antecedents(self) -> None:
        """Add the earlier turns that the best turns refer to."""
        for visible, _ in list(self._turns.shown.values())[:STARRED_TURNS]:
            if earlier := relevance.antecedent(visible, self._topic.without_names, self._evidence):
                self._add_turn(earlier, [visible.text], explains=True)

    def add_computed(self, aggregator: Aggregator, hits: Iterable[Hit], *, date_gaps: bool) -> None:
        """Add the conflicts of the claims so far, and totals over their facts and those of `hits`."""
        relevant = [*self._claims.values(), *(stored for hit in hits for stored in self._claims_of(hit))]
        for message, ids in list(aggregator.conflicts(self._claims.values()))[:STARRED_TURNS]:
            self._builder.add(Entry(Section.CONFLICTS, f"- {inline(message)}"))
            for stored in self._load_claims(ids[:STARRED_TURNS]):
                self._add_with_history(stored)
        floor = self._builder.room - self._builder.size * COMPUTED_SHARE
        lines = [f"- {inline(line)}" for line in (*aggregator.totals(relevant), *aggregator.derived())]
        if date_gaps:
            days = (
                date_notes.pick_date(visible, text, self._topic.terms)
                for visible, text in self._turns.shown.values()
            )
            if gaps := date_notes.format_date_gaps(filter(None, days), self._today, _DAYS_COMPARED):
                lines.append(gaps)
        for entry in (Entry(Section.COMPUTED, line) for line in lines):
            if self._builder.room - self._builder.cost(entry) >= floor:
                self._builder.add(entry)

    def add_owners_page(self) -> None:
        """Fill the spare room with the owner page's other current claims, without their turns."""
        if (path := pages.of_owner(self._tree)) is None:
            return
        query = "SELECT id FROM {db}.claims WHERE {seen} AND path = ? AND closed IS NULL ORDER BY rowid"
        for stored in self._load_claims(claim_id for (claim_id,) in self._tree.rows(query, path)):
            if self._builder.room < SHORTEST_LINE:
                return
            if stored.id in self._claims or stored.claim.closed or is_past(stored.claim, self._today):
                continue
            sources = self._evidence.cited_turns(stored)
            is_shown = only_quotes(stored.claim, sources) and sources[0].key in self._turns.shown
            if is_shown or (stored.claim.citations and not sources):
                continue
            entry = claim_entry(self._tree, stored, sources, self._today, brief=False, titled=False)
            if entry and self._builder.add(replace(entry, section=Section.OWNER)):
                self.files |= dict.fromkeys((path, *(visible.path for visible in sources)))

    def has_answering_fact(self) -> bool:
        """Whether a current fact contains every word of the question."""
        current = (stored.claim for stored in self._claims.values() if not is_past(stored.claim, self._today))
        return any(self._topic.is_answered_by(claim.facts) for claim in current)

    def _load_claims(self, ids: Iterable[str]) -> list[StoredClaim]:
        return [stored for claim_id in ids if (stored := self._evidence.claim(claim_id))]

    def _claims_of(self, hit: Hit) -> Sequence[StoredClaim]:
        if hit.claim:
            return self._load_claims([hit.claim])
        visible = None if hit.turn is None else self._evidence.at(hit.path, hit.turn)
        return visible.claims if visible else ()

    def _add_paragraph(self, hit: Hit) -> None:
        """Add hand-written text from a page."""
        fits = bytes_in(hit.text) <= _WHOLE_TURN_BYTES
        text = hit.text if fits else excerpt(hit.text, self._topic.terms, _WHOLE_TURN_BYTES)
        source = f"written by hand; {inline(hit.path)}:{hit.line}"
        if self._add_statement(Entry(Section.CURRENT, f"- [{source}] {inline(text)}")):
            self.files[hit.path] = None

    def _add_statement(self, entry: Entry) -> bool:
        """Claims and paragraphs get only a share of the budget, to leave room for their evidence."""
        if self._builder.has_content and self._builder.cost(entry) > self._claims_room:
            return False
        before = self._builder.room
        added = self._builder.add(entry)
        self._claims_room -= before - self._builder.room
        return added

    def _add_with_history(self, stored: StoredClaim) -> None:
        """Add a claim, its successors and its predecessors."""
        for version in (stored, *self._successors(stored), *self._predecessors(stored)):
            if version.id not in self._claims and may_be_shown(version.claim, self._today):
                self._claims[version.id] = version
                self._add_claim(version)

    def _add_claim(self, stored: StoredClaim) -> None:
        """Add a claim and its turns. If the claim only quotes the turns, they replace it."""
        sources = self._evidence.cited_turns(stored)
        if stored.claim.citations and not sources:
            return
        entry = claim_entry(self._tree, stored, sources, self._today)
        if entry is None and stored.id in self._leading and not is_past(stored.claim, self._today):
            entry = claim_entry(self._tree, stored, sources, self._today, brief=False)
        if entry and self._topic.is_answered_by(stored.claim.facts):
            entry = replace(entry, order=-1)
        stated = entry is not None and self._add_statement(entry)
        # Skip tool turns: the claim says the same more briefly.
        turns = [visible for visible in sources if visible.turn.role != "tool"][:_TURNS_PER_CLAIM]
        # The cited turns do not support text that was edited by hand.
        turns = [] if stored.claim.by_hand else turns
        for visible in turns:
            self._turns.add(
                visible,
                [citation.quote for citation in stored.claim.citations if citation.path == visible.path],
            )
        if stated or any(visible.key in self._turns.shown for visible in turns):
            home = next(filter(layout.is_page, stored.files), stored.files[0])
            self.files |= dict.fromkeys((home, *(visible.path for visible in sources)))

    def _successors(self, stored: StoredClaim) -> list[StoredClaim]:
        """The latest claim in the chain of replacements, and the immediate successor."""
        chain = [stored]
        while len(chain) <= _MAX_SUCCESSORS and (by := chain[-1].claim.by):
            if not (following := self._evidence.claim(by)):
                break
            chain.append(following)
        return [chain[-1], *chain[1:2]]

    def _predecessors(self, stored: StoredClaim) -> list[StoredClaim]:
        query = (
            "SELECT id FROM {db}.claims WHERE {seen} AND closed IN ('superseded', 'ended') AND successor = ?"
        )
        return self._load_claims(
            sorted({claim_id for (claim_id,) in self._tree.rows(query, stored.id)})[:_MAX_PREDECESSORS]
        )

    def _add_with_claims(self, visible: VisibleTurn) -> None:
        """Add a turn and, if it is among the best, its claims. A `remember` shows only claims."""
        shown, remembered = self._turns.shown, visible.session.kind == "remember"
        if shown and relevance.is_greeting(visible, self._topic.without_names):
            return
        best = len(shown) < _TURNS_WITH_CLAIMS or visible.key in islice(shown, _TURNS_WITH_CLAIMS)
        doubtful = visible.key in self._doubtful
        self._add_turn(visible, explains=doubtful)
        if visible.key in shown:
            for stored in visible.claims:
                if stored.claim.by_hand:
                    self._add_with_history(stored)
        if (best and not doubtful) or remembered:
            nearest = sorted(
                visible.claims, key=lambda stored: -len(content_roots(stored.claim.text) & self._topic.terms)
            )
            for stored in nearest[:_CLAIMS_PER_TURN]:
                # Always show the new value with an old one, whatever the question's words.
                if remembered or stored.claim.closed or self._topic.covers(stored):
                    self._add_with_history(stored)

    def _add_turn(self, visible: VisibleTurn, quoted: Sequence[str] = (), *, explains: bool = False) -> None:
        self._turns.add(visible, quoted, explains=explains)
        if visible.key in self._turns.shown:
            self.files[visible.path] = None


class _TurnPacker:
    """Adds each turn once, cut to a size that depends on its rank."""

    def __init__(
        self, builder: ContextBuilder, terms: frozenset[str], passages: Mapping[TurnKey, str], today: date
    ) -> None:
        """`passages` holds the part of each turn that search matched, best first."""
        self._passages = passages
        self._leading = set(islice(passages, _LEADING))
        self._replies_room = builder.size * _REPLIES_SHARE
        self._builder = builder
        self._terms = terms
        self._today = today
        self._first_with_text: dict[str, VisibleTurn] = {}
        self.shown: dict[TurnKey, tuple[VisibleTurn, str]] = {}
        """The turns added, best first, each with the text that is shown."""

    def add(self, visible: VisibleTurn, quoted: Sequence[str] = (), *, explains: bool = False) -> None:
        """An excerpt favours the `quoted` text. A turn that only `explains` another is never starred."""
        # The turn of a `remember` only repeats its claim, and does not show whether the claim is current.
        if visible.key in self.shown or visible.session.kind == "remember":
            return
        # In an agent's note, events serve only to order the other turns.
        if visible.session.kind == AGENT_NOTE and visible.turn.role == "event":
            return
        is_reply = bool(visible.session.project) and visible.turn.role != "user"
        if is_reply and self._replies_room <= 0:
            return
        rank = max(len(self.shown), STARRED_TURNS if explains else 0)
        text, remarks = self._text_and_remarks(visible, quoted, self._byte_limit(visible, rank))
        entry = turn_entry(visible, text, remarks, self._today, best=rank < STARRED_TURNS)
        if not rank and (over := self._builder.cost(entry) - self._builder.room) > 0:
            text, remarks = self._text_and_remarks(visible, quoted, bytes_in(text) - over - SHORTEST_LINE)
            entry = turn_entry(visible, text, remarks, self._today, best=True)
        if not (text or visible.text in self._first_with_text):
            self._builder.overflowed = True
        elif self._builder.add(entry):
            self.shown[visible.key] = visible, text
            self._first_with_text.setdefault(visible.text, visible)
            self._replies_room -= is_reply * bytes_in(text)

    def lift_reply_limit(self) -> bool:
        """Let replies use all remaining room. Returns whether the limit had been reached."""
        was_full, self._replies_room = self._replies_room <= 0, self._builder.size
        return was_full

    def _byte_limit(self, visible: VisibleTurn, rank: int) -> int:
        """Dialogue gets more room than tool output, and the best matches more than the rest."""
        if visible.session.project:
            if visible.key in self._leading or not rank:
                return max(self._builder.size // _LEADING_PASSAGE_DIVISOR, _WHOLE_TURN_BYTES)
            return max(self._builder.size // _PASSAGE_DIVISOR, DIALOGUE_CHARACTERS)
        share = self._builder.size // (_STARRED_TURN_DIVISOR if rank < STARRED_TURNS else _OTHER_TURN_DIVISOR)
        limit = max(share, _WHOLE_TURN_BYTES)
        return limit // 2 if visible.turn.role in ("tool", "system", "event") else limit

    def _text_and_remarks(
        self, visible: VisibleTurn, quoted: Sequence[str], limit: int
    ) -> tuple[str, list[str]]:
        """The part of a turn's text to show, and the remarks for its label."""
        first = self._first_with_text.get(visible.text)
        if first and bytes_in(visible.text) > SHORTEST_LINE * 2:
            return "", [f"same words as {inline(first.session.id)} t{first.turn.number}"]
        text, remarks = visible.text, []
        if bytes_in(indented(text)) > limit:
            quoted = [*quoted, *self._relevant_quotes(visible)]
            wanted = [*quoted, self._passages.get(visible.key, "")]
            text = excerpt(text, self._terms | content_roots(" ".join(quoted)), limit, wanted)
            remarks.append(f"excerpt of {len(visible.text):,} characters")
        if len(self.shown) < TOP_HITS:
            remarks += date_notes.resolve_relative_dates(text, visible)
        return text, remarks

    def _relevant_quotes(self, visible: VisibleTurn) -> Iterator[str]:
        """The quotes from this turn in current claims that have a word of the question."""
        for claim in (stored.claim for stored in visible.claims):
            if not claim.closed and content_roots(claim.text) & self._terms:
                yield from (
                    cited.quote for cited in claim.citations if (cited.path, cited.turn) == visible.key
                )
