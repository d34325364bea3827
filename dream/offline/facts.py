"""Derives the facts of a statement, and the date from which they hold."""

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
"""Relations for which the starter rules let a newer value supersede the older."""

_STATES = (*SINGLE, "likes", "dislikes", "uses")
_MAX_SYMBOL_WORDS = 4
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
    return next((match.period for match in find_dates(statement.quote, today) if match.period), None)


def is_single(statement: Statement, assertion: Assertion) -> bool:
    """Whether the assertion supersedes others.

    Living in England does not end living in Leeds, but moving to Portugal does.
    """
    wider = place_key(assertion.thing) in REGIONS and not re.search(r"moved|relocated", statement.quote)
    return (
        assertion.holds and assertion.relation in SINGLE and not (assertion.relation == "lives_in" and wider)
    )


def _facts(statement: Statement, session: Session, turn: Turn, when: Period | None) -> Iterator[Fact]:
    person = _value(turn.speaker) if turn.speaker else Symbol(OWNER)
    for assertion in (assertion for assertion in statement.asserts if assertion.holds):
        if assertion.amount is not None and when and when.days == 1:
            amount = (
                int(assertion.amount)
                if assertion.amount == int(assertion.amount)
                else assertion.amount.normalize()
            )
            yield Fact(assertion.relation, (person, _value(assertion.thing), amount, when.start))
        elif assertion.relation == "uses" and statement.quote[:2].lower() == "we":
            if session.project:
                yield Fact("uses", (_value(project_short_name(session.project)), _value(assertion.thing)))
        elif assertion.relation in _STATES and (
            assertion.relation not in SINGLE or is_single(statement, assertion)
        ):
            yield Fact(assertion.relation, (person, _value(assertion.thing)))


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
