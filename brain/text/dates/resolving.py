"""The days that a match of the grammar means. Each resolver takes the match and the day it was said."""

import re
from calendar import isleap
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from brain.text.dates.periods import Period, period_of, shift
from brain.text.english import MONTHS, WEEKDAYS, lower_case
from brain.text.numbers import find_numbers

Kind = Literal["calendar", "weekday", "relative", "duration"]

SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}  # northern
_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(MONTHS, start=1)}
# "I haven't been there in two years" looks back.
_NOT_SINCE = re.compile(
    r"(?i)\b(?:ha(?:ve|s|d)(?:n['’]t| not)|first time)\b(?:(?!\b(?:but|and|so)\b)[^.,;!?])*$"
)
_WEEKDAY_NUMBERS = {name[:3]: number for number, name in enumerate(WEEKDAYS)}
DIRECTIONS = {"last": -1, "past": -1, "previous": -1, "this": 0, "next": 1, "coming": 1, "following": 1}
VAGUE = {"couple": (2, 3), "few": (2, 5), "several": (3, 7), "some": (2, 7)}

_FUTURE = (
    r"\b(?:will|going to|gonna|plan(?:s|ning)?|upcoming|due|until|till|scheduled|by the)\b|['’]ll\b"
    # An arrangement or a wish looks ahead too, unless another clause comes between it and the date.
    r"|(?:(?:['’]m|['’]re|\bam|\bare) \w+ing|\b(?:(?:want|hope|need|have) to|(?:signed up|registered) for"
    r"|deadline is|starts|ends|expires))\b(?!.*\b(?:i|we|he|she|they|was|were|since|from|back in)\b)"
)


@dataclass(frozen=True, slots=True)
class DateMention:
    """The words `text[start:end]`, and the days that they mean."""

    start: int
    end: int
    kind: Kind
    period: Period | None
    """None when it depends on a time that is not known. A duration runs up to the day it was said."""
    key: str
    """The same for two ways to say one thing: "the previous week" and "last week"."""
    year: int | None = None
    """The year, month, day and weekday (Monday is 0) are set only where the words state them."""
    month: int | None = None
    day: int | None = None
    weekday: int | None = None
    alternative: Period | None = None
    """ "This weekend" can be the one just past or the one coming: this is whichever `period` is not."""


Resolver = Callable[[re.Match[str], date | None], DateMention | None]


def _group(match: re.Match[str], name: str) -> str:
    return lower_case(match.groupdict().get(name) or "")


def _relative(match: re.Match[str], period: Period | None, key: str) -> DateMention:
    return DateMention(*match.span("date"), "relative", period, key)


def _either_way(match: re.Match[str], today: date | None, mention: DateMention, cycle: str) -> DateMention:
    """Adds the other reading of "this Friday", which comes round each `cycle`, unless it is under way."""
    period = mention.period
    if _group(match, "which") != "this" or not today or not period or today in period:
        return mention
    step = -1 if period.start > today else 1
    return replace(
        mention, alternative=Period(shift(period.start, step, cycle), shift(period.end, step, cycle))
    )


def _looks_ahead(match: re.Match[str]) -> bool:
    before = re.split(r"[.!?\n]", match.string[max(match.start() - 200, 0) : match.end()].rstrip("."))[-1]
    return re.search(_FUTURE, before, re.IGNORECASE) is not None


def _month_number(match: re.Match[str]) -> int | None:
    name = _group(match, "month")
    return int(name) if name.isdecimal() else _MONTH_NUMBERS.get(name[:3])


def _is_verb(match: re.Match[str]) -> bool:
    """ "This may work" and "these 2 may differ" hold no month."""
    return match.groupdict().get("month") in ("may", "march", "mar") and not (
        _group(match, "year") or re.match(r"(?i)(?:in|since|until|last|next) |.*\d(?:st|nd|rd|th)", match[0])
    )


def calendar_date(match: re.Match[str], today: date | None) -> DateMention | None:
    if _is_verb(match):
        return None
    year, day = (int(text) if (text := _group(match, name)) else None for name in ("year", "day"))
    month = _month_number(match)
    if month == 0 or day == 0:
        return None
    if today and (which := _group(match, "which")):
        year = today.year + DIRECTIONS[which]
    return _stated(match, today, year, month, day)


def numeric_date(match: re.Match[str], today: date | None) -> DateMention:
    """4.6.2025 has the day first; 6/4/2025 has the month first, unless it cannot be one."""
    first, second = int(match["first"]), int(match["second"])
    day, month = (first, second) if match["mark"] == "." or first > 12 else (second, first)
    date(int(match["year"]), month, day)  # raises for a version number such as 1.0.2024
    return _stated(match, today, int(match["year"]), month, day)


def _stated(
    match: re.Match[str], today: date | None, year: int | None, month: int | None, day: int | None
) -> DateMention:
    unit = "day" if day else "month"

    def in_year(number: int) -> Period:
        return period_of(date(number, month or 1, day or 1), unit if day or month else "year")

    period = in_year(year) if year else None
    if today and not year:
        years = range(today.year - 8, today.year + 9)  # wide enough to hold leap years
        period = _nearest(match, today, [in_year(n) for n in years if (month, day) != (2, 29) or isleap(n)])
    return DateMention(*match.span("date"), "calendar", period, f"{year}-{month}-{day}", year, month, day)


