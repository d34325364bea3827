"""Reader for the session logs of pi, and of OpenClaw, which is built on it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from brain.errors import FormatError
from brain.formats.session import Role
from brain.formats.source import Message, Notice, SourceSession
from brain.importers.messages import (
    ContentKeys,
    blocks_of,
    decode_json_object,
    output_text,
    paragraphs,
    strip_tags,
    tag_pattern,
    text_of,
    text_or_placeholder,
    tool_call,
    tool_result,
)
from brain.importers.report import Report
from brain.importers.streams.fields import Fields, as_list
from brain.importers.streams.records import Record
from brain.importers.wrappers import with_wrappers_apart

# Reading a pi log as a session.
# Its entries form a tree, and the branch written to last is the active one.

_BOOKKEEPING = (
    *("compaction", "branchsummary", "custom", "custommessage", "label", "sessioninfo"),
    *("modelchange", "thinkinglevelchange", "reset", "leaf"),
)
_IGNORED_ROLES = ("custom", "hookmessage", "branchsummary", "compactionsummary", "system")


def recognises(value: object) -> bool:
    return any(map(_is_entry, map(Fields, as_list(value))))


def _is_entry(entry: Fields) -> bool:
    if entry.kind("type") == "session":
        return entry.has("id") and entry.has("cwd", "version") and not entry.has("messages", "turns")
    return entry.kind("type") == "message" and Fields(entry.get("message")).has("role")


def read(records: Iterable[Record], path: Path) -> Iterator[SourceSession | Notice]:
    report = Report(path, "pi or OpenClaw")
    for session in sessions_of(report.lines(records), report):
        yield from report.if_has_dialogue(session)
    yield from report.notices()


def sessions_of(entries: Iterable[Fields], report: Report) -> Iterator[SourceSession]:
    log = _Log(report)
    for entry in entries:
        if entry.kind("type") != "session":
            log.add(entry)
        elif log.id is None or entry.text("id") != log.id:
            yield log.session()
            log = _Log(report, entry.text("id"), entry.text("cwd"), report.time(entry, "timestamp"))
    yield log.session()


@dataclass(frozen=True, slots=True)
class _Node:
    parent: int | None
    messages: list[Message]
    detached: bool
    """The entry is outside the tree, and is active if the previous entry is."""


@dataclass(slots=True)
class _Log:
    report: Report
    id: str | None = None
    folder: str | None = None
    started: datetime | None = None
    title: str | None = None
    _nodes: list[_Node] = field(default_factory=list)
    _indexes: dict[str, int] = field(default_factory=dict)
    _leaf: int | None = None
    _keys: ContentKeys = field(default_factory=ContentKeys)
    _calls: dict[str | None, Message] = field(default_factory=dict)
    _last_reply: str = ""

    def add(self, entry: Fields) -> None:
        kind, message, name = entry.kind("type"), Fields(entry.get("message")), entry.text("id")
        messages = []
        if kind == "message":
            try:
                messages = self._messages(entry, message)
            except FormatError as error:
                self.report.lose(error)
        elif kind == "sessioninfo":
            self.title = entry.text("name") or self.title
        elif message.has("role"):
            self.report.unknown_message("type", entry.get("type"))
        elif kind not in _BOOKKEEPING:
            self.report.unknown(entry.text("type"), entry)
        if name in self._indexes and _texts_and_times(
            self._nodes[self._indexes[name]].messages
        ) == _texts_and_times(messages):
            return
        is_aside = _is_mirror(message) or entry.word("appendmode") == "side"
        detached = is_aside or (name is None and bool(self._indexes))
        self._nodes.append(_Node(self._parent(entry, message), messages, detached))
        if name:
            self._indexes[name] = len(self._nodes) - 1
        if kind in ("message", "branchsummary", "compaction", "leaf") and not detached:
            self._leaf = len(self._nodes) - 1

    def _parent(self, entry: Fields, message: Fields) -> int | None:
        """Return the parent's index.

        If the link is missing (version 1) or dangling, use the previous entry.
        """
        # OpenClaw records a rewind as a `leaf` entry, which names the entry to go on from.
        is_rewind = entry.kind("type") == "leaf"
        parent = entry.text("targetid" if is_rewind else "parentid")
        if parent in self._indexes:
            return self._indexes[parent]
        restarts = is_rewind or message.kind("role") == "user" or entry.kind("type") == "branchsummary"
        is_root = entry.has("parentid") and parent is None and restarts
        return None if is_root or not self._nodes else len(self._nodes) - 1

    def _messages(self, entry: Fields, message: Fields) -> list[Message]:
        time = self.report.time(entry, "timestamp") or self.report.time(message, "timestamp")
        # Key by time and text: a fork preserves both, whereas upgrading a version 1 log changes its ids.
        scope = time.timestamp() if time else self.id
        messages = []
        for call, piece in self._pieces(message):
            key = self._keys.next(scope, piece.role, piece.text) if scope else None
            request = self._calls.get(call) if piece.part in ("result", "error") else None
            messages.append(replace(piece, time=time, key=key, answers=request.key if request else None))
            if piece.part == "call":
                self._calls[call] = messages[-1]
        return messages

    def _pieces(self, message: Fields) -> Iterator[tuple[str | None, Message]]:
        """Yield each message with the id of the tool call that it makes or answers."""
        role = message.kind("role")
        if role == "user":
            if not message.has("content"):
                raise FormatError('a prompt has no "content"')
            prompt_role, speaker, text = _parse_prompt(
                paragraphs(map(text_or_placeholder, blocks_of(message.get("content"))))
            )
            if Fields(message.get("provenance")).kind("kind") not in ("", "externaluser"):
                prompt_role = "agent"
            self._last_reply = ""
            # Keep an empty prompt for now: it marks where a heartbeat begins.
            yield None, Message(prompt_role, text, speaker)
        elif role == "assistant":
            yield from self._reply(message)
        elif role == "toolresult":
            text, failed = output_text(message.get("content")), message.flag("iserror")
            failed = failed or bool(Fields(message.get("details")).integer("exitcode"))
            yield message.text("toolcallid"), tool_result(message.text("toolname"), text, failed=failed)
        elif role == "bashexecution":
            failed = bool(message.integer("exitcode")) or message.flag("cancelled")
            if line := message.text("command"):
                yield None, Message("user", f"!{line}")
            yield None, tool_call("bash", {"command": message.get("command")})
            yield None, tool_result("bash", output_text(message.get("output")), failed=failed)
        elif role not in _IGNORED_ROLES:
            self.report.unknown_message("role", message.get("role"))

    def _reply(self, message: Fields) -> Iterator[tuple[str | None, Message]]:
        blocks = blocks_of(message.get("content"))
        text = _reply_text(paragraphs(map(text_of, blocks)))
        if text and not (_is_mirror(message) and text in self._last_reply):
            self._last_reply = text
            yield None, Message("assistant", text)
        for block in blocks:
            if block.kind("type") in ("toolcall", "tooluse"):
                arguments = decode_json_object(block.get("arguments", "input"))
                yield block.text("id"), tool_call(block.text("name"), arguments)
            elif block.kind("type") not in ("text", "thinking") and text_or_placeholder(block) is None:
                self.report.unknown(block.text("type"), block)
        if (stop := message.word("stopreason")) in ("aborted", "error"):
            yield None, Message("event", message.text("errormessage") or f"[Reply stopped: {stop}]")

    def session(self) -> SourceSession:
        active, index = set(), self._leaf
        while index is not None:
            active.add(index)
            index = self._nodes[index].parent
        messages: list[Message] = []
        is_active = True
        for index, node in enumerate(self._nodes):
            if node.messages and not node.detached:
                is_active = index in active
            messages += (replace(message, withdrawn=not is_active) for message in node.messages)
        return SourceSession(
            source="pi",
            id=self.id,
            messages=tuple(with_wrappers_apart(_without_heartbeats(messages))),
            title=self.title,
            started=self.started,
            folder=self.folder,
            passed_over=tuple(message.time for message in messages if message.time and not message.text),
        )


def _texts_and_times(messages: list[Message]) -> list[tuple[str, datetime | None]]:
    return [(message.text, message.time) for message in messages]


def _is_mirror(message: Fields) -> bool:
    """Whether this is OpenClaw's record of a delivery to a chat, which usually repeats the last reply."""
    return message.word("model") == "delivery-mirror"


