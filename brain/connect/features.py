"""Set and unset Codex's feature flags. Brain's lines carry a comment, and a flag that the user set stays."""

import contextlib
import re
import tomllib
from collections.abc import Mapping

from brain.connect.json_editing import newline_of

_MARK = "# Added by `brain connect`."
_HEADER = re.compile(r"^\[features\][^\n]*\n", re.MULTILINE)


def add_flags(text: str, flags: Mapping[str, bool]) -> str:
    newline = newline_of(text)
    for name, value in flags.items():
        line = f"{name} = {str(value).lower()}  {_MARK}{newline}"
        places = [f"{text}{newline}[features]  {_MARK}{newline}{line}", f"features.{line}{text}"]
        if header := _HEADER.search(text):
            places = [text[: header.end()] + line + text[header.end() :]]
        # No place parses if the flag is set already, or if the flags are an inline table.
        for new in places:
            with contextlib.suppress(tomllib.TOMLDecodeError):
                tomllib.loads(new)
                text = new
                break
    return text


def remove_flags(text: str) -> str:
    mark = rf"  {re.escape(_MARK)}(?:\r?\n|\Z)"
    text = re.sub(rf"(?m)^[\w.]+ = (?:true|false){mark}", "", text)
    # The table stays if the user has put a flag of their own in it.
    text = re.sub(rf"(?m)(?:(?<=\n)\r?\n)?^\[features\]{mark}(?=(?:\s|#.*$)*(?:\[|\Z))", "", text)
    return text.replace(f"[features]  {_MARK}", "[features]")
