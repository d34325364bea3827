"""The files on disk: finding a person's edits, and reading and writing them safely."""

import hashlib
import tempfile
from collections.abc import Iterable
from pathlib import Path

from brain.formats import layout
from brain.store.git import Git, decode_path, encode_path, native


def edited_paths(git: Git) -> list[str]:
    """Paths that differ from the last commit, ignored files and nested repositories aside."""
    mend_index(git)
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
    output = git.run("status", *options)
    paths = dict.fromkeys(decode_path(entry[3:]) for entry in output.split(b"\0") if entry)
    return [path for path in paths if not path.endswith("/") and not path.startswith(f"{layout.LOCAL}/")]


def read_blob(git: Git, path: str, blob: str) -> bytes:
    """A committed file. The copy on disk, if it is the same, is several times as quick to read as Git's."""
    data = read(git.root, path) or b""
    digest = hashlib.sha1(b"blob %d\0" % len(data), usedforsecurity=False)
    digest.update(data)
    return data if digest.hexdigest() == blob else git.blob(blob) or b""


def mend_index(git: Git) -> None:
    if not is_intact_index(git.directory / "index"):
        _rebuild_index(git)


def is_intact_index(index: Path) -> bool:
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
    return file.read_bytes() if file.is_file() and not through_symlink(root, path) else None
