"""Builds the `World` of facts for two times: when they held (`as_of`), and when they were known."""

import contextlib
import hashlib
import threading
from collections.abc import Iterator

from brain.errors import FormatError
from brain.formats import layout
from brain.formats.scope import Audience
from brain.formats.times import start_of
from brain.ops import arguments
from brain.ops.snapshot import snapshot
from brain.progress import Progress
from brain.store import history
from brain.store.catalog import is_text_path
from brain.store.git import Git
from brain.truth.world import World
from brain.wiki.scoped import scoped_to
from brain.wiki.tree import Tree


@contextlib.contextmanager
def world_at(
    git: Git, as_of: str | None, known_at: str | None, audience: Audience | None, progress: Progress
) -> Iterator[World]:
    from brain.ops.erasure.scrubbed_history import ScrubbedHistory

    moment = arguments.moment(as_of)
    if known_at is None:
        with snapshot(git, progress) as tree:
            yield World(scoped_to(tree, audience), moment)
        return
    with Tree.at_head(git, progress) as tree:
        commit, then = _commit_at(tree, known_at)
        # The old wording of a claim must not count as a hand edit of its current wording.
        tree.reworded = {}
        past, files = ScrubbedHistory(git), dict[str, bytes | None]()
        for delta in history.deltas(git, commit, tree.commit):
            if is_text_path(delta.path) and (layout.holds_claims(delta.path) or layout.is_rules(delta.path)):
                # A file that `forget` renamed is listed under both names, but has contents under only one.
                path = past.tombstones.scrub_path(delta.path)
                files[path] = past.file(commit, delta.path, delta.old) or files.get(path)
        for path, data in files.items():
            tree.write(path, data)
        yield World(scoped_to(tree, audience), then if moment is None else moment)


class WorldCache:
    """Keeps the last world, so that the next question reuses its derived facts if no file has changed."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._key: object = None
        self._world: World | None = None

    @contextlib.contextmanager
    def world(self, tree: Tree, as_of: str | None) -> Iterator[World]:
        moment = arguments.moment(as_of)
        edits = {path: data and hashlib.sha256(data).digest() for path, data in tree.whole.change.items()}
        key = (tree.commit, tree.audience, edits)
        with self._lock:
            world = World(tree, moment)
            world.reuse_caches(self._world if self._key == key else None)
            self._key, self._world = key, world
            yield world


def _commit_at(tree: Tree, when: str) -> tuple[str | None, float]:
    """The commit named, or the last one by that time, and the moment to evaluate it at."""
    try:
        moment = start_of(when).timestamp()
    except FormatError:
        commit = history.find_commit(tree.git, when)
        # Git stores whole seconds, and the commit's claims may be dated later within that second.
        return commit.id, commit.time.timestamp() + 1
    commits = history.commits(tree.git, tree.commit, "--", first_parent=True)
    earlier = (entry for entry in commits if entry.time.timestamp() <= moment)
    return next((entry.id for entry in earlier), None), moment
