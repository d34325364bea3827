"""A Claude Code log as sessions: the main conversation, and one for each subagent."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from brain.errors import FormatError
from brain.importers.readers.claude_code.thread import Thread
from brain.importers.report import Report
from brain.importers.source import Notice, SourceSession
from brain.importers.streams.fields import Fields, listed
from brain.importers.streams.records import Record

# Bookkeeping that names no session, with the field that sets each apart from other hosts' records.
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
    *_WITHOUT_SESSION,
)


def recognises(value: object) -> bool:
    return any(_is_record(Fields(each)) for each in listed(value))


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
    yield from report.remarks()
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
    threads: dict[str | None, Thread] = field(default_factory=lambda: defaultdict(Thread))
    """By subagent; the main conversation is under None."""
    custom_title: str | None = None
    ai_title: str | None = None

    def add(self, record: Fields) -> None:
        """Raises FormatError for a record that cannot be read."""
        kind = record.word("type")
        if not kind:
            raise FormatError('a record must be an object with a "type"')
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

    def _id(self, thread: Thread, subagent: str | None) -> str | None:
        """A resumed log can open with records of the session before it; the file's name settles that."""
        ids = thread.session_ids
        session = self.path.stem if self.path.stem in ids else next(iter(ids), None)
        return f"{session}-{subagent}" if session and subagent else session or subagent
