"""A SQLite cache of what one commit holds, so that no command has to read the whole tree.

It is a function of the commit alone, and follows HEAD by the difference between two commits. Whatever
is not committed goes into a temporary layer of the same tables, private to one connection.
"""

import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from brain.errors import StoreError
from brain.formats import layout
from brain.formats.document import Document
from brain.formats.scope import Visibility
from brain.formats.session import Session
from brain.progress import Progress, track
from brain.store import catalog_tables, history, last_good, origins
from brain.store.catalog_tables import LayerWriter
from brain.store.git import Git
from brain.store.legacy_guesses import GuessFinder
from brain.store.paths import CATALOG, local_folder
from brain.store.scope_filter import QueryFilter

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

_BUSY_SECONDS = 600
_TRIES = 100
_PAUSE_SECONDS = 0.02
# File locks do not keep the threads of one process apart.
_OPENING = threading.Lock()


class Catalog:
    """A consistent reading of the catalog at the HEAD of the moment when it was opened."""

    def __init__(self, git: Git, progress: Progress, *, stored: bool = True) -> None:
        """Unless `stored`, it is built in memory from Git alone, and the file is neither read nor changed."""
        self.git = git
        self.commit = ""
        self._progress = progress
        self._file: Path | None = None
        self._guesses: dict[str, GuessFinder] = {}
        self._without_origins: set[str] = set()
        """Overlaid files. Their origins are found only when they are asked for, which few writes do."""
        if not stored:
            self._open()
            return
        try:
            self._open_file()
        except (OSError, sqlite3.DatabaseError):
            # A memory on a read-only disk is still read; its catalog is then built in memory.
            self._file = None
            with _needing_room():
                self._open()

    def close(self) -> None:
        self._connection.close()

    def _open_file(self) -> None:
        self._file = local_folder(self.git.root) / CATALOG
        try:
            self._open()
        except sqlite3.DatabaseError as error:
            # Brain's own statements fail with a plain error only if a table is not as it was made.
            if code_of(error) not in (*_DAMAGE, sqlite3.SQLITE_ERROR):
                raise
            delete(self._file)
            self._open()

    def _open(self, commit: str | None = None) -> None:
        self._connection = connection = connect(self._file)
        self._narrower = QueryFilter(connection)
        try:
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("CREATE TABLE IF NOT EXISTS state (head)")
            if self._held() != (commit or self._head()):
                self._follow(commit)
            catalog_tables.create_tables(connection, "temp")
            connection.execute("CREATE TABLE temp.shadowed (path PRIMARY KEY)")
            connection.execute("BEGIN")
            self.commit = self._held() or ""
        except BaseException:
            connection.close()
            raise

    def _head(self) -> str:
        head = self.git.head()
        if head is None:
            raise StoreError(f"{self.git.root} has no commit that Git can read. Run `git fsck` there.")
        return head

    def _held(self) -> str | None:
        rows = self._connection.execute("SELECT head FROM state").fetchall()
        return str(rows[0][0]) if rows else None

    def _follow(self, commit: str | None) -> None:
        connection = self._connection
        connection.execute("BEGIN IMMEDIATE")
        held, self.commit = self._held(), commit or self._head()
        if not (held and self.git.has(f"{held}^{{tree}}")):
            held = None
            self._empty()
        layer, changed = LayerWriter(connection, "main"), []
        for delta in track(history.deltas(self.git, held, self.commit), "Cataloguing", self._progress):
            if not is_text_path(delta.path):
                continue
            changed.append(delta.path)
            if delta.new and delta.regular:
                layer.file(delta.path, delta.new)
                if _is_described(delta.path):
                    self._describe(layer, delta.path, self.git.blob(delta.new) or b"")
            else:
                layer.forget(delta.path)

        def rows(query: str, *parameters: object) -> list[Any]:
            return self._rows(query, parameters, overlaid=False)

        origins.write_origins(
            connection, "main", rows, origins.affected_paths(rows, changed) if held else changed
        )
        connection.execute("DELETE FROM state")
        connection.execute("INSERT INTO state VALUES (?)", (self.commit,))
        connection.execute("COMMIT")

    def _empty(self) -> None:
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'state'"
        for (table,) in self._connection.execute(query).fetchall():
            self._connection.execute(f"DROP TABLE main.{table}")
        catalog_tables.create_tables(self._connection, "main")
        if self._file:
            delete_other_versions(self._file)

    def _describe(self, layer: LayerWriter, path: str, content: bytes | Document) -> None:
        if isinstance(content, Document) or layout.holds_claims(path):
            document = content if isinstance(content, Document) else Document(path, content)
            guesses = self._guesses.setdefault(
                self.commit, GuessFinder(self.git, self.commit, self.session_in)
            )
            earlier = last_good.claims(self.git, self.commit, path) if document.problems else ()
            layer.document(document, earlier, guesses.in_document(document))
        elif layout.is_transcript(path):
            if session := last_good.session_or_none(content):
                layer.session(path, session, parses=True)
            elif session := last_good.session(self.git, self.commit, path):
                layer.session(path, session, parses=False)
        elif path == layout.DELETIONS:
            layer.deletions(content)
        elif layout.is_rules(path):
            layer.rules(path, content)

    def session_in(self, path: str, data: bytes) -> Session | None:
        """The session in a transcript or, where an edit broke the file, in its last good version."""
        return last_good.session_or_none(data) or last_good.session(self.git, self.commit, path)

    def overlay(self, path: str, content: bytes | Document | None) -> None:
        """Lay an uncommitted file, or its deletion, over the committed one."""
        layer = LayerWriter(self._connection, "temp")
        self._without_origins.add(path)
        with _needing_room():
            self._connection.execute("INSERT OR IGNORE INTO temp.shadowed VALUES (?)", (path,))
            if content is None:
                layer.forget(path)
            else:
                layer.file(path, None)
                self._describe(layer, path, content)

    def find_origins(self) -> None:
        """Of the files that have been overlaid since the last call."""

        def rows(query: str, *parameters: object) -> list[Any]:
            return self.rows(query, parameters, overlaid=True)

        if self._without_origins:
            overlaid = {path for (path,) in self._connection.execute("SELECT path FROM temp.shadowed")}
            paths = origins.affected_paths(rows, self._without_origins) & overlaid
            with _needing_room():
                origins.write_origins(self._connection, "temp", rows, paths)
            self._without_origins.clear()

    def rows(
        self, query: str, parameters: Sequence[object], *, overlaid: bool, given: Visibility | None = None
    ) -> list[Any]:
        """Run a query on each layer. `{db}` in it names the layer, and `{seen}` is true of visible rows."""
        try:
            return self._rows(query, parameters, overlaid, given)
        except UnicodeEncodeError:
            # Nothing is catalogued under a name that is not text.
            return []
        except sqlite3.DatabaseError as error:
            if code_of(error) not in _DAMAGE:
                raise
        self._start_again()
        return self._rows(query, parameters, overlaid, given)

    def _start_again(self) -> None:
        """Drop a file that proves damaged, and go on in memory with the same commit and overlay."""
        with contextlib.closing(self._connection) as damaged:
            tables = damaged.execute("SELECT name FROM temp.sqlite_master WHERE type = 'table'").fetchall()
            overlay = {name: damaged.execute(f"SELECT * FROM temp.{name}").fetchall() for (name,) in tables}
        if self._file:
            delete(self._file)
        self._file = None
        self._open(self.commit)
        for name, rows in overlay.items():
            for row in rows:
                self._connection.execute(f"INSERT INTO temp.{name} VALUES ({', '.join('?' * len(row))})", row)

    def _rows(
        self, query: str, parameters: Sequence[object], overlaid: bool, given: Visibility | None = None
    ) -> list[Any]:
        query = query if given is None else self._narrower.narrowed(query, given)
        seen = "path NOT IN temp.shadowed" if overlaid else "1"
        layers = (("main", seen), ("temp", "1")) if overlaid else (("main", seen),)
        return [
            row
            for layer, visible in layers
            for row in self._connection.execute(query.format(db=layer, seen=visible), parameters)
        ]


@contextlib.contextmanager
def _needing_room() -> Iterator[None]:
    """Even a catalog in memory spills into temporary files."""
    try:
        yield
    except sqlite3.OperationalError as error:
        if code_of(error) not in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise
        raise StoreError(f"The catalog could not be written: {error}. See if the disk is full.") from error


def _is_described(path: str) -> bool:
    return (
        layout.is_transcript(path)
        or layout.holds_claims(path)
        or layout.is_rules(path)
        or path == layout.DELETIONS
    )


def discard(git: Git) -> None:
    """Delete the catalog. Whoever opens it next builds it again."""
    delete(local_folder(git.root) / CATALOG)


def is_text_path(path: str) -> bool:
    """Whether a path is text. Any other is committed and kept, but never read as a page."""
    return path.isprintable() or not any(char == "\n" or "\ud800" <= char <= "\udfff" for char in path)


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
