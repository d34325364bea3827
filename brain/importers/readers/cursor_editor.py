"""Reader for the database of Cursor's editor. A chat is a "composer", and its messages are "bubbles"."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from brain.errors import FormatError
from brain.formats.session import Role
from brain.formats.source import Message, SourceSession
from brain.importers.messages import (
    ContentKeys,
    decode_json_object,
    output_text,
    paragraphs,
    tool_call,
    tool_result,
)
from brain.importers.report import Report
from brain.importers.streams.fields import Fields
from brain.importers.streams.sqlite import Database

# Logins are in `ItemTable`.
TABLES = ("cursorDiskKV",)

_CHAT = "composerData:"
_USER, _ASSISTANT = 1, 2
_PATH_NAMES = ("relativeWorkspacePath", "targetFile")


def recognises_database(database: Database) -> bool:
    return "cursorDiskKV" in database.tables


def session_ids(database: Database) -> list[str]:
    keys = database.values("SELECT key AS value FROM cursorDiskKV WHERE key > ? AND key < ?", *_range(_CHAT))
    names = [str(key).removeprefix(_CHAT) for key in keys]
    return sorted(names, key=lambda name: _peek(_value(database, _CHAT + name)).integer("createdat") or 0)


def stamp(database: Database, session_id: str) -> object:
    # Writing a key again gives it a new row.
    query = "SELECT count(*) || ' ' || total(rowid) AS value FROM cursorDiskKV WHERE key > ? AND key < ?"
    return _value(database, _CHAT + session_id), database.values(query, *_range(f"bubbleId:{session_id}:"))


def has_chat(path: Path, session_id: str) -> bool:
    """Whether the database at this path can be read, and has messages of this chat."""
    with contextlib.suppress(FormatError, OSError), contextlib.closing(Database(path)) as database:
        database.readable = TABLES
        query = "SELECT key FROM cursorDiskKV WHERE key > ? AND key < ? LIMIT 1"
        return bool(database.rows(query, *_range(f"bubbleId:{session_id}:")))
    return False


def read_session(database: Database, session_id: str, report: Report) -> SourceSession | None:
    value = _value(database, _CHAT + session_id)
    if not value:  # Deleted.
        return None
    chat = Fields(report.decode(value))
    role: Role = "agent" if chat.get("subagentinfo") or chat.flag("isbestofnsubcomposer") else "user"
    folder = _folder_of(Fields(chat.get("workspaceidentifier")).get("uri"))
    messages: list[Message] = []
    for bubble in _bubbles(database, session_id, chat, report):
        time = report.time(bubble, "createdat", "timestamp")
        messages += (replace(piece, time=time) for piece in _pieces(bubble, role, report))
        folder = folder or bubble.text("workspaceprojectdir")
    if not messages:
        return None
    messages[0] = replace(messages[0], branch=chat.text("createdonbranch") or _only_branch(chat))
    folder = folder or _workspace_folders(database.path, database.path.stat().st_mtime_ns).get(session_id)
    return SourceSession(
        source="cursor",
        id=session_id,
        messages=with_keys(session_id, folder, messages),
        title=chat.text("name"),
        started=report.time(chat, "createdat"),
        folder=folder,
    )


def with_keys(session_id: str, folder: str | None, messages: Iterable[Message]) -> tuple[Message, ...]:
    """Key by what a duplicated chat and a transcript keep: texts, the folder, and how and when it opened."""
    keys, keyed, project = ContentKeys(), list[Message](), slug(folder)
    for message in messages:
        first = keyed[0] if keyed else message
        scope = (first.time.timestamp() // 60, first.text[:200]) if first.time else session_id
        answers = keyed[-1].key if keyed and message.part in ("result", "error") else None
        key = keys.next("cursor", project, scope, message.role, message.text)
        keyed.append(replace(message, key=key, answers=answers))
    return tuple(keyed)


def slug(path: object) -> str:
    """A folder as Cursor names its project: with dashes for all but letters and digits."""
    return re.sub(r"[^a-z0-9]+", "-", str(path).lower()).strip("-")


def _range(prefix: str) -> tuple[str, str]:
    """The bounds of the keys with a prefix that ends in a colon. LIKE would not use the index."""
    return prefix, f"{prefix[:-1]};"


def _value(database: Database, key: str) -> object:
    return database.row("SELECT value FROM cursorDiskKV WHERE key = ?", key).get("value")


def _peek(value: object) -> Fields:
    return Fields(decode_json_object(value.decode(errors="replace") if isinstance(value, bytes) else value))


def _bubbles(database: Database, session_id: str, chat: Fields, report: Report) -> Iterator[Fields]:
    """The bubbles that the chat shows. Reverted ones may stay in the table, but are not in this list."""
    headers = chat.items("fullconversationheadersonly")
    if not chat.has("fullconversationheadersonly", "conversation"):
        report.unknown("a chat without a list of messages", chat)
    if not headers:
        yield from report.objects(chat.items("conversation"))
    for header in report.objects(headers):
        name = header.text("bubbleid")
        if name in chat.items("generatingbubbleids") and header.integer("type") != _USER:
            continue
        if value := _value(database, f"bubbleId:{session_id}:{name}"):
            if bubble := report.decode(value):
                yield Fields(bubble)
        elif header.integer("type") == _USER:
            report.lose("a prompt is no longer in the database")


def _pieces(bubble: Fields, role: Role, report: Report) -> Iterator[Message]:
    kind, text = bubble.integer("type"), bubble.text("text", "rawtext")
    if kind == _USER:
        # Cursor writes prompts itself, as when a background task ends or a plan is started.
        is_generated = bubble.flag("issimulatedmsg") or bubble.flag("isplanexecution")
        if text := text or ("[image]" if bubble.items("images") else None):
            yield Message("agent" if is_generated else role, text)
        elif '"text":' in (bubble.text("richtext") or ""):
            report.unknown("a prompt in rich text only")
    elif kind == _ASSISTANT:
        if text and not bubble.flag("isthought"):
            yield Message("assistant", text)
        yield from _tool_use(Fields(bubble.get("toolformerdata")))
    elif text:
        report.unknown_message("type", bubble.get("type"))


def _tool_use(use: Fields) -> Iterator[Message]:
    tool, status = use.text("name"), use.word("status")
    if not tool or status == "loading":
        return
    arguments = decode_json_object(use.get("rawargs")) or decode_json_object(use.get("params"))
    if isinstance(arguments, dict):
        arguments = {"path" if name in _PATH_NAMES else name: value for name, value in arguments.items()}
    yield tool_call(tool, arguments)
    result = decode_json_object(use.get("result", "error"))
    fields = Fields(result)
    code = fields.integer("exitcodev2", "exitcode")
    text = output_text(fields.get("output", "contents") or result) + (f"\nExit code {code}" if code else "")
    refused = fields.flag("rejected") or use.word("userdecision") == "rejected"
    yield tool_result(tool, text, failed=bool(code) or refused or status in ("error", "cancelled"))
    answers = fields.items("answers") if tool == "ask_question" else ()
    if typed := paragraphs(Fields(answer).text("freeformtext") for answer in answers):
        yield Message("user", typed)


def _only_branch(chat: Fields) -> str | None:
    repositories = map(Fields, chat.items("trackedgitrepos"))
    names = [Fields(branch).text("branchname") for item in repositories for branch in item.items("branches")]
    return names[0] if len(names) == 1 else None


def _folder_of(uri: object) -> str | None:
    """The path of a URI, which is text or an object. In a remote workspace it is the other machine's."""
    if isinstance(uri, str):
        with contextlib.suppress(ValueError):
            uri = {"path": unquote(urlsplit(uri).path)}
    return re.sub(r"^/(?=[A-Za-z]:)", "", Fields(uri).text("fspath", "path") or "") or None


@lru_cache(maxsize=1)
def _workspace_folders(path: Path, _modified: int) -> dict[str, str]:
    """Each chat's folder. Older chats do not name theirs: the workspace's own database lists them."""
    folders: dict[str, str] = {}
    for file in sorted(path.parent.parent.glob("workspaceStorage/*/workspace.json")):
        with (
            contextlib.suppress(FormatError, OSError, ValueError, RecursionError),
            contextlib.closing(Database(file.with_name("state.vscdb"))) as database,
        ):
            database.readable = ("ItemTable",)
            row = database.row("SELECT value FROM ItemTable WHERE key = 'composer.composerData'")
            listing = _peek(row.get("value"))
            names = [Fields(chat).get("composerid") for chat in listing.items("allcomposers")]
            if folder := _folder_of(Fields(json.loads(file.read_bytes())).get("folder")):
                folders |= {str(name): folder for name in (*names, *listing.items("selectedcomposerids"))}
    return folders
