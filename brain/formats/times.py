"""Format and parse the ISO 8601 times stored in a memory's files."""

import re
from datetime import UTC, datetime

from brain.errors import FormatError

_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:$|T)")
_PERIOD = re.compile(r"(\d{4})(?:-(\d\d))?", re.ASCII)


def format_instant(time: datetime) -> str:
    """ISO 8601, with milliseconds only if they are not zero, and `Z` for UTC."""
    text = time.isoformat(timespec="milliseconds" if time.microsecond >= 1000 else "seconds")
    return text.removesuffix("+00:00") + "Z" if text.endswith("+00:00") else text


def format_timestamp(seconds: float) -> str:
    """A Unix time in UTC, to the second."""
    return format_instant(datetime.fromtimestamp(int(seconds), UTC))


def start_of(time: str) -> datetime:
    """The first moment of a year, month, date or instant. UTC is assumed if no zone is given."""
    try:
        if _DATE.match(time):
            moment = datetime.fromisoformat(time)
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        if period := _PERIOD.fullmatch(time):
            return datetime(int(period[1]), int(period[2] or 1), 1, tzinfo=UTC)
    except ValueError:
        pass
    raise FormatError(
        f"{time!r} is not a time; write it as 2026, 2026-06, 2026-06-01 or 2026-06-01T09:30:00Z"
    )


def today() -> str:
    return datetime.now(UTC).date().isoformat()
