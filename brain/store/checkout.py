"""Updating the working tree to match a commit."""

import contextlib
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from brain.disk import write_atomically
from brain.formats import layout
from brain.formats.merge import merge_file
from brain.progress import Progress, track
from brain.store.git import Git
from brain.store.history import Delta
from brain.store.paths import is_blob, local_folder
from brain.store.worktree import disk_path, read, stage_paths

_MAX_FILES_SYNCED_SINGLY = 300


def check_out(git: Git, deltas: Sequence[Delta], progress: Progress) -> None:
    """Apply a commit's changes to the files. Idempotent; a concurrent hand edit is merged, not lost."""
    sync_singly = len(deltas) <= _MAX_FILES_SYNCED_SINGLY or not hasattr(os, "sync")
    scratch = local_folder(git.root) / "checkout.tmp"
    for delta in track(deltas, "Writing files", progress):
        on_disk, new = read(git.root, delta.path), git.blob(delta.new) if delta.new else None
        # Hashing is several times faster than reading from Git.
        old = None
        if delta.old:
            old = on_disk if on_disk and is_blob(on_disk, delta.old) else git.blob(delta.old)
        # A power cut can leave an unsynced file empty, so an empty file is not an edit.
        wanted = _merge_with_disk(git, delta.path, old, old if on_disk == b"" else on_disk, new)
        if wanted is None:
            _remove(git.root, disk_path(git.root, delta.path))
        elif wanted != on_disk:
            file = disk_path(git.root, delta.path)
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, wanted, scratch=scratch, sync=sync_singly)
    if not sync_singly:
        os.sync()
    stage_paths(git, (delta.path for delta in deltas))


def _merge_with_disk(
    git: Git, path: str, old: bytes | None, on_disk: bytes | None, new: bytes | None
) -> bytes | None:
    if old and on_disk and new and on_disk not in (old, new) and not layout.holds_claims(path):
        # Keeping both sides' lines is safe in a transcript or log, but would break settings or rules.
        return merge_lines(git, old, on_disk, new, "--union" if path.endswith(".md") else "--ours") or on_disk
    return merge_file(path, old, on_disk, new)


def merge_lines(git: Git, base: bytes, ours: bytes, theirs: bytes, *options: str) -> bytes | None:
    """Run `git merge-file`. Returns None if the sides conflict or are binary."""
    with tempfile.TemporaryDirectory(dir=git.directory) as folder:
        sides = {Path(folder, "ours"): ours, Path(folder, "base"): base, Path(folder, "theirs"): theirs}
        for file, data in sides.items():
            file.write_bytes(data)
        merged = git.attempt("merge-file", "--quiet", *options, *map(str, sides))
        return None if merged is None else Path(folder, "ours").read_bytes()


def _remove(root: Path, file: Path) -> None:
    file.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        for folder in file.relative_to(root).parents[:-1]:
            (root / folder).rmdir()
