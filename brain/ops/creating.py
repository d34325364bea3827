"""Making a new memory."""

from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path

from brain.errors import BrainError
from brain.formats import layout
from brain.settings import edited_toml
from brain.store import history
from brain.store.git import Git
from brain.store.history import Message
from brain.store.transaction import create_repository, recover
from brain.text.decoding import clean
from brain.text.words import fold_space
from brain.wiki import indexes

# Packaging tools drop dot files, so the template holds them without the dot.
_DOTTED = ("gitignore", "gitattributes")
_NOT_CONTENT = (layout.LOCAL, ".DS_Store", "Thumbs.db")


def create(root: Path, owner: str | None) -> None:
    if root.exists() and not root.is_dir():
        raise BrainError(f"{root} is a file. Name a new or empty folder.")
    if (root / ".git").is_dir():
        with Git(root) as git:
            recover(git)
    if root.exists() and any(entry.name not in _NOT_CONTENT for entry in root.iterdir()):
        held = (
            "is already a memory"
            if (root / layout.POLICY).exists()
            else "holds other files, and none was changed"
        )
        raise BrainError(f"{root} {held}. Name a new or empty folder, such as {root / 'memory'}.")
    files = _template(resources.files("memory_template"), "")
    files[layout.KNOWLEDGE_INDEX] = indexes.empty("Knowledge")
    files[layout.SESSIONS_INDEX] = indexes.empty("Sessions")
    if owner:
        files[layout.POLICY] = edited_toml(
            files[layout.POLICY].decode(), "owner", fold_space(clean(owner))
        ).encode()
    create_repository(
        root, files, Message("Start a memory", (), {history.OPERATION: "init", history.CHECKS: "none"})
    )


def _template(folder: Traversable, prefix: str) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for entry in folder.iterdir():
        if entry.name.startswith("__"):
            continue
        if entry.is_dir():
            files |= _template(entry, f"{prefix}{entry.name}/")
        else:
            name = f".{entry.name}" if entry.name in _DOTTED else entry.name
            files[prefix + name] = entry.read_bytes().replace(b"\r\n", b"\n")
    return files
