"""Reader for Claude Code's session logs: one record a line, linked into a tree by `parentUuid`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from brain.errors import FormatError
from brain.formats.frozen import statically_frozen
from brain.formats.session import DIALOGUE_ROLES
from brain.formats.source import Message, Notice, ResumePoint, SourceSession
from brain.importers.readers.claude_code_injections import is_local_command, typed_command
from brain.importers.readers.claude_code_messages import Authors, Dialogue, blocks_in
from brain.importers.readers.claude_code_queue import Prompts, Queue
from brain.importers.report import Report
from brain.importers.streams.fields import Fields, as_list
from brain.importers.streams.records import Record

# Finding the records that were rewound.
# Parallel tool calls also branch the tree, and compaction breaks it. Only a rewind puts two prompts after the
# same turn; the branch written to last is then the active one.


@statically_frozen
class _Node:
    parent: int | None
    """The index of an earlier node."""
    turn: bool
    """False for metadata records, which can lie between a turn and the next prompt."""
    prompt: bool


def _rewound(nodes: Sequence[_Node]) -> set[int]:
    """Return the indexes of the nodes on abandoned branches."""
    latest, prompts = _branch_totals(nodes)
    abandoned: set[int] = set()
    for previous, siblings in _prompts_by_previous_turn(nodes).items():
        active = max(siblings, key=lambda index: latest[index])
        # A broken parent chain also creates a second root, so a new root withdraws at most one prompt.
        abandoned.update(
            index for index in siblings if index != active and (previous is not None or prompts[index] == 1)
        )
    for index, node in enumerate(nodes):
        if node.parent in abandoned:
            abandoned.add(index)
    return abandoned


def _prompts_by_previous_turn(nodes: Sequence[_Node]) -> dict[int | None, list[int]]:
    previous: list[int | None] = []
    prompts = defaultdict(list)
    for index, node in enumerate(nodes):
        parent = node.parent
        previous.append(parent if parent is None or nodes[parent].turn else previous[parent])
        if node.prompt:
            prompts[previous[index]].append(index)
    return prompts


def _branch_totals(nodes: Sequence[_Node]) -> tuple[list[int], list[int]]:
    """Return, for each node's subtree, the index of its last turn and its number of prompts."""
    latest = [index if node.turn else -1 for index, node in enumerate(nodes)]
    prompts = [int(node.prompt) for node in nodes]
    for index in reversed(range(len(nodes))):
        if (parent := nodes[index].parent) is not None:
            latest[parent] = max(latest[parent], latest[index])
            prompts[parent] += prompts[index]
    return latest, prompts


# Assembling one conversation from its records.


@statically_frozen
class _Entry:
    uuid: str | None
    reply: str | None
    """The id shared by all records of one reply."""
    messages: list[Message]


class _Start(NamedTuple):
    """A record that starts a prompt or a reply while nothing is queued, and the state of the log there.

    If all later records descend from it, they cannot change what was made of the earlier ones.
    """

    line: int
    node: int
    key: str
    queued: int
    authors: list[object]


