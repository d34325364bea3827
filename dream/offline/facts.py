"""The facts that a claim's quote gives, and since when they hold."""

from dataclasses import replace
from datetime import date
from decimal import Decimal

from brain.formats.claim import Claim
from brain.formats.session import Session
from brain.formats.times import spell_instant
from brain.logic.lexer import is_symbol
from brain.logic.terms import Fact, Symbol, Value
from brain.truth.entities import OWNER, symbol_of
from dream.offline.reading import (
    DRAFT_TOPIC,
    SINGLE,
    Deed,
    Observation,
    Stance,
    assertions,
    is_owners,
    project_name,
)

_DATED = ("did", "spent", "measured")
_WORDS_IN_A_SYMBOL = 4
_WEEK, _QUARTER = 7, 92


def with_facts(claim: Claim, session: Session, seen: Observation) -> Claim:
    turn = session.turns[seen.turn - 1]
    if turn.role != "user" or seen.topic == DRAFT_TOPIC or not is_owners(session):
        return claim
    time = session.time_of(turn)
    today = time.date() if time else None
    said = assertions(claim.citations[0].quote, today)
    # A claim has one `since`, and a job's or home's matters most, since it decides what is superseded.
    stances = sorted(said.stances, key=lambda each: each.relation not in SINGLE)
    dated = [
        (fact, _since(each, today))
        for each in stances
        if (fact := fact_of(each, turn.speaker, claim.project))
    ]
    dated += [(str(_deed(each, turn.speaker)), each.day.isoformat()) for each in said.deeds]
    since = dated[0][1] if dated else None
    facts = (fact for fact, start in dated if start == since or not is_single(fact))
    return replace(claim, facts=tuple(dict.fromkeys(facts)), since=since)


def with_remembered_facts(claim: Claim, session: Session) -> Claim:
    """With the home or job that its words give. What the owner asks to have remembered is news."""
    time = session.time_of(session.turns[0])
    if time is None or claim.facts or claim.when or claim.until or claim.by_hand:
        return claim
    said = assertions(claim.citations[0].quote, time.date()).stances
    # To the second, as `remember` dates a fact that it is given, so that a day's news has an order.
    dated = [
        (fact, _since(each, time.date()) if each.when and each.when.period else spell_instant(time))
        for each in said
        if each.relation in SINGLE
        and (fact := fact_of(replace(each, is_fact=each.is_fact_if_news), None, None))
    ]
    if not dated:
        return claim
    since = dated[0][1]
    return replace(
        claim, facts=tuple(fact for fact, start in dated if start == since), since=claim.since or since
    )


def fact_of(stance: Stance, speaker: str | None, project: str | None) -> str | None:
    if stance.who == "i" or stance.relation == "lives_in":
        holder: Value | None = _person(speaker)
    elif stance.who == "we":
        holder = _value(project_name(project)) if project else None
    else:
        holder = _value(stance.who)
    thing = stance.thing.phrase if stance.relation in ("likes", "dislikes") else stance.thing.name
    return str(Fact(stance.relation, (holder, _value(thing)))) if holder and stance.is_fact else None


def relation_of(fact: str) -> str:
    return fact.partition("(")[0]


def is_single(fact: str) -> bool:
    return relation_of(fact) in SINGLE


def is_dated(fact: str) -> bool:
    """Whether it tells of one day: a deed or an amount."""
    return relation_of(fact) in _DATED


def occasions(claim: Claim) -> set[tuple[str, str | None]]:
    """What a repeat must share. Someone may leave a job and return to it, so each telling keeps its date."""
    return {(fact, claim.since) for fact in claim.facts if is_single(fact) or is_dated(fact)}


def _person(speaker: str | None) -> Value:
    return _value(speaker) if speaker else Symbol(OWNER)


def _value(name: str) -> Value:
    symbol = symbol_of(name)
    short = len(name.split()) <= _WORDS_IN_A_SYMBOL or name.istitle()
    return Symbol(symbol) if short and is_symbol(symbol) else name


def _deed(deed: Deed, speaker: str | None) -> Fact:
    if deed.amount is None:
        return Fact(deed.relation, (_person(speaker), deed.thing, deed.day))
    amount: int | Decimal = int(deed.amount) if deed.amount == int(deed.amount) else deed.amount.normalize()
    return Fact(deed.relation, (_person(speaker), _value(deed.thing), amount, deed.day))


def _since(stance: Stance, today: date | None) -> str | None:
    """The date stated, no more exactly than it was; else the day on which it was said."""
    period = stance.when.period if stance.when else None
    if period is None:
        return today.isoformat() if today else None
    spelt = period.start.isoformat()
    if period.days <= _WEEK:
        return spelt
    return spelt[:7] if period.days <= _QUARTER else spelt[:4]
