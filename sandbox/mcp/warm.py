"""A memory for one call, which reasons from what earlier calls worked out."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from brain.memory import Memory
from brain.ops.reasoning.keeping import Kept
from brain.ops.reasoning.past import kept_world
from brain.store.git import Git
from brain.truth.world import World
from brain.wiki.tree import Tree


class WarmMemory(Memory):
    def __init__(self, path: Path, kept: Kept, warn: Callable[[str], None]) -> None:
        super().__init__(path, warn=warn)
        self._kept = kept

    def git(self) -> contextlib.AbstractContextManager[Git]:
        return self._git()

    def tree(self) -> contextlib.AbstractContextManager[Tree]:
        return self._tree()

    def world(self) -> contextlib.AbstractContextManager[World]:
        return self._world()

    @contextlib.contextmanager
    def _world(self, as_of: str | None = None, known_at: str | None = None) -> Iterator[World]:
        if known_at is not None:
            with super()._world(as_of, known_at) as world:
                yield world
        else:
            with self._tree() as tree, kept_world(self._kept, tree, as_of) as world:
                yield world
