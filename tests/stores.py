"""Hosts' databases. Each builder takes a session's id and its texts, as in `transcripts`."""

import contextlib
import json
import sqlite3
from pathlib import Path

from transcripts import START, at, goose, numbered_turns, opencode, pi

FIXTURES = Path(__file__).with_name("fixtures") / "stores"


def execute(path, script="", rows=()):
    """Run a script, then insert or replace each `(table, values)`. Lists and objects are stored as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        database.executescript(script)
        insert(database, rows)
    return path


def insert(database, rows):
    for table, row in rows:
        values = [json.dumps(value) if isinstance(value, dict | list) else value for value in row.values()]
        marks = ", ".join("?" * len(row))
        database.execute(f"REPLACE INTO {table} ({', '.join(row)}) VALUES ({marks})", values)


def fixture(name):
    return (FIXTURES / name).read_text(encoding="utf-8")


def schema_of(name):
    return "\n".join(line for line in fixture(name).splitlines() if line.startswith("CREATE"))


def opencode_rows(name, *texts):
    yield "session", {"id": name, "directory": "/work/shop", "time_created": START * 1000, "time_updated": 1}
    for entry in opencode(name, *texts)[0]["messages"]:
        message, time = entry["info"]["id"], entry["info"]["time"]["created"]
        row = {"session_id": name, "time_created": time, "time_updated": time}
        yield "message", row | {"id": message, "data": entry["info"]}
        yield "part", row | {"id": f"prt_{message}", "message_id": message, "data": entry["parts"][0]}


def opencode_2_rows(name, *texts):
    yield "session_v2", {"id": name, "directory": "/work/shop", "time_created": START * 1000}
    for n, entry in enumerate(opencode(name, *texts)[0]["messages"]):
        info = entry["info"]
        data = {"time": info["time"], "text": entry["parts"][0]["text"], "content": entry["parts"]}
        row = {"id": info["id"], "session_id": name, "type": info["role"], "seq": n, "data": data}
        yield "session_message", row


def openclaw_rows(name, *texts):
    yield "session_windows", {"session_id": name, "created_at": START * 1000}
    for n, entry in enumerate(pi(name, *texts)):
        yield "transcript_events", {"session_id": name, "seq": n, "event_json": entry}


def goose_rows(name, *texts, messages=(), **header):
    yield "sessions", {"id": name, "working_dir": "/work/shop", "created_at": "2026-03-02 10:00:00"} | header
    for n, message in enumerate([*goose(name, *texts)[1:], *messages]):
        row = {
            "id": int.from_bytes(name.encode()[-4:]) * 100 + n,
            "session_id": name,
            "role": message["role"],
        }
        row |= {"content_json": message["content"], "metadata_json": message["metadata"]}
        yield "messages", row | {"created_timestamp": message["created"]}


def cursor_rows(name, /, *texts, bubbles=(), **chat):
    said = [
        {"bubbleId": key, "type": 1 + n % 2, "text": text, "createdAt": at(n)}
        for n, _, text, key in numbered_turns(texts)
    ]
    said += [{"bubbleId": f"b{n}"} | bubble for n, bubble in enumerate(bubbles)]
    headers = [{"bubbleId": bubble["bubbleId"], "type": bubble["type"]} for bubble in said]
    value = {"createdAt": START * 1000, "workspaceIdentifier": {"uri": {"fsPath": "/work/shop"}}}
    value |= {"fullConversationHeadersOnly": headers} | chat
    yield "cursorDiskKV", {"key": f"composerData:{name}", "value": value}
    for bubble in said:
        yield "cursorDiskKV", {"key": f"bubbleId:{name}:{bubble['bubbleId']}", "value": bubble}


SCHEMAS = {
    opencode_rows: schema_of("opencode-1.sql"),
    opencode_2_rows: schema_of("opencode-2.sql"),
    openclaw_rows: schema_of("openclaw.sql"),
    goose_rows: """
        CREATE TABLE sessions (id TEXT PRIMARY KEY, name TEXT, session_type TEXT, working_dir TEXT,
            created_at TIMESTAMP, updated_at TIMESTAMP, recipe_json TEXT);
        CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id TEXT, role TEXT, content_json TEXT,
            created_timestamp INTEGER, metadata_json TEXT);""",
    cursor_rows: """
        CREATE TABLE ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
        CREATE TABLE cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);""",
}


def store(path, host, name, /, *texts, **more):
    """Add a session to a host's database, which is created if need be."""
    return execute(path, "" if path.exists() else SCHEMAS[host], host(name, *texts, **more))
