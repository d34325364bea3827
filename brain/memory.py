"""The Python interface. Each method imports its operation when called, to keep start-up short."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from brain import results
from brain.errors import NotFoundError, StoreError, UsageError
from brain.formats.policy import Policy
from brain.progress import Progress, silent
from brain.settings import absolute
from brain.store.git import Git

if TYPE_CHECKING:
    from brain.wiki.tree import Tree

_PathLike = str | os.PathLike[str]
_MODES = ("auto", "lexical", "hybrid")


class Memory:
    """One memory. Reads see the files as they are now; each write is one checked commit."""

    def __init__(self, path: _PathLike, *, progress: Progress | None = None) -> None:
        """As `open`."""
        from brain.store.transaction import recover

        self._root = absolute(path)
        self._progress = progress or silent
        if (self._root / ".git").exists():
            with Git(self._root) as git:
                recover(git)
        if not (self._root / "brain.toml").is_file():
            raise NotFoundError(f"There is no memory at {self._root}. Make one with `brain init`.")
        if not (self._root / ".git").exists():
            raise NotFoundError(
                f"{self._root} has lost its .git folder. Restore it, or run `git init` and commit there."
            )
        Policy.parse((self._root / "brain.toml").read_bytes())

    @classmethod
    def open(cls, path: _PathLike, *, progress: Progress | None = None) -> Self:
        """Open a memory. Long work calls `progress(task, done, total)`; `total` may be None."""
        return cls(path, progress=progress)

    @classmethod
    def create(cls, path: _PathLike, *, owner: str | None = None, progress: Progress | None = None) -> Self:
        """Make a memory in a new or empty folder."""
        from brain.ops.creating import create

        create(absolute(path), owner)
        return cls(path, progress=progress)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Release what the memory holds open. No child process outlives a call, even without this."""

    @property
    def path(self) -> Path:
        return self._root

    @contextlib.contextmanager
    def _git(self) -> Iterator[Git]:
        from brain.store.transaction import recover

        try:
            with Git(self._root) as git:
                recover(git)
                yield git
        except OSError as error:
            raise StoreError(f"{error.filename or self._root}: {error.strerror or error}.") from error

    @contextlib.contextmanager
    def _tree(self) -> Iterator["Tree"]:
        from brain.ops.reading import snapshot

        with self._git() as git, snapshot(git, self._progress) as tree:
            yield tree

    def _upper(self, operation: str, **arguments: object) -> Any:
        """Call an operation that a package above this one provides."""
        from importlib.metadata import entry_points

        with self._git() as git:
            return entry_points(group="brain.operations")[operation].load()(
                git, progress=self._progress, **arguments
            )

    # Writing

    def import_paths(self, paths: Iterable[_PathLike], *, tool_chars: int = 2000) -> results.ImportResult:
        """Import files and folders. Each tool call and result keeps `tool_chars` characters; 0 keeps all."""
        from brain.ops.importing import import_paths

        given = [paths] if isinstance(paths, str | os.PathLike) else paths
        with self._git() as git:
            return import_paths(git, [Path(path) for path in given], tool_chars, self._progress)

    def dream(
        self,
        *,
        engine: str = "offline",
        dry_run: bool = False,
        redo: bool = False,
        retry: bool = False,
        model: str | None = None,
    ) -> results.DreamResult:
        """Turn the waiting sessions into summaries, notes and pages.

        An engine other than `offline` takes its model and budget from the user's settings. If it has to stop,
        the result's `stopped` says why.
        """
        result: results.DreamResult = self._upper(
            "dream", engine=engine, dry_run=dry_run, redo=redo, retry=retry, model=model
        )
        return result

    def remember(
        self, text: str, *, subject: str | None = None, facts: Sequence[str] = (), since: str | None = None
    ) -> results.Remembered:
        """Add a claim in the owner's words, to the subject's page or else to a note."""
        from brain.ops.remembering import remember

        with self._git() as git:
            return remember(
                git, text, subject, [facts] if isinstance(facts, str) else facts, since, self._progress
            )

    def alias(self, page: str, *names: str, remove: bool = False) -> results.PageChanged:
        """Give a page further names, or take them away. A page goes by any of its names, or its path."""
        from brain.ops.fusing import alias

        with self._git() as git:
            return alias(git, page, names, remove, self._progress)

    def rename(self, page: str, title: str) -> results.PageChanged:
        """Change a page's title and file name. Links follow, and the old names become aliases."""
        from brain.ops.fusing import rename

        with self._git() as git:
            return rename(git, page, title, self._progress)

    def merge(self, page: str, into: str) -> results.PageChanged:
        """Move all of a page into another. Links follow, and its names become aliases."""
        from brain.ops.fusing import merge

        with self._git() as git:
            return merge(git, page, into, self._progress)

    def undo(self, commit: str | None = None) -> results.Undone:
        """Take back a write in a new commit; by default the newest that has not been undone."""
        from brain.ops.reviewing import undo

        with self._git() as git:
            return undo(git, commit, self._progress)

    def set_policy(self, key: str, value: str | float | bool) -> str | None:
        """Set a key of brain.toml. Gives the commit, or None if it had that value."""
        from brain.ops.configuring import set_policy

        with self._git() as git:
            return set_policy(git, key, value, self._progress)

    # Reading

    def status(self) -> results.Status:
        from brain.ops.reading import status

        with self._tree() as tree:
            return status(tree)

    def claims(self, *, all: bool = False) -> list[results.ClaimInfo]:
        """The current claims; with `all`, the closed ones too."""
        from brain.ops.reading import list_claims

        with self._tree() as tree:
            return list_claims(tree, include_closed=all)

    def lint(self) -> results.Report:
        """Check every file, uncommitted edits included. Changes nothing."""
        from brain.gate.lint import lint

        with self._tree() as tree:
            return lint(tree, self._progress)

    def search(
        self,
        query: str,
        *,
        limit: int = 10,
        area: str | None = None,
        mode: str = "auto",
        per_session: bool = False,
    ) -> list[results.Hit]:
        """The best turns and claims. `area` is `knowledge`, `notes` or `sessions`.

        `mode` is `auto`, `lexical` or `hybrid`. Without embeddings, each of them searches by keywords.
        """
        from brain.search.index import search

        if mode not in _MODES:
            raise UsageError(f"There is no mode {mode!r}. Choose from {', '.join(_MODES)}.")
        with self._tree() as tree:
            return search(tree, query, _positive("limit", limit), area, per_session, self._progress)

    def reindex(self) -> results.Reindexed:
        """Build the catalog and the search index again from the files. Commits nothing."""
        from brain.search.index import rebuild
        from brain.store.catalog import discard

        with self._git() as git:
            discard(git)
        with self._tree() as tree:
            return results.Reindexed(passages=rebuild(tree, self._progress))

    def context(self, *, budget: int = 2000) -> results.Context:
        """The compact index, in at most `budget` tokens of four bytes."""
        from brain.ops.compact_index import compact_index

        with self._tree() as tree:
            return compact_index(tree, budget)

    def log(self, *, limit: int = 20, path: str | None = None) -> list[results.LogEntry]:
        """Commits, newest first; with `path`, those that changed that file or folder of the tree."""
        from brain.ops.reviewing import log

        with self._git() as git:
            return log(git, _positive("limit", limit), path)

    def diff(self, commit: str = "HEAD") -> results.Diff:
        """What a commit changed."""
        from brain.ops.reviewing import diff

        with self._git() as git:
            return diff(git, commit)


def _positive(name: str, value: int) -> int:
    if value < 1:
        raise UsageError(f"{name} must be at least 1, not {value}.")
    return min(value, 1 << 30)
