"""Reader for Claude Code's session logs: one record a line, linked into a tree by `parentUuid`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from brain.errors import FormatError
from brain.formats.session import Role
from brain.formats.source import Message, Notice, SourceSession
from brain.importers.messages import call_text, output_text
from brain.importers.readers.claude_code_injections import (
    INTERRUPTION,
    is_denial,
    is_relayed,
    split_feedback,
    typed_part,
    without_reminders,
)
from brain.importers.report import Report
from brain.importers.streams.fields import Fields, as_list
from brain.importers.streams.records import Record

# Extracting the messages from one record.

_PROGRAM_ORIGINS = ("task-notification", "coordinator", "peer", "teammate", "agent", "channel", "hook")
_MEDIA = ("image", "document")


@dataclass(slots=True)
class _Dialogue:
    """Reads one conversation's records in order, matching tool results to their calls."""

    _calls: dict[str | None, Message] = field(default_factory=dict)

    def messages(self, record: Fields, key: str | None, time: datetime | None) -> list[Message]:
        """Return a record's messages. Raises FormatError for a dialogue record without content."""
        messages: list[Message] = []
        for index, block in enumerate(_blocks(record)):
            # Key by block index, not message index, so that keys do not depend on which blocks are dropped.
            base = Message("event", "", time=time, key=key and f"{key}:{index}")
            messages += self._from_block(record, block, base)
        return messages

    def _from_block(self, record: Fields, block: Fields, base: Message) -> Iterator[Message]:
        kind, text = block.word("type"), block.get("text")
        if kind == "text" and not isinstance(text, str):
            raise FormatError(f'a text block has {text!r:.60} for its "text"')
        if kind.endswith("tool_use"):
            yield self._call(block, base)
        elif kind.endswith("tool_result"):
            yield from self._result(record, block, base)
        elif record.flag("ismeta") or record.flag("iscompactsummary"):
            return
        elif record.word("type") == "assistant":
            if kind == "text" and isinstance(text, str):
                yield from _reply(record, text, base)
        elif kind in _MEDIA:
            yield replace(base, role=_prompt_role(record), text=f"[{kind}]")
        elif kind == "text" and isinstance(text, str):
            yield from _prompt(record, text, base)

    def _call(self, block: Fields, base: Message) -> Message:
        identity = block.text("id")
        call = replace(
            base,
            role="tool",
            text=call_text(block.get("input")),
            speaker=block.text("name"),
            key=base.key or identity,
            part="call",
        )
        self._calls[identity] = call
        return call

    def _result(self, record: Fields, block: Fields, base: Message) -> Iterator[Message]:
        text = without_reminders(output_text(block.get("content"), _result_block_text)).rstrip()
        if call := self._calls.get(block.text("tooluseid")):
            base = replace(base, speaker=call.speaker, answers=call.key)
        failed = block.flag("iserror")
        if failed and (record.text("tooldenialkind") or is_denial(text)):
            notice, typed = split_feedback(text)
            yield replace(base, text=notice)
            if typed:
                yield _embedded_prompt(base, record, typed)
        elif INTERRUPTION.fullmatch(text):
            yield replace(base, text=text)
        else:
            yield replace(base, role="tool", text=text, part="error" if failed else "result")
            if typed := _typed_answers(Fields(record.get("tooluseresult"))):
                yield _embedded_prompt(base, record, typed)


def _embedded_prompt(result: Message, record: Fields, text: str) -> Message:
    """Build a message for user input that arrived inside a tool result."""
    return Message(_prompt_role(record), text, time=result.time, key=result.key and f"{result.key}:said")


def _typed_answers(result: Fields) -> str:
    """Return the free text typed in reply to multiple-choice questions. The model wrote the choices."""
    questions, answers = result.get("questions"), result.get("answers")
    if not (isinstance(questions, list) and isinstance(answers, dict)):
        return ""
    typed = []
    for question in map(Fields, questions):
        answer, options = answers.get(question.text("question")), question.get("options")
        if isinstance(answer, str) and isinstance(options, list):
            # Selected choices are joined by commas in any order, followed by any typed text.
            rest = f", {answer}, "
            labels = [Fields(option).text("label") or "" for option in options]
            for label in sorted(labels, key=len, reverse=True):
                if question.flag("multiselect") or label == answer:
                    rest = rest.replace(f", {label}, ", ", ", 1)
            typed.append(rest.strip(", "))
    return "\n\n".join(filter(None, typed))


def _blocks(record: Fields) -> list[Fields]:
    kind = record.word("type")
    if kind == "attachment":
        content = _queued_prompt(Fields(record.get("attachment")))
    elif kind in ("user", "assistant"):
        content = Fields(record.get("message")).get("content")
    else:
        return []
    if not isinstance(content, str | list | dict):
        raise FormatError(f'the {kind} record has no "content" that is text or a list of blocks')
    return [
        Fields({"type": "text", "text": block} if isinstance(block, str) else block)
        for block in as_list(content)
    ]


def _queued_prompt(attachment: Fields) -> object:
    """Return a prompt typed while the agent was busy. The same queue also carries notifications."""
    if attachment.word("type") != "queued_command" or attachment.flag("ismeta"):
        return []
    return [] if attachment.word("commandmode") in ("task-notification", "bash") else attachment.get("prompt")


def _reply(record: Fields, text: str, base: Message) -> Iterator[Message]:
    if record.flag("isapierrormessage"):
        yield replace(base, text=text)
    elif (
        text.strip() not in ("", "(no content)")
        and Fields(record.get("message")).text("model") != "<synthetic>"
    ):
        yield replace(base, role="assistant", text=text)


