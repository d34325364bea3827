"""Dates in English words, resolved against the time at which they were said.

`instants` reads the times that files give, and is imported by name: it loads the time zones.
"""

from brain.text.dates.grammar import DateMention, find_dates
from brain.text.dates.periods import Period, parse_period, period_of, shift

__all__ = ["DateMention", "Period", "find_dates", "parse_period", "period_of", "shift"]
