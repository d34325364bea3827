"""Opening and deleting the catalog's database while other threads and processes have it open.

SQLite finds a database's log and shared memory by its name. A new database that met those of a deleted
one would empty them beneath that one's readers, who have the shared memory mapped: they would read wrong
pages, or die of SIGBUS. So a database is only ever made here, after both have been deleted too.
"""

import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from brain.store.places import CATALOG

_BUSY_SECONDS = 600
_TRIES = 100
_PAUSE_SECONDS = 0.02
# File locks do not keep the threads of one process apart.
_OPENING = threading.Lock()


def connect(file: Path | None) -> sqlite3.Connection:
    """To a file, which is made if it is missing, or else to a database in memory."""
    if file is None:
        return _connection(":memory:")
    with _OPENING:
        while True:
            inode = _inode(file)
            if inode is None:
                _create(file)
            elif connection := _attach(file, inode):
                return connection


def delete(file: Path) -> None:
    with _locked(file):
        _unlink(file)


def delete_other_versions(file: Path) -> None:
    """Nothing keeps them up to date, so they would hold on to text that is later forgotten."""
    for other in file.parent.glob("catalog-*.db*"):
        if not other.name.startswith(CATALOG):
            with contextlib.suppress(OSError):
                other.unlink()


def code_of(error: sqlite3.DatabaseError) -> int:
    """SQLite's primary result code. Python has none for stored text that is not UTF-8, which is damage."""
    otherwise = (
        sqlite3.SQLITE_CORRUPT if isinstance(error, sqlite3.OperationalError) else sqlite3.SQLITE_MISUSE
    )
    return int(getattr(error, "sqlite_errorcode", otherwise)) & 0xFF


def _connection(address: str) -> sqlite3.Connection:
    return sqlite3.connect(
        address, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )


def _attach(file: Path, inode: int) -> sqlite3.Connection | None:
    """None if the file was deleted or replaced meanwhile, so that the log may be another database's."""
    with contextlib.ExitStack() as unless_kept:
        try:
            connection = _connection(f"file:{quote(os.fsencode(file))}?mode=rw")
            unless_kept.callback(connection.close)
            _open_log(connection)
        except sqlite3.DatabaseError:
            if _inode(file) == inode:
                raise
            return None
        if _inode(file) != inode:
            return None
        unless_kept.pop_all()
        return connection


def _open_log(connection: sqlite3.Connection) -> None:
    """Switch to the journal mode that lets readers run beside a writer. SQLite does not wait for this."""
    for remaining in reversed(range(_TRIES)):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if code_of(error) != sqlite3.SQLITE_BUSY or not remaining:
                raise
            time.sleep(_PAUSE_SECONDS)
    # The log is opened by the first read.
    connection.execute("PRAGMA schema_version").fetchall()


def _inode(file: Path) -> int | None:
    try:
        return file.stat().st_ino
    except FileNotFoundError:
        return None


def _create(file: Path) -> None:
    with _locked(file):
        if not file.exists():
            _unlink(file)
            file.touch(0o644)


def _unlink(file: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{file}{suffix}").unlink(missing_ok=True)


@contextlib.contextmanager
def _locked(file: Path) -> Iterator[None]:
    """Only making and deleting take the lock, so an ordinary read does not pay for loading it."""
    from filelock import FileLock

    with FileLock(file.with_name("catalog.lock")):
        yield
