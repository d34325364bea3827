"""What `sync` and settling a conflict return."""

from dataclasses import dataclass

from brain.errors import Finding
from brain.results import Conflict


@dataclass(frozen=True, slots=True, kw_only=True)
class Synced:
    remote: str
    """Its name, or its address without credentials."""
    branch: str
    before: str | None
    """The commit from which `changes` shows what arrived. None if nothing did, or that history is gone."""
    commit: str
    """Where both this clone and the remote now are."""
    received: bool
    sent: bool
    replaced: tuple[str, ...] = ()
    """Whose history was replaced since it came from before a purge: `local`, `remote`, or both."""
    conflicts: tuple[Conflict, ...] = ()
    """The whole conflict queue."""
    warnings: tuple[Finding, ...] = ()
    """What the gate has against people's edits that arrived, and the claims that it closed."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Settled:
    kept: str
    commit: str | None
    conflicts: tuple[Conflict, ...]
    """Those that remain."""
