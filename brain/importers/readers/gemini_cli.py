"""Reader for Gemini CLI chats: a single JSON object, or a log of changes to one."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import dropwhile
from pathlib import Path

from brain.errors import FormatError
from brain.formats.session import Role
from brain.formats.source import Message, Notice, SourceSession
from brain.importers.messages import (
    blocks_of,
    call_text,
    decode_json_object,
    message_key,
    output_text,
    paragraphs,
    strip_tags,
    tag_pattern,
    text_of,
    typed_answer,
)
from brain.importers.report import Report
from brain.importers.streams.fields import Fields, as_list
from brain.importers.streams.records import Record
from brain.importers.wrappers import with_wrappers_apart

_SUMMARY = "<state_snapshot>"
_INJECTED = tag_pattern("session_context", "state_snapshot", "hook_context", "loaded_context", "scratchpad")
_HOOK_CONTEXT = tag_pattern("hook_context")
_REFERENCED = re.compile(r"^--- Content from referenced files ---", re.MULTILINE)
_HOST_MESSAGES = (
    "System: Please continue.",
    "System: Potential loop detected",
    "This is the Gemini CLI. We are setting up the context",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
    "Background execution update:\n<background_output>",
)
_SHELL = ("I ran the following shell command:\n```sh\n", "\n```\n\nThis produced the following result:")
_STEERING = re.compile(r"\AUser [a-z ]{1,20}:\n<user_input>\n(.*)\n</user_input>", re.DOTALL)
_PLAN_FEEDBACK = ("Plan rejected. User feedback: ", "\n\nThe plan is stored at: ")
_ACKNOWLEDGEMENTS = ("Got it. Thanks for the context!", "Got it. Thanks for the additional context!")
_FOLDER = re.compile(
    r"(?:I'm currently working in the directory: |\*\*Workspace Directories:\*\*\s+- )([^\n]+)"
)
_LONGEST_PATH = 4096


def recognises(value: object) -> bool:
    return any(map(_is_record, map(Fields, as_list(value))))


def _is_record(record: Fields) -> bool:
    if record.has("projecthash", "$set", "$rewindto"):
        return True
    messages = map(Fields, record.items("messages")) if record.has("messages") else [record]
    return any(message.word("type") == "gemini" and not message.has("role", "sender") for message in messages)


def read(records: Iterable[Record], path: Path) -> Iterator[SourceSession | Notice]:
    report, chat = Report(path, "Gemini CLI"), _Chat()
    for record in report.lines(records):
        if chat.id and record.text("sessionid") not in (None, chat.id):
            yield from report.if_has_dialogue(chat.session(report))
            chat = _Chat()
        chat.apply(record, report)
    yield from report.if_has_dialogue(chat.session(report))
    yield from report.notices()


@dataclass(slots=True)
class _Chat:
    id: str | None = None
    title: str | None = None
    started: datetime | None = None
    subagent: bool = False
    _entries: dict[str, tuple[Fields, str]] = field(default_factory=dict)
    """Each message's latest version, and its position in the file."""
    _rewound: set[str] = field(default_factory=set)
    _batch: list[str] = field(default_factory=list)
    """The messages written since the last record of another kind."""

    def apply(self, record: Fields, report: Report) -> None:
        batch, self._batch = self._batch, []
        if record.has("$rewindto"):
            self._rewind(record.text("$rewindto"), report)
        elif record.has("$set"):
            self._set(Fields(record.get("$set")), report)
        elif record.has("$patch"):
            self._patch(Fields(record.get("$patch")), batch)
        elif record.has("type"):
            self._batch = [*batch, self._put(record, report)]
        elif record.has("sessionid", "projecthash", "messages"):
            self._set(record, report)
        else:
            report.unknown(None, record)

    def _put(self, message: Fields, report: Report) -> str:
        name = str(message.get("id") or f"#{len(self._entries)}")
        self._entries[name] = message, report.place
        self._rewound.discard(name)
        return name

    def _rewind(self, target: str | None, report: Report) -> None:
        """Withdraw the target message and all later ones."""
        names = list(self._entries)
        if target in self._entries:
            self._rewound.update(names[names.index(target) :])
        else:
            report.lose(f"a rewind to the unknown message {target!r:.60} was not applied")

    def _is_summary(self, name: str) -> bool:
        return _SUMMARY in str(self._entries[name][0].get("content"))

    def _patch(self, patch: Fields, batch: list[str]) -> None:
        # Compression writes a summary and copies of the latest messages, then removes the originals.
        # Here the originals stay, and the copies go.
        removed = list(map(str, patch.items("removeids")))
        copies = list(dropwhile(lambda name: not self._is_summary(name), batch))
        self._rewound.update(copies if removed and copies else removed)
        for update in (patch, *map(Fields, patch.items("updates"))):
            name = str(update.get("id"))
            if name in self._entries and update.has("content"):
                message, place = self._entries[name]
                self._entries[name] = message.with_field("content", update.get("content")), place

    def _set(self, header: Fields, report: Report) -> None:
        self.id = self.id or header.text("sessionid")
        self.title = header.text("summary") or self.title
        self.started = self.started or report.time(header, "starttime")
        self.subagent = self.subagent or header.word("kind") == "subagent"
        if not header.has("messages"):
            return
        if not isinstance(header.get("messages"), list):
            report.lose('"messages" must be a list')
            return
        earlier = set(self._entries)
        current = {self._put(message, report) for message in report.objects(header.items("messages"))}
        # Compression also replaces the list, but withdraws nothing.
        if not any(map(self._is_summary, current - earlier)):
            self._rewound |= earlier - current

    def session(self, report: Report) -> SourceSession:
        messages: list[Message] = []
        prompts = []
        for name, (entry, place) in self._entries.items():
            report.place = place
            key = message_key(self.id, name if entry.get("id") else None)
            base = Message("event", "", time=report.time(entry, "timestamp"), key=key)
            try:
                converted = list(_messages(entry, base, "agent" if self.subagent else "user", report))
            except FormatError as error:
                report.lose(error)
                continue
            prompts += [key] if key and entry.word("type") == "user" and entry.get("content") else []
            messages += (replace(message, withdrawn=name in self._rewound) for message in converted)
        folder = self._folder() or _project_root(report.path)
        return SourceSession(
            source="gemini-cli",
            id=self.id,
            messages=tuple(messages),
            title=self.title,
            started=self.started,
            folder=folder,
            passed_over=tuple(prompts),
        )

    def _folder(self) -> str | None:
        """Return the working folder, if the chat starts with a context message that names it."""
        first = next((entry for entry, _ in self._entries.values()), None)
        text = output_text(first.get("content")) if first else ""
        match = _FOLDER.search(text) if "<session_context>" in text else None
        return match[1].strip() if match else None


