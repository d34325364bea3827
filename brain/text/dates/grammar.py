"""Patterns for English date expressions, and the resolvers that turn a match into a range of days."""

import re
from calendar import isleap
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cache
from typing import Literal, NamedTuple

from brain.text.dates.periods import Period, period_of, shift
from brain.text.english import MONTHS, WEEKDAYS, lower_case
from brain.text.numbers import IN_WORDS, find_numbers

Kind = Literal["calendar", "weekday", "relative", "duration"]

SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}  # northern
_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(MONTHS, start=1)}
# "I haven't been there in two years" refers to the past.
_NOT_SINCE = re.compile(
    r"(?i)\b(?:ha(?:ve|s|d)(?:n['’]t| not)|first time)\b(?:(?!\b(?:but|and|so)\b)[^.,;!?])*$"
)
_WEEKDAY_NUMBERS = {name[:3]: number for number, name in enumerate(WEEKDAYS)}
DIRECTIONS = {"last": -1, "past": -1, "previous": -1, "this": 0, "next": 1, "coming": 1, "following": 1}
VAGUE = {"couple": (2, 3), "few": (2, 5), "several": (3, 7), "some": (2, 7)}

_FUTURE = (
    r"\b(?:will|going to|gonna|plan(?:s|ning)?|upcoming|due|until|till|scheduled|by the)\b|['’]ll\b"
    # A plan or a wish also refers to the future, unless another clause comes between it and the date.
    r"|(?:(?:['’]m|['’]re|\bam|\bare) \w+ing|\b(?:(?:want|hope|need|have) to|(?:signed up|registered) for"
    r"|deadline is|starts|ends|expires))\b(?!.*\b(?:i|we|he|she|they|was|were|since|from|back in)\b)"
)


@dataclass(frozen=True, slots=True)
class DateMention:
    """The date expression `text[start:end]`, and the days that it refers to."""

    start: int
    end: int
    kind: Kind
    period: Period | None
    """None if it depends on an unknown reference day. A duration ends on the day it was said."""
    key: str
    """Equal for equivalent expressions, such as "the previous week" and "last week"."""
    year: int | None = None
    """`year`, `month`, `day` and `weekday` (Monday is 0) are set only if the expression states them."""
    month: int | None = None
    day: int | None = None
    weekday: int | None = None
    alternative: Period | None = None
    """The other reading of an ambiguous expression: "this weekend" may be the last or the next."""


Resolver = Callable[[re.Match[str], date | None], DateMention | None]
"""Takes a rule's match and the day on which the text was said."""


def _group(match: re.Match[str], name: str) -> str:
    return lower_case(match.groupdict().get(name) or "")


def _relative(match: re.Match[str], period: Period | None, key: str) -> DateMention:
    return DateMention(*match.span("date"), "relative", period, key)


def _with_alternative(
    match: re.Match[str], today: date | None, mention: DateMention, cycle: str
) -> DateMention:
    """Add the other reading of "this Friday", one `cycle` away, unless today is inside the period."""
    period = mention.period
    if _group(match, "which") != "this" or not today or not period or today in period:
        return mention
    step = -1 if period.start > today else 1
    return replace(
        mention, alternative=Period(shift(period.start, step, cycle), shift(period.end, step, cycle))
    )


def _is_future(match: re.Match[str]) -> bool:
    before = re.split(r"[.!?\n]", match.string[max(match.start() - 200, 0) : match.end()].rstrip("."))[-1]
    return re.search(_FUTURE, before, re.IGNORECASE) is not None


def _month_number(match: re.Match[str]) -> int | None:
    name = _group(match, "month")
    return int(name) if name.isdecimal() else _MONTH_NUMBERS.get(name[:3])


def _is_verb(match: re.Match[str]) -> bool:
    """Whether the month name is really a verb, as in "this may work" or "these 2 may differ"."""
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
    return _calendar_mention(match, today, year, month, day)


def numeric_date(match: re.Match[str], today: date | None) -> DateMention:
    """4.6.2025 is day first; 6/4/2025 is month first, unless the first number is over 12."""
    first, second = int(match["first"]), int(match["second"])
    day, month = (first, second) if match["mark"] == "." or first > 12 else (second, first)
    date(int(match["year"]), month, day)  # raises for a version number such as 1.0.2024
    return _calendar_mention(match, today, int(match["year"]), month, day)


