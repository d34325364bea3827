"""The facts that a statement gives, and since when they hold."""

import re
from collections.abc import Iterator
from datetime import date

from brain.formats.layout import project_short_name
from brain.formats.session import Session, Turn
from brain.logic.lexer import is_symbol
from brain.logic.terms import Fact, Symbol, Value
from brain.statements.grammar import REGIONS, Assertion, Statement, place_key
from brain.text.dates import find_dates
from brain.text.dates.periods import Period, period_of
from brain.truth.entities import OWNER, symbol_of

SINGLE = ("lives_in", "works_at")
"""A newer value of these supersedes the older, by the starter rules."""

_STATES = (*SINGLE, "likes", "dislikes", "uses")
_WORDS_IN_A_SYMBOL = 4
_WEEK, _QUARTER = 7, 92


def facts_of(statement: Statement, session: Session, turn: Turn) -> tuple[tuple[str, ...], str | None]:
    time = session.time_of(turn)
    today = time.date() if time else None
    period = stated_period(statement, today)
    facts = tuple(dict.fromkeys(map(str, _facts(statement, session, turn, period or _day(today)))))
    return facts, _since(period, today) if facts else None


def stated_period(statement: Statement, today: date | None) -> Period | None:
    if statement.sort == "taste":
        return None
    return next((found.period for found in find_dates(statement.quote, today) if found.period), None)


def is_single(statement: Statement, assertion: Assertion) -> bool:
    """Living in England does not end living in Leeds, though moving to Portugal does."""
    wider = place_key(assertion.thing) in REGIONS and not re.search(r"moved|relocated", statement.quote)
    return (
        assertion.holds and assertion.relation in SINGLE and not (assertion.relation == "lives_in" and wider)
    )


def _facts(statement: Statement, session: Session, turn: Turn, when: Period | None) -> Iterator[Fact]:
    person = _value(turn.speaker) if turn.speaker else Symbol(OWNER)
    for said in (assertion for assertion in statement.asserts if assertion.holds):
        if said.amount is not None and when and when.days == 1:
            amount = int(said.amount) if said.amount == int(said.amount) else said.amount.normalize()
            yield Fact(said.relation, (person, _value(said.thing), amount, when.start))
        elif said.relation == "uses" and statement.quote[:2].lower() == "we":
            if session.project:
                yield Fact("uses", (_value(project_short_name(session.project)), _value(said.thing)))
        elif said.relation in _STATES and (said.relation not in SINGLE or is_single(statement, said)):
            yield Fact(said.relation, (person, _value(said.thing)))


def _day(day: date | None) -> Period | None:
    return period_of(day) if day and day < date.max else None


def _value(name: str) -> Value:
    symbol = symbol_of(name)
    short = len(name.split()) <= _WORDS_IN_A_SYMBOL or name.istitle()
    return Symbol(symbol) if short and is_symbol(symbol) else name


def _since(period: Period | None, today: date | None) -> str | None:
    """The date stated, no more exactly than it was; else the day on which it was said.

    "In March", said in March, is that day too: from the 1st, an old job told on the 5th would supersede it.
    """
    if period is None or (today and today in period):
        return today.isoformat() if today else None
    spelt = period.start.isoformat()
    if period.days <= _WEEK:
        return spelt
    return spelt[:7] if period.days <= _QUARTER else spelt[:4]
