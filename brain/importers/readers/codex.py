"""Reader for Codex's session logs (rollouts): one `{timestamp, type, payload}` record a line."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path, PureWindowsPath
from typing import Any

from brain.errors import FormatError
from brain.formats.source import Message, Notice, ResumePoint, SourceSession
from brain.importers.checkouts import remote_name
from brain.importers.messages import digest
from brain.importers.readers.claude_code_messages import Authors, Dialogue
from brain.importers.readers.codex_payloads import (
    call_message,
    command_line,
    is_relayed,
    prompt_text,
    reply_text,
    result_message,
    shell_input,
    typed_replies,
    without_hosts_blocks,
)
from brain.importers.readers.codex_thread import Channel, Thread
from brain.importers.report import Report
from brain.importers.sidecars import metadata
from brain.importers.streams.fields import Fields, as_list
from brain.importers.streams.records import Record
from brain.importers.wrappers import with_wrappers_apart

_COPIED_TURN = "external-import-turn-"
_COPY_NOTICES = ("<EXTERNAL SESSION IMPORTED>", "[external_agent_tool_")
_PROGRAM_TRIGGERS = ("exec", "automation")
_TYPED_TRIGGERS = ("user", "composer")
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
    return _read(records, _Rollout(Report(path, "Codex")))


def resume(
    first: object, records: Iterable[Record], path: Path, state: dict[str, Any]
) -> Iterator[SourceSession | Notice]:
    rollout = _Rollout(Report(path, "Codex"))
    rollout.add(Fields(first))
    rollout.restore(state)
    return _read(records, rollout)


def _read(records: Iterable[Record], rollout: "_Rollout") -> Iterator[SourceSession | Notice]:
    for record in rollout.report.lines(records):
        was_idle = not rollout.thread.has_pending
        try:
            rollout.add(record)
        except FormatError as error:
            rollout.report.lose(error)
        if was_idle and rollout.thread.has_pending:
            rollout.mark_start()
    yield from rollout.report.if_has_dialogue(rollout.session())
    yield from rollout.report.notices()


@dataclass(slots=True)
class _Rollout:
    report: Report
    thread: Thread = field(default_factory=Thread)
    meta: Fields | None = None
    started: datetime | None = None
    title: str | None = None
    folder: str | None = None
    forked: bool = False
    goal: str | None = None
    """A hash of the current goal."""
    triggers: dict[str | None, str] = field(default_factory=dict)
    """What started each turn, in the versions that record it."""
    copied_turns: dict[str | None, datetime | None] = field(default_factory=dict)
    """The turns that Codex copied from Claude Code, with their original times."""
    _has_header: bool = False
    """Whether the first line is the rollout's header."""
    _start: ResumePoint | None = None
    """The start of the last exchange. It counts the thread's messages, and its state is incomplete."""
    _earlier: dict[str, Any] | None = None
    """In a resumed read, the state that it began with."""

    def mark_start(self) -> None:
        if state := self.thread.state():
            state["goal"] = self.goal
            self._start = ResumePoint("codex", self.report.line, len(self.thread.messages), state)

    def restore(self, state: dict[str, Any]) -> None:
        self.thread.restore(state)
        self._earlier, self.goal, self.folder = state, state["goal"], state["folder"]
        self.triggers = dict(state["triggers"])

    def _resume_point(self, *, is_subagent: bool) -> ResumePoint | None:
        start, earlier = self._start, self._earlier or {"keys": [], "turns": [], "triggers": []}
        triggers = dict(earlier["triggers"])
        if self._earlier and (
            self.thread.refers_back
            or any(self.triggers.get(turn, "") != triggers.get(turn, "") for turn in earlier["turns"])
            or any(typed_replies(message.text, "") is not None for message in self.thread.messages)
        ):
            self.report.refer_back()
        if not (start and self._has_header) or self.copied_turns or (is_subagent and self.forked):
            return None
        before = self.thread.messages[: start.messages]
        if not (self._earlier or any(message.role == "user" for message in before)):
            return None
        state = start.state | {
            "folder": self.folder,
            "triggers": list(self.triggers.items()),
            "keys": [*earlier["keys"], *(message.key for message in before)],
            "turns": list({*earlier["turns"], *(self.thread.turns[message.key] for message in before)}),
        }
        return start._replace(
            messages=len(list(self._attributed(before, is_subagent=is_subagent))), state=state
        )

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
        if self._earlier:
            self.report.refer_back()
        if self.meta is None:
            self._has_header = self.report.line <= 1
            self.meta, self.folder = meta, meta.text("cwd")
            self.started = self._time(meta) or self._time(record)
        if not self.thread.messages and (root := meta.text("forkedfromid") or identity):
            self.thread.scope = root
            self.forked = self.forked or root != self.meta.text("id", "sessionid")

    def _event(self, event: Fields, record: Fields) -> None:
        kind, thread = event.kind("type"), self.thread
        if kind == "usermessage":
            thread.prompt(Channel.EVENT, prompt_text(_content(event, "message")), self._time(record))
        elif kind == "agentmessage":
            thread.reply(Channel.EVENT, reply_text(_content(event, "message")), self._time(record))
        elif kind == "itemcompleted":
            self._completed(Fields(event.get("item")), event, record)
        elif kind in ("taskstarted", "turnstarted"):
            thread.begin_turn(event.text("turnid"))
            self.triggers[event.text("turnid")] = Fields(event.get("turnattribution")).word("turntrigger")
            if (event.text("turnid") or "").startswith(_COPIED_TURN):
                self.copied_turns[event.text("turnid")] = self.report.time(event, "startedat")
        elif kind == "threadgoalupdated":
            # The event is repeated for each change of status and usage.
            if (goal := Fields(event.get("goal")).text("objective")) and digest(goal) != self.goal:
                self.goal = digest(goal)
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
            self._add_dialogue(Channel.COMPLETED_ITEM, item, record, prompt=kind == "usermessage")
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
            self._add_dialogue(Channel.MODEL_INPUT, item, record, prompt=role == "user")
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

    def _add_dialogue(self, channel: Channel, item: Fields, record: Fields, *, prompt: bool) -> None:
        content = _content(item, "content", "text")
        if prompt and channel is Channel.MODEL_INPUT and (line := shell_input(content)):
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
        copied = list(self._as_in_original(messages))
        own = [message for message in messages if self.thread.turns.get(message.key) not in self.copied_turns]
        messages = [*copied, *self._attributed(own, is_subagent=subagent)]
        if identity is None:
            # Without a session id, these keys could collide with another rollout's.
            messages = [replace(message, key=None, answers=None) for message in messages]
        git = Fields(meta.get("git"))
        if not self._earlier:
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
            resume=self._resume_point(is_subagent=subagent),
            copied=len(copied),
            copied_from=_original_of(identity, self.report.path) if copied else None,
        )

    def _as_in_original(self, messages: list[Message]) -> Iterator[Message]:
        """Yield the messages that were copied from Claude Code, with their own times and authors."""
        dialogue = Dialogue(self.report, Authors())
        for message in messages:
            if (turn := self.thread.turns.get(message.key)) not in self.copied_turns:
                continue
            time = self.copied_turns[turn]
            # Under the date of the copy, an old fact would replace a newer one.
            dated = replace(message, time=time, withdrawn=message.withdrawn or time is None)
            pieces = dialogue.prompt(Fields(None), dated) if dated.role == "user" else [dated]
            if not pieces or dated.text.startswith(_COPY_NOTICES):
                pieces = [replace(dated, withdrawn=True)]
            yield from pieces

    def _attributed(self, messages: list[Message], *, is_subagent: bool) -> Iterator[Message]:
        """Give each prompt its author."""
        meta = self.meta or Fields(None)
        is_headless = meta.word("source") in ("exec", "mcp") or Fields(meta.get("source")).has("internal")
        is_scheduled, questions = meta.word("threadsource") == "automation" and not self._earlier, ""
        for message in messages:
            trigger = self.triggers.get(self.thread.turns.get(message.key), "")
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


def _original_of(thread: str | None, rollout: Path) -> str | None:
    """The id of the Claude Code session that a thread copies, from the list in Codex's folder."""
    homes = (folder.parent for folder in rollout.absolute().parents if folder.name.endswith("sessions"))
    for home in homes:
        for record in map(Fields, metadata(home / "external_agent_session_imports.json").items("records")):
            if record.text("importedthreadid") == thread:
                return PureWindowsPath(record.text("sourcepath") or "").stem or None
    return None


def _content(message: Fields, *names: str) -> object:
    if not message.has(*names):
        raise FormatError(f'a {message.text("type")} record has no "{names[0]}"')
    return message.get(*names)
