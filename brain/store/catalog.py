"""The catalog: a SQLite cache of one commit's contents, so that no command reads the whole tree.

The catalog depends only on the commit, and is updated from the diff between its commit and HEAD. Uncommitted
files go into an overlay: temporary copies of the same tables, private to one connection.
"""

import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from brain.errors import FormatError, StoreError
from brain.formats import layout
from brain.formats.document import Document
from brain.formats.lazy_turns import Lazy
from brain.formats.scope import Visibility
from brain.formats.session import Session
from brain.formats.transcript import Transcript
from brain.progress import Progress, track
from brain.store import catalog_tables, history, last_good, origins, worktree
from brain.store.catalog_tables import LayerWriter
from brain.store.git import OBJECT_ID, Git
from brain.store.legacy_guesses import GuessFinder
from brain.store.paths import CATALOG, local_folder
from brain.store.scope_filter import QueryFilter

_CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

_BUSY_SECONDS = 600
_WAL_ATTEMPTS = 100
_PAUSE_SECONDS = 0.02
# File locks do not exclude other threads of the same process.
_OPENING = threading.Lock()


class _TranscriptParser:
    """One write reads a transcript's old and new version several times, and they share most turns."""

    def __init__(self) -> None:
        self._recent: list[tuple[bytes, Transcript]] = []

    def __call__(self, data: bytes) -> Transcript:
        known = next((transcript for other, transcript in self._recent if other == data), None)
        transcript = known or Transcript.parse(data, self._recent[0][1] if self._recent else None)
        self.remember(data, transcript)
        return transcript

    def remember(self, data: bytes, transcript: Transcript) -> None:
        self._recent = [(data, transcript), *(pair for pair in self._recent if pair[0] != data)][:2]


