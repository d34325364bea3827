"""The catalog as an audience is given it. A query is narrowed table by table, so none can forget to be."""

import re
import sqlite3
from functools import lru_cache

from brain.formats.scope import Visibility

# In `origins`, a claim's key is its id. These are the keys of a file's other lines.
FILE = "."
"""The file itself, even if none of its lines is given."""
TEXT = "text"
PREFERENCE = "preference"
"""Text under a heading such as Preferences."""
POINTER = "pointer"
"""A sentence or list that only leads to other pages."""

_TABLE = re.compile(r"\{db\}\.(\w+)")
_LINES = "SELECT 1 FROM {db}.origins AS line WHERE line.path = own.path"
_LABELS = "SELECT 1 FROM {db}.file_origins AS line WHERE line.path = own.path"
_OF_FILE = f"EXISTS ({_LABELS} AND ADMITS(line.origin))"
_OF_CLAIM = f"EXISTS ({_LINES} AND line.id = own.id AND ADMITS(line.origin))"
_IN_PART = f"EXISTS ({_LABELS} AND NOT ADMITS(line.origin))"
_OF_GIST = (
    f"EXISTS ({_LINES} AND ADMITS(line.origin) AND line.id = coalesce(own.id, CASE own.role"
    f" WHEN 'preference' THEN '{PREFERENCE}' WHEN 'user' THEN '{FILE}' WHEN 'assistant' THEN '{FILE}'"
    f" ELSE '{TEXT}' END))"
)
_CITED = (
    "EXISTS (SELECT 1 FROM LAYER.file_origins AS line"
    " WHERE line.path = own.transcript AND ADMITS(line.origin))"
)
_CONDITIONS = {
    **dict.fromkeys(("claims", "facts", "terms", "old_quotes"), _OF_CLAIM),
    "cites": f"{_OF_CLAIM} AND ({_CITED.replace('LAYER', '{db}')} OR {_CITED.replace('LAYER', 'main')})",
    "gists": _OF_GIST,
    "origins": "ADMITS(own.origin)",
    # Nothing records who gave a page its further names, or its links.
    "links": f"{_OF_FILE} AND NOT {_IN_PART}",
    "names": f"{_OF_FILE} AND (NOT {_IN_PART} OR own.key = 'owner'"
    " OR own.name = (SELECT title FROM {db}.documents WHERE path = own.path))",
}
_CLAIMS_GIVEN = (
    "SELECT count(*) FROM {db}.claims AS claim JOIN {db}.origins AS line USING (path, id)"
    " WHERE path = own.path AND +claim.closed IS NULL AND ADMITS(line.origin)"
)
# A page's description is drawn from all its lines, so one that is given only in part has none.
_COLUMNS = {
    "documents": f"path, title, type, CASE WHEN {_IN_PART} THEN '' ELSE lead END AS lead,"
    f" CASE WHEN {_IN_PART} THEN '[]' ELSE sections END AS sections,"
    f" CASE WHEN {_IN_PART} THEN ({_CLAIMS_GIVEN}) ELSE claims END AS claims,"
    " created, updated, through, project, folder, engine"
}


class QueryFilter:
    """Narrows the queries of one connection."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._known: set[int] = set()

    def narrowed(self, query: str, visibility: Visibility) -> str:
        # The connection keeps each visibility alive, so no other takes its number.
        function = f"admits_{id(visibility)}"
        if id(visibility) not in self._known:
            self._connection.create_function(function, 1, visibility.__getitem__)
            self._known.add(id(visibility))
        return _with_conditions(query).replace("ADMITS", function)


@lru_cache(maxsize=256)
def _with_conditions(query: str) -> str:
    def given_rows(table: re.Match[str]) -> str:
        columns, condition = _COLUMNS.get(table[1], "*"), _CONDITIONS.get(table[1], _OF_FILE)
        return f"(SELECT own.rowid AS rowid, {columns} FROM {table[0]} AS own WHERE {condition})"

    return _TABLE.sub(given_rows, query)
