"""YAML front matter, read tolerantly and edited line by line so that other lines keep their bytes."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import yaml

Field = str | int | Sequence[str] | None

_BLOCK = re.compile(
    r"\A(?P<open>(?:[ \t]*\r?\n)*---[ \t]*\r?\n)(?P<body>(?:[^\n]*\n)*?)"
    r"(?P<close>(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z))"
)
_BARE = re.compile(r"[^\W\d_][\w ./@+'()-]*(?<! )")
_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:T[\d:.+Z-]+)?")
_RESERVED = {"y", "n", "yes", "no", "true", "false", "on", "off", "null"}
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")
_TIME_KEYS = ("created", "updated", "started")


def _scalar(value: str | int, key: str = "") -> str:
    if isinstance(value, int) or (key in _TIME_KEYS and _TIME.fullmatch(value)):
        return str(value)
    if _BARE.fullmatch(value) and value.lower() not in _RESERVED:
        return value
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))


def _line(key: str, value: Field, newline: str) -> str:
    if value is None:
        return ""
    if isinstance(value, str | int):
        return f"{key}: {_scalar(value, key)}{newline}"
    return f"{key}: [{', '.join(map(_scalar, value))}]{newline}"


def render(fields: Mapping[str, Field], newline: str = "\n") -> str:
    return f"---{newline}{''.join(_line(key, value, newline) for key, value in fields.items())}---{newline}"


@dataclass(frozen=True, slots=True)
class FrontMatter:
    raw: str = ""
    """Everything up to and including the closing line; empty where a file has none."""
    fields: Mapping[str, object] = field(default_factory=dict)
    """Keys in lower case. Scalars stay strings, so that the title `No` is not a boolean."""
    error: tuple[int, str] | None = None
    """The line and cause, where it does not parse."""

    @classmethod
    def parse(cls, text: str) -> "FrontMatter":
        match = _BLOCK.match(text)
        if not match:
            return cls()
        first = match["open"].count("\n") + 1
        # The C parser recurses without a guard, so it gets only what cannot be deeply nested.
        loader = (
            getattr(yaml, "CBaseLoader", yaml.BaseLoader) if len(match["body"]) < 2000 else yaml.BaseLoader
        )
        try:
            data = yaml.load(match["body"], loader)
        except yaml.MarkedYAMLError as error:
            line = first + (error.problem_mark.line if error.problem_mark else 0)
            return cls(match[0], error=(line, str(error.problem)))
        except (yaml.YAMLError, RecursionError, ValueError) as error:
            return cls(match[0], error=(first, str(error).partition("\n")[0]))
        if not isinstance(data, dict | None):
            return cls(match[0], error=(first, "it is not a list of `key: value` lines"))
        return cls(match[0], {str(key).lower(): value for key, value in (data or {}).items()})

    def text(self, key: str) -> str | None:
        value = self.fields.get(key)
        return value if isinstance(value, str) and value else None

    def texts(self, key: str) -> tuple[str, ...]:
        value = self.fields.get(key)
        return tuple(
            item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str) and item
        )

    def _entry(self, key: str) -> re.Match[str] | None:
        entry = rf"""^["']?{re.escape(key)}["']?[ \t]*:.*\n(?:(?:[ \t]|- ).*\n)*"""
        return re.search(entry, self.raw, re.MULTILINE | re.IGNORECASE)

    def lines_of(self, key: str) -> range:
        """The line numbers of a key's entry."""
        entry = self._entry(key)
        first = self.raw.count("\n", 0, entry.start()) + 1 if entry else 1
        return range(first, first + (entry[0].count("\n") if entry else 1))

    def with_field(self, key: str, value: Field, newline: str = "\n") -> "FrontMatter":
        """A copy with one field set, or removed by None. Front matter that does not parse is left alone."""
        if self.error:
            return self
        return self._with_entry(key, _line(key, value, newline), newline)

    def with_field_of(self, other: "FrontMatter", key: str, newline: str = "\n") -> "FrontMatter":
        """A copy with one field exactly as `other` writes it."""
        entry = other._entry(key)
        return self if self.error else self._with_entry(key, entry[0] if entry else "", newline)

    def _with_entry(self, key: str, entry: str, newline: str) -> "FrontMatter":
        if not self.raw:
            return replace(self, raw=render({}, newline))._with_entry(key, entry, newline) if entry else self
        if old := self._entry(key):
            start, end = old.span()
        else:
            start = end = self.raw.rstrip("\r\n").rfind("\n") + 1
        return FrontMatter.parse(self.raw[:start] + entry + self.raw[end:])
