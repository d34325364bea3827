"""When a persona talks to the assistant."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from random import Random

_EARLIEST = datetime(2024, 9, 1, tzinfo=UTC)
# Each gives a day's weight, from its date and its position (0 to 1) in the history.
_RHYTHMS: tuple[Callable[[datetime, float], float], ...] = (
    lambda day, position: 1,
    lambda day, position: 1 if day.weekday() < 5 else 0.03,
    lambda day, position: 1 if day.weekday() >= 5 else 0.08,
    lambda day, position: 1 if day.toordinal() % 29 < 6 else 0.02,
    lambda day, position: (1.2 - position) ** 3,
    lambda day, position: (0.2 + position) ** 3,
)
# A session lasts under two hours, so none passes midnight and "yesterday" is unambiguous.
_HOURS = ((6, 8, 12), (9, 11, 14, 16), (17, 19, 21), (7, 10, 13, 18, 21))


def session_starts(random: Random, sessions: int) -> list[datetime]:
    """The sessions' start times, in order, over three to ten months."""
    first, span = _EARLIEST + timedelta(days=random.randrange(180)), random.randint(100, 300)
    rhythm, hours = random.choice(_RHYTHMS), random.choice(_HOURS)
    days = [first + timedelta(days=n) for n in range(span)]
    weights = [rhythm(day, n / span) for n, day in enumerate(days)]
    chosen = {day + timedelta(hours=hours[0]) for day in (days[0], days[-1])}
    while len(chosen) < sessions:
        chosen.add(random.choices(days, weights)[0] + timedelta(hours=random.choice(hours)))
    return [start + timedelta(minutes=random.randrange(30)) for start in sorted(chosen)]