@dataclass(slots=True)
class _Thread:
    dialogue: Dialogue
    session_ids: list[str] = field(default_factory=list)
    folder: str | None = None
    _queue: Queue = field(default_factory=Queue)
    _entries: list[_Entry] = field(default_factory=list)
    _nodes: list[_Node] = field(default_factory=list)
    _indexes: dict[str, int] = field(default_factory=dict)
    _seen: set[tuple[str, tuple[str, ...]]] = field(default_factory=set)
    _replaced: set[str] = field(default_factory=set)
    prompt_keys: list[str] = field(default_factory=list)
    """Every key that any version of this reader could give to a prompt in these records."""
    _earlier: set[str] = field(default_factory=set)
    """In a resumed read, the ids that the earlier records have or replace."""
    _start: _Start | None = None
    _last_reply: str | None = None

    def add(self, record: Fields, kind: str, time: datetime | None) -> None:
        uuid, is_idle = record.text("uuid"), self._queue.is_empty
        if kind == "queue-operation":
            self._add_queued(self._queue.apply(record, time, partial(self.dialogue.prompt, record)), record)
            return
        blocks = blocks_in(record, kind)
        messages = self.dialogue.messages(record, kind, blocks, time) if blocks else []
        if uuid and kind in ("user", "attachment"):
            self.prompt_keys += _prompt_keys(record, uuid)
        if record.has("supersedesuuids", "retractedmessageuuids"):
            replaced = record.items("supersedesuuids") + record.items("retractedmessageuuids")
            self._replaced.update(name for name in replaced if isinstance(name, str) and name != uuid)
            if any(isinstance(name, str) and name in self._earlier for name in replaced):
                self.dialogue.report.refer_back()
        if uuid in self._earlier:
            self.dialogue.report.refer_back()
        if uuid:
            # Resuming a session can write earlier records again.
            content = (uuid, tuple([message.text for message in messages]))
            if content in self._seen:
                return
            self._seen.add(content)
            if uuid in self._indexes:
                first = self._entries[self._indexes[uuid]].messages
                if _words(first) == _words(messages):
                    first[:] = messages
                    return
                messages = [replace(message, key=f"{message.key}:{len(self._nodes)}") for message in messages]
        prompt = "" if kind == "assistant" or not blocks or record.has("tooluseresult") else _text_in(blocks)
        text = prompt and (typed_command(prompt, bare=True) or prompt)
        if text and kind == "attachment":
            messages = messages if self._queue.on_attachment(text, has_key=bool(uuid)) else []
        elif text:
            is_typed = any(message.role == "user" for message in messages) and not is_local_command(prompt)
            self._add_queued(self._queue.on_prompt(text, time, is_typed=is_typed), record)
        if not (uuid or messages):
            return
        # A command that the model does not answer has no bearing on which branch is active.
        self._nodes.append(self._node(record, kind, [] if text and is_local_command(prompt) else messages))
        reply = Fields(record.get("message")).text("id") if messages else None
        self._entries.append(_Entry(uuid, reply, messages))
        if messages:
            self._record_origin(record)
            node, first_message = len(self._nodes) - 1, messages[0]
            starts = first_message.role in DIALOGUE_ROLES and (not reply or reply != self._last_reply)
            is_new = uuid and uuid not in self._indexes
            if starts and is_new and is_idle and self._nodes[node].turn and first_message.key:
                line, authors = self.dialogue.report.line, self.dialogue.authors.state()
                self._start = _Start(line, node, first_message.key, len(self._queue.keys), authors)
            self._last_reply = reply
        if uuid:
            self._indexes[uuid] = len(self._nodes) - 1

    def resume_point(self, messages: Sequence[Message], state: dict[str, Any]) -> ResumePoint | None:
        start = self._start
        if self._earlier and self.dialogue.lacks_call:
            self.dialogue.report.refer_back()
        places = [index for index, message in enumerate(messages) if start and message.key == start.key]
        if not (start and len(places) == 1):
            return None
        earlier = {entry.uuid for entry in self._entries[: start.node] if entry.uuid}
        state |= {
            "authors": start.authors,
            "sessions": self.session_ids,
            "folder": self.folder,
            "queued": list(islice(self._queue.keys, start.queued)),
            "earlier": list(self._earlier | self._replaced | earlier),
        }
        return ResumePoint("claude_code", start.line, places[0], state) if state["earlier"] else None

    def restore(self, state: dict[str, Any]) -> None:
        self.session_ids, self.folder = state["sessions"], state["folder"]
        self._earlier, self._queue.keys = set(state["earlier"]), dict.fromkeys(state["queued"])

    def _add_queued(self, prompts: Prompts, record: Fields) -> None:
        """Add prompts that have no place in the tree. They share the fate of the record before them."""
        for messages in filter(None, prompts):
            self._nodes.append(_Node(len(self._nodes) - 1 if self._nodes else None, turn=False, prompt=False))
            self._entries.append(_Entry(None, None, messages))
            self._record_origin(record)

    def messages(self, *, rewinds: bool) -> tuple[Message, ...]:
        """Return the messages in log order, joining adjacent pieces of one reply or prompt."""
        abandoned = _rewound(self._nodes) if rewinds else set()
        runs: list[list[Message]] = []
        last = None
        for index, entry in enumerate(self._entries):
            withdrawn = index in abandoned or entry.uuid in self._replaced
            for message in entry.messages:
                group = (entry.reply or index, message.role, withdrawn)
                if group != last or message.role in ("tool", "event"):
                    runs.append([])
                runs[-1].append(replace(message, withdrawn=True) if withdrawn else message)
                last = group
        return tuple(_joined(run) for run in runs)

    def _record_origin(self, record: Fields) -> None:
        self.folder = self.folder or record.text("cwd")
        if (session := record.text("sessionid")) and session not in self.session_ids:
            self.session_ids.append(session)

    def _node(self, record: Fields, kind: str, messages: list[Message]) -> _Node:
        compaction = record.word("subtype") == "compact_boundary" or record.flag("iscompactsummary")
        prompt = kind == "user" and bool(messages) and messages[0].role in ("user", "agent")
        turn = bool(messages) or compaction or kind == "assistant"
        return _Node(self._parent(record, compaction), turn, prompt)

    def _parent(self, record: Fields, compaction: bool) -> int | None:
        """Return the parent's index. If the link is missing or dangling, use the previous record."""
        parent = record.text("parentuuid", "logicalparentuuid")
        if parent in self._indexes:
            return self._indexes[parent]
        same_session = record.text("sessionid") in self.session_ids
        root = record.has("parentuuid") and not parent and not compaction and same_session
        if self._earlier and self._nodes and (root or parent in self._earlier):
            self.dialogue.report.refer_back()
        return None if root or not self._nodes else len(self._nodes) - 1


