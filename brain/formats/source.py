"""The readers' output types: sessions as found in their source, before numbering and redaction."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

from brain.formats.frozen import statically_frozen
from brain.formats.session import Role, ToolPart


@statically_frozen
class Message:
    role: Role
    text: str
    speaker: str | None = None
    time: datetime | None = None
    key: str | None = None
    """The source's id for the message. It is the same in every file that has a copy, such as a fork."""
    part: ToolPart | None = None
    answers: str | None = None
    """For a tool's result or error, the `key` of the call."""
    withdrawn: bool = False
    """The source shows that the message was rewound or replaced."""
    branch: str | None = None
    """The Git branch checked out from this message on."""

    def __reduce__(self) -> tuple[object, ...]:
        """Workers send every message, and a dataclass's own way is several times slower."""
        return Message, _message_fields(self)


_message_fields = attrgetter(*(field.name for field in fields(Message)))


class ResumePoint(NamedTuple):
    """A line near the end of a log, from which its reader can go on without the lines before it."""

    reader: str
    """The name of a module in `brain.importers.readers`."""
    line: int
    messages: int
    """How many of the session's messages come before the line."""
    state: dict[str, Any]
    """What the reader must know of the earlier lines, as JSON. It is stored, so it holds no dialogue."""


@dataclass(frozen=True, slots=True)
class SourceSession:
    source: str
    id: str | None
    """None if the source has no id."""
    messages: tuple[Message, ...]
    kind: str = "conversation"
    title: str | None = None
    started: datetime | None = None
    project: str | None = None
    """The project named in the log itself. If `folder` is set, this is a remote."""
    folder: str | None = None
    """The working folder."""
    project_aliases: tuple[str, ...] = ()
    passed_over: tuple[str | datetime, ...] = ()
    """What the log has, but the reader may have left out: messages' keys, or else prompts' times.

    A turn that an earlier reader made of one is withdrawn. Absence alone could mean a shorter copy.
    """
    resume: ResumePoint | None = field(default=None, compare=False)
    raw_opening: Message | None = None
    """For a message list with no id: its first message, with all that the host added."""
    is_outline: bool = False
    """The host has a fuller record elsewhere. Unlike that, this one has no title, and times to the minute."""
    copied: int = 0
    """How many of the first messages the host copied from a Claude Code session. They have its times."""
    copied_from: str | None = None
    """That session's id, if the host has noted it."""


@dataclass(frozen=True, slots=True)
class Notice:
    """A message for the user about one file."""

    path: str
    reason: str
    lost: bool = True
    """True if content could not be read, which makes the import exit with an error."""
    withheld: tuple[tuple[str, str], ...] = ()
    """The source and id of each conversation that its owner marked "do not remember"."""