def _project_root(chat: Path) -> str | None:
    """Return the project folder that newer versions record beside `chats`. A chat has only its hash."""
    for folder in chat.parents[:2]:
        marker = folder.parent / ".project_root"
        if folder.name == "chats" and marker.is_file():
            with marker.open(encoding="utf-8", errors="replace") as file:
                return file.readline(_LONGEST_PATH).strip() or None
    return None


def _messages(entry: Fields, base: Message, prompt_role: Role, report: Report) -> Iterator[Message]:
    kind = entry.word("type")
    if kind == "user":
        if not entry.has("content", "displaycontent"):
            raise FormatError('a prompt has no "content"')
        shown = _text(entry.get("displaycontent"))
        if text := _strip_injected(shown or _text(entry.get("content"))):
            prompt = [replace(base, role=prompt_role, text=text)]
            yield from prompt if shown else with_wrappers_apart(prompt)
    elif kind in ("gemini", "model"):
        if not entry.has("content", "toolcalls", "thoughts"):
            report.unknown(kind, entry)
        text = _text(entry.get("content")).strip()
        if text and text not in _ACKNOWLEDGEMENTS and not text.startswith((_SUMMARY, "<scratchpad>")):
            yield replace(base, role="assistant", text=text)
        for number, call in enumerate(map(Fields, entry.items("toolcalls"))):
            yield from _call(call, replace(base, key=base.key and f"{base.key}:{number}"), prompt_role)
    elif kind in ("info", "warning", "error"):
        text = _text(entry.get("content")).strip()
        if text and (kind == "error" or text == "Request cancelled."):
            yield replace(base, text=text)
    elif entry.get("content") or entry.get("toolcalls"):
        report.unknown_message("type", entry.get("type"))
    else:
        report.unknown(entry.text("type"), entry)


def _text(content: object) -> str:
    return paragraphs(text_of(part) for part in blocks_of(content) if not part.flag("thought"))


def _strip_injected(text: str) -> str:
    text = strip_tags(_INJECTED, _REFERENCED.split(text, maxsplit=1)[0]).strip()
    if steering := _STEERING.match(text):
        return steering[1].strip()
    if text.startswith(_SHELL[0]):
        return f"!{text.removeprefix(_SHELL[0]).partition(_SHELL[1])[0]}"
    return "" if text.startswith(_HOST_MESSAGES) else text


def _call(call: Fields, base: Message, prompt_role: Role) -> Iterator[Message]:
    base = replace(base, role="tool", speaker=call.text("name"))
    yield replace(base, text=call_text(call.get("args")), part="call")
    status, result = call.word("status"), call.get("result")
    if result is None:
        return
    text = strip_tags(_HOOK_CONTEXT, "\n".join(filter(None, map(_response, as_list(result)))))
    base = replace(base, text=text, key=base.key and f"{base.key}:result", answers=base.key)
    if status == "cancelled":
        yield replace(base, role="event")
    else:
        yield replace(base, part="error" if status == "error" else "result")
    if typed := _typed_in(call, text):
        yield Message(prompt_role, typed, time=base.time, key=base.key and f"{base.key}:said")


def _typed_in(call: Fields, result: str) -> str:
    """Return what was typed in reply to a question, or as the reason for rejecting a plan."""
    if call.word("name") == "exit_plan_mode":
        return result.partition(_PLAN_FEEDBACK[0])[2].rpartition(_PLAN_FEEDBACK[1])[0].strip()
    answers = Fields(decode_json_object(result)).get("answers") if call.word("name") == "ask_user" else None
    if not isinstance(answers, dict):
        return ""
    questions = enumerate(map(Fields, Fields(call.get("args")).items("questions")))
    given = ((question, answers.get(str(number))) for number, question in questions)
    return paragraphs(
        typed_answer(question, answer)
        for question, answer in given
        if question.word("type") != "yesno" or answer not in ("Yes", "No")
    )


def _response(part: object) -> str:
    if Fields(part).has("inlinedata"):
        return "[image]"
    response = Fields(Fields(part).get("functionresponse")).get("response")
    if response is None:
        return output_text(part)
    fields = Fields(response)
    if not fields.has("output", "error"):
        return output_text(response)
    texts = (output_text(fields.get(name)) for name in ("output", "error"))
    return "\n".join(text for text in texts if text not in ("", "(none)"))
