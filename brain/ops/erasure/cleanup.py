"""The clean-up after a `forget` commit: uncommitted files, caches, the hook queue and the purge.

A file in `.git` marks the clean-up as pending. It is written before the commit and removed after the last
step, and every step is safe to repeat.
"""

import contextlib
import json
import shutil
from pathlib import Path

from filelock import FileLock, Timeout

from brain.disk import write_atomically
from brain.errors import BrainError, StoreError
from brain.formats.tombstones import TombstoneFilter
from brain.importers.checkouts import place_of
from brain.ops import copy_registry
from brain.ops.erasure import file_scrubbing, purging
from brain.ops.erasure.scrubbed_history import tombstones_at
from brain.ops.projects import project_tombstones
from brain.ops.projects.identity import Projects
from brain.progress import Progress, silent
from brain.search import state
from brain.store import capture_queue, catalog, failures, last_dream
from brain.store.capture_queue import Capture
from brain.store.git import Git
from brain.store.paths import CATALOG, PENDING_FILE, PUBLICATIONS, local_folder
from brain.store.transaction import transaction
from brain.wiki.tree import Tree

_AFTER_DREAM = "after-dream"
# The record of spending holds no text, and deleting it would reset the day's budget.
# That of publications holds only hashes, and without it a page that was dropped would never be withdrawn.
_PRESERVED_FILES = (".gitignore", "spent.json", PUBLICATIONS, last_dream.FILE, state.VECTORS)


def mark_pending(git: Git, purge: str | None) -> None:
    """Hold the writer's lock. `purge` is the id of the purge that the coming commit will record."""
    _write_pending(
        git, [*(task for task in pending_tasks(git) if task != _AFTER_DREAM), *filter(None, [purge])]
    )


def _write_pending(git: Git, tasks: list[str]) -> None:
    file = git.directory / PENDING_FILE
    write_atomically(file, " ".join(tasks).encode(), scratch=file.with_suffix(".tmp"))


def pending_tasks(git: Git) -> list[str]:
    """The ids of the pending purges, and `_AFTER_DREAM` if the caches must be cleared again."""
    try:
        return (git.directory / PENDING_FILE).read_text(encoding="ascii", errors="replace").split()
    except FileNotFoundError:
        return []


def finish(git: Git, progress: Progress) -> bool:
    """Do the pending clean-up. Call this without the writer's lock.

    Returns False if a Dream is running, in which case the caches are cleared again after it.
    """
    if not (git.directory / PENDING_FILE).exists():
        return True
    dreaming = _is_dreaming(git)
    if dreaming and pending_tasks(git) == [_AFTER_DREAM]:
        return False
    try:
        with transaction(git, progress):
            if not (git.directory / PENDING_FILE).exists():
                return True
            tombstones = tombstones_at(git, git.head())
            file_scrubbing.scrub_uncommitted(git, tombstones)
            progress("Clearing caches", 0, None)
            _clear_caches(git, tombstones)
            # Skip a purge whose commit never landed.
            if {entry.purged for entry in tombstones.entries}.intersection(pending_tasks(git)):
                purging.purge(git, tombstones, progress)
            if dreaming:
                _write_pending(git, [_AFTER_DREAM])
            else:
                (git.directory / PENDING_FILE).unlink()
    except (BrainError, OSError) as error:
        raise StoreError(
            "Forgetting is not finished, so the text may still be in the history or a cache: "
            f"{str(error).rstrip('.')}. Fix that, then run the same command again."
        ) from error
    return not dreaming


def _is_dreaming(git: Git) -> bool:
    try:
        with FileLock(local_folder(git.root) / "dream.lock", timeout=0):
            return False
    except Timeout:
        return True


# Caches


def _clear_caches(git: Git, tombstones: TombstoneFilter) -> None:
    """Call this after the commit, with no `Tree` open. It is safe to repeat."""
    last_dream.erase_error(git.root)
    _clear_local(git)
    _clear_captures(git.root, tombstones)
    copy_registry.mark_stale(git.root)


def _clear_local(git: Git) -> None:
    """Delete whole files, because a database or index keeps old text in its free pages and its log."""
    local = local_folder(git.root)
    with FileLock(local / "search.lock"):
        # `discard` takes the catalog's lock, since another process may be rebuilding it.
        catalog.discard(git)
        for entry in local.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                if entry.name not in _PRESERVED_FILES:
                    shutil.rmtree(entry)
            elif (
                entry.name not in _PRESERVED_FILES
                and entry.suffix != ".lock"
                and not entry.name.startswith(CATALOG)
            ):
                entry.unlink(missing_ok=True)
    if (local / state.VECTORS).exists():
        from brain.search.searcher import Searcher

        # Keep the vectors, which can take hours to compute. Rebuilding drops those of removed text.
        searcher = Searcher(git.root, lambda: Tree.on_disk(git), silent, lambda warning: None)
        with contextlib.closing(searcher):
            searcher.rebuild()


def _clear_captures(root: Path, tombstones: TombstoneFilter) -> None:
    capture_queue.clear_outbox(root, abandoned_only=False)
    for capture in capture_queue.list_all(root):
        has_phrase = tombstones.phrases.found_in(str(capture.transcript), capture.folder)
        has_phrase = has_phrase or tombstones.phrases.found_in(
            json.dumps(capture.checkout, ensure_ascii=False)
        )
        in_forgotten_project = capture.folder and project_tombstones.is_forgotten(
            tombstones, Projects(()), place_of(capture.folder)
        )
        if has_phrase or capture_queue.is_tombstoned(tombstones, capture.transcript) or in_forgotten_project:
            capture_queue.remove(capture)
        elif capture.link.exists() and (not capture.is_due or _capture_has_phrase(capture, tombstones)):
            capture_queue.release_link(capture)
    capture_queue.drop_damaged(root)
    # A failure record can quote the line that could not be read.
    failures.clear(root)


def _capture_has_phrase(capture: Capture, tombstones: TombstoneFilter) -> bool:
    with capture.link.open(encoding="utf-8", errors="replace") as lines:
        return any(map(tombstones.phrases.found_in, lines))
