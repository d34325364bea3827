"""What an agent's shell printed from a memory. Kept, it would outlive a retraction as a fresh turn."""

import re
from collections.abc import Sequence
from dataclasses import replace

from brain.importers.source import Message

_NOT_KEPT = "[Brain's own output; not kept]"
_READING = "search|claims|why|why-not|what-if|query|timeline|changes|diff|log|retract|forget|remember"
# The program where a command starts, so not in `grep brain search.py`.
_RUNS_BRAIN = re.compile(
    rf"""(?:^\w+: |^|[;&|(]\s*|-m\s+|\brun\s+|-l?c["',\s]+)(?:\S*/)?brain"""
    rf"""(?:\s+--memory[ =](?:"[^"]*"|'[^']*'|\S+))?\s+(?:{_READING})\b""",
    re.MULTILINE,
)
_READS_A_SESSION = re.compile(r"\bsessions/(?:\d{4}/\d\d|undated|\*/\*)/[^/\s]+/(?:transcript|summary)\.md")
_OF_A_TRANSCRIPT = re.compile(rf"<!-- k:[0-9a-f]{{16}}\b|^{_READS_A_SESSION.pattern}[:#]", re.MULTILINE)


def without_echoes(messages: Sequence[Message]) -> tuple[Message, ...]:
    """The call is kept, so the transcript still shows that the memory was consulted."""
    kept, asking = [], set()
    for index, message in enumerate(messages):
        if message.part == "call" and (
            _RUNS_BRAIN.search(message.text) or _READS_A_SESSION.search(message.text)
        ):
            asking.add(message.key or index)
        asked = (message.answers or index - 1) in asking
        echoes = message.role == "tool" and message.part != "call" and (asked or _is_copied(message.text))
        kept.append(replace(message, text=_NOT_KEPT) if echoes else message)
    return tuple(kept)


def _is_copied(text: str) -> bool:
    return ("<!-- k:" in text or "sessions/" in text) and bool(_OF_A_TRANSCRIPT.search(text))
