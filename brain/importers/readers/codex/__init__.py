"""Codex's rollouts: one `{timestamp, type, payload}` record a line."""

from brain.importers.readers.codex.rollout import read, recognises

__all__ = ["read", "recognises"]
