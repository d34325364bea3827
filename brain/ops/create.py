"""Creates a new memory from the template, and keeps its files private."""

import contextlib
import os
import shlex
import stat
from importlib import resources
from importlib.resources.abc import Traversable
from itertools import chain, count
from pathlib import Path

from brain.errors import BrainError
from brain.formats import layout
from brain.formats.policy import refuse_newer
from brain.ops import source_registry
from brain.settings import edit_toml
from brain.store import history
from brain.store.git import Git
from brain.store.history import Message
from brain.store.transaction import create_repository, recover
from brain.text.decoding import clean
from brain.text.words import fold_space
from brain.wiki import indexes

# Packaging tools drop dot files, so the template holds them without the dot.
_DOT_FILES = ("gitignore", "gitattributes")
_IGNORED_ENTRIES = (layout.LOCAL, ".DS_Store", "Thumbs.db")


def create(root: Path, owner: str | None) -> None:
    if root.exists() and not root.is_dir():
        raise BrainError(f"{root} is a file. Name a new or empty folder.")
    if (root / layout.POLICY).is_file():
        refuse_newer((root / layout.POLICY).read_bytes())
    if (root / ".git").is_dir():
        with Git(root) as git:
            recover(git)
    if root.exists() and any(entry.name not in _IGNORED_ENTRIES for entry in root.iterdir()):
        raise BrainError(_not_empty_message(root))
    files = _read_template(resources.files("memory_template"), "")
    files[layout.KNOWLEDGE_INDEX] = indexes.empty("Knowledge")
    files[layout.SESSIONS_INDEX] = indexes.empty("Sessions")
    if owner:
        files[layout.POLICY] = edit_toml(
            files[layout.POLICY].decode(), "owner", fold_space(clean(owner))
        ).encode()
    create_repository(
        root, files, Message("Start a memory", (), {history.OPERATION: "init", history.CHECKS: "none"})
    )
    # An earlier memory in this folder may have left its sources in the settings.
    with contextlib.suppress(OSError, BrainError):
        for path in source_registry.source_paths(root):
            source_registry.remove(root, path)


def restrict_to_owner(path: Path) -> bool:
    """Remove everyone else's access, and return whether they had any. A folder protects all that it holds."""
    if not is_open_to_others(path):
        return False
    path.chmod(stat.S_IMODE(path.stat().st_mode) & ~0o077)
    return True


def is_open_to_others(path: Path) -> bool:
    """Always False on Windows, which uses access lists, and whose user profiles are private."""
    return os.name != "nt" and bool(path.stat().st_mode & 0o077)


def _not_empty_message(root: Path) -> str:
    """The error message for a folder that is not empty."""
    names = chain(["memory"], (f"memory-{number}" for number in count(2)))
    free = next(root / name for name in names if not os.path.lexists(root / name))
    if (root / layout.POLICY).exists():
        return f"{root} is already a memory. Use it with --memory, or name a new or empty folder."
    inside, folder = shlex.quote(str(free)), shlex.quote(str(root))
    return (
        f"{root} holds other files, and none was changed. Name a new or empty folder, which may be inside "
        f"it: `brain init {inside}`. Then `brain --memory {inside} import {folder}` reads the notes and "
        "transcripts there, and changes none of them."
    )


def _read_template(folder: Traversable, prefix: str) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for entry in folder.iterdir():
        if entry.name.startswith("__"):
            continue
        if entry.is_dir():
            files |= _read_template(entry, f"{prefix}{entry.name}/")
        else:
            name = f".{entry.name}" if entry.name in _DOT_FILES else entry.name
            files[prefix + name] = entry.read_bytes().replace(b"\r\n", b"\n")
    return files
