"""Readers of other programs' transcripts. They parse; they never write."""

from brain.importers.files import find_files
from brain.importers.reading import read_path
from brain.importers.source import Message, Notice, SourceSession

__all__ = ["Message", "Notice", "SourceSession", "find_files", "read_path"]
