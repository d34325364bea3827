"""Reader for the database of Cursor's editor. A chat is a "composer", and its messages are "bubbles"."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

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
from brain.importers.sidecars import first_folder, path_of, workspace_folder
from brain.importers.streams.fields import Fields
from brain.importers.streams.sqlite import Database

# Logins are in `ItemTable`.
TABLES = ("cursorDiskKV",)

_CHAT = "composerData:"
_COMPOSERS, _TABS = "composer.composerData", "workbench.panel.aichat.view.aichat.chatdata"
_USER, _ASSISTANT = 1, 2
_TYPES = {"user": _USER, "ai": _ASSISTANT}
_PATH_NAMES = ("relativeWorkspacePath", "targetFile")


def recognises_database(database: Database) -> bool:
    return "cursorDiskKV" in database.tables


def session_ids(database: Database) -> list[str]:
    keys = database.values("SELECT key AS value FROM cursorDiskKV WHERE key > ? AND key < ?", *_range(_CHAT))
    names = [str(key).removeprefix(_CHAT) for key in keys]
    names.sort(key=lambda name: _peek(_value(database, _CHAT + name)).integer("createdat") or 0)
    return [*(name for name, (_, is_there) in _workspaces(database).items() if is_there), *names]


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
    storage, is_there = _workspaces(database).get(session_id, (None, False))
    if value := _value(database, _CHAT + session_id):
        chat = Fields(report.decode(value))
    elif storage and is_there:
        chat = _chats_in(storage).get(session_id, Fields(None))
    else:  # Deleted.
        return None
    role: Role = "agent" if chat.get("subagentinfo") or chat.flag("isbestofnsubcomposer") else "user"
    workspace = Fields(chat.get("workspaceidentifier"))
    folder = path_of(workspace.get("uri")) or first_folder(workspace.get("configpath"))
    messages: list[Message] = []
    for bubble in _bubbles(database, session_id, chat, report):
        time = report.time(bubble, "createdat", "timestamp")
        messages += (replace(piece, time=time) for piece in _pieces(bubble, role, report))
        folder = folder or bubble.text("workspaceprojectdir")
    if not messages:
        return None
    messages[0] = replace(messages[0], branch=chat.text("createdonbranch") or _only_branch(chat))
    folder = folder or (workspace_folder(storage) if storage else None)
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
    kind, text = _TYPES.get(bubble.word("type"), bubble.integer("type")), bubble.text("text", "rawtext")
    if kind == _USER:
        # Cursor writes prompts itself, as when a background task ends or a plan is started.
        is_generated = bubble.flag("issimulatedmsg") or bubble.flag("isplanexecution")
        text = text or _plain(decode_json_object(bubble.text("richtext", "inittext"))).strip()
        if text := text or ("[image]" if bubble.items("images") else None):
            yield Message("agent" if is_generated else role, text)
    elif kind == _ASSISTANT:
        if text and not bubble.flag("isthought"):
            yield Message("assistant", text)
        yield from _tool_use(Fields(bubble.get("toolformerdata")))
    elif text:
        report.unknown_message("type", bubble.get("type"))


def _plain(node: object) -> str:
    """The text in the state of the input box, which is a tree of paragraphs."""
    fields = Fields(node)
    text = fields.get("text")
    children = "".join(map(_plain, fields.items("children") or filter(None, [fields.get("root")])))
    return (
        text
        if isinstance(text, str)
        else children + "\n" * (fields.word("type") in ("paragraph", "linebreak"))
    )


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


# Workspaces' own databases. They list the chats that do not name their folder, and hold the oldest ones.


def _workspaces(database: Database) -> dict[str, tuple[Path, bool]]:
    """The storage folder of each chat's workspace, and whether the messages are there too."""
    return _list_workspaces(database.path, database.path.stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _list_workspaces(path: Path, _modified: int) -> dict[str, tuple[Path, bool]]:
    return {
        name: (file.parent, bool(chat.items("conversation")))
        for file in sorted(path.parent.parent.glob("workspaceStorage/*/workspace.json"))
        for name, chat in _chats_in(file.parent).items()
    }


def _chats_in(storage: Path) -> dict[str, Fields]:
    with (
        contextlib.suppress(FormatError, OSError, ValueError, RecursionError),
        contextlib.closing(Database(storage / "state.vscdb")) as database,
    ):
        database.readable = ("ItemTable",)
        query = "SELECT value FROM ItemTable WHERE key = ?"
        listing, panel = (_peek(database.row(query, key).get("value")) for key in (_COMPOSERS, _TABS))
        chats = {str(name): Fields(None) for name in listing.items("selectedcomposerids")}
        chats |= {str(chat.get("composerid")): chat for chat in map(Fields, listing.items("allcomposers"))}
        for tab in map(Fields, panel.items("tabs")):
            chat = {"name": tab.get("chattitle"), "createdat": tab.get("lastsendtime")}
            chats[str(tab.get("tabid"))] = Fields(chat | {"conversation": tab.items("bubbles")})
        return chats
    return {}
