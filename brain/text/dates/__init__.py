"""Find dates in English text and resolve them against the time at which they were said.

`instants`, which parses timestamps, is not re-exported here because it loads the time zone database.
"""

from brain.text.dates.grammar import DateMention, find_dates
from brain.text.dates.periods import Period, parse_period, period_of, shift

__all__ = ["DateMention", "Period", "find_dates", "parse_period", "period_of", "shift"]