def _calendar_mention(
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
    if _is_future(match):
        return next(period for period in periods if period.end > today)
    if re.search(r"(?i)\bsince (?:\w+ )?$", match.string[max(match.start() - 12, 0) : match.start("date")]):
        return next(period for period in reversed(periods) if period.start <= today)
    # People mention the past more often than the future, so a distance ahead counts double.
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
    return _with_alternative(match, today, mention, unit)


def _count_range(match: re.Match[str]) -> tuple[int, int]:
    """The smallest and largest number that a count such as "a few" may mean."""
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
    first, last = sorted(sign * count for count in _count_range(match))
    key = f"{first} {unit}" if first == last else f"{first}..{last} {unit}"
    period = Period(_around(today, first, unit).start, _around(today, last, unit).end) if today else None
    return _relative(match, period, key)


def _around(today: date, count: int, unit: str) -> Period:
    day = shift(today, count, unit)
    if unit in ("week", "fortnight"):
        return Period(shift(day, -3, "day"), shift(day, 4, "day"))
    return period_of(day, "year" if unit == "decade" else unit)


def duration(match: re.Match[str], today: date | None) -> DateMention:
    count, unit = _count_range(match)[1], _group(match, "unit")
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
        elif which == -1 or (which is None and ahead and not _is_future(match)):
            ahead -= 7
        period = period_of(shift(today, ahead, "day"))
    kind: Kind = "weekday" if which is None else "relative"
    mention = DateMention(*match.span("date"), kind, period, f"{which} {WEEKDAYS[weekday]}", weekday=weekday)
    return _with_alternative(match, today, mention, "week")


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
    return _with_alternative(match, today, mention, "year")


def named_season(match: re.Match[str], today: date | None) -> DateMention:
    month = SEASONS[_group(match, "season")]
    if year := _group(match, "year"):
        start = date(int(year), month, 1)
        return _relative(match, Period(start, shift(start, 3, "month")), f"season {month} of {year}")
    which = DIRECTIONS[_group(match, "which")]
    mention = _relative(match, _yearly(today, which, month, 3) if today else None, f"{which} season {month}")
    return _with_alternative(match, today, mention, "year")


_DAY_OFFSETS = {
    "(?:the )?day before yesterday": -2,
    "(?:the )?day after tomorrow": 2,
    "yesterday|last night|the (?:previous day|(?:day|night) before)": -1,
    "today|tonight|this (?:morning|afternoon|evening)": 0,
    "tomorrow|the (?:next|following) day": 1,
}
_MONTH = rf"(?P<month>{'|'.join(MONTHS)}|(?:jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\b\.?)"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20|21)\d\d)"
_WHICH = rf"(?:this (?=past|coming))?(?P<which>{'|'.join(DIRECTIONS)})"
_UNIT = r"(?P<unit>day|weekend|week|fortnight|month|quarter|year|decade)s?"
_COUNT = rf"(?P<count>(?:a )?(?:{'|'.join(VAGUE)})(?: of)?|\d{{1,4}}|{IN_WORDS}|an?)"
_ROUGHLY = r"(?:(?:about|around|over|almost|nearly|roughly|more than|the (?:past|last)) )?"
_LEAD = r"(?:in|since|until|till|by|from|of|during|before|after|around|through|early|late|mid)[ -]"

# A quick pre-check: every rule needs one of these, and most sentences have none.
_DATE_HINT = re.compile(
    rf"\d|day|week|night|quarter|year|tomorrow|morning|afternoon|evening|{'|'.join(SEASONS)}"
    rf"|(?<![a-z])(?:{'|'.join(name[:3] for name in (*MONTHS, *WEEKDAYS, 'month', 'decade'))})"
)
_compiled = cache(re.compile)


class _Rule(NamedTuple):
    pattern: str
    resolve: Resolver
    signs: tuple[str, ...]
    """Cheap patterns that every match contains. They spare a cold `context` from compiling every rule."""


