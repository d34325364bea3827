"""Locations of the store's files and of the user's state and cache folders. Quick to import.

Also reads the little of a repository that the fast paths need without running Git.
"""

import os
from pathlib import Path

from brain.errors import StoreError
from brain.formats import layout

CATALOG = "catalog-35.db"
"""Increase the number whenever a table or its contents change, to force a rebuild."""

SET_ASIDE = "set-aside.json"
DREAM_LOG = "dream.log"
PUBLICATIONS = "publications"

JOURNAL = "brain-journal"
PENDING_FILE = "brain-forgetting"
"""A file in `.git` that exists while the clean-up after a `forget` is unfinished."""
STALE_COPIES = "brain-stale-copies"
"""A file in `.git` that exists while the memory's working sets and exports need to be rewritten."""


def state_folder() -> Path:
    """The user's folder for state that belongs outside every memory."""
    folder = os.environ.get("XDG_STATE_HOME") or (os.name == "nt" and os.environ.get("APPDATA"))
    return Path(folder or Path.home() / ".local" / "state") / "brain"


def outbox_folder() -> Path:
    """Where Brain's opencode plugin writes the files that it hands over. Must match `hosts/opencode.js`."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state", "opencode", "brain")


def cache_folder() -> Path:
    """The user's folder for caches that memories share."""
    folder = os.environ.get("XDG_CACHE_HOME") or (os.name == "nt" and os.environ.get("LOCALAPPDATA"))
    return Path(folder or Path.home() / ".cache") / "brain"


def git_folder(root: Path) -> Path:
    entry = root / ".git"
    if entry.is_file():
        return (root / entry.read_text(encoding="utf-8").removeprefix("gitdir:").strip()).resolve()
    return entry


def read_head(git_directory: Path) -> str | None:
    """Read the current branch's commit id without running Git. None if Git's ref files do not have it."""
    try:
        name = (git_directory / "HEAD").read_text(encoding="utf-8").removeprefix("ref:").strip()
        if (git_directory / name).is_file():
            return (git_directory / name).read_text(encoding="ascii").strip()
        packed = (git_directory / "packed-refs").read_text(encoding="utf-8")
    except (OSError, ValueError):
        return None
    entries = (line.split(" ") for line in packed.splitlines())
    return next((entry[0] for entry in entries if entry[1:] == [name]), None)


def is_blob(data: bytes, blob_id: str) -> bool:
    """Whether Git would give this content that id."""
    import hashlib  # Slow to load, and a search does not need it.

    algorithm = "sha1" if len(blob_id) == 40 else "sha256"
    digest = hashlib.new(algorithm, b"blob %d\0" % len(data), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest() == blob_id


def local_folder(root: Path) -> Path:
    """The memory's cache folder, `.brain`. Created if missing."""
    folder = root / layout.LOCAL
    if folder.is_symlink():
        raise StoreError(f"{folder} is a symlink. Delete it; it holds only caches.")
    if not (folder / ".gitignore").exists():
        folder.mkdir(mode=0o700, exist_ok=True)
        (folder / ".gitignore").write_text("*\n", encoding="utf-8")
    return folder


def is_journalled(git_directory: Path) -> bool:
    """Whether the journal names a commit. It is empty from the start of a write until then."""
    try:
        return bool((git_directory / JOURNAL).stat().st_size)
    except FileNotFoundError:
        return False


def stale_copies_marker(root: Path) -> bytes | None:
    try:
        return (git_folder(root) / STALE_COPIES).read_bytes()
    except OSError:
        return None
