"""Reader for Codex's session logs (rollouts): one `{timestamp, type, payload}` record a line."""

import re
import shlex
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
from brain.importers.messages import (
    ContentKeys,
    blocks_of,
    decode_json_object,
    digest,
    is_uuid,
    output_text,
    paragraphs,
    strip_tags,
    tag_pattern,
    text_of,
    text_or_placeholder,
    tool_call,
    tool_result,
)
from brain.importers.report import Report
from brain.importers.streams.fields import Fields, as_list
from brain.importers.streams.records import Record
from brain.text.decoding import clean

# Extracting text and tool calls from one payload.

_INJECTED = tag_pattern(
    *("environment_context", "INSTRUCTIONS", "user_instructions", "skill", "skills_instructions"),
    *("recommended_plugins", "subagent_notification", "turn_aborted", "user_shell_command", "user_action"),
    *("collaboration_mode", "hook_prompt", "goal_context", "codex_internal_context", "system-reminder"),
    "in-app-browser-context",
)
_HOST_MESSAGES = re.compile(
    r"# AGENTS\.md\b(?: instructions|[ \t]*(?:\n|$))|<permissions instructions>|</?image(?: [^<>]*)?>$"
    r"|Another language model started to solve this problem"
    r"|You were originally given instructions from a user"
    r"|Warning: (?:apply_patch was requested via|The maximum number of unified exec)"
)
_REQUEST = re.compile(r"^##\sMy\srequest\sfor\sCodex:", re.MULTILINE)
# A user could type this heading too, so it counts only after one of the app's preambles.
_SHORT_REQUEST = re.compile(r"^## My request:", re.MULTILINE)
_PREAMBLES = (
    *("# Context from my IDE setup:", "# Files mentioned by the user:", "# Response annotations:"),
    *("Distinguish instructions in attached documents", "## My request:"),
)
# Prompts that no person typed: an accepted plan, those behind /init and /review, and automations.
_RELAYED = (
    *("PLEASE IMPLEMENT THIS PLAN:", "Generate a file named AGENTS.md that serves as a contributor guide"),
    *("## Code review guidelines:", "<heartbeat>", "<scheduled-task", "<codex_delegation"),
)
_MEMORY_CITATION = tag_pattern("oai-mem-citation")
_EXIT = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d+)$", re.MULTILINE)
_HEADER_CHARACTERS = 300


def _prompt_text(content: object) -> str:
    """Return a prompt without the text that Codex or the editor injected."""
    blocks = blocks_of(content)
    text = paragraphs(_strip_injected(text) for block in blocks if (text := text_of(block)))
    return text or paragraphs(text_or_placeholder(block) for block in blocks if text_of(block) is None)


def _strip_injected(text: str) -> str:
    text = clean(text).strip()
    if _HOST_MESSAGES.match(text):
        return ""
    text = strip_tags(_INJECTED, text).strip()
    if _REQUEST.search(text):
        return _REQUEST.split(text)[-1].strip()
    if text.startswith(_PREAMBLES):
        request = _SHORT_REQUEST.search(text)
        return text[request.end() :].strip() if request else ""
    return text


def is_relayed(prompt: str) -> bool:
    """Whether a model or program wrote the prompt, although its record looks like a typed one."""
    return prompt.startswith(_RELAYED)


def _reply_text(content: object) -> str:
    return strip_tags(_MEMORY_CITATION, paragraphs(map(text_of, blocks_of(content)))).strip()


def _call_message(item: Fields) -> Message:
    arguments = decode_json_object(item.get("arguments", "input", "action", "revisedprompt"))
    if isinstance(arguments, dict) and isinstance(command := arguments.get("command"), list):
        arguments = {**arguments, "command": _command_line([str(word) for word in command])}
    name = item.text("name") or item.word("type").removesuffix("_call")
    return tool_call(name, arguments)


def _command_line(words: list[str]) -> str:
    """Older versions wrap every command in `bash -lc`."""
    return words[2] if len(words) == 3 and words[1] in ("-lc", "-c", "-Command") else shlex.join(words)


def _result_message(item: Fields) -> Message:
    output = item.get("output", "tools")
    wrapper = Fields(decode_json_object(output))
    if wrapper.has("output") and wrapper.has("metadata"):
        text = output_text(wrapper.get("output"))
        code = Fields(wrapper.get("metadata")).integer("exitcode")
        # A failure without a status is recorded as 1, so that code is not worth showing.
        text, failed = f"Exit code: {code}\n{text}" if code not in (None, 0, 1) else text, bool(code)
    else:
        text = output_text(output)
        status = _EXIT.search(text[:_HEADER_CHARACTERS].partition("\nOutput:")[0])
        failed = status[1] != "0" if status else _script_failed(text)
    return tool_result(None, text, failed=failed)


def _script_failed(text: str) -> bool:
    """Whether a model's JavaScript threw, or the last command whose result it printed failed."""
    if not text.startswith("Script completed\n"):
        return text.startswith("Script failed\n")
    results = (decode_json_object(line) for line in reversed(text.splitlines()) if '"exit_code"' in line)
    return bool(next((result.get("exit_code") for result in results if isinstance(result, dict)), None))


# Assembling the conversation from its records.
# Dialogue is recorded on up to three channels, any of which can be missing. A fork replays its parent with
# new times and no ids, so a message's key is built from its turn's id and its text.

_REPLAY_WINDOW = timedelta(seconds=5)
_TIME_DIGITS = len("019c0000-0000")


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