def _prompt(record: Fields, text: str, base: Message) -> Iterator[Message]:
    text = typed_part(text)
    if interruption := INTERRUPTION.match(text):
        yield replace(base, text=interruption[0])
        text, base = text[interruption.end() :].strip(), replace(base, key=base.key and f"{base.key}:said")
    if text:
        yield replace(base, role="agent" if is_relayed(text) else _prompt_role(record), text=text)


def _prompt_role(record: Fields) -> Role:
    """Return `user` if a person wrote the prompt, and `agent` if a model or program did."""
    origin = Fields(record.get("origin") or Fields(record.get("attachment")).get("origin"))
    if record.flag("issidechain") or origin.word("kind") in _PROGRAM_ORIGINS or origin.has("sendertaskid"):
        return "agent"
    # Editors and desktop apps relay a person's prompt through the SDK, and mark it as human.
    if origin.word("kind") == "human":
        return "user"
    if source := record.word("promptsource"):
        return "agent" if source in ("sdk", "system") else "user"
    return "agent" if record.word("entrypoint").startswith("sdk") else "user"


def _result_block_text(block: Fields) -> str | None:
    """Return a result block's text. In Claude Code, a block of any type can have text."""
    if isinstance(text := block.get("text"), str):
        return text
    return f"[{block.word('type')}]" if block.word("type") in _MEDIA else None


# Finding the records that were rewound.
# Parallel tool calls also branch the tree, and compaction breaks it. Only a rewind puts two prompts after the
# same turn; the branch written to last is then the active one.


@dataclass(frozen=True, slots=True)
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


@dataclass(frozen=True, slots=True)
class _Entry:
    uuid: str | None
    reply: str | None
    """The id shared by all records of one reply."""
    messages: list[Message]


@dataclass(slots=True)
class _Thread:
    session_ids: list[str] = field(default_factory=list)
    folder: str | None = None
    _dialogue: _Dialogue = field(default_factory=_Dialogue)
    _entries: list[_Entry] = field(default_factory=list)
    _nodes: list[_Node] = field(default_factory=list)
    _indexes: dict[str, int] = field(default_factory=dict)
    _seen: set[tuple[str, tuple[str, ...]]] = field(default_factory=set)
    _replaced: set[str] = field(default_factory=set)

    def add(self, record: Fields, time: datetime | None) -> None:
        uuid = record.text("uuid")
        messages = self._dialogue.messages(record, uuid and f"claude-code:{uuid}", time)
        if branch := record.text("gitbranch"):
            messages = [replace(message, branch=branch) for message in messages]
        replaced = record.items("supersedesuuids") + record.items("retractedmessageuuids")
        self._replaced.update(name for name in replaced if isinstance(name, str) and name != uuid)
        if uuid:
            # Resuming a session can write earlier records again.
            content = (uuid, tuple(message.text for message in messages))
            if content in self._seen:
                return
            self._seen.add(content)
            if uuid in self._indexes:
                messages = [replace(message, key=f"{message.key}:{len(self._nodes)}") for message in messages]
        elif not messages:
            return
        self._nodes.append(self._node(record, messages))
        self._entries.append(_Entry(uuid, Fields(record.get("message")).text("id"), messages))
        if uuid:
            self._indexes[uuid] = len(self._nodes) - 1
        if messages:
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

    def _node(self, record: Fields, messages: list[Message]) -> _Node:
        kind = record.word("type")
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
        return None if root or not self._nodes else len(self._nodes) - 1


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
_KNOWN = (
    *("user", "assistant", "system", "attachment", "progress", "queue-operation", "custom-title", "ai-title"),
    *("permission-mode", "mode", "agent-name", "agent-color", "agent-setting", "worktree-state", "tag"),
    *("frame-link", "pr-link", "bridge-session", "last-prompt", "atis-latch", "relocated"),
    *("tools-used", "cost-state", "call-started"),
    *_WITHOUT_SESSION,
)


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
    report = Report(path, "Claude Code")
    log = _Log(path, report)
    for record in report.lines(records):
        try:
            log.add(record)
        except FormatError as error:
            report.lose(error)
    yield from report.recorded_notices()
    sessions = list(log.sessions())
    yield from sessions
    if drift := report.drift(prompted=bool(sessions)):
        yield drift
    elif not sessions and not report.losses:
        yield Notice(str(path), "no dialogue, only Claude Code's bookkeeping", lost=False)


@dataclass(slots=True)
class _Log:
    path: Path
    report: Report
    threads: dict[str | None, _Thread] = field(default_factory=lambda: defaultdict(_Thread))
    """Keyed by subagent; None is the main conversation."""
    custom_title: str | None = None
    ai_title: str | None = None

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
            self.report.unknown(kind)
        self.custom_title = record.text("customtitle") or self.custom_title
        self.ai_title = record.text("aititle") or self.ai_title
        time = self.report.time(record, "timestamp") if kind in ("user", "assistant", "attachment") else None
        self.threads[self._subagent(record)].add(record, time)

    def sessions(self) -> Iterator[SourceSession]:
        for subagent, thread in self.threads.items():
            if messages := thread.messages(rewinds=subagent is None):
                yield SourceSession(
                    source="claude-code",
                    id=self._id(thread, subagent),
                    messages=messages,
                    title=None if subagent else self.custom_title or self.ai_title,
                    started=next((message.time for message in messages if message.time), None),
                    folder=thread.folder,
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
