"""Reader for Codex's session logs (rollouts): one `{timestamp, type, payload}` record a line."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from brain.errors import FormatError
from brain.formats.source import Message, Notice, SourceSession
from brain.importers.checkouts import remote_name
from brain.importers.messages import ContentKeys, call_text, digest, is_uuid
from brain.importers.readers.codex_payloads import (
    call_message,
    command_line,
    is_relayed,
    prompt_text,
    reply_text,
    result_message,
    shell_input,
    typed_answers,
    typed_replies,
    without_hosts_blocks,
)
from brain.importers.report import Report
from brain.importers.streams.fields import Fields, as_list
from brain.importers.streams.records import Record
from brain.importers.wrappers import with_wrappers_apart

# Assembling the conversation from its records.
# Dialogue is recorded on up to three channels, any of which can be missing. A fork replays its parent with
# new times and no ids, so a message's key is built from its turn's id and its text.

_REPLAY_WINDOW = timedelta(seconds=5)
_TIME_DIGITS = len("019c0000-0000")
_COPIED_TURN = "external-import-turn-"
_PROGRAM_TRIGGERS = ("exec", "automation")
_TYPED_TRIGGERS = ("user", "composer")


class _Channel(IntEnum):
    """Ordered by trust. Only the model's input has Codex's own messages in the user role."""

    EVENT = 0
    COMPLETED_ITEM = 1
    MODEL_INPUT = 2


class _Prompt(NamedTuple):
    channel: _Channel
    text: str
    time: datetime | None
    turn: str | None
    is_review: bool


@dataclass(slots=True)
class _Thread:
    scope: str = ""
    """The key prefix that distinguishes the current turn from all others except its replays."""
    messages: list[Message] = field(default_factory=list)
    turns: dict[str | None, str | None] = field(default_factory=dict)
    """The turn of each message, by its key."""
    is_reviewing: bool = False
    review_prompts: set[str | None] = field(default_factory=set)
    """The keys of the prompts that Codex wrote for its reviewer."""
    prompt_times: list[datetime] = field(default_factory=list)
    """When anything was logged in the user's role, whether or not it became a message."""
    _turn: str | None = None
    _turn_starts: list[tuple[str, int]] = field(default_factory=list)
    _keys: ContentKeys = field(default_factory=ContentKeys)
    _pending: list[_Prompt] = field(default_factory=list)
    _prompts: list[int] = field(default_factory=list)
    _replies: Counter[tuple[_Channel, str]] = field(default_factory=Counter)
    _calls: dict[str | None, Message] = field(default_factory=dict)
    _commands: list[tuple[str, int | None]] = field(default_factory=list)
    """The commands that ended since the last call or result, with their exit codes."""
    _scoped_by: str | None = None
    _began_with_event: bool = False
    """Whether the current turn began with a prompt event."""

    def begin_turn(self, turn: str | None) -> None:
        if turn is None or turn != self._turn:
            self._began_with_event = False
        if turn and turn != self._turn:
            self._turn = turn
            self._turn_starts.append((turn, len(self.messages)))

    def prompt(self, channel: _Channel, text: str, time: datetime | None) -> None:
        self.prompt_times += [time] if time else []
        if text:
            self._pending.append(_Prompt(channel, text, time, self._turn, self.is_reviewing))

    def reply(self, channel: _Channel, text: str, time: datetime | None) -> None:
        self.flush_prompts()
        words = "".join(text.split())
        most_seen = max(self._replies[other, words] for other in _Channel)
        self._replies[channel, words] += 1
        if text and self._replies[channel, words] > most_seen:
            self.add(Message("assistant", text, time=time))

    def add(self, message: Message, call: str | None = None, output: object = None) -> None:
        self.flush_prompts()
        request = self._calls.get(call) if message.part in ("result", "error") else None
        if request:
            message = replace(message, speaker=request.speaker, answers=request.key)
        self._append(message, self._turn)
        commands, self._commands = self._commands, []
        if message.part == "call":
            self._calls[call] = self.messages[-1]
        elif request and request.speaker == "exec" and commands:
            self._describe_script(request, commands)
        elif request:
            self.add_input(typed_answers(request, output), message.time)

    def end_command(self, line: str, code: int | None) -> None:
        self._commands.append((line, code))

    def _describe_script(self, script: Message, commands: list[tuple[str, int | None]]) -> None:
        """Add what a script ran to its call and result. It can compute commands, and print no exit code."""
        if self.messages[-2] is script:
            lines = call_text({"command": "\n".join(line for line, _ in commands)})
            self.messages[-2] = replace(script, text=f"{lines}\n{script.text}")
        if code := commands[-1][1]:
            result = self.messages[-1]
            self.messages[-1] = replace(result, text=f"Exit code: {code}\n{result.text}", part="error")

    def add_input(self, text: str, time: datetime | None) -> None:
        """Add what was typed outside a prompt. It starts no turn, so it leaves the later keys as they are."""
        if text:
            self.flush_prompts()
            key = self._keys.next(self.scope, "input", text)
            self.messages.append(Message("user", text, time=time, key=key))
            self.turns[key] = self._turn

    def add_command(self, name: str, argument: str, time: datetime | None) -> None:
        """Add a slash command, unless it was logged as a prompt or the model has just given it."""
        self.flush_prompts()
        last = self.messages[-1] if self.messages else Message("event", "")
        is_models = last.role == "tool" and any(
            f"create_{name}" in f"{message.speaker} {message.text}" for message in self.messages[-2:]
        )
        if not (is_models or (last.role == "user" and last.text in (argument, f"/{name} {argument}"))):
            self.add_input(f"/{name} {argument}", time)

    def flush_prompts(self) -> None:
        """Add the prompts seen since the last output, from the most trusted channel that has any."""
        pending, self._pending = self._pending, []
        if not pending:
            return
        best = min(prompt.channel for prompt in pending)
        mid_turn = self._began_with_event and bool(self.messages) and self.messages[-1].role == "tool"
        if best is _Channel.MODEL_INPUT and mid_turn:
            return
        self._began_with_event = best is not _Channel.MODEL_INPUT
        self._replies.clear()
        for channel, text, time, turn, is_review in pending:
            if channel is best:
                last = self.messages[-1] if self.messages else None
                is_command = last and last.role == "user" and self._prompts[-1:] != [len(self.messages) - 1]
                if last and is_command and not is_review and text in (last.text, last.text.partition(" ")[2]):
                    self.messages[-1] = replace(last, withdrawn=True)
                self._prompts.append(len(self.messages))
                self._append(Message("user", text, time=time), turn)
                if is_review:
                    self.review_prompts.add(self.messages[-1].key)

    def _append(self, message: Message, turn: str | None) -> None:
        if turn and turn != self._scoped_by and is_uuid(turn):
            self.scope = self._scoped_by = turn
        if message.role == "user":
            self.scope = digest(self.scope, message.text)
        self.messages.append(replace(message, key=self._keys.next(self.scope, message.role, message.text)))
        self.turns[self.messages[-1].key] = turn

    def roll_back(self, turns: int) -> None:
        self.flush_prompts()
        undone = self._prompts[-turns:] if turns > 0 else []
        if undone:
            del self._prompts[-turns:]
            self.messages[undone[0] :] = [
                replace(message, withdrawn=True) for message in self.messages[undone[0] :]
            ]

    def inherited_count(self, session: str | None, started: datetime | None) -> int:
        """Return how many messages a subagent inherited from its parent's conversation."""
        if session and _is_uuid7(session) and any(_is_uuid7(turn) for turn, _ in self._turn_starts):
            began = session[:_TIME_DIGITS]
            own = (at for turn, at in self._turn_starts if _is_uuid7(turn) and turn[:_TIME_DIGITS] >= began)
            return next(own, len(self.messages))
        # The replay is written in one burst, whose last prompt is the subagent's task.
        burst = [
            index
            for index in self._prompts
            if started and (time := self.messages[index].time) and time - started <= _REPLAY_WINDOW
        ]
        return (burst or self._prompts or [0])[-1]


