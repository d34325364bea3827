"""A pi log as a session. Its entries form a tree, and the branch that was written to last stands."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from brain.errors import FormatError
from brain.importers.messages.blocks import blocks_of, output_text, paragraphs, shown, text_of, unquoted
from brain.importers.messages.keys import ContentKeys
from brain.importers.messages.tool_calls import tool_call, tool_result
from brain.importers.readers.pi import openclaw
from brain.importers.report import Report
from brain.importers.source import Message, Notice, SourceSession
from brain.importers.streams.fields import Fields, listed
from brain.importers.streams.records import Record

_BOOKKEEPING = (
    *("compaction", "branchsummary", "custom", "custommessage", "label", "sessioninfo"),
    *("modelchange", "thinkinglevelchange"),
)
_SILENT_ROLES = ("custom", "hookmessage", "branchsummary", "compactionsummary", "system")


def recognises(value: object) -> bool:
    return any(map(_is_entry, map(Fields, listed(value))))


def _is_entry(entry: Fields) -> bool:
    if entry.kind("type") == "session":
        return entry.has("id") and entry.has("cwd", "version") and not entry.has("messages", "turns")
    return entry.kind("type") == "message" and Fields(entry.get("message")).has("role")


def read(records: Iterable[Record], path: Path) -> Iterator[SourceSession | Notice]:
    report = Report(path, "pi or OpenClaw")
    log = _Log(report)
    for entry in report.lines(records):
        if entry.kind("type") != "session":
            log.add(entry)
        elif log.id is None or entry.text("id") != log.id:
            yield from report.passed(log.session())
            log = _Log(report, entry.text("id"), entry.text("cwd"), report.time(entry, "timestamp"))
    yield from report.passed(log.session())
    yield from report.notices()


@dataclass(frozen=True, slots=True)
class _Node:
    parent: int | None
    messages: list[Message]
    aside: bool
    """It is outside the tree, and stands if the entry before it does."""


@dataclass(slots=True)
class _Log:
    report: Report
    id: str | None = None
    folder: str | None = None
    started: datetime | None = None
    title: str | None = None
    _nodes: list[_Node] = field(default_factory=list)
    _places: dict[str, int] = field(default_factory=dict)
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
            self.report.unknown(entry.text("type"))
        if name in self._places and _said(self._nodes[self._places[name]].messages) == _said(messages):
            return
        aside = _is_mirror(message) or (name is None and bool(self._places))
        self._nodes.append(_Node(self._parent(entry, message), messages, aside))
        if name:
            self._places[name] = len(self._nodes) - 1
        if kind in ("message", "branchsummary", "compaction") and not aside:
            self._leaf = len(self._nodes) - 1

    def _parent(self, entry: Fields, message: Fields) -> int | None:
        """Where a link is missing, as in version 1, or leads nowhere, the entry follows the one before."""
        parent = entry.text("parentid")
        if parent in self._places:
            return self._places[parent]
        restarts = message.kind("role") == "user" or entry.kind("type") == "branchsummary"
        is_root = entry.has("parentid") and parent is None and restarts
        return None if is_root or not self._nodes else len(self._nodes) - 1

    def _messages(self, entry: Fields, message: Fields) -> list[Message]:
        time = self.report.time(entry, "timestamp") or self.report.time(message, "timestamp")
        # A fork keeps times and words, but an upgrade gives a version 1 log new ids.
        scope = time.timestamp() if time else self.id
        messages = []
        for call, piece in self._pieces(message):
            key = self._keys.next(scope, piece.role, piece.text) if scope else None
            asked = self._calls.get(call) if piece.part in ("result", "error") else None
            messages.append(replace(piece, time=time, key=key, answers=asked.key if asked else None))
            if piece.part == "call":
                self._calls[call] = messages[-1]
        return messages

    def _pieces(self, message: Fields) -> Iterator[tuple[str | None, Message]]:
        """Each with the id of the tool call that it makes or answers."""
        role = message.kind("role")
        if role == "user":
            if not message.has("content"):
                raise FormatError('a prompt has no "content"')
            who, speaker, text = openclaw.prompt(paragraphs(map(shown, blocks_of(message.get("content")))))
            if Fields(message.get("provenance")).kind("kind") in ("intersession", "internalsystem"):
                who = "agent"
            self._last_reply = ""
            # An empty prompt is kept for now, to mark where a heartbeat begins.
            yield None, Message(who, text, speaker)
        elif role == "assistant":
            yield from self._reply(message)
        elif role == "toolresult":
            text, failed = output_text(message.get("content")), message.flag("iserror")
            yield message.text("toolcallid"), tool_result(message.text("toolname"), text, failed=failed)
        elif role == "bashexecution":
            failed = bool(message.whole("exitcode")) or message.flag("cancelled")
            yield None, tool_call("bash", {"command": message.get("command")})
            yield None, tool_result("bash", output_text(message.get("output")), failed=failed)
        elif role not in _SILENT_ROLES:
            self.report.unknown_message("role", message.get("role"))

    def _reply(self, message: Fields) -> Iterator[tuple[str | None, Message]]:
        blocks = blocks_of(message.get("content"))
        text = openclaw.reply(paragraphs(map(text_of, blocks)))
        if text and not (_is_mirror(message) and text in self._last_reply):
            self._last_reply = text
            yield None, Message("assistant", text)
        for block in blocks:
            if block.kind("type") in ("toolcall", "tooluse"):
                arguments = unquoted(block.get("arguments", "input"))
                yield block.text("id"), tool_call(block.text("name"), arguments)
            elif block.kind("type") not in ("text", "thinking") and shown(block) is None:
                self.report.unknown(block.text("type"))
        if (stop := message.word("stopreason")) in ("aborted", "error"):
            yield None, Message("event", message.text("errormessage") or f"[Reply stopped: {stop}]")

    def session(self) -> SourceSession:
        standing, index = set(), self._leaf
        while index is not None:
            standing.add(index)
            index = self._nodes[index].parent
        messages: list[Message] = []
        stands = True
        for index, node in enumerate(self._nodes):
            if node.messages and not node.aside:
                stands = index in standing
            messages += (replace(each, withdrawn=not stands) for each in node.messages)
        return SourceSession(
            source="pi",
            id=self.id,
            messages=_without_heartbeats(messages),
            title=self.title,
            started=self.started,
            folder=self.folder,
        )


def _said(messages: list[Message]) -> list[tuple[str, datetime | None]]:
    return [(message.text, message.time) for message in messages]


def _is_mirror(message: Fields) -> bool:
    """OpenClaw's record of what it delivered to a chat, which is usually the reply before it."""
    return message.word("model") == "delivery-mirror"


def _without_heartbeats(messages: list[Message]) -> tuple[Message, ...]:
    """A heartbeat's prompt can be any text, and shows only by its answer. By then it may be stored."""
    start = None
    for index, message in enumerate(messages):
        if message.role in ("user", "agent"):
            start = index
        elif message.role == "assistant" and message.text == openclaw.HEARTBEAT_OK:
            first = index if start is None else start
            messages[first : index + 1] = [
                replace(each, withdrawn=True) for each in messages[first : index + 1]
            ]
            start = None
        elif message.role == "assistant" and start is not None and messages[start].text:
            # The prompt has had a real answer.
            start = None
    return tuple(message for message in messages if message.text or message.role == "tool")
