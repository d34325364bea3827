"""What operations work on: a memory's repository, its files, its facts and its search index.

Each is imported when it is first opened, since a plain search needs only the last.
"""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from brain.errors import BrainError, NotFoundError, StoreError, explain_os_error
from brain.formats.policy import Policy
from brain.ops import access
from brain.progress import Progress

if TYPE_CHECKING:
    from brain.formats.scope import Audience, Visibility
    from brain.ops.reasoning.keeping import Kept
    from brain.search.searcher import Searcher
    from brain.store.git import Git
    from brain.truth.world import World
    from brain.wiki.tree import Tree


class Workspace:
    """Between calls it holds nothing open but the search index."""

    def __init__(
        self,
        root: Path,
        progress: Progress,
        warn: Callable[[str], None],
        refresh_copies: Callable[[Path, Progress], None] | None = None,
    ) -> None:
        """`refresh_copies` rewrites the working sets and exports, after a write has marked them stale."""
        self._refresh_copies = refresh_copies
        self.root = root
        self.progress = progress
        self.warn = warn
        self.attended = False
        """Set it where a person is at a terminal, and Git may ask them for credentials."""
        self.kept: Kept | None = None
        """Set it in a server, so that each question starts from what the last one worked out."""
        self.audience: Audience | None = None
        """With one, the tree, the facts and search give only what it may see."""
        self._searcher: Searcher | None = None
        self._first = self
        """The handles that own the searcher."""

    def seen_by(self, audience: Audience | None) -> Workspace:
        other = copy.copy(self)
        other.audience = audience
        return other

    def policy(self) -> Policy:
        return Policy.parse((self.root / "brain.toml").read_bytes())

    def visibility(self) -> Visibility | None:
        if self.audience is None:
            return None
        from brain.formats.scope import Visibility

        return Visibility(self.audience, self.policy())

    def require_whole(self, command: str) -> None:
        if self.audience:
            access.require_whole(self.audience, self.policy(), command)

    def require_owner_if_private(self, command: str) -> None:
        if self.audience:
            access.require_owner_if_private(self.audience, self.policy(), command)

    def require_memory(self) -> None:
        """Raises unless the folder is a memory, in a format that this Brain reads."""
        # Spelt out, since importing `layout` would slow a plain search.
        policy, repository = self.root / "brain.toml", self.root / ".git"
        # Opening Git finishes a write that was cut short, which may be the one that made the memory.
        if repository.exists() and not policy.is_file():
            with self._repository():
                pass
        if not policy.is_file():
            raise NotFoundError(f"There is no memory at {self.root}. Make one with `brain init`.")
        if not repository.exists():
            raise NotFoundError(
                f"{self.root} has lost its .git folder. Restore it, or run `git init` and commit there."
            )
        Policy.parse(policy.read_bytes())

    def close(self) -> None:
        if self._first._searcher:
            self._first._searcher.close()

    @contextlib.contextmanager
    def git(self) -> Iterator[Git]:
        """The repository, for an operation that may write. Stale copies are refreshed afterwards."""
        from brain.store.paths import stale_copies_marker

        before = stale_copies_marker(self.root)
        try:
            with self._repository() as git:
                yield git
        finally:
            if self._refresh_copies and (marker := stale_copies_marker(self.root)):
                try:
                    self._refresh_copies(self.root, self.progress)
                except BrainError as error:
                    # Only the operation that made the copies stale fails with them.
                    if marker != before:
                        raise
                    self.warn(str(error))

    @contextlib.contextmanager
    def _repository(self) -> Iterator[Git]:
        """The repository, once any write that was cut short is finished."""
        from brain.store.git import Git
        from brain.store.transaction import recover

        try:
            with Git(self.root) as git:
                recover(git)
                yield git
        except OSError as error:
            raise StoreError(explain_os_error(error, self.root)) from error

    @contextlib.contextmanager
    def tree(self) -> Iterator[Tree]:
        """What the audience is given of `whole_tree`."""
        from brain.wiki.scoped import scoped_to

        with self.whole_tree() as tree:
            yield scoped_to(tree, self.audience)

    @contextlib.contextmanager
    def whole_tree(self) -> Iterator[Tree]:
        """The files as they are now, with a person's uncommitted edits."""
        from brain.ops.snapshot import snapshot

        with self._repository() as git, snapshot(git, self.progress) as tree:
            yield tree

    @contextlib.contextmanager
    def world(self, as_of: str | None = None, known_at: str | None = None) -> Iterator[World]:
        """The facts that held `as_of` a time, as the memory believed them at a time or commit."""
        from brain.ops.reasoning.past import kept_world, world_at

        if self.kept and known_at is None:
            with self.tree() as tree, kept_world(self.kept, tree, as_of) as world:
                yield world
        else:
            with (
                self._repository() as git,
                world_at(git, as_of, known_at, self.audience, self.progress) as world,
            ):
                yield world

    @property
    def searcher(self) -> Searcher:
        from brain.search.searcher import Searcher

        first = self._first
        if first._searcher is None:
            first._searcher = Searcher(first.root, first.whole_tree, first.progress, first.warn)
        return first._searcher
