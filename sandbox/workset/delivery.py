"""The messages between a working set and its source. Each exchange is one call, or one HTTP request."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

GUIDE = "AGENTS.md"
INDEX = "INDEX.md"

START_TOKENS = 100_000
BATCH_TOKENS = 250_000

FileVersions = Mapping[str, str]
"""The version of each file that a working set has. An empty version requests the file again."""


def is_deliverable(path: str) -> bool:
    """Only the wiki and its evidence are sent. With brain.toml, a working set would look like a memory."""
    return (
        path.startswith(("knowledge/", "notes/", "sessions/"))
        and path.endswith((".md", ".dl"))
        and not any(part.startswith(".") or not part for part in path.replace("\\", "/").split("/"))
    )


@dataclass(frozen=True, slots=True)
class File:
    version: str
    data: bytes

    def to_json(self) -> dict[str, str]:
        try:
            return {"version": self.version, "text": self.data.decode()}
        except UnicodeDecodeError:
            return {"version": self.version, "base64": base64.b64encode(self.data).decode()}


@dataclass(slots=True)
class Delivery:
    """A source's reply. Besides the requested files, it updates every file that the working set holds."""

    commit: str
    files: dict[str, File] = field(default_factory=dict)
    gone: list[str] = field(default_factory=list)
    """Held files that the memory no longer has."""
    found: list[str] = field(default_factory=list)
    """The requested files and those that they cite, whether sent now or held already."""
    left: list[str] = field(default_factory=list)
    """The files that did not fit in the budget."""
    missing: list[str] = field(default_factory=list)
    """Requested names that match nothing in the memory."""
    text: str = ""
    """The text of a recall."""
    engine: str = "offline"


class Source(Protocol):
    def start(self, budget: int, held: FileVersions) -> Delivery:
        """The files that a new working set starts with, in at most `budget` tokens."""

    def fetch(self, names: Sequence[str], budget: int, held: FileVersions) -> Delivery:
        """Files, folders, pages or sessions, with the sessions that they cite. With no names, a refresh."""

    def recall(self, need: str, budget: int, held: FileVersions) -> Delivery:
        """A text of about `budget` tokens, and the files that support it."""