def find_dates(text: str, now: datetime | date | None = None) -> list[DateMention]:
    """Every date in a text, in order. A date without a year gets the nearest that the tense allows."""
    lowered = lower_case(text)
    if not _DATE_HINT.search(lowered):
        return []
    today = now.date() if isinstance(now, datetime) else now
    mentions: list[DateMention] = []
    taken: set[int] = set()
    has = cache(lambda sign: _compiled(sign).search(lowered))
    for pattern, resolve, signs in _rules():
        if not all(map(has, signs)):
            continue
        for match in _compiled(pattern, re.IGNORECASE).finditer(text):
            if not taken.isdisjoint(range(*match.span("date"))):
                continue
            try:
                mention = resolve(match, today)
            except (ValueError, OverflowError):  # 31 February, or 9000 years ago
                continue
            if mention:
                mentions.append(mention)
                taken.update(range(mention.start, mention.end))
    return sorted(mentions, key=lambda mention: mention.start)


@cache
def _rules() -> list[_Rule]:
    """The rules by priority: if two match the same words, the earlier wins."""

    def rule(body: str, resolve: Resolver, *signs: str, lead: str = "") -> _Rule:
        return _Rule(rf"(?<![0-9a-z_]){lead}(?P<date>{body})(?![0-9a-z_])", resolve, signs)

    clock = r"(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?"
    of_year = rf"(?:,? {_YEAR}|,? (?:of )?{_WHICH} year)"
    weekday = rf"(?P<weekday>{'|'.join(WEEKDAYS)})"
    short_weekday = r"(?P<weekday>mon|tues?|wed|thu(?:rs?)?|fri|sat|sun)"
    season = rf"(?P<season>{'|'.join(SEASONS)})"
    calendar, adjacent = calendar_date, adjacent_period
    month, unit = f"{_MONTH}(?![a-z])", f" {_UNIT}"
    return [
        rule(rf"{_YEAR}[-/](?P<month>\d\d?)[-/](?P<day>\d\d?){clock}", calendar, _YEAR),
        rule(rf"{_YEAR}年(?P<month>\d\d?)月(?:(?P<day>\d\d?)日)?", calendar, "年"),
        rule(rf"(?P<first>\d\d?)(?P<mark>[/.])(?P<second>\d\d?)(?P=mark){_YEAR}", numeric_date, _YEAR),
        rule(rf"{_YEAR}-(?P<month>\d\d)(?!-\d)", calendar, _YEAR),
        rule(rf"{_DAY} (?:of )?{_MONTH}{of_year}?", calendar, month),
        rule(rf"{_MONTH} (?:the )?{_DAY}{of_year}?", calendar, month),
        rule(rf"{_MONTH}(?: of)?{of_year}", calendar, month),
        rule(rf"{season} (?:of )?{_YEAR}", named_season, _YEAR, season),
        rule(rf"{_COUNT} {_UNIT} (?P<way>ago|back|earlier|from now)", counted_offset, unit),
        rule(rf"in {_COUNT} {_UNIT}", counted_offset, unit),
        rule(
            rf"{_COUNT} {_UNIT}",
            duration,
            unit,
            lead=rf"(?:for|been|(?:over|in)(?= the)) {_ROUGHLY}",
        ),
        *(
            rule(words, days_away(offset), "day|night|morning|afternoon|evening|tomorrow")
            for words, offset in _DAY_OFFSETS.items()
        ),
        rule(rf"(?:{_WHICH} )?{weekday}", named_weekday, weekday),
        rule(rf"{_WHICH} {short_weekday}", named_weekday, f" {short_weekday}(?![a-z])"),
        rule(rf"{_WHICH} {_MONTH}", named_month, month),
        rule(rf"{_WHICH} {season}", named_season, season),
        rule(rf"{_WHICH} (?P<unit>weekend|week|month|quarter|year)(?! of)", adjacent, unit),
        rule(r"the (?P<unit>weekend|week|month|year) before", adjacent, unit),
        rule(r"(?:over|during) the (?P<unit>weekend)", adjacent, unit),
        rule(_MONTH, calendar, month, lead=_LEAD),
        rule(rf"{_YEAR}(?![.,]\d)", calendar, _YEAR, lead=_LEAD),
        rule(
            r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)(?! (?!and|at|to|for|with|in)\w)",
            day_of_month,
            r"the \d",
            lead="(?:on|by) the ",
        ),
    ]