class Catalog:
    """A consistent snapshot of the catalog, at the commit that was HEAD when it was opened."""

    def __init__(self, git: Git, progress: Progress, *, stored: bool = True) -> None:
        """With `stored=False`, build it in memory from Git, and neither read nor write the file."""
        self.git = git
        self.commit = ""
        self._progress = progress
        self.transcript = _TranscriptParser()
        self.read_transcript = lru_cache(maxsize=1)(partial(worktree.read_blob, git))
        """Read a committed transcript, by path and blob. One write does so several times."""
        self._file: Path | None = None
        self._guesses: dict[str, GuessFinder] = {}
        self._pending_origins: set[str] = set()
        """Overlaid files whose origins are not computed yet. Few writes need them."""
        if not stored:
            self._open()
            return
        try:
            self._open_file()
        except (OSError, sqlite3.DatabaseError):
            # Fall back to an in-memory catalog, so that a memory on a read-only disk can be read.
            self._file = None
            with _reporting_full_disk():
                self._open()

    def close(self) -> None:
        self._connection.close()

    def _open_file(self) -> None:
        self._file = local_folder(self.git.root) / CATALOG
        try:
            self._open()
        except sqlite3.DatabaseError as error:
            # Our SQL raises the generic SQLITE_ERROR only if the file's tables have been altered.
            if _result_code(error) not in (*_CORRUPTION_CODES, sqlite3.SQLITE_ERROR):
                raise
            _delete_database(self._file)
            self._open()

    def _open(self, commit: str | None = None) -> None:
        self._connection = connection = _connect(self._file)
        self._filter = QueryFilter(connection)
        self._has_overlay = False
        try:
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("CREATE TABLE IF NOT EXISTS state (head)")
            if self._stored_commit() != (commit or self._head()):
                self._update(commit)
            connection.execute("BEGIN")
            self.commit = self._stored_commit() or ""
        except BaseException:
            connection.close()
            raise

    def _head(self) -> str:
        head = self.git.head()
        if head is None:
            raise StoreError(f"{self.git.root} has no commit that Git can read. Run `git fsck` there.")
        return head

    def _stored_commit(self) -> str | None:
        rows = self._connection.execute("SELECT head FROM state").fetchall()
        return str(rows[0][0]) if rows else None

    def advance(self, is_overlaid: Callable[[str, str], bool]) -> None:
        """End this snapshot, and update the file to HEAD without parsing the overlay's transcripts again.

        `is_overlaid` says whether the overlay has that blob at that path. The next reader mends a failure.
        """
        if self._file and self._has_overlay and self.git.head() != self.commit:
            with contextlib.suppress(sqlite3.DatabaseError):
                self._connection.execute("COMMIT")
                self._update(None, is_overlaid)

    def _update(self, commit: str | None, is_overlaid: Callable[[str, str], bool] | None = None) -> None:
        """Bring the tables up to `commit`, or to HEAD."""
        connection = self._connection
        connection.execute("BEGIN IMMEDIATE")
        previous, self.commit = self._stored_commit(), commit or self._head()
        deltas = self._deltas_since(previous)
        if deltas is None:
            previous, deltas = None, history.deltas(self.git, None, self.commit)
            self._reset_tables()
        layer, changed = LayerWriter(connection, "main"), []
        for delta in track(deltas, "Cataloguing", self._progress):
            if not is_text_path(delta.path):
                continue
            changed.append(delta.path)
            if delta.new and delta.regular:
                layer.file(delta.path, delta.new)
                is_known = (
                    is_overlaid and layout.is_transcript(delta.path) and is_overlaid(delta.path, delta.new)
                )
                if is_known and layer.session_from_overlay(delta.path):
                    continue
                if _has_indexed_content(delta.path):
                    self._index_content(layer, delta.path, self.git.blob(delta.new) or b"")
            else:
                layer.remove(delta.path)
        layer.cited_turns(self._committed_session)

        def rows(query: str, *parameters: object) -> list[Any]:
            return self._rows(query, parameters, overlaid=False)

        origins.write_origins(
            connection, "main", rows, origins.affected_paths(rows, changed) if previous else changed
        )
        connection.execute("DELETE FROM state")
        connection.execute("INSERT INTO state VALUES (?)", (self.commit,))
        connection.execute("COMMIT")

    def _committed_session(self, path: str) -> Session | None:
        (blob,) = self._connection.execute("SELECT blob FROM main.files WHERE path = ?", (path,)).fetchone()
        return self.session_in(path, self.git.blob(blob) or b"")

    def _deltas_since(self, previous: str | None) -> list[history.Delta] | None:
        """None if Git does not have that commit, for example after a purge."""
        with contextlib.suppress(StoreError):
            if previous and OBJECT_ID.fullmatch(previous):
                return history.deltas(self.git, previous, self.commit)
        return None

    def _reset_tables(self) -> None:
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'state'"
        for (table,) in self._connection.execute(query).fetchall():
            self._connection.execute(f"DROP TABLE main.{table}")
        catalog_tables.create_tables(self._connection, "main")
        if self._file:
            _delete_other_versions(self._file)

    def _index_content(self, layer: LayerWriter, path: str, content: bytes | Document) -> None:
        if isinstance(content, Document) or layout.holds_claims(path):
            document = content if isinstance(content, Document) else Document(path, content)
            guesses = self._guesses.setdefault(
                self.commit, GuessFinder(self.git, self.commit, self.session_in)
            )
            earlier = last_good.claims(self.git, self.commit, path) if document.problems else ()
            layer.document(document, earlier, guesses.in_document(document))
        elif layout.is_transcript(path):
            if session := self._session_or_none(content):
                layer.session(path, session, parses=True, before=self._version_before(layer, path, session))
            elif session := last_good.session(self.git, self.commit, path):
                layer.session(path, session, parses=False)
        elif path == layout.DELETIONS:
            layer.deletions(content)
        elif layout.is_rules(path):
            layer.rules(path, content)

    def _version_before(self, layer: LayerWriter, path: str, session: Session) -> Session | None:
        """The committed version of an overlaid session, if it is parsed lazily and so costs little."""
        if not (layer.is_overlay and isinstance(session.turns, Lazy)):
            return None
        query = (
            "SELECT blob FROM main.files JOIN main.sessions USING (path) WHERE path = ? AND header NOTNULL"
        )
        row = self._connection.execute(query, (path,)).fetchone()
        return self._session_or_none(self.read_transcript(path, row[0])) if row else None

    def session_in(self, path: str, data: bytes) -> Session | None:
        """Parse a transcript. If it does not parse, use its last good version."""
        return self._session_or_none(data) or last_good.session(self.git, self.commit, path)

    def _session_or_none(self, data: bytes) -> Session | None:
        try:
            return self.transcript(data).session
        except FormatError:
            return None

    def overlay(self, path: str, content: bytes | Document | None) -> None:
        """Override a committed file with uncommitted content, or with its deletion if None."""
        layer = LayerWriter(self._connection, "temp")
        self._pending_origins.add(path)
        with _reporting_full_disk():
            self._create_overlay()
            self._connection.execute("INSERT OR IGNORE INTO temp.shadowed VALUES (?)", (path,))
            if content is None:
                layer.remove(path)
            else:
                layer.file(path, None)
                self._index_content(layer, path, content)

    def _create_overlay(self) -> None:
        """Called on first use: creating the tables takes longer than most reads, which never need them."""
        if not self._has_overlay:
            catalog_tables.create_tables(self._connection, "temp")
            self._connection.execute("CREATE TABLE temp.shadowed (path PRIMARY KEY)")
            self._has_overlay = True

    def find_origins(self) -> None:
        """Compute the origins of the files overlaid since the last call."""

        def rows(query: str, *parameters: object) -> list[Any]:
            return self.rows(query, parameters, overlaid=True)

        if self._pending_origins:
            overlaid = {path for (path,) in self._connection.execute("SELECT path FROM temp.shadowed")}
            paths = origins.affected_paths(rows, self._pending_origins) & overlaid
            with _reporting_full_disk():
                origins.write_origins(self._connection, "temp", rows, paths)
            self._pending_origins.clear()

    def rows(
        self,
        query: str,
        parameters: Sequence[object],
        *,
        overlaid: bool,
        visibility: Visibility | None = None,
    ) -> list[Any]:
        """Run a query on the committed layer and, if `overlaid`, on the overlay.

        In the query, `{db}` stands for the layer, and `{seen}` for a condition that excludes overridden rows.
        `visibility` restricts the rows to those that an audience may see.
        """
        try:
            return self._rows(query, parameters, overlaid, visibility)
        except UnicodeEncodeError:
            # A parameter that is not valid Unicode cannot match any row.
            return []
        except sqlite3.DatabaseError as error:
            if _result_code(error) not in _CORRUPTION_CODES:
                raise
        self._rebuild_in_memory()
        return self._rows(query, parameters, overlaid, visibility)

    def _rebuild_in_memory(self) -> None:
        """Delete a corrupt file, and continue in memory with the same commit and overlay."""
        with contextlib.closing(self._connection) as damaged:
            tables = damaged.execute("SELECT name FROM temp.sqlite_master WHERE type = 'table'").fetchall()
            overlay = {name: damaged.execute(f"SELECT * FROM temp.{name}").fetchall() for (name,) in tables}
        if self._file:
            _delete_database(self._file)
        self._file = None
        self._open(self.commit)
        self._create_overlay()
        for name, rows in overlay.items():
            for row in rows:
                self._connection.execute(f"INSERT INTO temp.{name} VALUES ({', '.join('?' * len(row))})", row)

    def _rows(
        self, query: str, parameters: Sequence[object], overlaid: bool, visibility: Visibility | None = None
    ) -> list[Any]:
        query = query if visibility is None else self._filter.restrict(query, visibility)
        not_overridden = "path NOT IN temp.shadowed" if overlaid else "1"
        layers = (("main", not_overridden), ("temp", "1")) if overlaid else (("main", not_overridden),)
        return [
            row
            for layer, condition in layers
            for row in self._connection.execute(query.format(db=layer, seen=condition), parameters)
        ]


