"""The ways in which English words give a date."""

import re
from datetime import date, datetime
from functools import cache
from typing import NamedTuple

from brain.text.dates import resolving
from brain.text.dates.resolving import DIRECTIONS, SEASONS, VAGUE, DateMention, Resolver
from brain.text.english import MONTHS, WEEKDAYS, lower_case
from brain.text.numbers import IN_WORDS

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

# Every rule needs one of these, and most sentences have none.
_SIGN_OF_A_DATE = re.compile(
    rf"\d|day|week|night|quarter|year|tomorrow|morning|afternoon|evening|{'|'.join(SEASONS)}"
    rf"|(?<![a-z])(?:{'|'.join(name[:3] for name in (*MONTHS, *WEEKDAYS, 'month', 'decade'))})"
)
_compiled = cache(re.compile)


class _Rule(NamedTuple):
    pattern: str
    resolve: Resolver
    signs: tuple[str, ...]
    """Short patterns that any match has. Compiling every rule would take a tenth of a cold `context`."""


def find_dates(text: str, now: datetime | date | None = None) -> list[DateMention]:
    """Every date in a text, in order. One without a year is the nearest that the sentence's tense allows."""
    lowered = lower_case(text)
    if not _SIGN_OF_A_DATE.search(lowered):
        return []
    today = now.date() if isinstance(now, datetime) else now
    found: list[DateMention] = []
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
                found.append(mention)
                taken.update(range(mention.start, mention.end))
    return sorted(found, key=lambda mention: mention.start)


@cache
def _rules() -> list[_Rule]:
    """Where two rules match the same words, the earlier wins."""

    def rule(body: str, resolve: Resolver, *signs: str, lead: str = "") -> _Rule:
        return _Rule(rf"(?<![0-9a-z_]){lead}(?P<date>{body})(?![0-9a-z_])", resolve, signs)

    clock = r"(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?"
    of_year = rf"(?:,? {_YEAR}|,? (?:of )?{_WHICH} year)"
    weekday = rf"(?P<weekday>{'|'.join(WEEKDAYS)})"
    short_weekday = r"(?P<weekday>mon|tues?|wed|thu(?:rs?)?|fri|sat|sun)"
    season = rf"(?P<season>{'|'.join(SEASONS)})"
    calendar, adjacent = resolving.calendar_date, resolving.adjacent_period
    month, unit = f"{_MONTH}(?![a-z])", f" {_UNIT}"
    return [
        rule(rf"{_YEAR}[-/](?P<month>\d\d?)[-/](?P<day>\d\d?){clock}", calendar, _YEAR),
        rule(rf"{_YEAR}年(?P<month>\d\d?)月(?:(?P<day>\d\d?)日)?", calendar, "年"),
        rule(
            rf"(?P<first>\d\d?)(?P<mark>[/.])(?P<second>\d\d?)(?P=mark){_YEAR}", resolving.numeric_date, _YEAR
        ),
        rule(rf"{_YEAR}-(?P<month>\d\d)(?!-\d)", calendar, _YEAR),
        rule(rf"{_DAY} (?:of )?{_MONTH}{of_year}?", calendar, month),
        rule(rf"{_MONTH} (?:the )?{_DAY}{of_year}?", calendar, month),
        rule(rf"{_MONTH}(?: of)?{of_year}", calendar, month),
        rule(rf"{season} (?:of )?{_YEAR}", resolving.named_season, _YEAR, season),
        rule(rf"{_COUNT} {_UNIT} (?P<way>ago|back|earlier|from now)", resolving.counted_offset, unit),
        rule(rf"in {_COUNT} {_UNIT}", resolving.counted_offset, unit),
        rule(
            rf"{_COUNT} {_UNIT}",
            resolving.duration,
            unit,
            lead=rf"(?:for|been|(?:over|in)(?= the)) {_ROUGHLY}",
        ),
        *(
            rule(words, resolving.days_away(offset), "day|night|morning|afternoon|evening|tomorrow")
            for words, offset in _DAY_OFFSETS.items()
        ),
        rule(rf"(?:{_WHICH} )?{weekday}", resolving.named_weekday, weekday),
        rule(rf"{_WHICH} {short_weekday}", resolving.named_weekday, f" {short_weekday}(?![a-z])"),
        rule(rf"{_WHICH} {_MONTH}", resolving.named_month, month),
        rule(rf"{_WHICH} {season}", resolving.named_season, season),
        rule(rf"{_WHICH} (?P<unit>weekend|week|month|quarter|year)(?! of)", adjacent, unit),
        rule(r"the (?P<unit>weekend|week|month|year) before", adjacent, unit),
        rule(r"(?:over|during) the (?P<unit>weekend)", adjacent, unit),
        rule(_MONTH, calendar, month, lead=_LEAD),
        rule(rf"{_YEAR}(?![.,]\d)", calendar, _YEAR, lead=_LEAD),
        rule(
            r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)(?! (?!and|at|to|for|with|in)\w)",
            resolving.day_of_month,
            r"the \d",
            lead="(?:on|by) the ",
        ),
    ]
