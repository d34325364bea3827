"""Clearing what this machine keeps beside the tree."""

import contextlib
import json
import shutil
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from brain.formats.deletions import Deletion
from brain.formats.tombstones import TombstoneFilter
from brain.importers.projects import place_of
from brain.ops import working_sets
from brain.ops.projects import barring
from brain.ops.projects.identity import Projects
from brain.progress import silent
from brain.search import state
from brain.store import capture_queue, catalog, failures, last_dream
from brain.store.capture_queue import Capture
from brain.store.git import Git
from brain.store.paths import CATALOG, local_folder
from brain.wiki.tree import Tree

# Money spent is no text, and losing the count would lift the day's budget.
_KEPT = (".gitignore", "spent.json", last_dream.FILE, state.VECTORS)


def clear(git: Git, entries: Iterable[Deletion]) -> None:
    """Call it once the commit has landed, with no `Tree` open. It can be repeated."""
    last_dream.erase_error(git.root)
    _clear_local(git)
    _clear_captures(git.root, TombstoneFilter(entries))
    working_sets.mark_stale(git.root)


def _clear_local(git: Git) -> None:
    """Files are deleted whole: a database or an index keeps old text in its free pages and its log."""
    local = local_folder(git.root)
    with FileLock(local / "search.lock"):
        # Under its own lock, since another process may be making it again.
        catalog.discard(git)
        for entry in local.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                if entry.name not in _KEPT:
                    shutil.rmtree(entry)
            elif entry.name not in _KEPT and entry.suffix != ".lock" and not entry.name.startswith(CATALOG):
                entry.unlink(missing_ok=True)
    if (local / state.VECTORS).exists():
        from brain.search.searcher import Searcher

        # Embedding everything again can take hours. A new index drops the vectors of text that has gone.
        searcher = Searcher(git.root, lambda: Tree.on_disk(git), silent, lambda warning: None)
        with contextlib.closing(searcher):
            searcher.rebuild()


def _clear_captures(root: Path, barrier: TombstoneFilter) -> None:
    for capture in capture_queue.list_all(root):
        named = barrier.phrases.found_in(str(capture.transcript), capture.folder)
        named = named or barrier.phrases.found_in(json.dumps(capture.checkout, ensure_ascii=False))
        barred = capture.folder and barring.is_forgotten(barrier, Projects(()), place_of(capture.folder))
        if named or capture_queue.is_tombstoned(barrier, capture.transcript) or barred:
            capture_queue.remove(capture)
        elif capture.kept.exists() and (not capture.is_due or _holds(capture, barrier)):
            capture_queue.release_link(capture)
    capture_queue.drop_damaged(root)
    # A failure's reason can quote the line that could not be read.
    failures.clear(root)


def _holds(capture: Capture, barrier: TombstoneFilter) -> bool:
    with capture.kept.open(encoding="utf-8", errors="replace") as lines:
        return any(map(barrier.phrases.found_in, lines))
