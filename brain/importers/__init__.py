"""Readers of other programs' transcripts. They parse; they never write."""

from importlib import import_module
from typing import TYPE_CHECKING

from brain.importers.source import Message, Notice, SourceSession

if TYPE_CHECKING:
    from brain.importers.files import find_files
    from brain.importers.reading import read_path

__all__ = ["Message", "Notice", "SourceSession", "find_files", "read_path"]

_LATER = {"find_files": "files", "read_path": "reading"}


def __getattr__(name: str) -> object:
    """The start hook needs one reader at most, and loading them all would double its time."""
    if name not in _LATER:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LATER[name]}"), name)