def _is_uuid7(identifier: str) -> bool:
    """A version 7 UUID starts with its creation time in milliseconds."""
    return is_uuid(identifier) and identifier[14] == "7"


# Reading a rollout as a session.

_BOOKKEEPING = ("compacted", "worldstate", "interagentcommunicationmetadata", "tokenusagerecord")
_RECORDS = ("sessionmeta", "turncontext", "responseitem", "eventmsg", *_BOOKKEEPING)
_REVIEW = ("enteredreviewmode", "exitedreviewmode")
_IGNORED_ITEMS = ("reasoning", "ghostsnapshot", "compaction", "contextcompaction", "other")
# Prefixes of events that repeat the model's items or describe Codex's own state.
_IGNORED_EVENTS = (
    *("agentreasoning", "tokencount", "contextcompacted", "exec", "patch", "mcp", "websearch", "collab"),
    *("threadsettings", "threadgoal", "subagent", "guardian", "undo"),
    *("imagegeneration", "viewimage", "dynamictool", "itemstarted", "turndiff", "plan", "warning", "hook"),
    *("streamerror", "background", "sessionconfigured"),
)
_IGNORED_COMPLETIONS = (
    *("reasoning", "plan", "extension", "mcptoolcall", "filechange", "websearch"),
    *("contextcompaction", "image", "dynamictoolcall", "collab", "subagent", "hookprompt"),
)


