"""The tokens that a host counted for a conversation. Only its own log has them: an import keeps none."""

import json
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_UUID_CHARACTERS = 36


def host_token_counts(folders: Iterable[Path], ids: Collection[str]) -> dict[str, int]:
    """Read each conversation's token count from the host's logs, since an import does not keep it.

    Claude Code names a log by the conversation's id; Codex ends the name with the id.
    """
    totals: dict[str, int] = {}
    for file in (file for folder in folders for file in folder.rglob("*.jsonl")):
        conversation = file.stem if file.stem in ids else file.stem[-_UUID_CHARACTERS:]
        if conversation in ids and file.is_file() and (tokens := _total_tokens(file)):
            totals[conversation] = max(totals.get(conversation, 0), tokens)
    return totals


def _total_tokens(file: Path) -> int:
    """Claude Code repeats a reply's usage on each of its records; Codex keeps a running total."""
    by_reply: dict[str, int] = {}
    running = 0
    for record in _usage_records(file):
        if usage := _lookup(record, "message", "usage"):
            reply = str(_lookup(record, "message", "id") or _lookup(record, "uuid"))
            by_reply[reply] = sum(_number(_lookup(usage, name)) for name in _COUNTS)
        running = max(
            running, _number(_lookup(record, "payload", "info", "total_token_usage", "total_tokens"))
        )
    return sum(by_reply.values()) + running


def _usage_records(file: Path) -> Iterator[object]:
    with file.open("rb") as stream:
        for line in stream:
            if b'usage"' in line:
                try:
                    yield json.loads(line)
                except (ValueError, RecursionError):
                    # A log that is still being written may end in a partial line.
                    continue


def _lookup(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _number(value: object) -> int:
    return value if isinstance(value, int) else 0
