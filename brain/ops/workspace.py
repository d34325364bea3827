"""The `Workspace` that every operation takes: it opens a memory's repository, files, facts and search index.

Each of those is imported on first use, because a plain search needs only the index.
"""

from __future__ import annotations

import contextlib
import copy
import os
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Self

from brain.disk import absolute
from brain.errors import BrainError, NotFoundError, StoreError, explain_os_error
from brain.formats.policy import Policy
from brain.ops import access
from brain.progress import Progress, silent

if TYPE_CHECKING:
    from datetime import date
    from pathlib import Path

    from brain.formats.scope import Audience, Visibility
    from brain.ops.world_loader import WorldCache
    from brain.search.searcher import Searcher
    from brain.store.git import Git
    from brain.truth.world import World
    from brain.wiki.tree import Tree

Warn = Callable[[str], None]


class Workspace:
    """An open memory, and who is using it. Between calls only the search index stays open."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        progress: Progress | None = None,
        warn: Warn | None = None,
        audience: Audience | None = None,
        refresh_copies: Callable[[Path, Progress], None] | None = None,
    ) -> None:
        """`refresh_copies` rewrites the working sets and exports, after a write has marked them stale."""
        self._refresh_copies = refresh_copies
        self.root = absolute(path)
        self.progress = progress or silent
        self.warn: Warn = warn or warnings.warn
        self.audience = audience
        """If set, the tree, the facts and search show only what this audience may see."""
        self.agent: str | None = None
        """The name of the model that is calling through a tool, if one is."""
        self.now: date | None = None
        """When questions are asked, if not now. Evaluations set it to replay a past question."""
        self.attended = False
        """Whether a person is at a terminal, so that Git may ask for credentials."""
        self.world_cache: WorldCache | None = None
        """Servers set it, so that each question reuses what the last one derived."""
        self._searcher: Searcher | None = None
        self._known_commit: str | None = None
        """HEAD as Git last verified it, which saves the next call a Git process."""
        self._original = self
        """Copies share the original's searcher and known commit."""
        self.require_memory()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._original._searcher:
            self._original._searcher.close()

    def with_audience(self, audience: Audience | None) -> Self:
        other = copy.copy(self)
        other.audience = audience
        return other

    def with_all_projects(self) -> Self:
        """A copy that also sees other projects, except the private ones."""
        return self.with_audience(self.audience and self.audience._replace(all_projects=True))

    def with_caller(self, agent: str | None, warn: Warn) -> Self:
        """A copy for one caller, who receives the warnings. `agent` names a model that calls a tool."""
        other = copy.copy(self)
        other.agent, other.warn = agent, warn
        return other

    def policy(self) -> Policy:
        # The name is repeated here because importing `layout` would slow a plain search.
        return Policy.parse((self.root / "brain.toml").read_bytes())

    def visibility(self) -> Visibility | None:
        if self.audience is None:
            return None
        from brain.formats.scope import Visibility

        return Visibility(self.audience, self.policy())

    def require_whole(self, command: str) -> None:
        """Raise if a private project is hidden from the audience."""
        if self.audience:
            access.require_whole(self.audience, self.policy(), command)

    def require_owner_if_private(self, command: str) -> None:
        """Raise for any agent, if the memory has a private project."""
        if self.audience:
            access.require_owner_if_private(self.audience, self.policy(), command)

    def require_memory(self) -> None:
        """Raise unless the folder is a memory, in a format that this version of Brain reads."""
        policy_file, repository = self.root / "brain.toml", self.root / ".git"
        # Opening Git finishes an interrupted write, which may be the one that creates the memory.
        if repository.exists() and not policy_file.is_file():
            with self._repository():
                pass
        if not policy_file.is_file():
            raise NotFoundError(f"There is no memory at {self.root}. Make one with `brain init`.")
        if not repository.exists():
            raise NotFoundError(
                f"{self.root} has lost its .git folder. Restore it, or run `git init` and commit there."
            )
        self.policy()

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
        """The repository, after finishing any interrupted write."""
        from brain.store.git import Git
        from brain.store.transaction import recover

        try:
            with Git(self.root) as git:
                git.known_commit = self._original._known_commit
                recover(git)
                yield git
                self._original._known_commit = git.known_commit
        except OSError as error:
            raise StoreError(explain_os_error(error, self.root)) from error

    @contextlib.contextmanager
    def tree(self) -> Iterator[Tree]:
        """The part of `whole_tree` that the audience may see."""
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
        """The facts that held at the time `as_of`, as the memory knew them at a time or commit."""
        from brain.ops.world_loader import world_at

        if self.world_cache and known_at is None:
            with self.tree() as tree, self.world_cache.world(tree, as_of) as world:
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

        original = self._original
        if original._searcher is None:
            original._searcher = Searcher(
                original.root, original.whole_tree, original.progress, original.warn
            )
        return original._searcher
