"""Parse the timestamps found in imported files. An ambiguous one is rejected, never guessed."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from brain.errors import FormatError
from brain.text.english import MONTHS

# By hours east of UTC. Names that several zones share (CST, IST, BST) are left out on purpose.
_ZONE_NAMES = {
    -8: "pst",
    -7: "pdt mst",
    -6: "mdt",
    -5: "est cdt",
    -4: "edt",
    0: "z ut utc gmt wet",
    1: "cet west",
    2: "cest eet",
    3: "eest msk",
    8: "sgt hkt",
    9: "jst kst",
    10: "aest",
    11: "aedt",
    12: "nzst",
    13: "nzdt",
}
_ZONES = {name: hours for hours, names in _ZONE_NAMES.items() for name in names.split()}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LONGEST = 100
_USUAL = re.compile(r"\d{4}-\d\d-\d\dT(?!24)\d\d:\d\d:[0-5]\d(?:\.\d{3})?Z", re.ASCII)

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e\+?\d+)?", re.IGNORECASE)
_COMPACT = re.compile(r"((?:19|20)\d{6})(\d{6})?")
# A time without colons after a date, as in Finnish and in file names. ISO 8601 would misread it as a fraction
# of an hour or as an offset.
_COLONLESS = re.compile(r"(?<=\d[ T])(\d\d?)(?:([.-])(\d\d)\2(\d\d)(?!\d)|\.(\d\d)(?![\d.]))")
_REGION = re.compile(r"\[?\b([A-Z][A-Za-z]+(?:/[A-Z][A-Za-z_-]+){1,2})\]?")
_CLOCK = re.compile(
    r"(?:(?<=\d)t|(?<![\d:]))(?P<hour>\d\d?)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?|(?= ?[ap]\.?m\b))"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?"
    r"(?: ?(?:utc|gmt)? ?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?![\d/.-]))?"
)
_FILLER = re.compile(
    r"\([a-z ]+\)|\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|at|on|of|the)\b"
    r"|(?<=\d)(?:st|nd|rd|th)\b|[年月日]"
)


def parse_instant(value: object) -> datetime:
    """An aware datetime in the given offset, or UTC if there is none. Raises FormatError."""
    try:
        if isinstance(value, str) and _USUAL.fullmatch(value):
            return datetime.fromisoformat(value)
        instant = _parse(value)
        instant = instant if instant.tzinfo else instant.replace(tzinfo=UTC)
        instant.astimezone(UTC)  # Overflows at the calendar's ends, where times could not be compared.
    except (ValueError, OverflowError) as error:
        cause = error if isinstance(error, FormatError) else "is not a date or time"
        raise FormatError(f"{value!r:.60} {cause}; write it like 2026-03-02T09:14:00Z") from None
    return instant


def _parse(value: object) -> datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(value)
    text = str(value).strip()
    if len(text) > _LONGEST:
        raise ValueError(text)
    if compact := _COMPACT.fullmatch(text):
        return datetime.fromisoformat(f"{compact[1]}T{compact[2] or '00'}")
    if _NUMBER.fullmatch(text):
        return _from_epoch(float(text))
    text = _COLONLESS.sub(lambda clock: ":".join(filter(None, clock.group(1, 3, 4, 5))), text, count=1)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _from_words(text)


def _from_epoch(number: float) -> datetime:
    """Parse seconds, milliseconds, microseconds or nanoseconds since 1970, choosing the unit by magnitude."""
    if number < 1e8:
        raise FormatError("is too small to be a time in seconds since 1970")
    for per_second in (1, 1e3, 1e6, 1e9):
        if number / per_second < 1e10:
            return _EPOCH + timedelta(seconds=number / per_second)
    raise ValueError(number)


def _from_words(text: str) -> datetime:
    zone: tzinfo | None = None
    if region := _REGION.search(text):
        zone, text = _region(region[1]), text.replace(region[0], " ")
    text = " ".join(text.lower().replace("−", "-").split())
    since_midnight = timedelta()
    if clock := _CLOCK.search(text):
        since_midnight, zone = _time_of_day(clock), _offset(clock) or zone
        text = f"{text[: clock.start()]} {text[clock.end() :]}"
    words = []
    for word in re.findall(r"\d+|[^\W\d]+|[+:]", _FILLER.sub(" ", text)):
        if word in _ZONES:
            zone = zone or timezone(timedelta(hours=_ZONES[word]))
        else:
            words.append(word)
    instant = datetime(*_date(words), tzinfo=zone or UTC) + since_midnight
    return instant.replace(tzinfo=timezone(instant.utcoffset() or timedelta()))


def _region(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (KeyError, OSError):
        raise FormatError(f"has a time zone, {name}, that this machine does not know") from None


def _time_of_day(clock: re.Match[str]) -> timedelta:
    hour, minute, second = (int(clock[part] or 0) for part in ("hour", "minute", "second"))
    if hour > (12 if clock["half"] else 23) or minute > 59 or second > 60:
        raise ValueError(clock[0])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    return timedelta(hours=hour, minutes=minute, seconds=second + float(f"0.{clock['fraction'] or 0}"))


def _offset(clock: re.Match[str]) -> tzinfo | None:
    if not clock["sign"]:
        return None
    offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
    return timezone(offset if clock["sign"] == "+" else -offset)


def _date(words: list[str]) -> tuple[int, int, int]:
    numbers = [word for word in words if word.isdecimal()]
    if len(numbers) < 2:
        raise ValueError(words)
    months = [_month(word) for word in words if not word.isdecimal()]
    if len(words) != 3 or len(months) > 1:
        raise ValueError(words)
    years = [number for number in numbers if len(number) == 4]
    if len(years) != 1:
        raise FormatError("is ambiguous: it needs a year of four digits")
    rest = [int(number) for number in numbers if len(number) != 4]
    if months:
        return int(years[0]), months[0], rest[0]
    if words[0] != years[0] and rest[0] != rest[1] and max(rest) <= 12:
        raise FormatError("is ambiguous: the day or the month could come first")
    month, day = rest if words[0] == years[0] else sorted(rest)
    return int(years[0]), month, day


def _month(word: str) -> int:
    for number, name in enumerate(MONTHS, 1):
        if len(word) >= 3 and name.startswith(word):
            return number
    raise FormatError(f"has {word!r}, which names no month and no single time zone")
