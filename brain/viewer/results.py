"""What an export returns."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Exported:
    path: str
    index: str
    """The file to open."""
    files: int
    pages: int
    """Pages and notes."""
    sessions: int
    transcripts: bool
    """Whether it holds every turn, or only those that are cited."""
