"""Files a session's statements in notes, as new claims or as more evidence for existing ones."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from brain.formats.claim import Citation, Claim
from brain.formats.layout import project_short_name
from brain.formats.session import Session, Turn
from brain.formats.statements import sentences, typed_statements
from brain.formats.times import format_instant
from brain.gate import evidence
from brain.logic.lexer import is_symbol
from brain.logic.terms import Fact, Symbol, Value
from brain.store.legacy_guesses import quotes_overlap
from brain.text.dates import find_dates
from brain.text.dates.periods import Period, period_of
from brain.text.statement_grammar import REGIONS, Assertion, Statement, parse_statements, place_key
from brain.text.words import stems, words
from brain.truth.entities import OWNER, symbol_of
from brain.wiki import claims, pages
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree
from dream.offline import quotes
from dream.record.lines import checked_claim

_KINDS = {"taste": "preference", "rule": "instruction"}
_MAX_CITATIONS = 12
_CLAIMS_COMPARED = 20
_NEW_SUBJECT = re.compile(r",? and (?=I\b|my )|; ")

SINGLE_VALUED = ("lives_in", "works_at")
"""Relations for which the starter rules let a newer value supersede the older."""

_STATES = (*SINGLE_VALUED, "likes", "dislikes", "uses")
_MAX_SYMBOL_WORDS = 4
_WEEK, _QUARTER = 7, 92


def file_statements(tree: Tree, session: Session, path: str) -> None:
    """File the statements that the user typed. Idempotent: words that a claim already quotes are skipped."""
    if session.kind == "remember":
        _add_facts_to_remembered(tree, session, path)
        return
    quotes = (stored.claim for stored in claims.citing(tree, path) if _is_filed(stored))
    cited = [citation for claim in quotes for citation in claim.citations if citation.path == path]
    for typed in typed_statements(session):
        if not any(
            old.turn == typed.turn.number and quotes_overlap(old.quote, typed.statement.quote)
            for old in cited
        ):
            _file_statement(tree, session, path, typed.turn, typed.statement)


def _is_filed(stored: StoredClaim) -> bool:
    return stored.claim.closed != "unsupported" and quotes.QUOTED in dict(stored.claim.extra)


def _file_statement(tree: Tree, session: Session, path: str, turn: Turn, statement: Statement) -> None:
    project = session.project if statement.kind in ("tool", "rule", "memo") else None
    claim = Claim(
        text=quotes.quotation(session, turn, statement.quote),
        citations=(Citation(path, turn.number, statement.quote),),
        kind=_KINDS.get(statement.kind),
        project=project,
        extra=((quotes.QUOTED, statement.kind),),
    )
    topic, about = ("coding", project_short_name(project)) if project else ("statements", None)
    note = pages.note_for(tree, topic, session.day_of(turn), about)
    stated, since = facts_of(statement, session, turn)
    forms = (
        checked_claim(tree, form, note.path) for form in (replace(claim, facts=stated, since=since), claim)
    )
    new = next(filter(None, forms), None)
    if new is None or claims.copies(tree, new.id or ""):
        return
    # Never merge dated statements: someone may return to a job, and coffee on two days is two events.
    dated = statement.kind == "event" or any(
        assertion.relation in SINGLE_VALUED for assertion in statement.assertions
    )
    old = None if dated else _find_duplicate(tree, new)
    if old is None:
        note.add(new)
        tree.save(note)
    else:
        # A claim at its citation limit still gains the latest one, which decides whether it was reversed.
        claims.update(
            tree, replace(old, citations=old.citations[: _MAX_CITATIONS - 1]).with_citations(*new.citations)
        )


def _find_duplicate(tree: Tree, claim: Claim) -> Claim | None:
    quote = claim.citations[0].quote
    for old in (stored.claim for stored in claims.with_terms(tree, stems(quote), _CLAIMS_COMPARED)):
        alike = quotes.sort_of(old) and not old.closed and old.project == claim.project and old.citations
        same = alike and words(old.citations[0].quote) == words(quote)
        if same and quotes.speaker_and_date(old)[0] == quotes.speaker_and_date(claim)[0]:
            return old
    return None


def _add_facts_to_remembered(tree: Tree, session: Session, path: str) -> None:
    """Add the home or employer fact to a remembered claim, so that it takes part in supersession.

    Anything else in the claim would be closed along with it, so those parts become separate claims.
    """
    turn = session.turns[0]
    if turn.role != "user" or turn.time is None:
        return
    for stored in claims.citing(tree, path):
        claim = stored.claim
        if not is_remembered(tree, stored) or claim.citations[0].path != path or claim.facts or claim.closed:
            continue
        parts = _split_statements(claim.citations[0].quote)
        single = next(
            (part for part in parts if any(supersedes_others(part, fact) for fact in part.assertions)), None
        )
        if single is None or claim.when or claim.until:
            continue
        stated, since = facts_of(single, session, turn)
        # Date it to the second, as `remember` does for explicit facts, so that one day's facts are ordered.
        since = format_instant(turn.time) if since == session.day_of(turn) else since
        with_facts = replace(claim, facts=stated, since=claim.since or since)
        if not evidence.faults(tree, with_facts, stored.files[0]) and claims.update(tree, with_facts):
            for other in (part for part in parts if part is not single):
                _file_statement(tree, session, path, turn, other)


def is_remembered(tree: Tree, stored: StoredClaim) -> bool:
    """Whether the owner gave the claim to `remember` about themselves.

    On another page, "I" may mean that page's subject.
    """
    claim = stored.claim
    session = tree.session(claim.citations[0].path) if claim.citations else None
    if claim.by_hand or claim.extra or not session or session.kind != "remember":
        return False
    own = any(path.startswith("notes/remembered/") or path == pages.of_owner(tree) for path in stored.files)
    return own and session.turns[0].role == "user"


def _split_statements(text: str) -> list[Statement]:
    parts = []
    for sentence in sentences(text):
        parsed = parse_statements(sentence)
        rest = (
            clause
            for clause in _NEW_SUBJECT.split(sentence)
            if not any(quotes_overlap(clause, statement.quote) for statement in parsed)
        )
        parts += [*parsed, *(Statement(clause, "memo") for clause in rest)]
    return parts


def facts_of(statement: Statement, session: Session, turn: Turn) -> tuple[tuple[str, ...], str | None]:
    time = session.time_of(turn)
    today = time.date() if time else None
    period = stated_period(statement, today)
    facts = tuple(dict.fromkeys(map(str, _facts(statement, session, turn, period or _day(today)))))
    return facts, _since(period, today) if facts else None


def stated_period(statement: Statement, today: date | None) -> Period | None:
    if statement.kind == "taste":
        return None
    return next((match.period for match in find_dates(statement.quote, today) if match.period), None)


def supersedes_others(statement: Statement, assertion: Assertion) -> bool:
    """Whether the assertion supersedes others.

    Living in England does not end living in Leeds, but moving to Portugal does.
    """
    wider = place_key(assertion.value) in REGIONS and not re.search(r"moved|relocated", statement.quote)
    return (
        assertion.holds
        and assertion.relation in SINGLE_VALUED
        and not (assertion.relation == "lives_in" and wider)
    )


def _facts(statement: Statement, session: Session, turn: Turn, when: Period | None) -> Iterator[Fact]:
    person = _value(turn.speaker) if turn.speaker else Symbol(OWNER)
    for assertion in (assertion for assertion in statement.assertions if assertion.holds):
        if assertion.amount is not None and when and when.days == 1:
            amount = (
                int(assertion.amount)
                if assertion.amount == int(assertion.amount)
                else assertion.amount.normalize()
            )
            yield Fact(assertion.relation, (person, _value(assertion.value), amount, when.start))
        elif assertion.relation == "uses" and statement.quote[:2].lower() == "we":
            if session.project:
                yield Fact("uses", (_value(project_short_name(session.project)), _value(assertion.value)))
        elif assertion.relation in _STATES and (
            assertion.relation not in SINGLE_VALUED or supersedes_others(statement, assertion)
        ):
            yield Fact(assertion.relation, (person, _value(assertion.value)))


def _day(day: date | None) -> Period | None:
    return period_of(day) if day and day < date.max else None


def _value(name: str) -> Value:
    symbol = symbol_of(name)
    short = len(name.split()) <= _MAX_SYMBOL_WORDS or name.istitle()
    return Symbol(symbol) if short and is_symbol(symbol) else name


def _since(period: Period | None, today: date | None) -> str | None:
    """The stated date, at its stated precision, or else the day of the statement.

    "In March", said in March, also gives that day: dated the 1st, it would be superseded by an old job
    mentioned on the 5th.
    """
    if period is None or (today and today in period):
        return today.isoformat() if today else None
    iso = period.start.isoformat()
    if period.days <= _WEEK:
        return iso
    return iso[:7] if period.days <= _QUARTER else iso[:4]
