"""What an importer hands over: sessions as their source has them, before numbering and redaction."""

from dataclasses import dataclass
from datetime import datetime

from brain.formats.session import Role, ToolPart


@dataclass(frozen=True, slots=True)
class Message:
    role: Role
    text: str
    speaker: str | None = None
    time: datetime | None = None
    key: str | None = None
    """The source's id for the message, the same in every file that holds it (a fork copies it)."""
    part: ToolPart | None = None
    answers: str | None = None
    """For a tool's result or error, the `key` of the call."""
    withdrawn: bool = False
    """The source shows that the message was rewound or replaced."""
    branch: str | None = None
    """The Git branch that was checked out, from this message on."""


@dataclass(frozen=True, slots=True)
class SourceSession:
    source: str
    id: str | None
    """None where the source has no id."""
    messages: tuple[Message, ...]
    kind: str = "conversation"
    title: str | None = None
    started: datetime | None = None
    project: str | None = None
    """The name that the log itself gives. Where there is a `folder`, it is a remote."""
    folder: str | None = None
    """The working folder."""
    project_aliases: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Notice:
    """Something about a file that the user should hear of."""

    path: str
    reason: str
    lost: bool = True
    """True where content could not be read, which fails the import's exit status."""
    withheld: tuple[tuple[str, str], ...] = ()
    """The source and id of each conversation that its owner has marked as not to be remembered."""
