"""Long-term memory for AI agents, as a Git-versioned Markdown wiki.

The names in `__all__` are its public Python interface. Its modules are private, except for the few names
of `brain.logic` that the manual lists.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from brain.errors import *  # noqa: F403
    from brain.memory import Memory
    from brain.results import *  # noqa: F403

__all__ = [  # noqa: F405
    "Absence",
    "Answer",
    "BackgroundDream",
    "BrainError",
    "Changes",
    "CitationInfo",
    "Cited",
    "ClaimInfo",
    "CodeCheck",
    "Command",
    "Commit",
    "Confirmed",
    "Conflict",
    "Context",
    "Decision",
    "Diff",
    "DreamResult",
    "Effects",
    "Exported",
    "FailedDream",
    "Finding",
    "Forgotten",
    "FormatError",
    "Hit",
    "ImportCount",
    "ImportResult",
    "Inbox",
    "InboxGroup",
    "InboxItem",
    "LogEntry",
    "Memory",
    "NotFoundError",
    "PageChanged",
    "Passage",
    "Period",
    "Pinned",
    "Privacy",
    "ProjectHistory",
    "ProjectInfo",
    "ProjectMerged",
    "Promoted",
    "ProofStep",
    "QuoteInContext",
    "Recalled",
    "RefusedError",
    "Reindexed",
    "Relation",
    "Remembered",
    "Report",
    "RoutineChanges",
    "RuleFile",
    "SessionRecord",
    "SetAside",
    "Settled",
    "SetupResult",
    "Skipped",
    "SourceInfo",
    "Status",
    "StoreError",
    "Synced",
    "Undone",
    "UsageError",
]


def __getattr__(name: str) -> object:
    """Loads a name when it is first used, so that the command line starts quickly."""
    if name in __all__:
        for module in ("errors", "memory", "results"):
            if value := getattr(import_module(f"brain.{module}"), name, None):
                return value
    raise AttributeError(f"module 'brain' has no attribute {name!r}")