def _text_in(blocks: list[Fields]) -> str:
    return "\n\n".join(filter(None, (block.text("text") for block in blocks)))


def _prompt_keys(record: Fields, uuid: str) -> Iterator[str]:
    content = Fields(record.get("message")).get("content") or Fields(record.get("attachment")).get("prompt")
    for index in range(len(content) if isinstance(content, list) else 1):
        yield from (f"claude-code:{uuid}:{index}", f"claude-code:{uuid}:{index}:said")


def _words(messages: list[Message]) -> list[list[str]]:
    return [message.text.split() for message in messages]


def _joined(run: list[Message]) -> Message:
    return run[0] if len(run) == 1 else replace(run[0], text="\n\n".join(message.text for message in run))


# Reading a log as sessions: the main conversation, and one for each subagent.

# Record types without a session id, each with a field that distinguishes it from other hosts' records.
_WITHOUT_SESSION = {
    "summary": "leafuuid",
    "file-history-snapshot": "messageid",
    "started": "agentid",
    "result": "agentid",
}
# The records that are read, and those whose text is known to be a label or a copy.
_KNOWN = (
    *("user", "assistant", "system", "attachment", "progress", "queue-operation", "custom-title", "ai-title"),
    *("agent-name", "worktree-state", "tag", "frame-link", "last-prompt", "call-started", "declined-call"),
    *_WITHOUT_SESSION,
)
_TIMED = ("user", "assistant", "attachment", "queue-operation", "system")


def recognises(value: object) -> bool:
    return any(_is_record(Fields(record)) for record in as_list(value))


def _is_record(record: Fields) -> bool:
    kind = record.word("type")
    if kind in ("user", "assistant"):
        return Fields(record.get("message")).has("content") or record.has("parentuuid")
    if not kind or record.has("messages", "payload", "role"):
        return False
    return record.has(_WITHOUT_SESSION.get(kind, "sessionid"))


