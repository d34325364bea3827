"""The first prompt and last reply of a transcript that is not yet imported, from its two ends alone."""

import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from brain.formats.source import Message, Notice, SourceSession
from brain.formats.tombstones import TombstoneFilter
from brain.hosts import all_hosts
from brain.importers.streams.records import Record
from brain.ops.intake import safe_session
from brain.text.own_output import DREAM_MARK

_END_BYTES = 96 * 1024
_LONGEST_LINE = 4 * 1024 * 1024
_CHARACTERS = 8000


class Peek(NamedTuple):
    id: str
    project: str | None
    folder: str | None
    date: str | None
    prompt: str | None
    reply: str | None


def peek(file: Path, barrier: TombstoneFilter, is_held: Callable[[str], bool]) -> Peek | None:
    """Redacted, and without what is forgotten. A message whose key `is_held` is passed over."""
    records = list(_records(file))
    found = (each for each in _read(records, file) if isinstance(each, SourceSession))
    session = next((each for each in found if any(m.role == "user" for m in each.messages)), None)
    if session is None:
        return None
    labels = safe_session(replace(session, messages=()), 0)
    session_id = labels.id or file.stem
    if barrier.bars_id(session_id) or barrier.bars_project(labels.project):
        return None
    said = [each for each in session.messages if not each.withdrawn]
    prompts = [each for each in said if each.role == "user"]
    if prompts and prompts[0].text.lstrip().startswith(DREAM_MARK):
        return None

    def is_forgotten(message: Message) -> bool:
        text, time = message.text, message.time or session.started
        return (
            barrier.bars_key(message.key)
            or barrier.bars_copy(text, time)
            or barrier.bars_turn(session_id, text)
        )

    def first_new(messages: list[Message]) -> str | None:
        # Cutting a long one short could cut a secret or a marked span in two, and so hide it.
        for message in (each for each in messages if len(each.text) <= _CHARACTERS):
            (safe,) = safe_session(replace(session, messages=(message,)), 0).messages
            if safe.text and not ((safe.key and is_held(safe.key)) or is_forgotten(safe)):
                return barrier.within(session_id, barrier.phrases.scrub(safe.text))
        return None

    prompt, reply = first_new(prompts), first_new([each for each in said if each.role == "assistant"][-1:])
    time = next((each.time for each in reversed(said) if each.time), None)
    date = time.date().isoformat() if time else None
    return Peek(session_id, labels.project, labels.folder, date, prompt, reply) if prompt or reply else None


def _read(records: list[Record], file: Path) -> Iterator[SourceSession | Notice]:
    """Only the formats of hosts with hooks, and only the one that is needed: each takes time to load."""
    for host in all_hosts():
        if not (host.reader and host.integration and host.integration.hooks):
            continue
        reader = import_module(host.reader)
        if any(reader.recognises(record.value) for record in records):
            yield from reader.read(records, file)
            return


def _records(file: Path) -> Iterator[Record]:
    with file.open("rb") as stream:
        data = stream.read(_END_BYTES) + stream.readline(_LONGEST_LINE)
        stream.seek(max(stream.tell(), file.stat().st_size - _END_BYTES))
        data += b"\n" + stream.read(_END_BYTES)
    for number, line in enumerate(data.split(b"\n"), 1):
        with contextlib.suppress(ValueError, RecursionError):
            yield Record(number, json.loads(line))
