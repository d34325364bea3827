"""A tool's call and its result, as messages."""

import json

from brain.importers.source import Message

_SHORT = 200


def tool_call(name: str | None, arguments: object) -> Message:
    return Message("tool", call_text(arguments), name, part="call")


def tool_result(name: str | None, text: str, *, failed: bool = False) -> Message:
    return Message("tool", text, name, part="error" if failed else "result")


def call_text(arguments: object) -> str:
    """One `name: value` entry an argument. Short ones come first, so that clipping spares them."""
    if not isinstance(arguments, dict):
        arguments = {} if arguments is None else {"input": arguments}
    entries = [_entry(name, value) for name, value in arguments.items()]
    return "\n".join(sorted(entries, key=_bulk))


def _entry(name: str, value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # Every kind of line end is indented, so that no value can pose as another argument.
    return "\n  ".join(f"{name}: {text}".splitlines())


def _bulk(entry: str) -> int:
    """Zero for all short one-line entries, which therefore keep their order."""
    return len(entry) if len(entry) > _SHORT or "\n" in entry else 0