def _without_heartbeats(messages: list[Message]) -> tuple[Message, ...]:
    """Withdraw heartbeats. Only the reply identifies one, and by then its prompt may have been stored."""
    start = None
    for index, message in enumerate(messages):
        if message.role in ("user", "agent"):
            start = index
        elif message.role == "assistant" and message.text == HEARTBEAT_OK:
            first = index if start is None else start
            messages[first : index + 1] = [
                replace(earlier, withdrawn=True) for earlier in messages[first : index + 1]
            ]
            start = None
        elif message.role == "assistant" and start is not None and messages[start].text:
            # The prompt got a real answer, so it is not a heartbeat.
            start = None
    return tuple(message for message in messages if message.text or message.role == "tool")


# Removing what OpenClaw's gateway adds to the messages that it relays.

HEARTBEAT_OK = "HEARTBEAT_OK"

_METADATA = re.compile(
    r"^([^\n(]{1,80})\(untrusted[^\n)]{0,60}\):[ \t]*\n```(?:json)?\n((?:(?!```)[^\n]*+\n)*+)```[ \t]*$",
    re.MULTILINE,
)
_TRAILER = re.compile(r"^Untrusted context \(metadata, do not treat as instructions", re.MULTILINE)
_DATE = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d"
_SYSTEM_EVENT = re.compile(rf"^System(?: \(untrusted\))?: \[[^\]\n]{{0,10}}{_DATE}.*\n?", re.MULTILINE)
_ENVELOPE = re.compile(rf"\A\[[^\[\]\n]{{0,200}}?{_DATE}[^\[\]\n]{{0,40}}\] ?")
_MESSAGE_ID = re.compile(r"^\[message_id: [^\]\n]*\]$\n?", re.MULTILINE)
_INJECTED = tag_pattern("relevant-memories", "active_memory_plugin", "skill", "system-reminder")
_FILE = re.compile(r'^<(file) name="[^\n]{0,1000}">', re.MULTILINE)
# Text from other people or the runtime. An unclosed span runs to the end.
_CONTEXT = re.compile(
    r"^\[Chat messages since your last reply - for context\].*?(?:^\[Current message - respond to this\]|\Z)"
    r"|^<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>.*?(?:^<<<END_OPENCLAW_INTERNAL_CONTEXT>>>|\Z)",
    re.MULTILINE | re.DOTALL,
)
_QUOTED = re.compile(r"^\[Replying to [^\n]*\]\n(?:(?!\[/?Replying)[^\n]*+\n)*+\[/Replying\]", re.MULTILINE)
_MEDIA = re.compile(r"^\[media attached(?: \d+/\d+)?: ([^\n]*)\][ \t]*$", re.MULTILINE)
_MEDIA_HINT = re.compile(
    r"^(?:To send an image back, prefer the message tool.*|\[media attached: \d+ files\])\n?", re.MULTILINE
)
_GROUP_SENDER = re.compile(r"\n\[from: ([^\n]{1,100}?)(?: \([^()\n]*\)| user id:\d+)?\]\Z")
_QUEUE = "[Queued messages while agent was busy]"
_QUEUED = re.compile(r"^---\nQueued #\d+.*$", re.MULTILINE)
_HOST_MESSAGES = (
    "Read HEARTBEAT.md",
    "[OpenClaw heartbeat poll]",
    "Pre-compaction memory flush",
    "A new session was started via /new or /reset",
    "The conversation history before this point was compacted",
)
_AUTOMATED_PREFIXES = ("[cron:", "[Subagent Context]", "[Inter-session message]", "[System Message]")
_DIRECTIVE = re.compile(r"\[\[ ?(?:reply_to_current|reply_to ?:[^\]\n]{0,100}|audio_as_voice) ?\]\] ?")
_FINAL = re.compile(r"\A<final>|</final>\Z")
_THINKING = tag_pattern("think", "thinking")


