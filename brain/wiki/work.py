"""The record of work as the catalog holds it, less what the owner has retracted."""

from brain.formats.work import Entry
from brain.store.glance import Rows

_ENTRIES = "SELECT kind, value, turn, time, note, status, call FROM {db}.work WHERE {seen} AND path = ?"
_LATEST = """SELECT moment, path, id FROM {db}.sessions WHERE {seen} AND project = ?
    AND +kind = 'conversation' ORDER BY moment DESC, path DESC LIMIT ?"""


def entries(catalog: Rows, transcript: str) -> list[Entry]:
    return [Entry(*row) for row in catalog.rows(f"{_ENTRIES} ORDER BY rowid", transcript)]


def bars(catalog: Rows, session_id: str) -> list[bool]:
    """For each way in which the deletion log names a session, whether it bars the whole."""
    query = "SELECT whole FROM {db}.barred WHERE {seen} AND session IN (?, '*')"
    return [bool(whole) for (whole,) in catalog.rows(query, session_id)]


def latest(catalog: Rows, project: str, most: int) -> list[str]:
    """The transcripts of a project's newest conversations, newest first."""
    rows = sorted(catalog.rows(_LATEST, project, most), key=lambda row: (row[0] or 0, row[1]), reverse=True)
    return [path for _, path, session_id in rows[:most] if not any(bars(catalog, session_id))]