def _nearest(match: re.Match[str], today: date, periods: list[Period]) -> Period:
    if _looks_ahead(match):
        return next(period for period in periods if period.end > today)
    if re.search(r"(?i)\bsince (?:\w+ )?$", match.string[max(match.start() - 12, 0) : match.start("date")]):
        return next(period for period in reversed(periods) if period.start <= today)
    # People speak of the past more than of the future, so a day ahead counts double.
    return min(periods, key=lambda period: max((today - period.end).days, 2 * (period.start - today).days))


def day_of_month(match: re.Match[str], today: date | None) -> DateMention:
    day, period = int(match["day"]), None
    if today:
        days = (shift(today, step, "day") for step in range(-62, 63))
        candidates = [period_of(candidate) for candidate in days if candidate.day == day]
        period = _nearest(match, today, candidates) if candidates else None
    return DateMention(*match.span("date"), "calendar", period, f"day {day}", day=day)


def days_away(offset: int) -> Resolver:
    def resolve(match: re.Match[str], today: date | None) -> DateMention:
        return _relative(match, period_of(shift(today, offset, "day")) if today else None, f"{offset} day")

    return resolve


def adjacent_period(match: re.Match[str], today: date | None) -> DateMention:
    step, unit = DIRECTIONS.get(_group(match, "which"), -1), _group(match, "unit")
    mention = _relative(match, period_of(shift(today, step, unit), unit) if today else None, f"{step} {unit}")
    return _either_way(match, today, mention, unit)


def _counts(match: re.Match[str]) -> tuple[int, int]:
    """The least and the most that a count may mean."""
    count = _group(match, "count")
    if vague := next((bounds for word, bounds in VAGUE.items() if word in count), None):
        return vague
    exact = next((int(number.value) for number in find_numbers(count)), 1)
    return exact, exact


def counted_offset(match: re.Match[str], today: date | None) -> DateMention:
    before = match.string[max(match.start() - 60, 0) : match.start()]
    if not _group(match, "way") and _NOT_SINCE.search(before):
        return duration(match, today)
    sign = 1 if _group(match, "way") in ("", "from now") else -1
    unit = _group(match, "unit")
    first, last = sorted(sign * count for count in _counts(match))
    key = f"{first} {unit}" if first == last else f"{first}..{last} {unit}"
    period = Period(_around(today, first, unit).start, _around(today, last, unit).end) if today else None
    return _relative(match, period, key)


def _around(today: date, count: int, unit: str) -> Period:
    day = shift(today, count, unit)
    if unit in ("week", "fortnight"):
        return Period(shift(day, -3, "day"), shift(day, 4, "day"))
    return period_of(day, "year" if unit == "decade" else unit)


def duration(match: re.Match[str], today: date | None) -> DateMention:
    count, unit = _counts(match)[1], _group(match, "unit")
    period = Period(shift(today, -count, unit), shift(today, 1, "day")) if today else None
    return DateMention(*match.span("date"), "duration", period, f"for {count} {unit}")


def named_weekday(match: re.Match[str], today: date | None) -> DateMention:
    weekday = _WEEKDAY_NUMBERS[_group(match, "weekday")[:3]]
    which = DIRECTIONS.get(_group(match, "which"))
    period = None
    if today:
        ahead = (weekday - today.weekday()) % 7
        if which == 1:
            ahead = ahead or 7
        elif which == -1 or (which is None and ahead and not _looks_ahead(match)):
            ahead -= 7
        period = period_of(shift(today, ahead, "day"))
    kind: Kind = "weekday" if which is None else "relative"
    mention = DateMention(*match.span("date"), kind, period, f"{which} {WEEKDAYS[weekday]}", weekday=weekday)
    return _either_way(match, today, mention, "week")


def _yearly(today: date, which: int, month: int, months: int) -> Period:
    """The last, this or the next run of `months` months that starts in `month`."""
    starts = (date(today.year + step, month, 1) for step in range(-2, 2))
    periods = [Period(start, shift(start, months, "month")) for start in starts]
    if which < 0:
        return next(period for period in reversed(periods) if period.end <= today)
    if which > 0:
        return next(period for period in periods if period.start > today)
    return next(period for period in periods if today in period or period.start.year == today.year)


def named_month(match: re.Match[str], today: date | None) -> DateMention | None:
    which, month = DIRECTIONS[_group(match, "which")], _month_number(match)
    if month is None or _is_verb(match):
        return None
    period = _yearly(today, which, month, 1) if today else None
    mention = DateMention(
        *match.span("date"), "relative", period, f"{which} {MONTHS[month - 1]}", month=month
    )
    return _either_way(match, today, mention, "year")


def named_season(match: re.Match[str], today: date | None) -> DateMention:
    month = SEASONS[_group(match, "season")]
    if year := _group(match, "year"):
        start = date(int(year), month, 1)
        return _relative(match, Period(start, shift(start, 3, "month")), f"season {month} of {year}")
    which = DIRECTIONS[_group(match, "which")]
    mention = _relative(match, _yearly(today, which, month, 3) if today else None, f"{which} season {month}")
    return _either_way(match, today, mention, "year")
