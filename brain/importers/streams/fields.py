"""Reading a JSON object's fields, ignoring case and separators in their names."""

import unicodedata
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

from brain.errors import FormatError
from brain.text.dates.instants import parse_instant

ROLE_KEYS = ("role", "sender", "from", "author", "speaker")
"""The keys that can hold a message's role."""

_MAX_KEYS_CACHED = 50


def as_list(value: object) -> list[object]:
    """Return a list as is, and wrap any other value in a list."""
    return value if isinstance(value, list) else [value]


@lru_cache(maxsize=1024)
def _folded(key: str) -> str:
    return "".join(character for character in key.lower() if character not in "_- \t\xa0")


@lru_cache(maxsize=256)
def _renames(keys: tuple[str, ...]) -> tuple[str, ...] | None:
    """The folded keys, or None if they are the same. A log's objects have few different sets of keys."""
    folded = tuple(map(_folded, keys))
    return None if folded == keys else folded


class Fields:
    """A JSON object. Ask for names in lower case without separators: `sessionid` finds `Session_ID`.

    Given several names, a method uses the first that has a value. A non-object has no fields.
    """

    __slots__ = ("_values",)

    def __init__(self, value: object) -> None:
        self._values: dict[str, object]
        if not isinstance(value, dict):
            self._values = {}
        elif names := _renames(tuple(value)) if len(value) < _MAX_KEYS_CACHED else map(_folded, value):
            self._values = dict(zip(names, value.values()))  # noqa: B905
        else:
            self._values = value

    def has(self, *names: str) -> bool:
        return not self._values.keys().isdisjoint(names)

    def get(self, *names: str) -> object:
        for name in names:
            if (value := self._values.get(name)) is not None:
                return value
        return None

    def text(self, *names: str) -> str | None:
        """Return the first non-blank string, stripped. Values of other types are ignored."""
        for name in names:
            if isinstance(value := self._values.get(name), str) and (text := value.strip()):
                return text
        return None

    def word(self, *names: str) -> str:
        """Return an enum-like value in lower case, or an empty string."""
        for name in names:
            if isinstance(value := self._values.get(name), str) and (text := value.strip()):
                return unicodedata.normalize("NFKC", text).lower().rstrip(".:")
        return ""

    def kind(self, *names: str) -> str:
        """Return a type name, folded like a key: `toolcall` for `toolCall` and `tool_call`."""
        return _folded(self.word(*names))

    def pairs(self) -> Iterable[tuple[str, object]]:
        return self._values.items()

    def with_field(self, name: str, value: object) -> "Fields":
        return Fields({**self._values, name: value})

    def flag(self, *names: str) -> bool:
        for name in names:
            if (value := self._values.get(name)) is not None:
                return value in (True, "true", "True", "TRUE")
        return False

    def integer(self, *names: str) -> int | None:
        """Return an integer, also if it is written as text or as 2.0."""
        digits = str(self.get(*names)).strip().removesuffix(".0")
        return int(digits) if len(digits) < 20 and digits.removeprefix("-").isdecimal() else None

    def items(self, *names: str) -> list[object]:
        value = self.get(*names)
        return value if isinstance(value, list) else []

    def label(self, *names: str) -> str | None:
        """Return a string or number as text. Raises FormatError for any other type."""
        value = self.get(*names)
        if value is None:
            return None
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise FormatError(f'"{names[0]}" must be text or a number, not {value!r:.60}')
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        return str(value).strip() or None

    def instant(self, *names: str) -> datetime | None:
        """Return a time. Raises FormatError for a value that is not one."""
        for name in names:
            value = self._values.get(name)
            if value is None or (isinstance(value, str) and not value.strip()):
                continue
            try:
                instant = parse_instant(value)
            except FormatError as error:
                raise FormatError(f'"{name}": {error}') from None
            # Go and .NET write the year 1 for a time that was never set.
            if instant.year > 1:
                return instant
        return None
