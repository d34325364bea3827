"""Reads the offline engine's claims back as statements, and closes those that were later reversed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

from brain.formats import layout
from brain.formats.claim import Claim
from brain.formats.times import start_of
from brain.text.statement_grammar import Assertion, Statement, parse_statements
from brain.truth.timeline import ONCE_TRUE
from brain.wiki import claims, pages, sessions
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree
from dream.offline import filing, quotes
from dream.offline.filing import is_remembered
from dream.record.lines import checked_claim

REMEMBERED = "remembered"
_IDS_QUERY = (
    "SELECT id FROM {db}.claims WHERE {seen} AND path >= 'notes/' AND path < 'notes0' "
    f"AND (path GLOB 'notes/remembered/*' OR instr(data, '[\"{quotes.QUOTED}\", '))"
)


@dataclass(frozen=True, slots=True)
class FiledStatement:
    """A claim that the offline engine filed, with who said it, when, and what it asserts."""

    stored: StoredClaim
    sort: str
    """The statement's sort, or `REMEMBERED`."""
    speaker: str | None
    """None means the owner."""
    day: date | None
    order: tuple[float, str, int]
    """The time, transcript and turn at which it was last said."""
    statement: Statement | None
    """None unless the words parse as exactly one statement."""

    @property
    def claim(self) -> Claim:
        return self.stored.claim

    def follows(self, other: "FiledStatement") -> bool:
        """Whether this was said after `other`: by turn within a session, and by time between sessions."""
        if self.order[1] == other.order[1]:
            return self.order[2] > other.order[2]
        return self.order[0] > other.order[0] > 0


def filed_statements(tree: Tree) -> list[FiledStatement]:
    """All filed statements, oldest first, closed ones too. Reads only the catalog, not transcripts."""
    stored_claims = filter(
        None, (claims.get(tree, claim_id) for (claim_id,) in sorted(set(tree.rows(_IDS_QUERY))))
    )
    return sorted(
        filter(None, (_read_statement(tree, stored) for stored in stored_claims)),
        key=lambda filed: filed.order,
    )


def _read_statement(tree: Tree, stored: StoredClaim) -> FiledStatement | None:
    claim = stored.claim
    sort = quotes.sort_of(claim) or (REMEMBERED if is_remembered(tree, stored) else None)
    info = sessions.by_path(tree, claim.citations[0].path) if claim.citations else None
    if sort is None or info is None:
        return None
    name, day = (None, info.date) if sort == REMEMBERED else quotes.speaker_and_date(claim)
    # In a long session, a turn may be days after the start.
    moment = start_of(day).timestamp() if day and day != info.date else info.moment
    first, *repeats = claim.citations
    repeat_orders = (
        (later.moment or 0, cited.path, cited.turn)
        for cited in repeats
        if (later := sessions.by_path(tree, cited.path))
    )
    order = max(((moment or 0, first.path, first.turn), *repeat_orders))
    quote = first.quote if sort == REMEMBERED else quotes.quoted_words(claim)
    parsed = parse_statements(quote) or ([] if sort == REMEMBERED else parse_statements(f"I {quote}"))
    is_whole = len(parsed) == 1 and (sort != REMEMBERED or quote.endswith(parsed[0].quote))
    speaker = None if _is_owner(tree, name) else name
    said_on = date.fromisoformat(day) if day else None
    return FiledStatement(stored, sort, speaker, said_on, order, parsed[0] if is_whole else None)


def _is_owner(tree: Tree, name: str | None) -> bool:
    if name is None or layout.name_key(name) == layout.name_key(tree.policy.owner):
        return True
    return pages.of_owner(tree) in pages.by_name(tree, name)


def close_reversed(tree: Tree, statements: Sequence[FiledStatement]) -> None:
    """Close each statement that its speaker later reversed, using the same words for the same thing.

    All statements are compared every time, so the order in which sessions are dreamt does not matter.
    """
    for claim, rest in reversed_claims(tree, statements):
        note = next(filter(layout.is_note, claims.copies(tree, claim.id or "")))
        claims.update(tree, claim)
        new, document = rest and checked_claim(tree, rest, note), tree.document(note)
        if new and document and not document.problems and not claims.copies(tree, new.id or ""):
            document.add(new)
            tree.save(document)


