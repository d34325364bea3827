"""Reader for Claude.ai exports, whose messages are not reliably ordered and may form a tree."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from brain.errors import FormatError
from brain.formats.source import Message, Notice, SourceSession
from brain.importers.messages import (
    blocks_of,
    message_key,
    output_text,
    text_or_placeholder,
    tool_call,
    tool_result,
)
from brain.importers.readers import exports
from brain.importers.report import Report
from brain.importers.streams.fields import Fields
from brain.importers.streams.records import Record

_USER_ROLES = ("human", "user")
_NOT_DIALOGUE = ("thinking", "redactedthinking", "tokenbudget", "flag", "knowledge")
_UNSUPPORTED = re.compile(
    r"(?:```\n)?(?:This block is not supported on your current device yet\."
    r"|Viewing artifacts created via the Analysis Tool web feature preview isn.t yet supported on mobile\.)"
    r"(?:\n```)?"
)
# An interrupted reply leaves its last tag unclosed.
_INLINE = re.compile(r"<(antThinking|antArtifact)\b([^<>]*)>(.*?)(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE)
_TITLE = re.compile(r'title="([^"]*)"')


@dataclass(frozen=True, slots=True)
class _Entry:
    fields: Fields
    name: str
    time: datetime | None


def recognises(value: object) -> bool:
    return exports.is_export(value, "chatmessages")


def read(records: Iterable[Record], path: Path) -> Iterator[SourceSession | Notice]:
    return exports.read(records, Report(path, "Claude.ai"), _session)


def _session(conversation: Fields, report: Report) -> SourceSession:
    values = conversation.get("chatmessages")
    if not isinstance(values, list):
        raise FormatError('"chat_messages" must be a list')
    identity = conversation.label("uuid", "id")
    entries = _in_order(
        [
            _Entry(fields, fields.label("uuid", "id") or f"#{position}", report.time(fields, "createdat"))
            for position, fields in enumerate(report.objects(values))
        ]
    )
    active = _active_branch(entries, conversation.label("currentleafmessageuuid"))
    active_names = {entry.name for entry in active}
    messages: list[Message] = []
    for entry in (*active, *(entry for entry in entries if entry.name not in active_names)):
        key = message_key(identity, entry.fields.label("uuid", "id"))
        messages += _join_and_key(
            _pieces(entry.fields, report), entry.time, key, entry.name not in active_names
        )
    return SourceSession(
        source="claude-ai",
        id=identity,
        messages=tuple(messages),
        title=conversation.text("name"),
        started=report.time(conversation, "createdat"),
    )


def _in_order(entries: list[_Entry]) -> list[_Entry]:
    indexes = [index for entry in entries if (index := entry.fields.integer("index")) is not None]
    if len(set(indexes)) == len(entries):
        return [entry for _, entry in sorted(zip(indexes, entries, strict=True), key=lambda pair: pair[0])]
    # An untimed message stays after its predecessor. A prompt and its reply can share a timestamp, so prompts
    # and replies with equal times alternate.
    order: list[tuple[float, int, bool, int]] = []
    seen: dict[tuple[float, bool], int] = {}
    for position, entry in enumerate(entries):
        if entry.time is None:
            moment, repeat, reply, _ = order[-1] if order else (0, 0, False, 0)
            order.append((moment, repeat, reply, position))
            continue
        moment, reply = entry.time.timestamp(), entry.fields.word("sender", "role") not in _USER_ROLES
        seen[moment, reply] = seen.get((moment, reply), 0) + 1
        order.append((moment, seen[moment, reply], reply, position))
    return [entries[position] for *_, position in sorted(order)]


def _active_branch(entries: list[_Entry], leaf: str | None) -> list[_Entry]:
    """Return the branch last shown. A message with no known parent follows its predecessor."""
    by_name = {entry.name: entry for entry in entries}
    if len(by_name) < len(entries) or not any(entry.fields.text("parentmessageuuid") for entry in entries):
        return entries
    parents: dict[str, str | None] = {}
    previous = None
    for entry in entries:
        parent = entry.fields.text("parentmessageuuid")
        if parent in by_name:
            parents[entry.name] = parent
        else:
            parents[entry.name] = None if parent and _is_nil(parent) else previous
        previous = entry.name
    if leaf not in by_name:
        inner = set(parents.values())
        leaf = next((name for name in reversed(by_name) if name not in inner), previous)
    return [by_name[name] for name in exports.branch(parents, leaf)]


def _is_nil(uuid: str) -> bool:
    """Whether this is the placeholder parent of a conversation's first message."""
    return uuid.startswith("00000000-0000-") and uuid.endswith("0" * 12)


def _pieces(message: Fields, report: Report) -> Iterator[Message]:
    sender = message.word("sender", "role")
    if sender not in (*_USER_ROLES, "assistant"):
        report.unknown_message("sender", sender)
        return
    blocks = blocks_of(message.get("content"))
    # The flat `text` field repeats the blocks, thinking included, so it is only a fallback.
    if not any(block.kind("type") not in ("", "text") or block.text("text") for block in blocks):
        blocks = blocks_of(message.get("text"))
    for block in blocks:
        kind = block.kind("type")
        text = block.text("text") if kind == "voicenote" else text_or_placeholder(block)
        if text is not None:
            yield from [Message("user", text)] if sender in _USER_ROLES else _reply(text)
        elif kind == "tooluse":
            yield tool_call(block.text("name"), block.get("input"))
        elif kind == "toolresult":
            yield tool_result(
                block.text("name"), output_text(block.get("content")), failed=block.flag("iserror")
            )
        elif kind not in ("text", *_NOT_DIALOGUE):
            report.unknown(block.text("type"), block)
    # An attachment is not the user's own words, so it is stored as a tool result.
    for attachment in map(Fields, message.items("attachments")):
        if content := attachment.text("extractedcontent"):
            text = "\n".join(filter(None, (attachment.text("filename"), content)))
            yield tool_result("attachment", text)


def _reply(text: str) -> Iterator[Message]:
    text, position = _UNSUPPORTED.sub("", text), 0
    for tag in _INLINE.finditer(text):
        if text[tag.start() - 1 : tag.start()] == "`":
            continue
        yield Message("assistant", text[position : tag.start()].strip())
        position = tag.end()
        if tag[1].lower() == "antartifact":
            title = _TITLE.search(tag[2])
            arguments = {**({"title": title[1]} if title else {}), "content": tag[3].strip()}
            yield tool_call("artifacts", arguments)
    yield Message("assistant", text[position:].strip())


def _join_and_key(
    pieces: Iterable[Message], time: datetime | None, key: str | None, withdrawn: bool
) -> list[Message]:
    """Join the adjacent text pieces of one message, and give each piece a key."""
    messages: list[Message] = []
    for piece in pieces:
        last = messages[-1] if messages else None
        if piece.role != "tool" and not piece.text.strip():
            continue
        if last and last.role == piece.role != "tool":
            messages[-1] = replace(last, text=f"{last.text}\n\n{piece.text}")
            continue
        answers = last.key if last and last.part == "call" and piece.part != "call" else None
        piece_key = key and f"{key}:{len(messages)}"
        messages.append(replace(piece, time=time, key=piece_key, answers=answers, withdrawn=withdrawn))
    return messages
