"""A SQLite cache of what one commit holds, so that no command has to read the whole tree.

It is a function of the commit alone, and follows HEAD by the difference between two commits. Whatever
is not committed goes into a temporary layer of the same tables, private to one connection.
"""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from brain.errors import StoreError
from brain.formats import layout
from brain.formats.document import Document
from brain.formats.scope import Visibility
from brain.formats.session import Session
from brain.progress import Progress, track
from brain.store import catalog_file, history, last_good, origins, records
from brain.store.catalog_file import code_of
from brain.store.git import Git
from brain.store.guesses import Guesses
from brain.store.places import CATALOG, local_folder
from brain.store.records import Records
from brain.store.scoped import Narrower

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Catalog:
    """A consistent reading of the catalog at the HEAD of the moment when it was opened."""

    def __init__(self, git: Git, progress: Progress, *, stored: bool = True) -> None:
        """Unless `stored`, it is built in memory from Git alone, and the file is neither read nor changed."""
        self.git = git
        self.commit = ""
        self._progress = progress
        self._file: Path | None = None
        self._guesses: dict[str, Guesses] = {}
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
            catalog_file.delete(self._file)
            self._open()

    def _open(self, commit: str | None = None) -> None:
        self._connection = connection = catalog_file.connect(self._file)
        self._narrower = Narrower(connection)
        try:
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("CREATE TABLE IF NOT EXISTS state (head)")
            if self._held() != (commit or self._head()):
                self._follow(commit)
            records.create_tables(connection, "temp")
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
        layer, changed = Records(connection, "main"), []
        for delta in track(history.deltas(self.git, held, self.commit), "Cataloguing", self._progress):
            if not is_nameable(delta.path):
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

        origins.record(connection, "main", rows, origins.affected(rows, changed) if held else changed)
        connection.execute("DELETE FROM state")
        connection.execute("INSERT INTO state VALUES (?)", (self.commit,))
        connection.execute("COMMIT")

    def _empty(self) -> None:
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'state'"
        for (table,) in self._connection.execute(query).fetchall():
            self._connection.execute(f"DROP TABLE main.{table}")
        records.create_tables(self._connection, "main")
        if self._file:
            catalog_file.delete_other_versions(self._file)

    def _describe(self, layer: Records, path: str, content: bytes | Document) -> None:
        if isinstance(content, Document) or layout.holds_claims(path):
            document = content if isinstance(content, Document) else Document(path, content)
            guesses = self._guesses.setdefault(self.commit, Guesses(self.git, self.commit, self.session_in))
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
        layer = Records(self._connection, "temp")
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
            paths = origins.affected(rows, self._without_origins) & overlaid
            with _needing_room():
                origins.record(self._connection, "temp", rows, paths)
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
            catalog_file.delete(self._file)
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
    catalog_file.delete(local_folder(git.root) / CATALOG)


def is_nameable(path: str) -> bool:
    """Whether a path is text. Any other is committed and kept, but never read as a page."""
    return path.isprintable() or not any(char == "\n" or "\ud800" <= char <= "\udfff" for char in path)
