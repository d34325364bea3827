"""Claude Code's session logs: one record a line, linked into a tree by `parentUuid`."""

from brain.importers.readers.claude_code.log import read, recognises

__all__ = ["read", "recognises"]
