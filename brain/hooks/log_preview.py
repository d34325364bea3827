"""Read the first prompt and last reply of a log that is not yet imported, from its two ends only."""

import contextlib
import json
import mmap
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import BinaryIO, NamedTuple

from brain.formats.session import NO_BRANCH
from brain.formats.source import Message, Notice, SourceSession
from brain.formats.tombstones import TombstoneFilter
from brain.hosts import all_hosts
from brain.importers.streams.records import Record
from brain.ops.sanitize import safe_branch, safe_session, with_private_spans_continued
from brain.text.own_output import DREAM_MARK

_END_BYTES = 96 * 1024
_MAX_LINE_BYTES = 4 * 1024 * 1024
_MAX_CHARACTERS = 8000
_PRIVATE_TAG = re.compile(rb"<[ \t]*(?i:private)")


class LogPreview(NamedTuple):
    id: str
    project: str | None
    folder: str | None
    date: str | None
    prompt: str | None
    reply: str | None
    branch: str | None


def preview_log(
    file: Path, tombstones: TombstoneFilter, is_stored: Callable[[str], bool]
) -> LogPreview | None:
    """The text is redacted and has nothing forgotten. Messages whose key `is_stored` are skipped."""
    records = list(_records_at_both_ends(file))
    sessions = (item for item in _parse(records, file) if isinstance(item, SourceSession))
    session = next(
        (item for item in sessions if any(message.role == "user" for message in item.messages)), None
    )
    if session is None:
        return None
    labels = safe_session(replace(session, messages=()), 0)
    session_id = labels.id or file.stem
    if tombstones.blocks_id(session_id) or tombstones.blocks_project(labels.project):
        return None
    messages = [
        message for message in with_private_spans_continued(session.messages) if not message.withdrawn
    ]
    prompts = [message for message in messages if message.role == "user"]
    if prompts and prompts[0].text.lstrip().startswith(DREAM_MARK):
        return None

    def is_forgotten(message: Message) -> bool:
        text, time = message.text, message.time or session.started
        return (
            tombstones.blocks_key(message.key)
            or tombstones.blocks_copy(text, time)
            or tombstones.blocks_turn(session_id, text)
        )

    def first_new(candidates: list[Message]) -> str | None:
        # Skip long messages: clipping one could split a secret or private span, which redaction would miss.
        for message in candidates:
            if len(message.text) > _MAX_CHARACTERS:
                continue
            (safe,) = safe_session(replace(session, messages=(message,)), 0).messages
            if safe.text and not ((safe.key and is_stored(safe.key)) or is_forgotten(safe)):
                return tombstones.scrub_in_session(session_id, tombstones.phrases.scrub(safe.text))
        return None

    prompt, reply = (
        first_new(prompts),
        first_new([message for message in messages if message.role == "assistant"][-1:]),
    )
    time = next((message.time for message in reversed(messages) if message.time), None)
    date = time.date().isoformat() if time else None
    branch = next((message.branch for message in reversed(messages) if message.branch), None)
    branch = tombstones.phrases.scrub(branch) if branch and safe_branch(branch) != NO_BRANCH else None
    return (
        LogPreview(session_id, labels.project, labels.folder, date, prompt, reply, branch)
        if prompt or reply
        else None
    )


def _parse(records: list[Record], file: Path) -> Iterator[SourceSession | Notice]:
    """Try only the readers of hosts that have hooks, loading one at a time: each is slow to import."""
    for host in all_hosts():
        if not (host.reader and host.integration and host.integration.hooks):
            continue
        reader = import_module(host.reader)
        if any(reader.recognises(record.value) for record in records):
            yield from reader.read(records, file)
            return


def _records_at_both_ends(file: Path) -> Iterator[Record]:
    with file.open("rb") as stream:
        data = stream.read(_END_BYTES) + stream.readline(_MAX_LINE_BYTES)
        if _skip_to_tail(stream, file.stat().st_size - _END_BYTES):
            data += b"\n" + stream.read(_END_BYTES)
    for number, line in enumerate(data.split(b"\n"), 1):
        with contextlib.suppress(ValueError, RecursionError):
            yield Record(number, json.loads(line))


def _skip_to_tail(stream: BinaryIO, tail: int) -> bool:
    """False if the skipped lines may open a private span, which would also cover the tail."""
    start = stream.tell()
    if tail <= start:
        return True
    stream.seek(tail)
    stream.readline()
    with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return not _PRIVATE_TAG.search(content, start, stream.tell())
