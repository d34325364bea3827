"""Fast, read-only access to the catalog file, without running Git or loading a parser.

Hooks and search use it first, and open a `Tree` if it raises `StaleCatalogError`.
"""

from __future__ import annotations

import contextlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from brain.formats import layout
from brain.store.paths import CATALOG, git_folder, is_blob, is_journalled, read_head

if TYPE_CHECKING:
    from brain.formats.scope import Audience, Visibility


class RowSource(Protocol):
    """Runs catalog queries: a `CatalogReader` or a `Tree`."""

    def rows(self, query: str, *parameters: object) -> list[Any]: ...


class StaleCatalogError(Exception):
    """The catalog may be out of date. Open a `Tree` instead."""


class CatalogReader:
    def __init__(self, root: Path, connection: sqlite3.Connection, commit: str) -> None:
        self._root, self._connection, self.commit = root, connection, commit

    @property
    def whole(self) -> CatalogReader:
        return self

    def for_audience(self, audience: Audience | None) -> CatalogReader:
        if audience is None:
            return self
        # Imported late: most `pre-tool` hooks end before they need an audience.
        from brain.formats.policy import Policy
        from brain.formats.scope import Visibility

        return _ScopedReader(self, Visibility(audience, Policy.parse(self.read(layout.POLICY) or b"")))

    def filtered_paths(self) -> set[str]:
        """Always empty: a reader raises `StaleCatalogError` for a file that would need filtering."""
        return set()

    def rows(self, query: str, *parameters: object) -> list[Any]:
        return self._connection.execute(query.format(db="main", seen="1"), parameters).fetchall()

    def require_unchanged(self, paths: Iterable[str]) -> None:
        """Raise `StaleCatalogError` if any of these files was edited since the commit."""
        for path in paths:
            self.whole.read(path)

    def require_no_new_page(self) -> None:
        """Raise `StaleCatalogError` if a page was created since the commit."""
        query = "SELECT path FROM files WHERE path GLOB 'knowledge/*'"
        known = {path for (path,) in self.whole.rows(query)}
        for folder, _, names in os.walk(self._root / "knowledge"):
            parent = Path(folder).relative_to(self._root).as_posix()
            for path in (f"{parent}/{name}" for name in names):
                if path not in known and layout.is_page(path) and "/." not in path:
                    raise StaleCatalogError(path)

    def require_evidence(self, claim_ids: Iterable[str]) -> None:
        """Raise `StaleCatalogError` if a transcript that these claims cite was deleted from disk."""
        query = (
            "SELECT DISTINCT transcript FROM claims CROSS JOIN cites USING (path, id)"
            " CROSS JOIN files ON files.path = transcript WHERE claims.id = ?"
        )
        for path in {path for claim_id in claim_ids for (path,) in self.rows(query, claim_id)}:
            if not (self._root / os.fsdecode(path.encode())).exists():
                raise StaleCatalogError(path)

    def read(self, path: str) -> bytes | None:
        """Read a file from disk. Raises `StaleCatalogError` if it differs from the committed version."""
        blobs = [blob for (blob,) in self.rows("SELECT blob FROM files WHERE path = ?", path)]
        file = self._root / os.fsdecode(path.encode())
        if not blobs:
            if file.exists():
                raise StaleCatalogError(path)
            return None
        data = file.read_bytes()
        if not is_blob(data, blobs[0]):
            raise StaleCatalogError(path)
        return data


class _ScopedReader(CatalogReader):
    """A reader restricted to what one audience may see."""

    def __init__(self, whole: CatalogReader, visibility: Visibility) -> None:
        from brain.store.scope_filter import QueryFilter

        super().__init__(whole._root, whole._connection, whole.commit)
        self._whole, self._visibility, self._filter = whole, visibility, QueryFilter(whole._connection)

    @property
    def whole(self) -> CatalogReader:
        return self._whole

    def rows(self, query: str, *parameters: object) -> list[Any]:
        return super().rows(self._filter.restrict(query, self._visibility), *parameters)

    def read(self, path: str) -> bytes | None:
        """Raises `StaleCatalogError` if lines may have to be hidden, because that needs a parser."""
        if not self.rows("SELECT 1 FROM {db}.files WHERE path = ?", path):
            return None
        if not (layout.is_transcript(path) or self._hides_nothing):
            raise StaleCatalogError(path)
        return self._whole.read(path)

    @cached_property
    def _hides_nothing(self) -> bool:
        labels = self._whole.rows("SELECT DISTINCT origin FROM file_origins")
        return all(self._visibility[label] for (label,) in labels)


@contextlib.contextmanager
def open_catalog(root: Path, audience: Audience | None = None) -> Iterator[CatalogReader]:
    """Open the catalog if it is at HEAD, or raise `StaleCatalogError`. Writes nothing and takes no lock."""
    folder = git_folder(root)
    address = f"{(root / layout.LOCAL / CATALOG).as_uri()}?mode=rw"
    try:
        with contextlib.closing(
            sqlite3.connect(address, timeout=0.1, isolation_level=None, uri=True)
        ) as connection:
            connection.execute("BEGIN")
            heads = connection.execute("SELECT head FROM state").fetchall()
            if is_journalled(folder) or heads != [(read_head(folder),)]:
                raise StaleCatalogError("HEAD")
            yield CatalogReader(root, connection, heads[0][0]).for_audience(audience)
    except (sqlite3.Error, OSError, UnicodeError) as error:
        raise StaleCatalogError(str(error)) from error
