"""Reader for OpenClaw's database. Its rows are the lines of a pi log, so both give the same session."""

import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath

from brain.errors import FormatError
from brain.formats.source import SourceSession
from brain.importers.readers import pi
from brain.importers.report import Report
from brain.importers.streams import records
from brain.importers.streams.fields import Fields
from brain.importers.streams.sqlite import Database

TABLES = ("session_windows", "transcript_events", "session_transcript_cold_archives")


def recognises_database(database: Database) -> bool:
    return {"session_windows", "transcript_events"} <= database.tables


def session_ids(database: Database) -> list[object]:
    windows = database.rows("SELECT * FROM session_windows ORDER BY created_at")
    return [window.get("sessionid") for window in windows if not _is_rewind(database, window)]


def stamp(database: Database, session_id: str) -> object:
    window = _latest_window(database, session_id)
    query = "SELECT count(*) || ' ' || max(seq) AS value FROM transcript_events WHERE session_id = ?"
    times = [window.get(name) for name in ("sessionid", "updatedat", "transcriptupdatedat")]
    return times, database.values(query, window.get("sessionid"))


def read_session(database: Database, session_id: str, report: Report) -> SourceSession | None:
    window = _latest_window(database, session_id)
    entries = (Fields(entry) for entry in map(report.decode, _lines(database, window, report)) if entry)
    session = next(filter(lambda session: session.messages, pi.sessions_of(entries, report)), None)
    if session is None:
        return None
    messages = session.messages
    # Another agent or a webhook prompts these sessions.
    if window.text("spawnedby", "hookexternalcontentsource"):
        messages = tuple(replace(item, role="agent") if item.role == "user" else item for item in messages)
    return replace(session, id=session_id, messages=messages)


def _is_rewind(database: Database, window: Fields) -> bool:
    """A rewind copies the whole transcript to a new window. After a reset, the new one starts empty."""
    if not (previous := window.text("previoussessionid")):
        return False
    query = "SELECT * FROM transcript_events WHERE session_id = ? ORDER BY seq LIMIT 1 OFFSET 1"
    own, earlier = (
        database.row(query, name).get("eventjson", "eventzstd")
        for name in (window.get("sessionid"), previous)
    )
    return own is not None and own == earlier


def _latest_window(database: Database, session_id: str) -> Fields:
    window, seen = (
        database.row("SELECT * FROM session_windows WHERE session_id = ?", session_id),
        {session_id},
    )
    query = "SELECT * FROM session_windows WHERE previous_session_id = ? ORDER BY created_at DESC"
    while window.has("previoussessionid"):
        successors = database.rows(query, window.get("sessionid"))
        rewind = next((successor for successor in successors if _is_rewind(database, successor)), None)
        if rewind is None or (name := str(rewind.get("sessionid"))) in seen:
            break
        seen.add(name)
        window = rewind
    return window


def _lines(database: Database, window: Fields, report: Report) -> Iterator[object]:
    name = window.get("sessionid")
    rows = database.rows("SELECT * FROM transcript_events WHERE session_id = ? ORDER BY seq", name)
    for row in rows:
        yield row.get("eventjson") or _unpack(row.get("eventzstd"), report)
    if rows or "session_transcript_cold_archives" not in database.tables:
        return
    # With cold storage on, an old transcript is moved to a compressed file, or to one value.
    for row in database.rows("SELECT * FROM session_transcript_cold_archives WHERE session_id = ?", name):
        file = (
            database.path.parent.parent / "sessions" / "cold" / PurePath(row.text("archivename") or "").name
        )
        try:
            packed = row.get("archiveblob") or file.read_bytes()
        except (OSError, ValueError):
            report.lose(f"its archive {file} cannot be read")
            return
        for record in map(Fields, map(report.decode, _unpack(packed, report).splitlines())):
            if record.word("kind") == "event":
                yield Fields(record.get("row")).get("eventjson")


def _unpack(packed: object, report: Report) -> bytes:
    """Return an empty object in place of what cannot be unpacked, which is reported."""
    import zstandard

    try:
        if not isinstance(packed, bytes):
            raise FormatError("it is empty")
        stream = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(packed), read_across_frames=True)
        data = bytearray()
        while block := stream.read(1 << 20):
            data += block
            if len(data) > records.VALUE_CHARACTERS:
                raise FormatError(f"it expands past the limit of {records.VALUE_CHARACTERS:,} bytes")
    except (zstandard.ZstdError, FormatError) as error:
        report.lose(f"a record cannot be unpacked ({error})")
        return b"{}"
    return bytes(data)
