"""One conversation of a Claude Code log, gathered record by record."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from brain.importers.readers.claude_code.dialogue import Dialogue
from brain.importers.readers.claude_code.rewinds import Node, rewound
from brain.importers.source import Message
from brain.importers.streams.fields import Fields


@dataclass(frozen=True, slots=True)
class _Entry:
    uuid: str | None
    reply: str | None
    """The id that all the records of one reply share."""
    messages: list[Message]


@dataclass(slots=True)
class Thread:
    session_ids: list[str] = field(default_factory=list)
    folder: str | None = None
    _dialogue: Dialogue = field(default_factory=Dialogue)
    _entries: list[_Entry] = field(default_factory=list)
    _nodes: list[Node] = field(default_factory=list)
    _places: dict[str, int] = field(default_factory=dict)
    _seen: set[tuple[str, tuple[str, ...]]] = field(default_factory=set)
    _replaced: set[str] = field(default_factory=set)

    def add(self, record: Fields, time: datetime | None) -> None:
        uuid = record.text("uuid")
        messages = self._dialogue.messages(record, uuid and f"claude-code:{uuid}", time)
        if branch := record.text("gitbranch"):
            messages = [replace(each, branch=branch) for each in messages]
        replaced = record.items("supersedesuuids") + record.items("retractedmessageuuids")
        self._replaced.update(each for each in replaced if isinstance(each, str) and each != uuid)
        if uuid:
            # Resuming can write earlier records again.
            content = (uuid, tuple(message.text for message in messages))
            if content in self._seen:
                return
            self._seen.add(content)
            if uuid in self._places:
                messages = [replace(each, key=f"{each.key}:{len(self._nodes)}") for each in messages]
        elif not messages:
            return
        self._nodes.append(self._node(record, messages))
        self._entries.append(_Entry(uuid, Fields(record.get("message")).text("id"), messages))
        if uuid:
            self._places[uuid] = len(self._nodes) - 1
        if messages:
            self._note_origin(record)

    def messages(self, *, rewinds: bool) -> tuple[Message, ...]:
        """In the order written, with the neighbouring pieces of one reply or prompt joined."""
        abandoned = rewound(self._nodes) if rewinds else set()
        runs: list[list[Message]] = []
        last = None
        for index, entry in enumerate(self._entries):
            withdrawn = index in abandoned or entry.uuid in self._replaced
            for message in entry.messages:
                whole = (entry.reply or index, message.role, withdrawn)
                if whole != last or message.role in ("tool", "event"):
                    runs.append([])
                runs[-1].append(replace(message, withdrawn=True) if withdrawn else message)
                last = whole
        return tuple(_joined(run) for run in runs)

    def _note_origin(self, record: Fields) -> None:
        self.folder = self.folder or record.text("cwd")
        if (session := record.text("sessionid")) and session not in self.session_ids:
            self.session_ids.append(session)

    def _node(self, record: Fields, messages: list[Message]) -> Node:
        kind = record.word("type")
        compaction = record.word("subtype") == "compact_boundary" or record.flag("iscompactsummary")
        prompt = kind == "user" and bool(messages) and messages[0].role in ("user", "agent")
        turn = bool(messages) or compaction or kind == "assistant"
        return Node(self._parent(record, compaction), turn, prompt)

    def _parent(self, record: Fields, compaction: bool) -> int | None:
        """Where a link is missing or leads nowhere, the record is taken to follow the one before."""
        parent = record.text("parentuuid", "logicalparentuuid")
        if parent in self._places:
            return self._places[parent]
        same_session = record.text("sessionid") in self.session_ids
        root = record.has("parentuuid") and not parent and not compaction and same_session
        return None if root or not self._nodes else len(self._nodes) - 1


def _joined(run: list[Message]) -> Message:
    return run[0] if len(run) == 1 else replace(run[0], text="\n\n".join(each.text for each in run))