def reversed_claims(tree: Tree, statements: Sequence[FiledStatement]) -> list[tuple[Claim, Claim | None]]:
    """Each reversed claim in its closed form, with a claim for any part that still holds.

    Returns no more than the gate lets one Dream close. The next Dream closes the rest.
    """
    by_subject: defaultdict[object, list[tuple[FiledStatement, Assertion]]] = defaultdict(list)
    for filed in (filed for filed in statements if filed.claim.closed in ONCE_TRUE):
        for assertion in filed.statement.assertions if filed.statement else ():
            by_subject[_subject(filed, assertion)].append((filed, assertion))
    closed = []
    for filed in statements:
        if filed.statement and not filed.claim.closed and not _has_explicit_facts(filed):
            # "We switched from X to Y" holds as long as Y does.
            asserts = [
                assertion for assertion in filed.statement.assertions if assertion.holds
            ] or filed.statement.assertions
            reversals = [
                (later, assertion)
                for assertion in asserts
                for later in _reversals(filed, assertion, by_subject[_subject(filed, assertion)])
            ]
            if reversals:
                later = min((later for later, _ in reversals), key=lambda later: later.order)
                day = later.day.isoformat() if later.day else None
                ended = filed.claim.close("ended", f"Ended {day}." if day else "", later.stored.id)
                closed.append(
                    (
                        replace(ended, ended=day),
                        _remainder(filed, asserts, {assertion for _, assertion in reversals}),
                    )
                )
    new = [pair for pair in closed if not claims.get(tree.base, pair[0].id or "")]
    landed = [pair for pair in closed if claims.get(tree.base, pair[0].id or "")]
    return new + (landed and landed[: _max_closings(tree)])


def _remainder(
    filed: FiledStatement, asserts: Sequence[Assertion], reversed_: set[Assertion]
) -> Claim | None:
    """The part of a list that still holds: disliking jazz leaves “I love” … “opera”."""
    if len(reversed_) == len(asserts):
        return None
    claim = filed.claim
    text = claim.text if filed.sort != REMEMBERED else f"“{claim.text}”"
    for assertion in sorted(reversed_, key=asserts.index):
        text = quotes.without_item(text, assertion.value)
    paired = zip(asserts, claim.facts, strict=True) if len(asserts) == len(claim.facts) else ()
    remaining = tuple(fact for assertion, fact in paired if assertion not in reversed_)
    return replace(claim, id=None, text=text, facts=remaining, extra=((quotes.QUOTED, "taste"),))


def _subject(filed: FiledStatement, assertion: Assertion) -> object:
    """The key that two statements must share for one to reverse the other."""
    relation, thing = assertion.key
    relation = "likes" if relation == "dislikes" else relation
    return filed.speaker, filed.claim.project, relation, None if relation in filing.SINGLE_VALUED else thing


def _reversals(
    filed: FiledStatement, assertion: Assertion, others: list[tuple[FiledStatement, Assertion]]
) -> Iterator[FiledStatement]:
    for other, later in others if assertion.amount is None else ():
        if not (other.statement and other.follows(filed)):
            continue
        # Giving something up in 2015 does not reverse a statement made in 2020.
        period = filing.stated_period(other.statement, other.day)
        if period and filed.day and filed.day >= period.end:
            continue
        if later.key[1] != assertion.key[1]:
            # Supersession compares `since`, so it cannot order two homes stated on the same day.
            same_day = filed.claim.facts and other.claim.facts and filed.claim.since == other.claim.since
            is_reversal = bool(same_day) and assertion.holds and later.holds
        elif later.relation == assertion.relation:
            is_reversal = later.holds != assertion.holds
        else:
            is_reversal = later.holds and assertion.holds
        if is_reversal:
            yield other


def _has_explicit_facts(filed: FiledStatement) -> bool:
    """Whether `remember` was given explicit facts, which may say more than the claim's words."""
    explicit = any(fact.partition("(")[0] not in filing.SINGLE_VALUED for fact in filed.claim.facts)
    return filed.sort == REMEMBERED and bool(explicit or filed.claim.when)


def _max_closings(tree: Tree) -> int:
    share = tree.policy.max_closed_share * claims.count_current(tree.base, summaries=False)
    return max(tree.policy.closed_allowance, int(share))
