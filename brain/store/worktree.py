"""The files on disk: finding a person's edits, and bringing the rest up to a commit."""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from brain.formats import layout
from brain.formats.merge import merge_file
from brain.progress import Progress, track
from brain.store.git import Git, decode_path, encode_path, native
from brain.store.history import Delta

_SYNC_EACH_UP_TO = 300


def edited_paths(git: Git) -> list[str]:
    """Paths that differ from the last commit, ignored files and nested repositories aside."""
    status = (
        "status",
        "--porcelain",
        "-z",
        "--no-renames",
        "--untracked-files=all",
        "--ignore-submodules=all",
    )
    if not _is_intact(git.directory / "index"):
        _rebuild_index(git)
    output = git.run(*status)
    paths = dict.fromkeys(decode_path(entry[3:]) for entry in output.split(b"\0") if entry)
    return [path for path in paths if not path.endswith("/") and not path.startswith(f"{layout.LOCAL}/")]


def _is_intact(index: Path) -> bool:
    """Git does not test its index's checksum, and reads a file that was cut short as nameless entries."""
    data = index.read_bytes() if index.exists() else b""
    return data.startswith(b"DIRC") and any(
        # Zeros are what the setting index.skipHash leaves.
        data[-size:] in (hashlib.new(name, data[:-size], usedforsecurity=False).digest(), bytes(size))
        for name, size in (("sha1", 20), ("sha256", 32))
    )


def _rebuild_index(git: Git) -> None:
    """Git's index is a cache of the last commit. It is made aside, as readers hold no lock."""
    with tempfile.TemporaryDirectory(dir=git.directory) as folder:
        fresh = Path(folder, "index")
        git.run("read-tree", "HEAD", env={"GIT_INDEX_FILE": str(fresh)})
        git.run("update-index", "-q", "--refresh", env={"GIT_INDEX_FILE": str(fresh)})
        fresh.replace(git.directory / "index")


def stage_paths(git: Git, paths: Iterable[str]) -> None:
    feed = b"".join(encode_path(path) + b"\0" for path in paths)
    git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", feed=feed)


def place(root: Path, path: str) -> Path:
    """A path of the tree on disk. Names are UTF-8 in Git, whatever the locale."""
    return root / native(path)


def through_symlink(root: Path, path: str) -> bool:
    parts = path.split("/")
    return any(place(root, "/".join(parts[:count])).is_symlink() for count in range(1, len(parts) + 1))


def read(root: Path, path: str) -> bytes | None:
    """A regular file's bytes. A symlink is never followed: it could lead out of the tree."""
    file = place(root, path)
    return file.read_bytes() if file.is_file() and not file.is_symlink() else None


def write_atomically(file: Path, data: bytes, scratch: Path, *, sync: bool = True) -> None:
    with scratch.open("wb") as stream:
        stream.write(data)
        if sync:
            stream.flush()
            os.fsync(stream.fileno())
    file.parent.mkdir(parents=True, exist_ok=True)
    scratch.replace(file)


def check_out(git: Git, deltas: Sequence[Delta], progress: Progress) -> None:
    """Apply a commit to the files. Safe to repeat, and an edit made meanwhile is merged, not overwritten."""
    sync_each = len(deltas) <= _SYNC_EACH_UP_TO or not hasattr(os, "sync")
    scratch = git.root / layout.LOCAL / "checkout.tmp"
    for delta in track(deltas, "Writing files", progress):
        old, new = (git.blob(blob) if blob else None for blob in (delta.old, delta.new))
        on_disk = read(git.root, delta.path)
        # An empty file is what a power cut leaves of an unsynced write.
        wanted = _merged(git, delta.path, old, old if on_disk == b"" else on_disk, new)
        if wanted is None:
            _remove(git.root, place(git.root, delta.path))
        elif wanted != on_disk:
            write_atomically(place(git.root, delta.path), wanted, scratch, sync=sync_each)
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
