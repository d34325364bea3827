"""The working tree: reading files safely, finding hand edits, and repairing Git's index.

Only files that belong to the memory are committed. Stray files in its folder are left alone.
"""

import hashlib
import os
import posixpath
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from brain.formats import layout
from brain.formats.encoding import Encoding
from brain.store.git import Git, decode_path, encode_path, os_string
from brain.store.paths import is_blob

_TITLE = re.compile(r"\A\s*---\r?\n(?:(?!---).*\n)*?title:(.*)")
_CLAIM_ID = re.compile(r"<!-- c:(\w+)")
_WORD_END = re.compile(r"(?<=.)(?=[\W_])")
_LINK = r"\[\[[^]|#]+|\]\(<[^>#]+|\]\([^) #]+"


def changed_paths(git: Git) -> dict[str, bool]:
    """Map each path that differs from HEAD to whether it is new. Skips ignored files and nested clones."""
    repair_index(git)
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
    output = git.run("status", *options)
    paths: dict[str, bool] = {}
    for entry in filter(None, output.split(b"\0")):
        path = decode_path(entry[3:])
        if not path.endswith("/") and path.partition("/")[0] != layout.LOCAL:
            # A file removed only from Git's index is listed twice, first as deleted.
            paths.setdefault(path, b"?" in entry[:2] or b"A" in entry[:2])
    return paths


def read_blob(git: Git, path: str, blob: str) -> bytes:
    """Read a committed file. Uses the copy on disk if it matches, which is several times faster than Git."""
    data = read(git.root, path) or b""
    return data if is_blob(data, blob) else git.blob(blob) or b""


def repair_index(git: Git) -> None:
    if not is_intact_index(git.directory / "index"):
        _rebuild_index(git)


def is_intact_index(index: Path) -> bool:
    """Verify the index's checksum. Git does not, and reads a truncated index as nameless entries."""
    data = index.read_bytes() if index.exists() else b""
    return data.startswith(b"DIRC") and any(
        # The checksum is all zeros if index.skipHash is set.
        data[-size:] in (hashlib.new(name, data[:-size], usedforsecurity=False).digest(), bytes(size))
        for name, size in (("sha1", 20), ("sha256", 32))
    )


def _rebuild_index(git: Git) -> None:
    """Rebuild Git's index from HEAD. Replace it atomically, because readers hold no lock."""
    with tempfile.TemporaryDirectory(dir=git.directory) as folder:
        fresh = Path(folder, "index")
        git.run("read-tree", "HEAD", env={"GIT_INDEX_FILE": str(fresh)})
        git.run("update-index", "-q", "--refresh", env={"GIT_INDEX_FILE": str(fresh)})
        fresh.replace(git.directory / "index")


def write_tree(git: Git, parent: str, paths: Iterable[str]) -> str:
    """Write a tree that is `parent` plus these paths from disk, ignoring anything else that is staged."""
    with tempfile.TemporaryDirectory(dir=git.directory) as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        git.run("read-tree", parent, env=env)
        stage_paths(git, paths, env)
        return git.text("write-tree", env=env)


def stage_paths(git: Git, paths: Iterable[str], env: Mapping[str, str] | None = None) -> None:
    feed = b"".join(encode_path(path) + b"\0" for path in paths)
    git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", feed=feed, env=env)


def disk_path(root: Path, path: str) -> Path:
    """The file for a path in the tree. Paths are UTF-8 in Git, whatever the locale."""
    return root / os_string(path)


def exists(root: Path, path: str) -> bool:
    return os.path.lexists(disk_path(root, path))


def crosses_symlink(root: Path, path: str) -> bool:
    parts = path.split("/")
    return any(disk_path(root, "/".join(parts[:count])).is_symlink() for count in range(1, len(parts) + 1))


def read(root: Path, path: str) -> bytes | None:
    """Read a regular file, or return None. Never follows a symlink, which could lead out of the memory."""
    file = disk_path(root, path)
    return file.read_bytes() if file.is_file() and not crosses_symlink(root, path) else None


class Edits(NamedTuple):
    """The paths that differ from HEAD, by whether they belong to the memory."""

    managed: list[str]
    attachments: list[str]
    """These belong to the memory only if a page or note links to them."""
    stray: list[str]


def find_edits(git: Git) -> Edits:
    edits = Edits([], [], [])
    for path, is_new in changed_paths(git).items():
        if layout.is_memory_file(path):
            is_managed = not (is_new and _is_conflict_copy(git.root, path))
        else:
            is_managed = not is_new and not exists(git.root, path)
        if is_managed:
            edits.managed.append(path)
        elif layout.is_attachment(path):
            edits.attachments.append(path)
        else:
            edits.stray.append(path)
    return edits


def paths_to_commit(git: Git) -> list[str]:
    edits = find_edits(git)
    return [*edits.managed, *_linked_attachments(git, edits.attachments)]


def stray_files(git: Git) -> list[str]:
    """The files that no write will commit, other than ignored ones."""
    edits = find_edits(git)
    return sorted({*edits.stray, *edits.attachments}.difference(_linked_attachments(git, edits.attachments)))


def _linked_attachments(git: Git, attachments: list[str]) -> list[str]:
    if not attachments:
        return []
    links = git.attempt("grep", "--untracked", "-IhoE", "-e", _LINK, "--", "knowledge", "notes") or ""
    targets = (unquote(link[2:].strip("<\\ ")) for link in links.splitlines())
    names = {layout.name_key(posixpath.basename(target)) for target in targets}
    return [path for path in attachments if layout.name_key(posixpath.basename(path)) in names]


def _is_conflict_copy(root: Path, path: str) -> bool:
    """Whether a file duplicates one in the same folder, as made by a sync service or file manager.

    Each tool words the copy's name differently, but all append to the original name.
    """
    return any(_same_subject(root, original, path) for original in _shorter_names(path))


def _shorter_names(path: str) -> Iterator[str]:
    folder, name = posixpath.split(path)
    stem, suffix = posixpath.splitext(name)
    for end in _WORD_END.finditer(stem):
        yield posixpath.join(folder, stem[: end.start()] + suffix)


def _same_subject(root: Path, original: str, copy: str) -> bool:
    if not (data := read(root, original)):
        return False
    old, new = (Encoding.read(content)[1] for content in (data, read(root, copy) or b""))
    if not (layout.holds_claims(original) or old.startswith("---")):
        return old.splitlines()[:1] == new.splitlines()[:1]
    titles = [match[1].strip() if (match := _TITLE.match(text)) else None for text in (old, new)]
    if any(titles):
        return titles[0] == titles[1]
    return not set(_CLAIM_ID.findall(old)).isdisjoint(_CLAIM_ID.findall(new))
