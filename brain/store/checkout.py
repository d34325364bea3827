"""Bringing the files on disk up to a commit."""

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
from brain.store.paths import local_folder
from brain.store.worktree import disk_path, read, stage_paths

_SYNC_EACH_UP_TO = 300


def check_out(git: Git, deltas: Sequence[Delta], progress: Progress) -> None:
    """Apply a commit to the files. Safe to repeat, and an edit made meanwhile is merged, not overwritten."""
    sync_each = len(deltas) <= _SYNC_EACH_UP_TO or not hasattr(os, "sync")
    scratch = local_folder(git.root) / "checkout.tmp"
    for delta in track(deltas, "Writing files", progress):
        old, new = (git.blob(blob) if blob else None for blob in (delta.old, delta.new))
        on_disk = read(git.root, delta.path)
        # An empty file is what a power cut leaves of an unsynced write.
        wanted = _merged(git, delta.path, old, old if on_disk == b"" else on_disk, new)
        if wanted is None:
            _remove(git.root, disk_path(git.root, delta.path))
        elif wanted != on_disk:
            file = disk_path(git.root, delta.path)
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, wanted, scratch=scratch, sync=sync_each)
    if not sync_each:
        os.sync()
    stage_paths(git, (delta.path for delta in deltas))


def _merged(git: Git, path: str, old: bytes | None, on_disk: bytes | None, new: bytes | None) -> bytes | None:
    if old and on_disk and new and on_disk not in (old, new) and not layout.holds_claims(path):
        # Both sides' lines can stand in a transcript or a log, but would break a setting or a rule.
        return merge_lines(git, old, on_disk, new, "--union" if path.endswith(".md") else "--ours") or on_disk
    return merge_file(path, old, on_disk, new)


def merge_lines(git: Git, base: bytes, ours: bytes, theirs: bytes, *options: str) -> bytes | None:
    """Git's three-way merge of one file. None if the sides conflict, or are not text."""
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