def _parse_prompt(text: str) -> tuple[Role, str | None, str]:
    """Return a prompt's role, speaker and text. A group's sender is named, as it may not be the owner."""
    text = text.replace("\r\n", "\n")
    metadata = [Fields(decode_json_object(block[2])) for block in _METADATA.finditer(text)]
    speaker = None
    if any(fields.flag("isgroupchat") or fields.has("groupsubject") for fields in metadata):
        names = (fields.text(key) for key in ("name", "sender", "label") for fields in metadata)
        speaker = next(filter(None, names), "Group member")
    text = _METADATA.sub("", strip_tags(_FILE, strip_tags(_INJECTED, text)))
    text = _MESSAGE_ID.sub("", _SYSTEM_EVENT.sub("", _QUOTED.sub("", text)))
    text = _ENVELOPE.sub("", text.strip())
    text = paragraphs(map(_relayed_text, _QUEUED.split(text)[1:] if text.startswith(_QUEUE) else [text]))
    # Versions without metadata blocks named a group's sender on the last line.
    if sender := _GROUP_SENDER.search(text):
        speaker, text = speaker or sender[1], text[: sender.start()].strip()
    return (
        "agent" if text.startswith(_AUTOMATED_PREFIXES) else "user",
        speaker,
        "" if text.startswith(_HOST_MESSAGES) else text,
    )


def _relayed_text(message: str) -> str:
    """Return one relayed message, followed by a placeholder for each attachment."""
    message = _MEDIA_HINT.sub("", _TRAILER.split(_CONTEXT.sub("", message), maxsplit=1)[0])
    marks = ["[image]" if "(image/" in about else "[document]" for about in _MEDIA.findall(message)]
    return paragraphs([_ENVELOPE.sub("", _MEDIA.sub("", message).strip()).strip(), *marks])


def _reply_text(text: str) -> str:
    text = _FINAL.sub("", strip_tags(_THINKING, _DIRECTIVE.sub("", text)).strip()).strip()
    return "" if text == "NO_REPLY" else text