@contextlib.contextmanager
def _reporting_full_disk() -> Iterator[None]:
    """Turn a write failure into a `StoreError`. Even an in-memory catalog uses temporary files."""
    try:
        yield
    except sqlite3.OperationalError as error:
        if _result_code(error) not in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise
        raise StoreError(f"The catalog could not be written: {error}. Check for a full disk.") from error


def _has_indexed_content(path: str) -> bool:
    return (
        layout.is_transcript(path)
        or layout.holds_claims(path)
        or layout.is_rules(path)
        or path == layout.DELETIONS
    )


def discard(git: Git) -> None:
    """Delete the catalog file. The next reader rebuilds it."""
    _delete_database(local_folder(git.root) / CATALOG)


def is_text_path(path: str) -> bool:
    """Whether a path is valid Unicode with no newline. Other paths are committed but never parsed."""
    return path.isprintable() or not any(char == "\n" or "\ud800" <= char <= "\udfff" for char in path)


# The database file
#
# SQLite finds a database's write-ahead log and shared memory by file name. A new database would truncate
# those of a deleted one while its readers still have them mapped, causing wrong reads or SIGBUS. So the
# file is only created here, after both have been deleted too.


def _connect(file: Path | None) -> sqlite3.Connection:
    """Connect to `file`, creating it if missing, or to an in-memory database if None."""
    if file is None:
        return _connect_uri(":memory:")
    with _OPENING:
        while True:
            inode = _inode(file)
            if inode is None:
                _create(file)
            elif connection := _attach(file, inode):
                return connection


