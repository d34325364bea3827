"""Where the store keeps its own files, for readers that cannot afford to load the store."""

import os
from pathlib import Path

from brain.errors import StoreError
from brain.formats import layout

CATALOG = "catalog-18.db"
"""Raise its number whenever a table, or what goes into one, changes: the catalog is then built again."""

JOURNAL = "brain-journal"
STALE_COPIES = "brain-stale-copies"
"""A file in `.git` that exists while the memory's working sets and exports need to be rewritten."""


def state_folder() -> Path:
    """This user's, outside every memory."""
    folder = os.environ.get("XDG_STATE_HOME") or (os.name == "nt" and os.environ.get("APPDATA"))
    return Path(folder or Path.home() / ".local" / "state") / "brain"


def cache_folder() -> Path:
    """This user's, for what no memory owns and can be made again."""
    folder = os.environ.get("XDG_CACHE_HOME") or (os.name == "nt" and os.environ.get("LOCALAPPDATA"))
    return Path(folder or Path.home() / ".cache") / "brain"


def git_folder(root: Path) -> Path:
    entry = root / ".git"
    if entry.is_file():
        return (root / entry.read_text(encoding="utf-8").removeprefix("gitdir:").strip()).resolve()
    return entry


def local_folder(root: Path) -> Path:
    """The folder for caches, made if it is missing."""
    folder = root / layout.LOCAL
    if folder.is_symlink():
        raise StoreError(f"{folder} is a symlink. Delete it; it holds only caches.")
    if not (folder / ".gitignore").exists():
        folder.mkdir(mode=0o700, exist_ok=True)
        (folder / ".gitignore").write_text("*\n", encoding="utf-8")
    return folder


def is_journalled(git_directory: Path) -> bool:
    """Whether the journal names a commit. It is empty while a writer has recorded none."""
    try:
        return bool((git_directory / JOURNAL).stat().st_size)
    except FileNotFoundError:
        return False


def stale_copies_marker(root: Path) -> bytes | None:
    try:
        return (git_folder(root) / STALE_COPIES).read_bytes()
    except OSError:
        return None
