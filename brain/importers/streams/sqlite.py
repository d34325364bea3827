"""Reading a SQLite database that its host may be writing, without creating or changing any file."""

import contextlib
import os
import sqlite3
import sys
from collections.abc import Collection
from pathlib import Path

from brain.errors import FormatError
from brain.importers.streams import records
from brain.importers.streams.fields import Fields

_BUSY_SECONDS = 2.0
_ATTEMPTS = 3
_WAL_VERSION = slice(18, 19)
_WITHOUT_LOCKS = "win32-none" if sys.platform == "win32" else "unix-none"


class Database:
    """Each query is a read of its own, so no lock that could block the host is held between two."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))
        self.readable: Collection[str] = ()
        """The tables that queries may read. Others may hold credentials. Set it once."""
        self._connection: sqlite3.Connection | None = None
        self._unlocked_state: object = None
        """The state of the files, if they were opened without locks."""
        try:
            names = self.rows("SELECT name FROM sqlite_master WHERE type = 'table'")
        except BaseException:
            self.close()
            raise
        self.tables = {row.text("name") for row in names}

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def rows(self, query: str, *parameters: object) -> list[Fields]:
        """Raises FormatError if the database is locked, damaged or lacks what the query names."""
        for _ in range(_ATTEMPTS):
            try:
                cursor = (self._connection or self._connect()).execute(query, parameters)
                names = [column[0] for column in cursor.description]
                rows = [Fields(dict(zip(names, row, strict=True))) for row in cursor]
            except (sqlite3.Error, UnicodeError) as error:
                if not self._was_disturbed():
                    raise FormatError(_cause_of(error)) from None
            else:
                if not self._was_disturbed():
                    return rows
            self.close()
        raise FormatError("the database keeps changing while it is read; try again")

    def row(self, query: str, *parameters: object) -> Fields:
        """The first row, or one without fields."""
        return next(iter(self.rows(query, *parameters)), Fields(None))

    def values(self, query: str, *parameters: object) -> list[object]:
        """Each row's column `value`."""
        return [row.get("value") for row in self.rows(query, *parameters)]

    def _connect(self) -> sqlite3.Connection:
        """With `mode=ro` alone, SQLite would create the -wal and -shm files, and write to the latter."""
        state = wal, shm, _ = self._state()
        with self.path.open("rb") as file:
            uses_wal = file.read(_WAL_VERSION.stop)[_WAL_VERSION] == b"\x02"
        if (wal and shm) or not (uses_wal or wal):
            options, self._unlocked_state = "readonly_shm=1", None
        else:
            # No program has the database open. If one starts to, `_was_disturbed` notices.
            options, self._unlocked_state = (
                f"vfs={_WITHOUT_LOCKS}" if wal and wal[0] else "immutable=1",
                state,
            )
        # SQLite takes a Windows share as part of the path, not as the URI's host.
        location = self.path.as_uri().removeprefix("file:")
        uri = f"file:{'' if location.startswith('///') else '//'}{location}?mode=ro&{options}"
        self._connection = connection = sqlite3.connect(uri, _BUSY_SECONDS, uri=True)
        if self._unlocked_state:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")  # Keeps the WAL's index in memory.
        connection.text_factory = lambda data: data.decode(errors="replace")
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, records.VALUE_CHARACTERS)
        connection.set_authorizer(self._authorize)
        return connection

    def _authorize(self, action: int, table: str | None, *_: str | None) -> int:
        reads = action == sqlite3.SQLITE_READ and (table == "sqlite_master" or table in self.readable)
        allowed = reads or action in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION)
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY

    def _state(self) -> list[tuple[int, int] | None]:
        return [_size_and_time(Path(f"{self.path}{suffix}")) for suffix in ("-wal", "-shm", "")]

    def _was_disturbed(self) -> bool:
        return self._unlocked_state is not None and self._unlocked_state != self._state()


def _size_and_time(path: Path) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


def _cause_of(error: Exception) -> str:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return "the database is locked by another program; try again later"
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return f"the database is damaged or encrypted ({error})"
    if code == sqlite3.SQLITE_TOOBIG:
        return f"a value in the database is over the limit of {records.VALUE_CHARACTERS:,} bytes"
    if code in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_AUTH):
        return f"the database has an unknown layout ({error})"
    return f"the database cannot be read ({error})"
