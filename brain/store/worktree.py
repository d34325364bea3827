"""The files on disk: finding a person's edits, and reading and writing them safely."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from brain.formats import layout
from brain.store.git import Git, decode_path, encode_path, native


def changed_paths(git: Git) -> dict[str, bool]:
    """Each path that differs from the last commit, and whether it is new. No ignored file or nested clone."""
    mend_index(git)
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
    output = git.run("status", *options)
    paths: dict[str, bool] = {}
    for entry in filter(None, output.split(b"\0")):
        path = decode_path(entry[3:])
        if not path.endswith("/") and path.partition("/")[0] != layout.LOCAL:
            # A file that was only taken out of Git's index is listed twice, first as deleted.
            paths.setdefault(path, b"?" in entry[:2] or b"A" in entry[:2])
    return paths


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


def tree_with(git: Git, parent: str, paths: Iterable[str]) -> str:
    """The parent's tree with these paths as they are on disk, and nothing else that Git's index may hold."""
    with tempfile.TemporaryDirectory(dir=git.directory) as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        git.run("read-tree", parent, env=env)
        stage_paths(git, paths, env)
        return git.text("write-tree", env=env)


def stage_paths(git: Git, paths: Iterable[str], env: Mapping[str, str] | None = None) -> None:
    feed = b"".join(encode_path(path) + b"\0" for path in paths)
    git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", feed=feed, env=env)


def place(root: Path, path: str) -> Path:
    """A path of the tree on disk. Names are UTF-8 in Git, whatever the locale."""
    return root / native(path)


def exists(root: Path, path: str) -> bool:
    return os.path.lexists(place(root, path))


def through_symlink(root: Path, path: str) -> bool:
    parts = path.split("/")
    return any(place(root, "/".join(parts[:count])).is_symlink() for count in range(1, len(parts) + 1))


def read(root: Path, path: str) -> bytes | None:
    """A regular file's bytes. A symlink is never followed: it could lead out of the tree."""
    file = place(root, path)
    return file.read_bytes() if file.is_file() and not through_symlink(root, path) else None
