"""A Codex rollout as a session."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from brain.errors import FormatError
from brain.importers.projects import remote_name
from brain.importers.readers.codex import payloads
from brain.importers.readers.codex.thread import Channel, Thread
from brain.importers.report import Report
from brain.importers.source import Message, Notice, SourceSession
from brain.importers.streams.fields import Fields, listed
from brain.importers.streams.records import Record

_BOOKKEEPING = ("compacted", "worldstate", "interagentcommunicationmetadata")
_RECORDS = ("sessionmeta", "turncontext", "responseitem", "eventmsg", *_BOOKKEEPING)
_SILENT_ITEMS = ("reasoning", "ghostsnapshot", "compaction", "contextcompaction", "other")
# By how their names begin. They repeat the model's items, or tell of the harness.
_SILENT_EVENTS = (
    *("agentreasoning", "tokencount", "contextcompacted", "exec", "patch", "mcp", "websearch", "collab"),
    *("threadsettings", "threadgoal", "subagent", "guardian", "enteredreview", "exitedreview", "undo"),
    *("imagegeneration", "viewimage", "dynamictool", "itemstarted", "turndiff", "plan", "warning", "hook"),
    *("streamerror", "background", "sessionconfigured"),
)
_SILENT_COMPLETIONS = (
    *("reasoning", "plan", "extension", "commandexecution", "mcptoolcall", "filechange", "websearch"),
    *("contextcompaction", "image", "dynamictoolcall", "collab", "subagent", "hookprompt", "enteredreview"),
    "exitedreview",
)


def recognises(value: object) -> bool:
    records = map(Fields, listed(value))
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
    yield from rollout.report.passed(rollout.session())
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
        # The first versions wrote the header and the items bare.
        elif not kind and record.has("id"):
            self._meta(record, record)
        else:
            self._item(record, record)

    def _time(self, record: Fields) -> datetime | None:
        return self.report.time(record, "timestamp")

    def _meta(self, meta: Fields, record: Fields) -> None:
        """The first is the rollout's own. A fork's ancestors follow it, the eldest last."""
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
            thread.prompt(Channel.EVENT, payloads.typed(_content(event, "message")), self._time(record))
        elif kind == "agentmessage":
            thread.reply(Channel.EVENT, payloads.reply(_content(event, "message")), self._time(record))
        elif kind == "itemcompleted":
            self._completed(Fields(event.get("item")), event, record)
        elif kind in ("taskstarted", "turnstarted"):
            thread.begin_turn(event.text("turnid"))
        elif kind in ("taskcomplete", "turncomplete"):
            thread.settle()
            thread.begin_turn(None)
        elif kind == "turnaborted":
            text = f"[Turn aborted: {event.text('reason') or 'interrupted'}]"
            thread.add(Message("event", text, time=self._time(record)))
        elif kind == "error":
            thread.add(Message("event", event.text("message") or "[Error]", time=self._time(record)))
        elif kind == "threadnameupdated":
            self.title = event.text("threadname") or self.title
        elif event.has("numturns") and "roll" in kind:
            if (turns := event.whole("numturns")) is None:
                raise FormatError('a rollback has no number for its "num_turns"')
            thread.roll_back(turns)
        elif not kind.startswith(_SILENT_EVENTS):
            self.report.unknown(event.text("type"))

    def _completed(self, item: Fields, event: Fields, record: Fields) -> None:
        kind = item.kind("type")
        if kind in ("usermessage", "agentmessage"):
            if turn := event.text("turnid"):
                self.thread.begin_turn(turn)
            self._say(Channel.COMPLETED_ITEM, item, record, prompt=kind == "usermessage")
        elif not kind.startswith(_SILENT_COMPLETIONS):
            self.report.unknown(item.text("type"))

    def _item(self, item: Fields, record: Fields) -> None:
        kind, role = item.kind("type"), item.word("role")
        if kind == "message" and role in ("user", "assistant"):
            self._say(Channel.MODEL_INPUT, item, record, prompt=role == "user")
        elif kind == "agentmessage":
            if text := payloads.reply(item.get("content")):
                self.thread.add(Message("agent", text, time=self._time(record)))
        elif kind.endswith(("call", "output")):
            message = payloads.call(item) if kind.endswith("call") else payloads.result(item)
            self.thread.add(replace(message, time=self._time(record)), item.text("callid"))
        elif role not in ("", "developer", "system"):
            key = "role" if kind == "message" else "type"
            self.report.unknown_message(key, item.get(key))
        elif not role and kind not in _SILENT_ITEMS:
            self.report.unknown(item.text("type"))

    def _say(self, channel: Channel, item: Fields, record: Fields, *, prompt: bool) -> None:
        content = _content(item, "content", "text")
        if prompt:
            self.thread.prompt(channel, payloads.typed(content), self._time(record))
        else:
            self.thread.reply(channel, payloads.reply(content), self._time(record))

    def session(self) -> SourceSession:
        self.thread.settle()
        meta, messages = self.meta or Fields(None), self.thread.messages
        identity = meta.text("id", "sessionid")
        subagent = Fields(meta.get("source")).has("subagent") or meta.word("source") == "subagent"
        if subagent and self.forked:
            messages = messages[self.thread.replayed(identity, self.started) :]
        driven = subagent or meta.word("source") == "mcp"
        messages = [
            replace(each, role="agent")
            if each.role == "user" and (driven or payloads.is_relayed(each.text))
            else each
            for each in messages
        ]
        if identity is None:
            # Nothing sets this rollout's keys apart from another's.
            messages = [replace(each, key=None, answers=None) for each in messages]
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