def read(records: Iterable[Record], path: Path) -> Iterator[SourceSession | Notice]:
    return _read(records, _Log(path, Report(path, "Claude Code")))


def resume(
    first: object, records: Iterable[Record], path: Path, state: dict[str, Any]
) -> Iterator[SourceSession | Notice]:
    log = _Log(path, Report(path, "Claude Code"), authors=Authors.from_state(state["authors"]))
    log.had_custom_title = state["has_custom_title"]
    log.threads[state["subagent"]] = thread = _Thread(Dialogue(log.report, log.authors))
    thread.restore(state)
    return _read(records, log)


def _read(records: Iterable[Record], log: "_Log") -> Iterator[SourceSession | Notice]:
    report = log.report
    for record in report.lines(records):
        try:
            log.add(record)
        except FormatError as error:
            report.lose(error)
    for session in log.sessions():
        yield from report.if_has_dialogue(session, tools_count=True)
    yield from report.notices(
        explained=report.has_sessions, nothing="no dialogue, only Claude Code's bookkeeping"
    )


@dataclass(slots=True)
class _Log:
    path: Path
    report: Report
    threads: dict[str | None, _Thread] = field(default_factory=dict)
    """Keyed by subagent; None is the main conversation."""
    authors: Authors = field(default_factory=Authors)
    custom_title: str | None = None
    ai_title: str | None = None
    had_custom_title: bool = False
    """In a resumed read, whether the earlier records have one."""

    def add(self, record: Fields) -> None:
        """Raises FormatError for a record that cannot be read."""
        kind = record.word("type")
        if not kind:
            raise FormatError('a record must be an object with a "type"')
        # These copy what was sent to the model, with the hooks' text. The dialogue has records of its own.
        if kind.startswith("api-request"):
            return
        if kind not in ("user", "assistant", "system") and Fields(record.get("message")).has("content"):
            raise FormatError(f"a message in a record of unknown type {kind!r:.60} was left out")
        if kind not in _KNOWN:
            self.report.unknown(kind, record)
        elif kind in ("user", "attachment"):
            self.authors.observe(record)
        elif kind == "file-history-snapshot":
            self.authors.has_terminal = True
        if record.has("customtitle", "aititle"):
            self.custom_title = record.text("customtitle") or self.custom_title
            self.ai_title = record.text("aititle") or self.ai_title
        time = self.report.time(record, "timestamp") if kind in _TIMED else None
        if (subagent := self._subagent(record)) not in self.threads:
            self.threads[subagent] = _Thread(Dialogue(self.report, self.authors))
        self.threads[subagent].add(record, kind, time)

    def sessions(self) -> Iterator[SourceSession]:
        title = self.custom_title or (None if self.had_custom_title else self.ai_title)
        has_custom_title = self.had_custom_title or bool(self.custom_title)
        for subagent, thread in self.threads.items():
            if messages := thread.messages(rewinds=subagent is None):
                state = {"subagent": subagent, "has_custom_title": has_custom_title}
                yield SourceSession(
                    source="claude-code",
                    id=self._id(thread, subagent),
                    messages=messages,
                    title=None if subagent else title,
                    started=next((message.time for message in messages if message.time), None),
                    folder=thread.folder,
                    passed_over=tuple(thread.prompt_keys),
                    resume=thread.resume_point(messages, state) if len(self.threads) == 1 else None,
                )

    def _subagent(self, record: Fields) -> str | None:
        if not record.flag("issidechain"):
            return None
        if agent := record.text("agentid"):
            return f"agent-{agent}"
        return self.path.stem if self.path.stem.startswith("agent-") else "sidechain"

    def _id(self, thread: _Thread, subagent: str | None) -> str | None:
        """Return the session id. A resumed log can start with an earlier session, so prefer the file name."""
        ids = thread.session_ids
        session = self.path.stem if self.path.stem in ids else next(iter(ids), None)
        return f"{session}-{subagent}" if session and subagent else session or subagent
