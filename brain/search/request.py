"""A search request: the query and its options, and their validation."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import NamedTuple

from brain.errors import FormatError, UsageError
from brain.formats.times import start_of
from brain.search import SIGNALS
from brain.search.weights import Weights

AREAS = ("knowledge", "notes", "summaries", "sessions")
MODES = ("auto", "lexical", "hybrid")


class Request(NamedTuple):
    query: str
    limit: int = 10
    area: str | None = None
    mode: str = "auto"
    per_session: bool = False
    now: date | str | None = None
    since: date | str | None = None
    until: date | str | None = None
    project: str | None = None
    speaker: str | None = None
    without: Sequence[str] = ()
    weights: Weights = Weights()

    def check(self) -> None:
        choices = (
            ("area", [] if self.area is None else [self.area], AREAS),
            ("mode", [self.mode], MODES),
            ("signal", self.without, SIGNALS),
        )
        for kind, chosen, known in choices:
            for name in chosen:
                if name not in known:
                    raise UsageError(f"There is no {kind} {name!r}. Choose from {', '.join(known)}.")
        for time in (self.now, self.since, self.until):
            if time is not None:
                moment(time)

    def uses(self, signal: str) -> bool:
        return signal not in self.without


def moment(time: date | str) -> datetime:
    """The first moment of a year, month, date or instant. Without a zone it is in UTC."""
    if isinstance(time, datetime):
        return time if time.tzinfo else time.replace(tzinfo=UTC)
    try:
        return start_of(str(time))
    except FormatError as error:
        raise UsageError(f"{error}.") from None
