"""What `setup` found and did."""

from dataclasses import dataclass

from brain.results.writes import DreamResult, ImportResult


@dataclass(frozen=True, slots=True, kw_only=True)
class ProjectHistory:
    project: str | None
    """None for what belongs to no project."""
    sessions: int
    first: str
    last: str


@dataclass(frozen=True, slots=True, kw_only=True)
class SetupResult:
    path: str
    created: bool = False
    chosen: tuple[ProjectHistory, ...] = ()
    left_out: tuple[ProjectHistory, ...] = ()
    imported: ImportResult | None = None
    engine: str | None = None
    """The engine that was agreed to, if any was."""
    dream: DreamResult | None = None
    connected: tuple[str, ...] = ()
    """The hosts that are now connected to this memory."""
    scheduled: str | None = None
    """The scheduler that now has the nightly Dream."""
    notes: tuple[str, ...] = ()
    """What is left for the user to do."""
    failures: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return not self.failures
