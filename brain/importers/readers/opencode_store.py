"""Readers for opencode's own stores: its database, and the tree of JSON files that came before.

Both are put in the form of an export and given to that reader, so all three give the same session and keys.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from brain.formats.source import Notice, SourceSession
from brain.hosts.opencode import message_files, part_files
from brain.importers.messages import decode_json_object, output_text
from brain.importers.readers.opencode import session_of
from brain.importers.report import Report
from brain.importers.streams.fields import Fields
from brain.importers.streams.sqlite import Database

# The database. Version 2 copies the sessions of version 1 to new tables, and leaves the old ones in place.

TABLES = ("session", "message", "part", "session_v2", "session_message")

_SESSION_TABLES = ("session", "session_v2")
_NOT_DIALOGUE = ("synthetic", "system", "skill", "compaction", "idle")
_MIGRATION_NOTE = re.compile(r"^\[Attachment unavailable after migration: .*\]$", re.MULTILINE)


def recognises_database(database: Database) -> bool:
    return {"session", "message", "part"} <= database.tables or {*TABLES[3:]} <= database.tables


def session_ids(database: Database) -> list[object]:
    selects = [
        f"SELECT id AS value, time_created FROM {table}"
        for table in _SESSION_TABLES
        if table in database.tables
    ]
    return database.values(f"{' UNION '.join(selects)} ORDER BY time_created")


def stamp(database: Database, session_id: str) -> object:
    table, row = _latest_copy(database, session_id)
    query = "SELECT count(*) || ' ' || total(time_updated) AS value FROM {} WHERE session_id = ?"
    sources = ("message", "part") if table == "session" else ("session_message",)
    counts = [database.values(query.format(source), session_id) for source in sources]
    return counts, [row.get(name) for name in ("timeupdated", "title", "directory", "revert")]


def read_session(database: Database, session_id: str, report: Report) -> SourceSession:
    table, row = _latest_copy(database, session_id)
    info = row.with_field("time", {"created": row.get("timecreated")})
    info = info.with_field("revert", decode_json_object(row.get("revert")))
    entries = (_version_1 if table == "session" else _version_2)(database, session_id, report)
    return session_of(info, list(entries), report)


def _latest_copy(database: Database, session_id: str) -> tuple[str, Fields]:
    copies = [
        (table, database.row(f"SELECT * FROM {table} WHERE id = ?", session_id))
        for table in _SESSION_TABLES
        if table in database.tables
    ]
    return max(copies, key=lambda copy: copy[1].integer("timeupdated") or 0)


def _version_1(database: Database, session_id: str, report: Report) -> Iterator[object]:
    query = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
    for row in database.rows(query, session_id):
        if (info := report.decode(row.get("data"))) is not None:
            yield {"info": info | {"id": row.get("id")}, "parts": _parts(database, row, report)}


def _parts(database: Database, message: Fields, report: Report) -> list[object]:
    query = "SELECT data AS value FROM part WHERE message_id = ? ORDER BY id"
    return list(filter(None, map(report.decode, database.values(query, message.get("id")))))


def _version_2(database: Database, session_id: str, report: Report) -> Iterator[object]:
    query = "SELECT id, type, data FROM session_message WHERE session_id = ? ORDER BY seq"
    for row in database.rows(query, session_id):
        message, kind = Fields(report.decode(row.get("data"))), row.kind("type")
        parts: list[object] = []
        if kind == "user":
            # The copy of a prompt lacks its parts' marks, such as what was typed for a command.
            parts = _parts(database, row, report) if "part" in database.tables else []
            parts = parts or [{"type": "text", "text": _MIGRATION_NOTE.sub("", message.text("text") or "")}]
        elif kind == "assistant":
            parts = list(map(_as_part, message.items("content")))
        elif kind == "shell":
            state = {
                "input": {"command": message.get("command")},
                "output": Fields(message.get("output")).get("output") or "",
                "metadata": {"exit": message.get("exit")},
            }
            parts = [{"type": "tool", "tool": "shell", "state": state}]
        elif kind not in _NOT_DIALOGUE and message.has("text", "content"):
            report.unknown_message("type", row.get("type"))
        role = "user" if kind == "user" else "assistant"
        yield {"info": {"id": row.get("id"), "role": role, "time": message.get("time")}, "parts": parts}


def _as_part(content: object) -> object:
    block = Fields(content)
    if block.kind("type") != "tool":
        return content
    state = Fields(block.get("state"))
    old_state = {"input": state.get("input"), "metadata": state.get("metadata")}
    if state.has("error"):
        old_state["error"] = Fields(state.get("error")).get("message")
    elif state.word("status") == "completed":
        old_state["output"] = output_text(state.get("content"))
    return {"type": "tool", "tool": block.get("name"), "state": old_state}


# The tree: a file for each session, message and part.


def read_file(path: Path) -> Iterator[SourceSession | Notice]:
    report = Report(path, "opencode")
    info = report.load(path)
    entries: list[object] = [
        {"info": message, "parts": list(filter(None, map(report.load, part_files(file))))}
        for file in (message_files(path) if info else ())
        if (message := report.load(file))
    ]
    # Ids hold a time that wraps around every two years, so they do not give the order.
    entries.sort(key=_created)
    yield from report.if_has_dialogue(session_of(Fields(info), entries, report))
    yield from report.notices()


def _created(entry: object) -> int:
    return Fields(Fields(Fields(entry).get("info")).get("time")).integer("created") or 0
