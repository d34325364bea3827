"""Reader for Goose: its database, the JSON Lines logs that came before, and its JSON export."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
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
    text_or_placeholder,
    tool_call,
    tool_result,
)
from brain.importers.report import Report
from brain.importers.streams.fields import Fields, as_list
from brain.importers.streams.records import Record
from brain.importers.streams.sqlite import Database
from brain.importers.wrappers import with_wrappers_apart

# Logs and exports. A log's first line describes the session, and the file's name is its id.


def recognises(value: object) -> bool:
    return any(map(_is_header, map(Fields, as_list(value))))


def _is_header(record: Fields) -> bool:
    return record.has("workingdir") and record.has("messagecount", "conversation") and not record.has("role")


def read(records: Iterable[Record], path: Path) -> Iterator[SourceSession | Notice]:
    report = Report(path, "Goose")
    log = _Log(Fields(None), report)
    for record in report.lines(records):
        if _is_header(record):
            yield from report.if_has_dialogue(log.session(path.stem))
            log = _Log(record, report)
            for message in report.objects(record.items("conversation")):
                log.add(message)
        elif record.has("role"):
            log.add(record)
        else:
            report.unknown(record.text("type"), record)
    yield from report.if_has_dialogue(log.session(path.stem))
    yield from report.notices()


# The database. Rows are deleted and written again when a conversation is compacted, so their ids are no keys.

TABLES = ("sessions", "messages")


def recognises_database(database: Database) -> bool:
    query = "SELECT sql AS value FROM sqlite_master WHERE name = 'messages'"
    return {*TABLES} <= database.tables and "content_json" in str(database.values(query))


def session_ids(database: Database) -> list[object]:
    return database.values("SELECT id AS value FROM sessions ORDER BY created_at, rowid")


def stamp(database: Database, session_id: str) -> object:
    header = _header(database, session_id)
    query = "SELECT count(*) || ' ' || max(id) AS value FROM messages WHERE session_id = ?"
    return database.values(query, session_id), header.get("updatedat"), header.text("name", "description")


def read_session(database: Database, session_id: str, report: Report) -> SourceSession | None:
    header = _header(database, session_id)
    if header.kind("sessiontype") == "hidden":  # Such as a run with --no-session.
        return None
    log = _Log(header, report)
    for row in database.rows("SELECT * FROM messages WHERE session_id = ? ORDER BY id", session_id):
        # Without its marks, a message of Goose's own would pass for the user's.
        metadata = report.decode(row.get("metadatajson") or "{}")
        content = report.parse(row.get("contentjson"))
        if metadata is not None and content is not None:
            message = {"role": row.get("role"), "created": row.get("createdtimestamp")}
            log.add(Fields(message | {"content": content, "metadata": metadata}))
    return log.session(session_id)


def _header(database: Database, session_id: str) -> Fields:
    return database.row("SELECT * FROM sessions WHERE id = ?", session_id)


# Messages, which are the same in all three.

_INJECTED = tag_pattern("info-msg", "turn-context", "shell_history")
_AFTER_SUMMARY = "The previous message contains a summary that was prepared"
_NOT_DIALOGUE = (
    *("thinking", "redactedthinking", "reasoning", "toolconfirmationrequest", "actionrequired"),
    *("systemnotification", "contextlengthexceeded", "summarizationrequested", "conversationcompacted"),
)


@dataclass(slots=True)
class _Log:
    header: Fields
    report: Report
    _messages: list[Message] = field(default_factory=list)
    _keys: ContentKeys = field(default_factory=ContentKeys)
    _calls: dict[str | None, Message] = field(default_factory=dict)
    _last_prompt: str = ""
    _follows_summary: bool = False

    def add(self, message: Fields) -> None:
        role, metadata = message.word("role"), Fields(message.get("metadata"))
        if role not in ("user", "assistant"):
            self.report.unknown_message("role", message.get("role"))
            return
        try:
            blocks = [block for block in blocks_of(message.get("content")) if _is_for(block, "user", "text")]
        except FormatError as error:
            self.report.lose(error)
            return
        text = paragraphs(map(text_or_placeholder, blocks))
        text = (strip_tags(_INJECTED, text) if role == "user" else text).strip()
        # Compaction adds a hidden summary and reply, then repeats the last prompt, and may hide the original.
        if metadata.has("uservisible") and not metadata.flag("uservisible"):
            self._follows_summary = role == "assistant"
            if role == "user" and text == self._last_prompt and not metadata.flag("agentvisible"):
                self._last_prompt = ""
            return
        # Before there were marks, the summary was known only by the reply after it.
        if role == "assistant" and text.startswith(_AFTER_SUMMARY):
            del self._messages[-1:]
            return
        is_repeat = self._follows_summary and text == self._last_prompt
        self._follows_summary = False
        if text and role == "assistant":
            self._append(Message("assistant", text), message)
        elif text and not is_repeat:
            self._last_prompt = text
            self._append(Message(self._prompt_role(text), text), message)
        for block in blocks:
            self._add_block(block, message)

    def _prompt_role(self, text: str) -> Role:
        recipe = Fields(decode_json_object(self.header.get("recipejson", "recipe")))
        is_automated = self.header.kind("sessiontype") in ("subagent", "scheduled")
        is_scheduled = self.header.text("scheduleid") is not None
        return "agent" if is_automated or is_scheduled or text == recipe.text("prompt") else "user"

    def _add_block(self, block: Fields, message: Fields) -> None:
        kind = block.kind("type")
        if kind in ("toolrequest", "frontendtoolrequest"):
            value = Fields(Fields(block.get("toolcall")).get("value"))
            call = tool_call(value.text("name"), value.get("arguments"))
            self._calls[block.text("id")] = self._append(call, message)
        elif kind == "toolresponse":
            request = self._calls.get(block.text("id"))
            result = _result(request.speaker if request else None, Fields(block.get("toolresult")))
            self._append(replace(result, answers=request.key if request else None), message)
        elif kind not in _NOT_DIALOGUE and text_or_placeholder(block) is None:
            self.report.unknown(block.text("type"), block)

    def _append(self, piece: Message, message: Fields) -> Message:
        time = self.report.time(message, "created")
        # Ids are counted from 1 on each machine and day. A copy of a session keeps its times and texts.
        opening = self._messages[0].text if self._messages else piece.text
        scope = (time.timestamp(), opening[:200]) if time else None
        key = self._keys.next("goose", scope, piece.role, piece.text) if scope else None
        self._messages.append(replace(piece, time=time, key=key))
        return self._messages[-1]

    def session(self, default_id: str) -> SourceSession:
        # An old log has no start, and Goose invents one when it moves the log to the database.
        return SourceSession(
            source="goose",
            id=self.header.text("id") or default_id,
            messages=tuple(with_wrappers_apart(self._messages)),
            title=self.header.text("name", "description"),
            folder=self.header.text("workingdir"),
        )


def _is_for(block: Fields, reader: str, kind: str) -> bool:
    """False for a block of this kind that is addressed to others only."""
    audience = Fields(block.get("annotations")).items("audience")
    return block.kind("type") != kind or not audience or reader in audience


def _result(tool: str | None, result: Fields) -> Message:
    if result.word("status") == "error":
        return tool_result(tool, output_text(result.get("error")), failed=True)
    value = result.get("value")
    content = Fields(value).get("content") if isinstance(value, dict) else value
    # Output is often there twice: for the model, and for the screen.
    shown = [block for block in as_list(content) if _is_for(Fields(block), "assistant", "text")]
    return tool_result(tool, output_text(shown), failed=Fields(value).flag("iserror"))
