"""What a speaker did, spent or measured on one day."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from brain.text.numbers import find_numbers
from dream.offline.reading.clauses import Clause, restored
from dream.offline.reading.language import Language
from dream.offline.reading.things import things, trimmed_thing

_LONGEST_DEED = 12


@dataclass(frozen=True, slots=True)
class Deed:
    relation: str
    thing: str
    """What was done or bought, or the unit of an amount."""
    amount: Decimal | None
    day: date


def deed(found: Sequence[Clause], index: int, today: date, spoken: Language) -> Deed | None:
    """What one of a quote's clauses tells of, if its day is known."""
    clause = found[index]
    texts = [trimmed_thing(each.text, spoken) for each in found[index : index + 2]]
    for cue in spoken.deed_cues:
        match = cue.pattern.fullmatch(texts[0])
        if match is None and cue.relation == "spent" and ";" in cue.pattern.pattern:
            match = cue.pattern.fullmatch("; ".join(texts))
        if match:
            amounts = find_numbers(match.groupdict().get("amount") or "")
            # People tell an amount on its day, but what they did at any time after.
            day = _day(found, index, today, spoken, presumed=bool(amounts))
            thing = _thing(cue.relation, match["thing"], clause, spoken)
            amount = amounts[0].value if amounts else None
            return Deed(cue.relation or "", thing, amount, day) if day and thing else None
    return None


def _day(
    found: Sequence[Clause], index: int, today: date, spoken: Language, *, presumed: bool
) -> date | None:
    clause = found[index]
    if spoken.pattern("not_one_time").search(clause.text):
        return None
    earlier = [each.when for each in found[: index + 1] if each.when and each.sentence == clause.sentence]
    if earlier and (clause.when or presumed):
        period = earlier[-1].period
        return period.start if period and period.days == 1 and period.start <= today else None
    if spoken.pattern("just_now").search(clause.dated_text):
        return today
    elsewhen = any(each.when and not (each.when.period and today in each.when.period) for each in found)
    recurring = spoken.pattern("not_one_time").search(clause.sentence)
    return today if presumed and not elsewhen and not recurring else None


def _thing(relation: str | None, said: str, clause: Clause, spoken: Language) -> str | None:
    if relation == "measured":
        return said.lower()
    if relation == "did":
        clear = len(said.split()) <= _LONGEST_DEED and not spoken.pattern("points_away").search(said)
        return restored(said, clause.quotations) if clear else None
    listed = things(spoken.pattern("purchase_lead").sub("", said), clause.quotations, spoken)
    names = [each.name for each in listed if each]
    # One price for several things is one purchase, and a second figure may be a second price.
    whole = len(names) == len(listed) and not any(each.isdigit() for each in said)
    return " and ".join(names) if whole else None
