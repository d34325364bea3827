"""Reader for the sessions of Cline's CLI and SDK."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from brain.errors import FormatError
from brain.formats.session import Role
from brain.formats.source import Notice, SourceSession
from brain.importers.dialogue import Dialogue
from brain.importers.files import side_file_notice
from brain.importers.messages import (
    blocks_of,
    decode_json_object,
    output_text,
    paragraphs,
    strip_tags,
    tag_pattern,
    text_of,
)
from brain.importers.readers.cline_history import is_offered, typed_in
from brain.importers.report import Report
from brain.importers.sidecars import metadata
from brain.importers.streams.fields import Fields, as_list
from brain.importers.streams.records import Record
from brain.importers.wrappers import with_wrappers_apart

IS_MESSAGE_LIST = True

_OTHER_BLOCKS = ("thinking", "redactedthinking", "file", "image", "media")
_SUFFIX = ".messages.json"
_INPUT = re.compile(r"<user_input\b[^<>]*>(.*)</user_input>", re.DOTALL)
_COMMAND = re.compile(r'\A\s*<user_command slash="([^"]*)">.*</user_command>', re.DOTALL)
_NOTICE = tag_pattern("mode_notice")
# The host's own interface also knows these two by their words alone.
_SENT_FOR_THE_USER = ("[TASK RESUMPTION]", "The user approved switching to act mode.")
_STATUS = re.compile(r"Command exited with code (\d{1,3})")


def recognises(value: object) -> bool:
    record = Fields(value)
    has_header = all(map(record.has, ("version", "updatedat", "messages")))
    return _is_side_file(record) or (has_header and record.has("agent", "origin"))


def _is_side_file(record: Fields) -> bool:
    """A session's manifest, or its messages after compaction."""
    return record.has("version") and record.has("messagespath", "sourcemessagecount")


def read(records: Iterable[Record], path: Path) -> Iterator[SourceSession | Notice]:
    report, explained = Report(path, "Cline CLI"), False
    for log in report.lines(records):
        if explained := _is_side_file(log):
            yield side_file_notice(path)
        elif isinstance(log.get("messages"), list):
            yield from report.if_has_dialogue(_session(log, report))
        else:
            report.lose('a session must have a "messages" list')
    yield from report.notices(explained=explained)


def _session(log: Fields, report: Report) -> SourceSession:
    path, origin = report.path, Fields(log.get("origin"))
    # A subagent's messages lie in the folder of its lead.
    names = (path.name.removesuffix(_SUFFIX), path.parent.name) if path.name.endswith(_SUFFIX) else ()
    manifests = (metadata(path.with_name(f"{name}.json")) for name in names)
    manifest = next((found for found in manifests if found.has("cwd")), Fields(None))
    notes = Fields(manifest.get("metadata"))
    identifier, is_lead = log.text("sessionid"), log.word("agent") in ("", "lead")
    role: Role = "user" if is_lead and origin.word("mode") in ("", "user") else "agent"
    dialogue, calls = Dialogue(branch=Fields(notes.get("git")).text("branch")), dict[str | None, Fields]()
    for message in report.objects(log.items("messages")):
        dialogue.time = report.time(message, "ts") or dialogue.time
        # A fork keeps each message's id and time.
        dialogue.scope = (message.get("id"), message.get("ts")) if message.get("ts") else identifier
        try:
            if message.word("role") in ("user", "assistant"):
                _add(message, role, dialogue, calls, report)
            else:
                report.unknown_message("role", message.get("role"))
        except FormatError as error:
            report.lose(error)
    messages = tuple(with_wrappers_apart(dialogue.messages()))
    return SourceSession(
        source="cline-cli",
        id=identifier,
        messages=messages,
        title=notes.text("title") if is_lead else None,
        started=next((message.time for message in messages if message.time), None),
        folder=manifest.text("cwd"),
    )


def _add(
    message: Fields, prompt_role: Role, dialogue: Dialogue, calls: dict[str | None, Fields], report: Report
) -> None:
    notes, blocks = Fields(message.get("metadata")), blocks_of(message.get("content"))
    if notes.word("displayrole") in ("system", "status", "error"):
        return
    for block in blocks:
        if block.kind("type") == "tooluse":
            calls[block.text("id")] = block
            _add_call(block, dialogue)
        elif block.kind("type") == "toolresult":
            _add_result(block, calls.pop(block.text("tooluseid"), Fields(None)), dialogue)
        elif block.kind("type") not in _OTHER_BLOCKS and text_of(block) is None:
            report.unknown(block.text("type"), block)
        elif message.word("role") == "assistant":
            dialogue.say("assistant", text_of(block))
    if message.word("role") == "user":
        texts = [text for block in blocks if (text := text_of(block))]
        if typed := paragraphs(map(_typed, texts)):
            dialogue.say("event" if typed.startswith(_SENT_FOR_THE_USER) else prompt_role, typed)
        elif notes.integer("userrunspan") != 0:
            dialogue.say("agent", paragraphs(texts))


def _typed(text: str) -> str:
    """The host wraps each prompt, also one typed while it works. A task from the extension keeps its tags."""
    text = strip_tags(_NOTICE, text).strip()
    if not (wrapped := _INPUT.match(text)) and not _COMMAND.match(text):
        return typed_in(text)
    # The element holds the command's instructions. The arguments follow it.
    return _COMMAND.sub(r"/\1", wrapped[1] if wrapped else text, count=1).strip()


def _queries(call: Fields) -> list[str]:
    """The commands or paths of a call that takes several. Each has its own result."""
    entries = Fields(call.get("input")).items("commands", "files", "paths", "filepaths")
    if call.text("name") not in ("run_commands", "read_files"):
        return []
    return [
        entry
        if isinstance(entry, str)
        else " ".join(map(str, (Fields(entry).text("command", "path") or "", *Fields(entry).items("args"))))
        for entry in entries
    ]


def _add_call(call: Fields, dialogue: Dialogue) -> None:
    name, identifier, arguments = call.text("name"), call.text("id"), call.get("input")
    if name == "submit_and_exit":
        dialogue.say("assistant", Fields(arguments).text("summary"))
        return
    tool, argument = ("read_file", "path") if name == "read_files" else (name, "command")
    for number, query in enumerate(_queries(call)):
        dialogue.call(tool, {argument: query}, (identifier, number))
    if not _queries(call):
        dialogue.call(name, arguments, (identifier, 0))


def _add_result(result: Fields, call: Fields, dialogue: Dialogue) -> None:
    content = decode_json_object(result.get("content"))
    entries = [Fields(entry) for entry in as_list(content)]
    if not all(entry.has("query") for entry in entries):
        entries = [Fields({"result": result.get("content"), "success": not result.flag("iserror")})]
    if not _queries(call) and len(entries) > 1:
        entries = [Fields({"result": [entry.get("result") for entry in entries]})]
    for number, entry in enumerate(entries):
        error = entry.text("error") or Fields(content).text("error") or ""
        status = _STATUS.match(error)
        dialogue.result(
            output_text(entry.get("result")) or error,
            (call.text("id"), number),
            failed=entry.get("success") is False,
            status=int(status[1]) if status else None,
        )
    # With nobody to ask, the host picks the first option.
    if call.text("name") == "ask_question" and not result.flag("iserror"):
        answer = output_text(result.get("content")).strip()
        dialogue.say("user", None if is_offered(answer, Fields(call.get("input"))) else answer)