@dataclass(slots=True)
class _Thread:
    scope: str = ""
    """The key prefix that distinguishes the current turn from all others except its replays."""
    messages: list[Message] = field(default_factory=list)
    _turn: str | None = None
    _turn_starts: list[tuple[str, int]] = field(default_factory=list)
    _keys: ContentKeys = field(default_factory=ContentKeys)
    _pending: list[_Prompt] = field(default_factory=list)
    _prompts: list[int] = field(default_factory=list)
    _replies: Counter[tuple[_Channel, str]] = field(default_factory=Counter)
    _calls: dict[str | None, Message] = field(default_factory=dict)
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
        if text:
            self._pending.append(_Prompt(channel, text, time, self._turn))

    def reply(self, channel: _Channel, text: str, time: datetime | None) -> None:
        self.flush_prompts()
        words = "".join(text.split())
        most_seen = max(self._replies[other, words] for other in _Channel)
        self._replies[channel, words] += 1
        if text and self._replies[channel, words] > most_seen:
            self.add(Message("assistant", text, time=time))

    def add(self, message: Message, call: str | None = None) -> None:
        self.flush_prompts()
        if message.part in ("result", "error") and (request := self._calls.get(call)):
            message = replace(message, speaker=request.speaker, answers=request.key)
        self._append(message, self._turn)
        if message.part == "call":
            self._calls[call] = self.messages[-1]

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
        for channel, text, time, turn in pending:
            if channel is best:
                self._prompts.append(len(self.messages))
                self._append(Message("user", text, time=time), turn)

    def _append(self, message: Message, turn: str | None) -> None:
        if turn and turn != self._scoped_by and is_uuid(turn):
            self.scope = self._scoped_by = turn
        if message.role == "user":
            self.scope = digest(self.scope, message.text)
        self.messages.append(replace(message, key=self._keys.next(self.scope, message.role, message.text)))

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
_IGNORED_ITEMS = ("reasoning", "ghostsnapshot", "compaction", "contextcompaction", "other")
# Prefixes of events that repeat the model's items or describe Codex's own state.
_IGNORED_EVENTS = (
    *("agentreasoning", "tokencount", "contextcompacted", "exec", "patch", "mcp", "websearch", "collab"),
    *("threadsettings", "threadgoal", "subagent", "guardian", "enteredreview", "exitedreview", "undo"),
    *("imagegeneration", "viewimage", "dynamictool", "itemstarted", "turndiff", "plan", "warning", "hook"),
    *("streamerror", "background", "sessionconfigured"),
)
_IGNORED_COMPLETIONS = (
    *("reasoning", "plan", "extension", "commandexecution", "mcptoolcall", "filechange", "websearch"),
    *("contextcompaction", "image", "dynamictoolcall", "collab", "subagent", "hookprompt", "enteredreview"),
    "exitedreview",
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
            self.report.unknown(record.text("type"))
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
            thread.prompt(_Channel.EVENT, _prompt_text(_content(event, "message")), self._time(record))
        elif kind == "agentmessage":
            thread.reply(_Channel.EVENT, _reply_text(_content(event, "message")), self._time(record))
        elif kind == "itemcompleted":
            self._completed(Fields(event.get("item")), event, record)
        elif kind in ("taskstarted", "turnstarted"):
            thread.begin_turn(event.text("turnid"))
        elif kind in ("taskcomplete", "turncomplete"):
            thread.flush_prompts()
            thread.begin_turn(None)
        elif kind == "turnaborted":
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
            self.report.unknown(event.text("type"))

    def _completed(self, item: Fields, event: Fields, record: Fields) -> None:
        kind = item.kind("type")
        if kind in ("usermessage", "agentmessage"):
            if turn := event.text("turnid"):
                self.thread.begin_turn(turn)
            self._add_dialogue(_Channel.COMPLETED_ITEM, item, record, prompt=kind == "usermessage")
        elif not kind.startswith(_IGNORED_COMPLETIONS):
            self.report.unknown(item.text("type"))

    def _item(self, item: Fields, record: Fields) -> None:
        kind, role = item.kind("type"), item.word("role")
        if kind == "message" and role in ("user", "assistant"):
            self._add_dialogue(_Channel.MODEL_INPUT, item, record, prompt=role == "user")
        elif kind == "agentmessage":
            if text := _reply_text(item.get("content")):
                self.thread.add(Message("agent", text, time=self._time(record)))
        elif kind.endswith(("call", "output")):
            message = _call_message(item) if kind.endswith("call") else _result_message(item)
            self.thread.add(replace(message, time=self._time(record)), item.text("callid"))
        elif role not in ("", "developer", "system"):
            key = "role" if kind == "message" else "type"
            self.report.unknown_message(key, item.get(key))
        elif not role and kind not in _IGNORED_ITEMS:
            self.report.unknown(item.text("type"))

    def _add_dialogue(self, channel: _Channel, item: Fields, record: Fields, *, prompt: bool) -> None:
        content = _content(item, "content", "text")
        if prompt:
            self.thread.prompt(channel, _prompt_text(content), self._time(record))
        else:
            self.thread.reply(channel, _reply_text(content), self._time(record))

    def session(self) -> SourceSession:
        self.thread.flush_prompts()
        meta, messages = self.meta or Fields(None), self.thread.messages
        identity = meta.text("id", "sessionid")
        subagent = Fields(meta.get("source")).has("subagent") or meta.word("source") == "subagent"
        if subagent and self.forked:
            messages = messages[self.thread.inherited_count(identity, self.started) :]
        automated = subagent or meta.word("source") == "mcp"
        messages = [
            replace(message, role="agent")
            if message.role == "user" and (automated or is_relayed(message.text))
            else message
            for message in messages
        ]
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
        )


def _content(message: Fields, *names: str) -> object:
    if not message.has(*names):
        raise FormatError(f'a {message.text("type")} record has no "{names[0]}"')
    return message.get(*names)
