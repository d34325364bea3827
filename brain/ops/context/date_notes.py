"""Date arithmetic done for the reader of a context: relative dates, durations and gaps between events."""

import re
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import combinations

from brain.formats.session import PROMPT_ROLES
from brain.ops.context.builder import inline
from brain.ops.context.evidence import VisibleTurn
from brain.text.dates import DateMention, Period, find_dates, period_of, shift
from brain.text.english import FUNCTION_WORDS, WEEKDAYS, content_roots
from brain.text.words import counted, words

_ASKS_FOR_TIME = re.compile(
    r"\b(?:how (?:long|soon|much time|many (?:\w+ )?(?:day|night|week|month|year)s)|ago|between|first"
    r"|earlier|later|order|since|apart)\b",
    re.IGNORECASE,
)
_ENGLISH = FUNCTION_WORDS - {"a", "i", "in", "an", "am", "was", "so", "me", "no", "on", "do", "as", "has"}
_MAX_MENTIONS_PER_TURN = 3
_NEARBY_CHARACTERS = 120


@dataclass(frozen=True, slots=True, order=True)
class DatedEvent:
    day: date
    description: str


def may_ask_for_time(question: str) -> bool:
    """The cue words are English, so a question in any other language counts as asking."""
    question_words = set(words(question))
    return bool(_ASKS_FOR_TIME.search(question)) or (
        len(question_words) > 3 and not question_words & _ENGLISH
    )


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
    """A duration in days and, if long, also in weeks or in months and years."""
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


def resolve_relative_dates(text: str, visible: VisibleTurn) -> Iterator[str]:
    """Resolve the relative dates in `text`, part of a turn, against the turn's date."""
    phrases = {
        inline(text[mention.start : mention.end]): (mention.kind, mention.period)
        for mention in _mentions(text, visible)
        if mention.period and mention.kind != "calendar" and mention.key != "0 day"
    }
    for phrase, (kind, period) in list(phrases.items())[:_MAX_MENTIONS_PER_TURN]:
        meaning = f"back to about {period.start}" if kind == "duration" else None
        yield f"{phrase} = {meaning or format_period(period)}"


def pick_date(visible: VisibleTurn, text: str, terms: Set[str]) -> DatedEvent | None:
    """The date mentioned closest to the question's words in a turn, or else the turn's own date."""

    def terms_nearby(mention: DateMention) -> int:
        nearby = text[max(mention.start - _NEARBY_CHARACTERS, 0) : mention.end + _NEARBY_CHARACTERS]
        return len(content_roots(nearby) & terms)

    name = f"{inline(visible.session.id)} t{visible.turn.number}"
    days = [mention for mention in _mentions(text, visible) if mention.period and mention.period.days == 1]
    best = max(days, key=terms_nearby, default=None)
    if best and best.period:
        return DatedEvent(best.period.start, f"“{inline(text[best.start : best.end])}” in {name}")
    return DatedEvent(visible.day, f"{name} was said") if visible.day else None


def format_date_gaps(events: Iterable[DatedEvent], today: date, limit: int) -> str | None:
    """List the first `limit` distinct dates, with the gaps between them and from each to today."""
    by_day: dict[date, DatedEvent] = {}
    for event in events:
        if len(by_day) < limit:
            by_day.setdefault(event.day, event)
    lettered = dict(zip("ABCDEFGH", sorted(by_day.values()), strict=False))
    lines = []
    for name, event in lettered.items():
        apart = format_duration(min(event.day, today), max(event.day, today))
        lines.append(f"- {name} = {event.day}, {event.description}: {_from_today(event.day, today, apart)}")
    between = [
        f"{a} to {b} {format_duration(lettered[a].day, lettered[b].day)}"
        for a, b in combinations(lettered, 2)
    ]
    return "\n".join([*lines, f"- {'; '.join(between)}"] if between else lines) or None


def _mentions(text: str, visible: VisibleTurn) -> list[DateMention]:
    return find_dates(text, visible.day) if visible.turn.role in PROMPT_ROLES else []
