"""Half-open ranges of days, and calendar arithmetic on them."""

import re
from calendar import monthrange
from dataclasses import dataclass
from datetime import date, datetime, timedelta

_DAYS = {"day": 1, "week": 7, "weekend": 7, "fortnight": 14}
_MONTHS = {"month": 1, "quarter": 3, "year": 12, "decade": 120}


@dataclass(frozen=True, slots=True)
class Period:
    """From `start` up to, but not including, `end`."""

    start: date
    end: date

    @property
    def days(self) -> int:
        return (self.end - self.start).days

    def __contains__(self, day: date) -> bool:
        return self.start <= day < self.end

    def covers(self, other: "Period") -> bool:
        return self.start <= other.start and other.end <= self.end

    def overlaps(self, other: "Period") -> bool:
        return self.start < other.end and other.start < self.end


def shift(day: date, count: int, unit: str) -> date:
    """The day `count` units later, clamped to the last day of a shorter month."""
    if unit in _DAYS:
        return day + timedelta(days=count * _DAYS[unit])
    year, month = divmod(day.year * 12 + day.month - 1 + count * _MONTHS[unit], 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))


def period_of(day: date, unit: str = "day") -> Period:
    """The day, week (from Monday), month, quarter or year that contains `day`, or its week's weekend."""
    if unit == "weekend":
        week = period_of(day, "week")
        return Period(shift(week.end, -2, "day"), week.end)
    if unit == "week":
        day = shift(day, -day.weekday(), "day")
    elif unit in _MONTHS:
        day = date(day.year, day.month - (day.month - 1) % _MONTHS[unit], 1)
    return Period(day, shift(day, 1, unit))


def parse_period(text: str) -> Period | None:
    """Parse an ISO year, month, date or instant. An instant gives its day in its own zone."""
    try:
        if re.fullmatch(r"\d{4}", text):
            return period_of(date(int(text), 1, 1), "year")
        if re.fullmatch(r"\d{4}-\d\d", text):
            return period_of(date.fromisoformat(f"{text}-01"), "month")
        return period_of(datetime.fromisoformat(text).date())
    except (ValueError, OverflowError):
        return None
