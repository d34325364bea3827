"""Set or delete one value in JSON text, keeping every other byte: order, spacing, escapes and comments."""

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
    """Parse JSON that may have comments. Raises ValueError."""
    try:
        return json.loads(_blank_comments(text))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def put(text: str, path: Sequence[Key], value: object) -> str:
    """Set a value, creating its parents. In a list, the index after the last appends."""
    plain = _blank_comments(text)
    position = _skip_space(plain, 0)
    for depth, key in enumerate(path):
        members, close = _members(plain, position)
        if (member := _find_member(members, key)) is None:
            for inner in reversed(path[depth + 1 :]):
                value = [value] if isinstance(inner, int) else {inner: value}
            return _append(text, plain, position, members, close, key, value)
        position = member.value
    assert member
    return text[:position] + _serialize(text, value, _indent_at(plain, member.start)) + text[member.end :]


def delete(text: str, path: Sequence[Key]) -> str:
    """Delete an existing value. This exactly reverses the `put` that added it."""
    plain = _blank_comments(text)
    inner = _skip_space(plain, 0)
    for key in path:
        position = inner
        members, close = _members(plain, position)
        member = _find_member(members, key)
        assert member
        inner = member.value
    assert member
    is_last, after = member is members[-1], text[member.end :]
    if not is_last:
        comma = plain.index(",", member.end)
        after = text[member.end : comma] + text[comma + 1 :]
    start = len(text[: member.start].rstrip(" \t\r\n"))
    # A line comment before the member must keep its line end.
    start = member.start if plain[start - 1] == " " and after[0] not in "\r\n" else start
    if len(members) == 1:
        rest = text[position + 1 : start] + text[member.end : close]
        return text[: position + 1] + (rest if rest.strip() else "") + text[close:]
    if is_last:
        comma = plain.index(",", members[-2].end)
        return text[:comma] + text[comma + 1 : start] + after
    return text[:start] + after


def _blank_comments(text: str) -> str:
    """Replace comments with spaces, so that positions are unchanged."""
    return _STRING_OR_COMMENT.sub(lambda m: m[0] if m[0][0] == '"' else re.sub(r"[^\r\n]", " ", m[0]), text)


def _skip_space(plain: str, position: int) -> int:
    match = _SPACE.match(plain, position)
    return match.end() if match else position


def _members(plain: str, opening: int) -> tuple[list[_Member], int]:
    """The members of the object or list that starts at `opening`, and the position of its closing bracket."""
    decode, position = json.JSONDecoder().raw_decode, _skip_space(plain, opening + 1)
    members: list[_Member] = []
    while plain[position] not in "]}":
        key, start = len(members), position
        if plain[opening] == "{":
            key, position = decode(plain, position)
            position = _skip_space(plain, _skip_space(plain, position) + 1)
        members.append(_Member(key, start, position, decode(plain, position)[1]))
        position = _skip_space(plain, members[-1].end)
        position = _skip_space(plain, position + 1) if plain[position] == "," else position
    return members, position


def _find_member(members: list[_Member], key: Key) -> _Member | None:
    """The last member with this key, which is the one that parsers use."""
    return next((member for member in reversed(members) if member.key == key), None)


def _indent_at(plain: str, position: int) -> str | None:
    """The indentation before `position`, or None if other text precedes it on its line."""
    _, newline, before = plain[:position].rpartition("\n")
    return before if newline and not before.strip() else None


def newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _indent_unit(text: str) -> str:
    return match[1] if (match := re.search(r'\n([ \t]+)"', text)) else "  "


def _serialize(text: str, value: object, indent: str | None) -> str:
    if indent is None:
        return json.dumps(value, ensure_ascii=False)
    return json.dumps(value, ensure_ascii=False, indent=_indent_unit(text)).replace(
        "\n", newline_of(text) + indent
    )


def _append(
    text: str, plain: str, opening: int, members: list[_Member], close: int, key: Key, value: object
) -> str:
    line = plain[:opening].rpartition("\n")[2]
    outer = line[: len(line) - len(line.lstrip())]
    indent = _indent_at(plain, members[-1].start) if members else outer + _indent_unit(text)
    lead = " " if indent is None else newline_of(text) + indent
    new = lead + (f"{json.dumps(key)}: " if isinstance(key, str) else "") + _serialize(text, value, indent)
    if not members:
        inside = text[opening + 1 : close]
        return (
            text[: opening + 1]
            + new
            + (inside if inside.strip() else newline_of(text) + outer)
            + text[close:]
        )
    # A comment after the last value stays beside it.
    end = members[-1].end
    after = end if indent is None else len(text[:close].rstrip(" \t\r\n"))
    return f"{text[:end]},{text[end:after]}{new}{text[after:]}"
