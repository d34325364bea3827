"""Parse and format the lists of facts and `key=value` pairs in claim comments and log entries."""

import json
import re

from brain.errors import FormatError
from brain.formats.encoding import storable

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_ITEM = re.compile(
    rf"\s*(?:(?P<key>[A-Za-z_][A-Za-z0-9_]*)=)?(?P<value>{_STRING}|[^\s\"()=]+(?:\((?:{_STRING}|[^\"()])*\))?)(?=\s|$)"
)
_BARE = re.compile(r"[\w./:@+,-]+")
_UNSAFE = re.compile(r"[<>`\x7f-\x9f\u2028\u2029]|(?<=-)-")


def escape_strings(source: str) -> str:
    """Escape the characters in JSON strings that could end an HTML comment or a code span."""
    return re.sub(_STRING, lambda string: _UNSAFE.sub(lambda c: f"\\u{ord(c[0]):04x}", string[0]), source)


def format_pair(key: str, value: str) -> str:
    bare = _BARE.fullmatch(value) and "--" not in value
    return f"{key}={value if bare else escape_strings(json.dumps(storable(value), ensure_ascii=False))}"


def parse(source: str) -> list[tuple[str | None, str]]:
    """Return (key, value) pairs. The key is None for a fact, and a quoted value is decoded."""
    items: list[tuple[str | None, str]] = []
    position, source = 0, source.rstrip()
    while position < len(source):
        match = _ITEM.match(source, position)
        if not match:
            raise FormatError(f"cannot read {source[position:].strip()[:40]!r} as a fact or as key=value")
        value = match["value"]
        if value.startswith('"'):
            try:
                value = json.loads(value)
            except ValueError:
                raise FormatError(f"{value[:40]} is not a JSON string") from None
        items.append((match["key"] and match["key"].lower(), value))
        position = match.end()
    return items
