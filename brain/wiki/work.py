"""Queries the record of work (days, branches, tickets, files), leaving out retracted turns."""

import posixpath
from collections.abc import Iterator, Sequence

from brain.formats.work import Entry, is_inside, project_path
from brain.store.catalog_reader import RowSource
from brain.text.dates.periods import Period

_ENTRIES = "SELECT path, kind, value, turn, time, note, status, call FROM {db}.work WHERE {seen}"
_LATEST = """SELECT moment, path, id FROM {db}.sessions WHERE {seen} AND project = ?
    AND +kind = 'conversation' ORDER BY moment DESC, path DESC LIMIT ?"""

Entries = Iterator[tuple[str, Entry]]
"""Pairs of a transcript's path and one of its entries."""


def entries(catalog: RowSource, transcript: str) -> list[Entry]:
    return [entry for _, entry in _select(catalog, "path = ? ORDER BY rowid", transcript)]


def in_period(catalog: RowSource, period: Period) -> Entries:
    return _select(catalog, "kind = 'day' AND key >= ? AND key < ?", str(period.start), str(period.end))


def last_day_like(catalog: RowSource, pattern: str, today: str) -> str | None:
    """Return the latest day with a session, up to today, that matches a LIKE pattern such as `%-02-04`."""
    query = "SELECT max(key) FROM {db}.work WHERE {seen} AND kind = 'day' AND key LIKE ? AND key <= ?"
    return max((day for (day,) in catalog.rows(query, pattern, today) if day), default=None)


def by_name(catalog: RowSource, kind: str, name: str) -> Entries:
    """Return the entries for a branch or ticket name, ignoring case."""
    return _select(catalog, "kind = ? AND key = ?", kind, name.casefold())


def of_kinds(catalog: RowSource, kinds: Sequence[str]) -> Entries:
    return _select(catalog, f"kind IN ({', '.join('?' * len(kinds))})", *kinds)


def of_file(catalog: RowSource, name: str) -> Entries:
    """Return the reads and changes of files whose path ends with these path components."""
    name = posixpath.normpath(name.replace("\\", "/"))
    key = posixpath.basename(name).casefold()
    for path, entry in _select(catalog, "kind IN ('changed', 'read') AND key = ?", key):
        [(project,)] = catalog.rows("SELECT project FROM {db}.sessions WHERE {seen} AND path = ?", path)
        whole = f"/{project}/{entry.value}" if project and is_inside(entry.value) else f"/{entry.value}"
        if whole.casefold().endswith(f"/{name.casefold()}") or project_path(name, project) == entry.value:
            yield path, entry


def has_extension(catalog: RowSource, extension: str) -> bool:
    """Whether any recorded file has this extension."""
    query = """SELECT 1 FROM {db}.work WHERE {seen} AND kind IN ('changed', 'read')
        AND substr(key, -length(?1) - 1) = '.' || ?1 LIMIT 1"""
    return bool(catalog.rows(query, extension.casefold()))


def latest(catalog: RowSource, project: str, most: int) -> list[str]:
    """Return the transcripts of a project's newest conversations, newest first."""
    rows = sorted(catalog.rows(_LATEST, project, most), key=lambda row: (row[0] or 0, row[1]), reverse=True)
    return [path for _, path, session_id in rows[:most] if None not in blocked_turns(catalog, session_id)]


def blocked_turns(catalog: RowSource, session_id: str) -> set[int | None]:
    """Return the turns that the deletion log blocks in whole or part. None means the whole session."""
    query = "SELECT turn FROM {db}.deleted_turns WHERE {seen} AND session IN (?, '*')"
    return {turn for (turn,) in catalog.rows(query, session_id)}


def _select(catalog: RowSource, condition: str, *parameters: object) -> Entries:
    blocked: dict[str, set[int | None]] = {}
    for path, *fields in catalog.rows(f"{_ENTRIES} AND {condition}", *parameters):
        if path not in blocked:
            [(session_id,)] = catalog.rows("SELECT id FROM {db}.sessions WHERE {seen} AND path = ?", path)
            blocked[path] = blocked_turns(catalog, session_id)
        entry, turns = Entry(*fields), blocked[path]
        if None in turns:
            continue
        if turns.isdisjoint((entry.turn, entry.call)):
            yield path, entry
        elif entry.kind in ("day", "branch"):
            # These come from the log's metadata, so only the note that quotes the turn must go.
            yield path, entry._replace(note="")
