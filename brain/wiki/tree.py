"""`Tree`: the files of one commit, with a pending change applied on top.

A write, a stage and a person's uncommitted edits are all pending changes, so the gate, the engines and every
read use this one class.
"""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

from brain.formats import deletions, layout, transcript
from brain.formats.claim import Claim
from brain.formats.deletions import Deletion
from brain.formats.document import Document
from brain.formats.policy import Policy
from brain.formats.scope import Audience, Visibility
from brain.formats.session import Session
from brain.formats.tombstones import TombstoneFilter
from brain.progress import Progress, silent
from brain.store import worktree
from brain.store.catalog import Catalog, is_text_path
from brain.store.git import Git
from brain.store.paths import is_blob
from brain.store.transaction import Change

_SESSION_CACHE_SIZE = 64
_CACHED_PROPERTIES = {layout.POLICY: ("policy",), layout.DELETIONS: ("deletions", "tombstones")}


class Tree:
    audience: Audience | None = None
    """Set only on a `ScopedTree`."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.git = catalog.git
        self.reworded: dict[str, Claim] | None = None
        """Cache for `claims.reworded`. Set it to `{}` when the change is not a person's edit."""
        self.passed: dict[str, object] = {}
        """The write policy under which a transcript passed the gate, until it or the deletion log changes."""
        self._change = Change(str(self.git.directory))
        self._documents: dict[str, Document] = {}
        self._unsaved: set[str] = set()
        self._uncatalogued: set[str] = set()
        self._overlaid = False
        self._sessions: OrderedDict[str, Session | None] = OrderedDict()

    @classmethod
    def at_head(cls, git: Git, progress: Progress = silent) -> Self:
        return cls(Catalog(git, progress))

    @classmethod
    def on_disk(cls, git: Git, progress: Progress = silent) -> Self:
        """Open the last commit with the working tree's uncommitted edits applied."""
        tree = cls.at_head(git, progress)
        for path in filter(is_text_path, worktree.find_edits(git).managed):
            if path.endswith((".md", ".dl", ".toml")):
                tree.write(path, worktree.read(git.root, path))
        return tree

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._change.close()
        self.catalog.close()

    @property
    def commit(self) -> str:
        return self.catalog.commit

    @cached_property
    def base(self) -> "Tree":
        """The same commit without the change."""
        return Tree(self.catalog)

    # Overridden by `ScopedTree`

    @property
    def whole(self) -> "Tree":
        return self

    def shows(self, path: str) -> bool:
        """Whether any part of the file would be visible. This does not check that the file exists."""
        return True

    def filtered_paths(self) -> set[str]:
        """Return the visible files whose content may be filtered, and so differ from what Git has."""
        return set()

    def without_hidden_parts(self, claim: Claim) -> Claim:
        """Return the claim without its citations of hidden sessions, or the name of a hidden project."""
        return claim

    # Files

    @property
    def change(self) -> Mapping[str, bytes | None]:
        """The files that differ from the commit. None marks a deleted file."""
        for path in sorted(self._unsaved):
            self._store(path, self._documents[path].to_bytes())
        self._unsaved.clear()
        return self._change

    def read(self, path: str) -> bytes | None:
        if path in self._unsaved:
            return self._documents[path].to_bytes()
        return self._change[path] if path in self._change else self._committed(path)

    def _committed(self, path: str) -> bytes | None:
        blobs = self.catalog.rows("SELECT blob FROM {db}.files WHERE path = ?", (path,), overlaid=False)
        if blobs and layout.is_transcript(path):
            return self.catalog.read_transcript(path, blobs[0][0])
        return self.git.blob(blobs[0][0]) if blobs else None

    def write(self, path: str, data: bytes | None) -> None:
        self._documents.pop(path, None)
        self._sessions.pop(path, None)
        self._unsaved.discard(path)
        self.passed.pop(path, None)
        if path == layout.DELETIONS:
            self.passed.clear()
        self._store(path, data)
        self._uncatalogued.add(path)
        for name in _CACHED_PROPERTIES.get(path, ()):
            self.__dict__.pop(name, None)

    def _store(self, path: str, data: bytes | None) -> None:
        if data != self._committed(path):
            self._change[path] = data
        elif path in self._change:
            del self._change[path]

    def document(self, path: str) -> Document | None:
        """Return a cached document to edit. Call `save` afterwards."""
        if path not in self._documents and (document := self.parsed(path)):
            self._documents[path] = document
        return self._documents.get(path)

    def save(self, document: Document) -> None:
        self._documents[document.path] = document
        self._unsaved.add(document.path)
        self._uncatalogued.add(document.path)

    def parsed(self, path: str) -> Document | None:
        """Parse the file's current bytes, ignoring any cached document, so line numbers are accurate."""
        data = self.read(path)
        return None if data is None else Document(path, data)

    def session(self, path: str) -> Session | None:
        if path not in self._sessions:
            data = self.read(path) if layout.is_transcript(path) else None
            self._sessions[path] = None if data is None else self.catalog.session_in(path, data)
            if len(self._sessions) > _SESSION_CACHE_SIZE:
                self._sessions.popitem(last=False)
        self._sessions.move_to_end(path)
        return self._sessions[path]

    def lazy_session(self, path: str) -> Session | None:
        """Like `session`, but parse turns only on access. Faster when few turns are read."""
        query = (
            "SELECT blob, header, turns FROM {db}.sessions JOIN {db}.files USING (path)"
            " WHERE path = ? AND header IS NOT NULL"
        )
        if path in self._change or not (rows := self.catalog.rows(query, (path,), overlaid=False)):
            return self.session(path)
        blob, header, turns = rows[0]
        return transcript.parse_lazily(worktree.read_blob(self.git, path, blob), header, turns)

    def lazy_transcript(self, path: str) -> tuple[bytes, transcript.Transcript]:
        """Read a transcript that is about to grow. Neither version's earlier turns are parsed until used."""
        query = "SELECT turns FROM {db}.sessions WHERE path = ? AND header IS NOT NULL"
        data = self.read(path) or b""
        if path not in self._change and (rows := self.catalog.rows(query, (path,), overlaid=False)):
            self.catalog.transcript.remember(data, transcript.Transcript.lazy(data, rows[0][0]))
        return data, self.catalog.transcript(data)

    @cached_property
    def policy(self) -> Policy:
        return Policy.parse(self.read(layout.POLICY) or b"")

    @cached_property
    def deletions(self) -> list[Deletion]:
        return deletions.parse(self.read(layout.DELETIONS))

    @cached_property
    def tombstones(self) -> TombstoneFilter:
        return TombstoneFilter(self.deletions)

    # The catalog

    def rows(self, query: str, *parameters: object) -> list[Any]:
        """Run a catalog query. Write tables as `{db}.name`, and start the condition with `WHERE {seen}`.

        `{db}` becomes the committed or the pending layer, and `{seen}` skips rows that the change replaces.
        Committed and pending rows are concatenated, so the caller must sort or total them.
        """
        self._update_catalog()
        return self.catalog.rows(query, parameters, overlaid=self._overlaid)

    def rows_for(self, visibility: Visibility | None, query: str, parameters: Sequence[object]) -> list[Any]:
        """Like `rows`, for a query that needs origins. Returns only what `visibility` allows, if given."""
        self._update_catalog()
        self.catalog.find_origins()
        return self.catalog.rows(query, parameters, overlaid=self._overlaid, visibility=visibility)

    def origin_rows(self, query: str, *parameters: object) -> list[Any]:
        return self.whole.rows_for(None, query, parameters)

    def origins(self, path: str) -> dict[str, str]:
        """Map each line key of a file to the label of its origin."""
        return dict(self.origin_rows("SELECT id, origin FROM {db}.origins WHERE {seen} AND path = ?", path))

    def _update_catalog(self) -> None:
        while self._uncatalogued:
            path = self._uncatalogued.pop()
            self.catalog.overlay(path, self._documents.get(path) or self.read(path))
            self._overlaid = True

    def hand_over(self) -> None:
        """Bring the stored catalog up to HEAD, with the rows made for this change. The tree is then spent."""

        def is_overlaid(path: str, blob: str) -> bool:
            data = None if path in self._uncatalogued else self._change.get(path)
            return data is not None and is_blob(data, blob)

        self.catalog.advance(is_overlaid)

    def paths(self, prefix: str = "") -> list[str]:
        query = "SELECT path FROM {db}.files WHERE {seen} AND path >= ? AND path < ?"
        return sorted(path for (path,) in self.rows(query, prefix, prefix + "\U0010ffff"))

    def case_collisions(self, path: str) -> list[str]:
        """Return the paths that equal this one when case and Unicode normalization are ignored."""
        query = "SELECT path FROM {db}.files WHERE {seen} AND folded = ?"
        return [other for (other,) in self.rows(query, layout.name_key(path))]
