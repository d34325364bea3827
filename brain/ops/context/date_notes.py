"""The calendar arithmetic that a reader would otherwise have to do."""

import re
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import combinations

from brain.ops.context.builder import inline
from brain.ops.context.evidence import VisibleTurn
from brain.text.dates import DateMention, Period, find_dates, period_of, shift
from brain.text.english import FUNCTION_WORDS, WEEKDAYS, content_roots
from brain.text.words import counted, words

_SPEAKING = ("user", "agent")
_ASKS_FOR_TIME = re.compile(
    r"\b(?:how (?:long|soon|much time|many (?:\w+ )?(?:day|night|week|month|year)s)|ago|between|first"
    r"|earlier|later|order|since|apart)\b",
    re.IGNORECASE,
)
_ENGLISH = FUNCTION_WORDS - {"a", "i", "in", "an", "am", "was", "so", "me", "no", "on", "do", "as", "has"}
_MENTIONS_A_TURN = 3
_NEARBY_CHARACTERS = 120


@dataclass(frozen=True, slots=True, order=True)
class DatedEvent:
    day: date
    what: str


def may_ask_for_time(question: str) -> bool:
    """The cues are English, so a question in another language is given the benefit of the doubt."""
    said = set(words(question))
    return bool(_ASKS_FOR_TIME.search(question)) or (len(said) > 3 and not said & _ENGLISH)


def format_day(day: date) -> str:
    return f"{WEEKDAYS[day.weekday()][:3].title()} {day.isoformat()}"


def format_period(period: Period) -> str:
    for unit, length in (("day", 10), ("month", 7), ("year", 4)):
        if period == period_of(period.start, unit):
            return period.start.isoformat()[:length]
    return f"{period.start} to {period.end - timedelta(days=1)}"


def format_distance(day: date, today: date) -> str:
    return _from_today(day, today, counted(abs((today - day).days), "day"))


def _from_today(day: date, today: date, amount: str) -> str:
    if day == today:
        return "today"
    return f"{amount} ago" if day < today else f"in {amount}"


def format_duration(start: date, end: date) -> str:
    """In days, and in the larger unit that someone would use for it."""
    days = (end - start).days
    if days < 14:
        return counted(days, "day")
    if days < 62:
        parts = [(days // 7, "week"), (days % 7, "day")]
    else:
        months = (end.year - start.year) * 12 + end.month - start.month
        months -= shift(start, months, "month") > end
        rest = (end - shift(start, months, "month")).days
        parts = [(months // 12, "year"), (months % 12, "month"), (rest, "day")]
    return f"{counted(days, 'day')} ({' '.join(counted(count, unit) for count, unit in parts if count)})"


def resolve_relative_dates(text: str, said: VisibleTurn) -> Iterator[str]:
    """What the relative dates in part of a turn meant on the day of the turn."""
    found = {
        inline(text[each.start : each.end]): (each.kind, each.period)
        for each in _mentions(text, said)
        if each.period and each.kind != "calendar" and each.key != "0 day"
    }
    for phrase, (kind, period) in list(found.items())[:_MENTIONS_A_TURN]:
        meaning = f"back to about {period.start}" if kind == "duration" else None
        yield f"{phrase} = {meaning or format_period(period)}"


def pick_date(said: VisibleTurn, text: str, terms: Set[str]) -> DatedEvent | None:
    """The day that a turn gives nearest to the question's words, or else the day of the turn."""

    def bearing(mention: DateMention) -> int:
        nearby = text[max(mention.start - _NEARBY_CHARACTERS, 0) : mention.end + _NEARBY_CHARACTERS]
        return len(content_roots(nearby) & terms)

    name = f"{inline(said.session.id)} t{said.turn.number}"
    days = [each for each in _mentions(text, said) if each.period and each.period.days == 1]
    best = max(days, key=bearing, default=None)
    if best and best.period:
        return DatedEvent(best.period.start, f"“{inline(text[best.start : best.end])}” in {name}")
    return DatedEvent(said.day, f"{name} was said") if said.day else None


def format_date_gaps(things: Iterable[DatedEvent], today: date, most: int) -> str | None:
    """The first `most` different days, with the time between each two and from each to today."""
    by_day: dict[date, DatedEvent] = {}
    for thing in things:
        if len(by_day) < most:
            by_day.setdefault(thing.day, thing)
    named = dict(zip("ABCDEFGH", sorted(by_day.values()), strict=False))
    lines = []
    for name, each in named.items():
        apart = format_duration(min(each.day, today), max(each.day, today))
        lines.append(f"- {name} = {each.day}, {each.what}: {_from_today(each.day, today, apart)}")
    between = [f"{a} to {b} {format_duration(named[a].day, named[b].day)}" for a, b in combinations(named, 2)]
    return "\n".join([*lines, f"- {'; '.join(between)}"] if between else lines) or None


def _mentions(text: str, said: VisibleTurn) -> list[DateMention]:
    return find_dates(text, said.day) if said.turn.role in _SPEAKING else []
