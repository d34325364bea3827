"""Parse YAML front matter tolerantly, and edit it line by line so that other lines keep their bytes."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from brain.errors import FormatError
from brain.formats.encoding import split_lines, storable

Field = str | int | Sequence[str] | None

_END = r"(?:\r\n|\r(?!\n)|\n)"
_OPEN = re.compile(rf"\ufeff*(?:[ \t]*{_END})*---[ \t]*{_END}")
_BODY = re.compile(rf"(?P<body>(?:[^\r\n]*+{_END})*?)(?:---|\.\.\.)[ \t]*(?:{_END}|\Z)")
_KEY = re.compile(r"""(?P<indent> *+)["']?[\w-]++(?: [\w-]++)?["']?[ \t]*+:(?!//)""")
_BARE = re.compile(r"[^\W\d_][\w ./@+'()-]*(?<! )")
_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:T[\d:.+Z-]+)?")
_RESERVED = {"y", "n", "yes", "no", "true", "false", "on", "off", "null"}
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_PLACEHOLDER = re.compile(r"\{\{[^{}\r\n]{0,200}\}\}|<%[^\r\n]{0,200}?%>")
_UNFILLED = "brain-unfilled-placeholder"
_TIME_KEYS = ("created", "updated", "started")


def _scalar(value: str | int, key: str = "") -> str:
    if isinstance(value, int) or (key in _TIME_KEYS and _TIME.fullmatch(value)):
        return str(value)
    value = storable(value)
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
    """The text up to and including the closing `---` line; empty if the file has no front matter."""
    fields: Mapping[str, object] = field(default_factory=dict)
    """Keys in lower case. Scalars stay strings, so that the title `No` is not a boolean."""
    error: tuple[int, str] | None = None
    """The line number and cause of a parse error."""

    @classmethod
    def parse(cls, text: str) -> "FrontMatter":
        opening = _OPEN.match(text)
        if not opening:
            return cls()
        first = len(split_lines(opening[0])) + 1
        rest = _BODY.match(text, opening.end())
        if not rest:
            unclosed = _KEY.match(text, opening.end())
            return cls(error=(first - 1, "it has no closing `---` line")) if unclosed else cls()
        front = cls._load(text[: rest.end()], rest["body"], first)
        if front.error and _PLACEHOLDER.search(rest["body"]):
            # A template such as `{{date}}` is not valid YAML. Drop the fields that still hold one.
            filled = cls._load(front.raw, _PLACEHOLDER.sub(_UNFILLED, rest["body"]), first)
            known = {key: value for key, value in filled.fields.items() if _UNFILLED not in str(value)}
            front = cls(front.raw, known, filled.error)
        # If nothing between the two `---` lines looks like YAML, they are horizontal rules.
        return cls() if front.error and not any(map(_KEY.match, split_lines(rest["body"]))) else front

    @classmethod
    def _load(cls, raw: str, body: str, first: int) -> "FrontMatter":
        import yaml  # Slow to load, and `context` reads no front matter.

        # The C parser has no recursion limit, so it gets only text too short to nest deeply.
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader) if len(body) < 2000 else yaml.BaseLoader
        try:
            data = yaml.load(body, loader)
        except yaml.MarkedYAMLError as error:
            line = first + (error.problem_mark.line if error.problem_mark else 0)
            return cls(raw, error=(line, str(error.problem)))
        except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
            return cls(raw, error=(first, str(error).partition("\n")[0]))
        if not isinstance(data, dict | None):
            return cls(raw, error=(first, "it is not a list of `key: value` lines"))
        return cls(raw, {str(key).lower(): value for key, value in (data or {}).items()})

    def text(self, key: str) -> str | None:
        value = self.fields.get(key)
        return value if isinstance(value, str) and value else None

    def texts(self, key: str) -> tuple[str, ...]:
        value = self.fields.get(key)
        return tuple(
            item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str) and item
        )

    @property
    def _indent(self) -> str:
        return next((key["indent"] for line in split_lines(self.raw) if (key := _KEY.match(line))), "")

    def _entry(self, key: str) -> slice | None:
        """The slice of lines that holds a key's entry. With duplicate keys the last wins, as in YAML."""
        lines, indent = split_lines(self.raw)[:-1], self._indent
        opens = re.compile(rf"""{indent}["']?{re.escape(key)}["']?[ \t]*:""", re.IGNORECASE)
        continues = re.compile(rf"{indent}(?:[ \t\]}}]|-\s)")
        start = max((index for index, line in enumerate(lines) if opens.match(line)), default=None)
        if start is None:
            return None
        end = start + 1
        for index in range(end, len(lines)):
            if lines[index].strip()[:1] in ("", "#"):
                continue
            if not continues.match(lines[index]):
                break
            end = index + 1
        return slice(start, end)

    def lines_of(self, key: str) -> range:
        """The line numbers of a key's entry."""
        entry = self._entry(key) or slice(0, 1)
        return range(entry.start + 1, entry.stop + 1)

    def with_field(self, key: str, value: Field, newline: str = "\n") -> "FrontMatter":
        """A copy with one field set, or removed if `value` is None.

        Invalid front matter is left unchanged.
        """
        return self._with_entry(key, split_lines(_line(key, value, newline)), newline)

    def with_field_of(self, other: "FrontMatter", key: str, newline: str = "\n") -> "FrontMatter":
        """A copy with one field's lines taken verbatim from `other`."""
        lines, indent = split_lines(other.raw)[other._entry(key) or slice(0)], other._indent
        return self._with_entry(key, [line.removeprefix(indent) for line in lines], newline)

    def _with_entry(self, key: str, entry: list[str], newline: str) -> "FrontMatter":
        if self.error or not (self.raw or entry):
            return self
        lines, indent = split_lines(self.raw or render({}, newline)), self._indent
        lines[self._entry(key) or slice(-1, -1)] = [indent + line for line in entry]
        edited = FrontMatter.parse("".join(lines))
        changed = {key.lower(): None}
        intact = {**edited.fields, **changed} == {**self.fields, **changed}
        if edited.error or not intact or (key.lower() in edited.fields) != bool(entry):
            raise FormatError(
                f"`{key}` cannot be set without changing the rest of the front matter. "
                "Write it as one `key: value` line for each field, then try again."
            )
        return edited
