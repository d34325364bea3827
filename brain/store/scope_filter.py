"""Restricting catalog queries to the rows that an audience may see.

Every table reference in a query is replaced by a filtered subquery, so no query can omit the filter.
"""

import re
import sqlite3
from functools import lru_cache

from brain.formats.scope import Visibility

# In the `origins` table, a claim's key is its id. Other lines use these keys.
FILE = "."
"""The file itself, which can be visible even if none of its lines is."""
TEXT = "text"
PREFERENCE = "preference"
"""Text under a heading such as Preferences."""
POINTER = "pointer"
"""A sentence or list that only links to other pages."""

_TABLE = re.compile(r"\{db\}\.(\w+)")
_LINES = "SELECT 1 FROM {db}.origins AS line WHERE line.path = own.path"
_LABELS = "SELECT 1 FROM {db}.file_origins AS line WHERE line.path = own.path"
_FILE_VISIBLE = f"EXISTS ({_LABELS} AND ADMITS(line.origin))"
_CLAIM_VISIBLE = f"EXISTS ({_LINES} AND line.id = own.id AND ADMITS(line.origin))"
_PARTLY_HIDDEN = f"EXISTS ({_LABELS} AND NOT ADMITS(line.origin))"
_PREVIEW_VISIBLE = (
    f"EXISTS ({_LINES} AND ADMITS(line.origin) AND line.id = coalesce(own.id, CASE own.role"
    f" WHEN 'preference' THEN '{PREFERENCE}' WHEN 'user' THEN '{FILE}' WHEN 'assistant' THEN '{FILE}'"
    f" ELSE '{TEXT}' END))"
)
_TRANSCRIPT_VISIBLE = (
    "EXISTS (SELECT 1 FROM LAYER.file_origins AS line"
    " WHERE line.path = own.transcript AND ADMITS(line.origin))"
)
_CONDITIONS = {
    **dict.fromkeys(("claims", "facts", "terms", "old_quotes"), _CLAIM_VISIBLE),
    **dict.fromkeys(("pushable", "cues", "triggers"), _CLAIM_VISIBLE),
    "cites": f"{_CLAIM_VISIBLE} AND ({_TRANSCRIPT_VISIBLE.replace('LAYER', '{db}')}"
    f" OR {_TRANSCRIPT_VISIBLE.replace('LAYER', 'main')})",
    "previews": _PREVIEW_VISIBLE,
    "origins": "ADMITS(own.origin)",
    # Aliases and links have no origin of their own, so hide them if any line of the page is hidden.
    "links": f"{_FILE_VISIBLE} AND NOT {_PARTLY_HIDDEN}",
    "names": f"{_FILE_VISIBLE} AND (NOT {_PARTLY_HIDDEN} OR own.key = 'owner'"
    " OR own.name = (SELECT title FROM {db}.documents WHERE path = own.path))",
}
_VISIBLE_CLAIM_COUNT = (
    "SELECT count(*) FROM {db}.claims AS claim JOIN {db}.origins AS line USING (path, id)"
    " WHERE path = own.path AND +claim.closed IS NULL AND ADMITS(line.origin)"
)
# A page's description is built from all its lines, so blank it if any line is hidden.
_COLUMNS = {
    "documents": f"path, title, type, CASE WHEN {_PARTLY_HIDDEN} THEN '' ELSE lead END AS lead,"
    f" CASE WHEN {_PARTLY_HIDDEN} THEN '[]' ELSE sections END AS sections,"
    f" CASE WHEN {_PARTLY_HIDDEN} THEN ({_VISIBLE_CLAIM_COUNT}) ELSE claims END AS claims,"
    " created, updated, through, project, folder, engine"
}


class QueryFilter:
    """Rewrites queries for one connection."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._registered: set[int] = set()

    def restrict(self, query: str, visibility: Visibility) -> str:
        # The registered function keeps its visibility alive, so the id cannot be reused.
        function = f"admits_{id(visibility)}"
        if id(visibility) not in self._registered:
            self._connection.create_function(function, 1, visibility.__getitem__)
            self._registered.add(id(visibility))
        return _with_conditions(query).replace("ADMITS", function)


@lru_cache(maxsize=256)
def _with_conditions(query: str) -> str:
    def visible_rows(table: re.Match[str]) -> str:
        columns, condition = _COLUMNS.get(table[1], "*"), _CONDITIONS.get(table[1], _FILE_VISIBLE)
        return f"(SELECT own.rowid AS rowid, {columns} FROM {table[0]} AS own WHERE {condition})"

    return _TABLE.sub(visible_rows, query)
