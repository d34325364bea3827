"""The session logs of pi, and of OpenClaw, which is built on it."""

from brain.importers.readers.pi.log import read, recognises

__all__ = ["read", "recognises"]
