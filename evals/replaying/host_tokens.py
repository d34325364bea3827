"""The tokens that a host counted for a conversation. Only its own log has them: an import keeps none."""

import json
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_UUID_CHARACTERS = 36


def counted_tokens(folders: Iterable[Path], ids: Collection[str]) -> dict[str, int]:
    """By conversation. Claude Code names a log by its id, and Codex ends the name with it."""
    found: dict[str, int] = {}
    for file in (file for folder in folders for file in folder.rglob("*.jsonl")):
        named = file.stem if file.stem in ids else file.stem[-_UUID_CHARACTERS:]
        if named in ids and file.is_file() and (tokens := _total(file)):
            found[named] = max(found.get(named, 0), tokens)
    return found


def _total(file: Path) -> int:
    """Claude Code repeats a reply's usage on each of its records; Codex keeps a running total."""
    by_reply: dict[str, int] = {}
    running = 0
    for record in _records(file):
        if usage := _at(record, "message", "usage"):
            reply = str(_at(record, "message", "id") or _at(record, "uuid"))
            by_reply[reply] = sum(_number(_at(usage, name)) for name in _COUNTS)
        running = max(running, _number(_at(record, "payload", "info", "total_token_usage", "total_tokens")))
    return sum(by_reply.values()) + running


def _records(file: Path) -> Iterator[object]:
    with file.open("rb") as stream:
        for line in stream:
            if b'usage"' in line:
                try:
                    yield json.loads(line)
                except (ValueError, RecursionError):
                    # A log that is still being written ends in half a line.
                    continue


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _number(value: object) -> int:
    return value if isinstance(value, int) else 0
