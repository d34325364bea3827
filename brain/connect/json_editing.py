"""Changing one value in a JSON file, so that every other byte stays: order, spacing, escapes and comments."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

Key = str | int

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*"|//[^\r\n]*|/\*.*?\*/', re.DOTALL)
_SPACE = re.compile(r"[ \t\r\n]*")


class _Member(NamedTuple):
    key: Key
    start: int
    value: int
    end: int


def load(text: str) -> Any:
    """Raises ValueError."""
    try:
        return json.loads(_blanked(text))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def put(text: str, path: Sequence[Key], value: object) -> str:
    """Set a value, making the objects above it. In a list, the index after the last appends."""
    plain = _blanked(text)
    place = _skip(plain, 0)
    for depth, key in enumerate(path):
        members, close = _members(plain, place)
        if (member := _named(members, key)) is None:
            for inner in reversed(path[depth + 1 :]):
                value = [value] if isinstance(inner, int) else {inner: value}
            return _appended(text, plain, place, members, close, key, value)
        place = member.value
    assert member
    return text[:place] + _spelt(text, value, _margin(plain, member.start)) + text[member.end :]


def delete(text: str, path: Sequence[Key]) -> str:
    """The reverse of the `put` that added this value. It must be there."""
    plain = _blanked(text)
    inner = _skip(plain, 0)
    for key in path:
        place = inner
        members, close = _members(plain, place)
        member = _named(members, key)
        assert member
        inner = member.value
    assert member
    index = members.index(member)
    start = len(text[: member.start].rstrip(" \t\r\n"))
    # A line comment before it must keep its line end.
    start = member.start if plain[start - 1] == " " and text[member.end] not in "\r\n" else start
    if len(members) == 1:
        rest = text[place + 1 : start] + text[member.end : close]
        return text[: place + 1] + (rest if rest.strip() else "") + text[close:]
    if index:
        comma = plain.index(",", members[index - 1].end)
        return text[:comma] + text[comma + 1 : start] + text[member.end :]
    comma = plain.index(",", member.end)
    return text[:start] + text[member.end : comma] + text[comma + 1 :]


def _blanked(text: str) -> str:
    """With spaces in place of comments, so that positions hold."""
    return _STRING_OR_COMMENT.sub(lambda m: m[0] if m[0][0] == '"' else re.sub(r"[^\r\n]", " ", m[0]), text)


def _skip(plain: str, place: int) -> int:
    match = _SPACE.match(plain, place)
    return match.end() if match else place


def _members(plain: str, opening: int) -> tuple[list[_Member], int]:
    """Those of the object or list that opens there, and where it closes."""
    decode, place = json.JSONDecoder().raw_decode, _skip(plain, opening + 1)
    members: list[_Member] = []
    while plain[place] not in "]}":
        key, start = len(members), place
        if plain[opening] == "{":
            key, place = decode(plain, place)
            place = _skip(plain, _skip(plain, place) + 1)
        members.append(_Member(key, start, place, decode(plain, place)[1]))
        place = _skip(plain, members[-1].end)
        place = _skip(plain, place + 1) if plain[place] == "," else place
    return members, place


def _named(members: list[_Member], key: Key) -> _Member | None:
    """Of two with one key, parsers take the last."""
    return next((member for member in reversed(members) if member.key == key), None)


def _margin(plain: str, place: int) -> str | None:
    """The indentation of what starts a line there; None if it does not start one."""
    _, newline, before = plain[:place].rpartition("\n")
    return before if newline and not before.strip() else None


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _unit(text: str) -> str:
    return match[1] if (match := re.search(r'\n([ \t]+)"', text)) else "  "


def _spelt(text: str, value: object, margin: str | None) -> str:
    if margin is None:
        return json.dumps(value, ensure_ascii=False)
    return json.dumps(value, ensure_ascii=False, indent=_unit(text)).replace("\n", _newline(text) + margin)


def _appended(
    text: str, plain: str, opening: int, members: list[_Member], close: int, key: Key, value: object
) -> str:
    line = plain[:opening].rpartition("\n")[2]
    outer = line[: len(line) - len(line.lstrip())]
    margin = _margin(plain, members[-1].start) if members else outer + _unit(text)
    lead = " " if margin is None else _newline(text) + margin
    new = lead + (f"{json.dumps(key)}: " if isinstance(key, str) else "") + _spelt(text, value, margin)
    if not members:
        inside = text[opening + 1 : close]
        return (
            text[: opening + 1] + new + (inside if inside.strip() else _newline(text) + outer) + text[close:]
        )
    # A comment after the last value stays beside it.
    end = members[-1].end
    after = end if margin is None else len(text[:close].rstrip(" \t\r\n"))
    return f"{text[:end]},{text[end:after]}{new}{text[after:]}"
