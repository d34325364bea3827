"""When a persona talks to the assistant."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from random import Random

_EARLIEST = datetime(2024, 9, 1, tzinfo=UTC)
# How likely a day is, from the day and from how far into the history it lies.
_RHYTHMS: tuple[Callable[[datetime, float], float], ...] = (
    lambda day, along: 1,
    lambda day, along: 1 if day.weekday() < 5 else 0.03,
    lambda day, along: 1 if day.weekday() >= 5 else 0.08,
    lambda day, along: 1 if day.toordinal() % 29 < 6 else 0.02,
    lambda day, along: (1.2 - along) ** 3,
    lambda day, along: (0.2 + along) ** 3,
)
# A session takes under two hours, so none runs past midnight and "yesterday" has one meaning in it.
_HOURS = ((6, 8, 12), (9, 11, 14, 16), (17, 19, 21), (7, 10, 13, 18, 21))


def starts(random: Random, sessions: int) -> list[datetime]:
    """When each session begins, in order, over three to ten months."""
    first, span = _EARLIEST + timedelta(days=random.randrange(180)), random.randint(100, 300)
    rhythm, hours = random.choice(_RHYTHMS), random.choice(_HOURS)
    days = [first + timedelta(days=n) for n in range(span)]
    weights = [rhythm(day, n / span) for n, day in enumerate(days)]
    chosen = {day + timedelta(hours=hours[0]) for day in (days[0], days[-1])}
    while len(chosen) < sessions:
        chosen.add(random.choices(days, weights)[0] + timedelta(hours=random.choice(hours)))
    return [start + timedelta(minutes=random.randrange(30)) for start in sorted(chosen)]
