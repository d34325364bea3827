"""Where the store keeps its own files, for readers that cannot afford to load the store."""

from pathlib import Path

CATALOG = "catalog-7.db"
"""Raise its number whenever a table, or what goes into one, changes: the catalog is then built again."""

JOURNAL = "brain-journal"


def git_folder(root: Path) -> Path:
    entry = root / ".git"
    if entry.is_file():
        return (root / entry.read_text(encoding="utf-8").removeprefix("gitdir:").strip()).resolve()
    return entry