def recognises(value: object) -> bool:
    records = map(Fields, as_list(value))
    return any(
        (record.kind("type") in _RECORDS and record.has("payload")) or record.word("recordtype") == "state"
        for record in records
    )


def read(records: Iterable[Record], path: Path) -> Iterator[SourceSession | Notice]:
    rollout = _Rollout(Report(path, "Codex"))
    for record in rollout.report.lines(records):
        try:
            rollout.add(record)
        except FormatError as error:
            rollout.report.lose(error)
    yield from rollout.report.if_has_dialogue(rollout.session())
    yield from rollout.report.notices()


@dataclass(slots=True)
class _Rollout:
    report: Report
    thread: _Thread = field(default_factory=_Thread)
    meta: Fields | None = None
    started: datetime | None = None
    title: str | None = None
    folder: str | None = None
    forked: bool = False
    goal: str | None = None
    triggers: dict[str | None, str] = field(default_factory=dict)
    """What started each turn, in the versions that record it."""

    def add(self, record: Fields) -> None:
        kind, payload = record.kind("type"), Fields(record.get("payload"))
        if kind == "sessionmeta":
            self._meta(payload, record)
        elif kind == "turncontext":
            self.folder = self.folder or payload.text("cwd")
            if turn := payload.text("turnid"):
                self.thread.begin_turn(turn)
        elif kind == "eventmsg":
            self._event(payload, record)
        elif kind == "responseitem":
            self._item(payload, record)
        elif kind in _BOOKKEEPING or record.has("recordtype"):
            return
        elif record.has("payload"):
            self.report.unknown(record.text("type"), record)
        # The earliest versions wrote the header and items without a payload wrapper.
        elif not kind and record.has("id"):
            self._meta(record, record)
        else:
            self._item(record, record)

    def _time(self, record: Fields) -> datetime | None:
        return self.report.time(record, "timestamp")

    def _meta(self, meta: Fields, record: Fields) -> None:
        """Read a header. The first is the rollout's own; a fork's ancestors follow, oldest last."""
        identity = meta.text("id", "sessionid")
        if self.meta is None:
            self.meta, self.folder = meta, meta.text("cwd")
            self.started = self._time(meta) or self._time(record)
        if not self.thread.messages and (root := meta.text("forkedfromid") or identity):
            self.thread.scope = root
            self.forked = self.forked or root != self.meta.text("id", "sessionid")

    def _event(self, event: Fields, record: Fields) -> None:
        kind, thread = event.kind("type"), self.thread
        if kind == "usermessage":
            thread.prompt(_Channel.EVENT, prompt_text(_content(event, "message")), self._time(record))
        elif kind == "agentmessage":
            thread.reply(_Channel.EVENT, reply_text(_content(event, "message")), self._time(record))
        elif kind == "itemcompleted":
            self._completed(Fields(event.get("item")), event, record)
        elif kind in ("taskstarted", "turnstarted"):
            thread.begin_turn(event.text("turnid"))
            self.triggers[event.text("turnid")] = Fields(event.get("turnattribution")).word("turntrigger")
        elif kind == "threadgoalupdated":
            # The event is repeated for each change of status and usage.
            if (goal := Fields(event.get("goal")).text("objective")) and goal != self.goal:
                self.goal = goal
                thread.add_command("goal", goal, self._time(record))
        elif kind in (*_REVIEW, "execcommandend"):
            self._activity(event, record)
        elif kind in ("taskcomplete", "turncomplete"):
            thread.flush_prompts()
            thread.begin_turn(None)
            thread.is_reviewing = False
        elif kind == "turnaborted":
            thread.is_reviewing = False
            text = f"[Turn aborted: {event.text('reason') or 'interrupted'}]"
            thread.add(Message("event", text, time=self._time(record)))
        elif kind == "error":
            thread.add(Message("event", event.text("message") or "[Error]", time=self._time(record)))
        elif kind == "threadnameupdated":
            self.title = event.text("threadname") or self.title
        elif event.has("numturns") and "roll" in kind:
            if (turns := event.integer("numturns")) is None:
                raise FormatError('a rollback has no number for its "num_turns"')
            thread.roll_back(turns)
        elif not kind.startswith(_IGNORED_EVENTS):
            self.report.unknown(event.text("type"), event)

    def _completed(self, item: Fields, event: Fields, record: Fields) -> None:
        kind = item.kind("type")
        if kind in ("usermessage", "agentmessage"):
            if turn := event.text("turnid"):
                self.thread.begin_turn(turn)
            self._add_dialogue(_Channel.COMPLETED_ITEM, item, record, prompt=kind == "usermessage")
        elif kind in (*_REVIEW, "commandexecution"):
            self._activity(item, record)
        elif not kind.startswith(_IGNORED_COMPLETIONS):
            self.report.unknown(item.text("type"), item)

    def _activity(self, event: Fields, record: Fields) -> None:
        """Read a review's start or end, or a command's end. Each can be an event or an item."""
        if event.kind("type") in _REVIEW:
            self.thread.is_reviewing = event.kind("type") == _REVIEW[0]
        if instructions := Fields(event.get("target")).text("instructions"):
            self.thread.add_command("review", instructions, self._time(record))
        elif (words := event.items("command")) and event.kind("source") != "usershell":
            self.thread.end_command(command_line(list(map(str, words))), event.integer("exitcode"))

    def _item(self, item: Fields, record: Fields) -> None:
        kind, role = item.kind("type"), item.word("role")
        if kind == "message" and role in ("user", "assistant"):
            self._add_dialogue(_Channel.MODEL_INPUT, item, record, prompt=role == "user")
        elif kind == "agentmessage":
            if text := reply_text(item.get("content")):
                self.thread.add(Message("agent", text, time=self._time(record)))
        elif kind.endswith(("call", "output")):
            message = call_message(item) if kind.endswith("call") else result_message(item)
            self.thread.add(
                replace(message, time=self._time(record)), item.text("callid"), item.get("output")
            )
        elif role not in ("", "developer", "system"):
            key = "role" if kind == "message" else "type"
            self.report.unknown_message(key, item.get(key))
        elif not role and kind not in _IGNORED_ITEMS:
            self.report.unknown(item.text("type"), item)

    def _add_dialogue(self, channel: _Channel, item: Fields, record: Fields, *, prompt: bool) -> None:
        content = _content(item, "content", "text")
        if prompt and channel is _Channel.MODEL_INPUT and (line := shell_input(content)):
            self.thread.add_input(line, self._time(record))
        elif prompt:
            self.thread.prompt(channel, prompt_text(without_hosts_blocks(item, content)), self._time(record))
        else:
            self.thread.reply(channel, reply_text(content), self._time(record))

    def session(self) -> SourceSession:
        self.thread.flush_prompts()
        meta, messages = self.meta or Fields(None), self.thread.messages
        identity = meta.text("id", "sessionid")
        subagent = Fields(meta.get("source")).has("subagent") or meta.word("source") == "subagent"
        if subagent and self.forked:
            messages = messages[self.thread.inherited_count(identity, self.started) :]
        messages = list(self._attributed(messages, is_subagent=subagent))
        if identity is None:
            # Without a session id, these keys could collide with another rollout's.
            messages = [replace(message, key=None, answers=None) for message in messages]
        git = Fields(meta.get("git"))
        messages[:1] = [replace(first, branch=git.text("branch")) for first in messages[:1]]
        remote = remote_name(git.text("repositoryurl") or "")
        return SourceSession(
            source="codex",
            id=identity,
            messages=tuple(messages),
            title=self.title,
            started=self.started,
            project=remote,
            folder=self.folder,
            passed_over=tuple(self.thread.prompt_times),
        )

    def _attributed(self, messages: list[Message], *, is_subagent: bool) -> Iterator[Message]:
        """Give each prompt its author, and withdraw the turns that were copied from another host."""
        meta = self.meta or Fields(None)
        is_headless = meta.word("source") in ("exec", "mcp") or Fields(meta.get("source")).has("internal")
        is_scheduled, questions, copied = meta.word("threadsource") == "automation", "", 0
        for message in messages:
            turn = self.thread.turns.get(message.key)
            trigger = self.triggers.get(turn, "")
            if turn and turn.startswith(_COPIED_TURN):
                copied += message.role == "user"
                yield replace(message, withdrawn=True)
                continue
            if message.role != "user":
                if message.part == "call" and "request_user_input" in f"{message.speaker} {message.text}":
                    questions += message.text
                yield message
                continue
            is_typed = trigger in _TYPED_TRIGGERS
            is_automatic = trigger.startswith(_PROGRAM_TRIGGERS) or is_headless or is_scheduled
            replies, is_scheduled = typed_replies(message.text, questions), False
            is_hosts = is_relayed(message.text) or message.key in self.thread.review_prompts or replies == ""
            if is_subagent or is_hosts or (is_automatic and not is_typed):
                yield replace(message, role="agent")
            elif replies or is_typed:
                yield replace(message, text=replies or message.text)
            else:
                yield from with_wrappers_apart([message])
        if copied:
            self.report.note("the turns that Codex copied from another agent are read from that agent's log")


def _content(message: Fields, *names: str) -> object:
    if not message.has(*names):
        raise FormatError(f'a {message.text("type")} record has no "{names[0]}"')
    return message.get(*names)
