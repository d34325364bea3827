"""Reader for the event logs of GitHub Copilot CLI."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from brain.errors import FormatError
from brain.formats.source import Notice, SourceSession
from brain.hosts.copilot_cli import OLD_FORMAT
from brain.importers.checkouts import remote_name
from brain.importers.dialogue import Dialogue
from brain.importers.messages import decode_json_object, message_key, output_text, paragraphs
from brain.importers.report import Report
from brain.importers.streams.fields import Fields, as_list
from brain.importers.streams.records import Record
from brain.importers.wrappers import with_wrappers_apart

_OPENING = ("session.start", "user.message", "assistant.message")
_MACHINERY = (
    *("session.", "assistant.turn", "assistant.reasoning", "assistant.fusion", "tool", "external_tool."),
    *("model.", "hook.", "mcp.", "permission.", "skill.", "subagent.", "system."),
)
# Logs from before `human_response.recorded` and `permission.completed` have these words only in results.
_ANSWER, _FEEDBACK = "User responded: ", "The user rejected this tool call. User feedback: "


def recognises(value: object) -> bool:
    return any(
        _is_old_session(event) or (event.word("type") in _OPENING and event.has("data") and event.has("id"))
        for event in map(Fields, as_list(value))
    )


def _is_old_session(record: Fields) -> bool:
    return record.has("chatmessages") and record.has("timeline")


def read(records: Iterable[Record], path: Path) -> Iterator[SourceSession | Notice]:
    report = Report(path, "Copilot CLI")
    log = _Log(report)
    for event in report.lines(records):
        if _is_old_session(event):
            raise FormatError(OLD_FORMAT)
        if event.word("type") == "session.start" and log.id:
            yield from log.sessions()
            log = _Log(report)
        log.add(event)
    yield from log.sessions()
    yield from report.notices()


@dataclass(slots=True)
class _Log:
    report: Report
    id: str | None = None
    _started: datetime | None = None
    _folder: str | None = None
    _remote: str | None = None
    _branch: str | None = None
    _dialogues: defaultdict[str | None, Dialogue] = field(default_factory=lambda: defaultdict(Dialogue))
    """Each subagent's dialogue, and under None the main one."""
    _tools: dict[str | None, str] = field(default_factory=dict)
    """The name of each call that still lacks a record of the user's response."""

    def sessions(self) -> Iterator[SourceSession]:
        main = SourceSession("copilot-cli", self.id, (), project=self._remote, folder=self._folder)
        for agent, dialogue in self._dialogues.items():
            session = replace(
                main, messages=tuple(with_wrappers_apart(dialogue.messages())), started=self._started
            )
            if agent and session.messages:
                session = replace(
                    session, id=self.id and f"{self.id}-{agent}", started=session.messages[0].time
                )
            yield from self.report.if_has_dialogue(session)

    def add(self, event: Fields) -> None:
        kind, data = event.word("type"), Fields(event.get("data"))
        agent, call = event.text("agentid") or data.text("parenttoolcallid"), data.text("toolcallid")
        dialogue, person = self._dialogues[agent], self._dialogues[None]
        time, scope = self.report.time(event, "timestamp"), message_key(self.id, event.text("id"))
        for speaker in (dialogue, person):
            speaker.time, speaker.scope, speaker.branch = time, scope, self._branch
        if kind in ("session.start", "session.resume", "session.context_changed"):
            self.id = self.id or data.text("sessionid")
            self._started = self._started or self.report.time(data, "starttime") or time
            self._locate(Fields(data.get("context")) if data.has("context") else data)
        elif kind == "user.message":
            self._add_prompt(data, dialogue, is_subagent=bool(agent))
        elif kind == "assistant.message":
            dialogue.say("assistant", data.text("content"))
        elif kind == "session.task_complete":
            dialogue.say("assistant", data.text("summary"))
        elif kind in ("tool.execution_start", "tool.user_requested"):
            name = self._tools[call] = data.text("toolname") or "tool"
            # The work record knows an edit by the tool's name.
            name = "create_file" if name == "create" else name
            dialogue.call(name, decode_json_object(data.get("arguments")), call)
        elif kind == "tool.execution_complete":
            person.say("user", self._add_result(data, dialogue))
        elif kind in ("human_response.recorded", "permission.completed"):
            self._tools.pop(call, None)
            if data.word("actor", "decisionsource") in ("", "human_response"):
                person.say("user", _typed(Fields(data.get("response", "result"))))
        elif kind == "abort":
            dialogue.say("event", "Interrupted.")
        # A rewind cuts the log. Its notice is a new turn, which tells the cut log from an older copy.
        elif kind == "session.error" or (kind == "session.info" and data.word("infotype") == "rewind"):
            dialogue.say("event", data.text("message"))
        elif not kind.startswith(_MACHINERY):
            self.report.unknown(event.text("type"), event)

    def _locate(self, context: Fields) -> None:
        if not self._folder:
            self._folder = context.text("cwd")
            host, name = context.text("repositoryhost"), context.text("repository")
            is_github = host and name and context.word("hosttype") == "github"
            self._remote = remote_name(f"https://{host}/{name}") if is_github else None
        self._branch = context.text("branch") or self._branch

    def _add_prompt(self, data: Fields, dialogue: Dialogue, *, is_subagent: bool) -> None:
        """`content` is what the screen showed. Files, skills and reminders are in other fields."""
        source = data.word("source")
        if not isinstance(data.get("content"), str):
            self.report.lose('a prompt\'s "content" must be text')
        elif not (data.flag("isautopilotcontinuation") or source.startswith(("system", "skill"))):
            is_typed = source in ("", "user") and not is_subagent
            dialogue.say("user" if is_typed else "agent", data.text("content"))

    def _add_result(self, data: Fields, dialogue: Dialogue) -> str:
        """Add a tool's result, and return what the user typed in it."""
        call, result = data.text("toolcallid"), data.get("result")
        error = Fields(data.get("error")).text("message") or ""
        text = error or output_text(Fields(result).get("content") if isinstance(result, dict) else result)
        metrics = Fields(Fields(data.get("tooltelemetry")).get("metrics"))
        status = Fields(data.get("shellexecution")).integer("exitcode") or metrics.integer("exitcode")
        dialogue.result(text, call, failed=data.get("success") is False, status=status)
        tool = self._tools.pop(call, None)
        if tool == "ask_user" and text.startswith(_ANSWER):
            return text.removeprefix(_ANSWER)
        return error.removeprefix(_FEEDBACK) if tool and error.startswith(_FEEDBACK) else ""


def _typed(response: Fields) -> str:
    """Return the typed part of a response to a question, a plan or a request for permission."""
    form, offered = response.get("content"), json.dumps(response.get("requestedschema"))
    values = [value for entry in form.values() for value in as_list(entry)] if isinstance(form, dict) else []
    typed = [value for value in values if isinstance(value, str) and json.dumps(value) not in offered]
    answer = response.text("answer") if response.flag("wasfreeform") else None
    return paragraphs([*typed, answer, response.text("feedback")])