def _delete_database(file: Path) -> None:
    with _file_lock(file):
        _unlink(file)


def _delete_other_versions(file: Path) -> None:
    """Catalogs of other schema versions are never updated, so they would retain forgotten text."""
    for other in file.parent.glob("catalog-*.db*"):
        if not other.name.startswith(CATALOG):
            with contextlib.suppress(OSError):
                other.unlink()


def _result_code(error: sqlite3.DatabaseError) -> int:
    """SQLite's primary result code. Invalid UTF-8 in the database has none, and counts as corruption."""
    default = sqlite3.SQLITE_CORRUPT if isinstance(error, sqlite3.OperationalError) else sqlite3.SQLITE_MISUSE
    return int(getattr(error, "sqlite_errorcode", default)) & 0xFF


def _connect_uri(address: str) -> sqlite3.Connection:
    return sqlite3.connect(
        address, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )


def _attach(file: Path, inode: int) -> sqlite3.Connection | None:
    """Return None if the file was deleted or replaced while opening: the log may be another database's."""
    with contextlib.ExitStack() as cleanup:
        try:
            connection = _connect_uri(f"file:{quote(os.fsencode(file))}?mode=rw")
            cleanup.callback(connection.close)
            _enable_wal(connection)
        except sqlite3.DatabaseError:
            if _inode(file) == inode:
                raise
            return None
        if _inode(file) != inode:
            return None
        cleanup.pop_all()
        return connection


def _enable_wal(connection: sqlite3.Connection) -> None:
    """Let readers run beside a writer. Retry, because SQLite's busy timeout does not cover this pragma."""
    for remaining in reversed(range(_WAL_ATTEMPTS)):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if _result_code(error) != sqlite3.SQLITE_BUSY or not remaining:
                raise
            time.sleep(_PAUSE_SECONDS)
    # The first read opens the log.
    connection.execute("PRAGMA schema_version").fetchall()


def _inode(file: Path) -> int | None:
    try:
        return file.stat().st_ino
    except FileNotFoundError:
        return None


def _create(file: Path) -> None:
    with _file_lock(file):
        if not file.exists():
            _unlink(file)
            file.touch(0o644)


def _unlink(file: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{file}{suffix}").unlink(missing_ok=True)


@contextlib.contextmanager
def _file_lock(file: Path) -> Iterator[None]:
    """Only creation and deletion take this lock, so that ordinary reads do not import `filelock`."""
    from filelock import FileLock

    with FileLock(file.with_name("catalog.lock")):
        yield
