"""Reader for the transcripts that Cursor's agent writes. They have no ids, folder or tool results."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from brain.errors import FormatError
from brain.formats.session import Role
from brain.formats.source import Message, Notice, SourceSession
from brain.formats.tool_input import EDITOR
from brain.hosts.cursor import editor_database
from brain.importers.messages import blocks_of, paragraphs, text_or_placeholder, tool_call, tool_result
from brain.importers.readers.cursor_editor import has_chat, slug, with_keys
from brain.importers.report import Report
from brain.importers.sidecars import metadata
from brain.importers.streams.fields import Fields, as_list
from brain.importers.streams.records import Record
from brain.text.dates.instants import parse_instant

QUERY, QUERY_END = "<user_query>", "</user_query>"

_ELEMENT = re.compile(r"(?:^|(?<=>))<([a-z][\w-]{0,60})(?: [^<>\n]{0,500})?>", re.MULTILINE)
_TIMESTAMP = re.compile(
    r"<timestamp>(?:\w+, )?([^<(]{1,60}) \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)</timestamp>"
)
_WRAPPED = re.compile(r"(?:\s|\[Image\])*+<[a-z][\w-]{0,60}[ >]")
# A transcript has no mark for the prompts that Cursor writes, and may lack the notification before them.
_GENERATED = ("Briefly inform the user about the task result", "Perform any necessary follow-up actions")
_CALLS = ("tooluse", "toolcall")
_NOT_DIALOGUE = ("toolresult", "thinking", "reasoning", "redactedreasoning")
_HIDDEN_THINKING = re.compile(r"^\[REDACTED\]$", re.MULTILINE)
_NO_RESULT = "[The transcript has no result]"


def recognises(value: object) -> bool:
    return any(
        record.has("role") and Fields(record.get("message")).has("content") and not record.has("type")
        for record in map(Fields, as_list(value))
    )


def read(records: Iterable[Record], path: Path) -> Iterator[SourceSession | Notice]:
    if notice := fuller_copy(path, path.stem):
        yield notice
    else:
        report = Report(path, "Cursor")
        yield from read_chat(path.stem, report.lines(records), report)


def fuller_copy(path: Path, chat: str, files: Iterable[Path] = ()) -> Notice | None:
    """A note if the chat is read from one of these files, or from the editor, which has results and times."""
    if has_chat(editor_database(), chat):
        return Notice(
            str(path), f"this chat is read from {editor_database()}, which has more of it", lost=False
        )
    if any(map(os.path.exists, files)):
        return Notice(str(path), "this chat is read from its transcript in Cursor's projects", lost=False)
    return None


def read_chat(
    chat: str, records: Iterable[Fields], report: Report, folder: str | None = None
) -> Iterator[SourceSession | Notice]:
    role: Role = "agent" if report.path.parent.name == "subagents" else "user"
    messages: list[Message] = []
    for record in records:
        try:
            for piece in _pieces(record, role, report):
                is_reply = messages and piece.role in ("assistant", "tool")
                messages.append(replace(piece, time=messages[-1].time) if is_reply else piece)
        except FormatError as error:
            report.lose(error)
    folder = folder or _folder(report.path)
    session = SourceSession("cursor", chat, with_keys(chat, folder, messages), folder=folder, is_outline=True)
    yield from report.if_has_dialogue(session)
    yield from report.notices()


def _pieces(record: Fields, role: Role, report: Report) -> Iterator[Message]:
    blocks = blocks_of(Fields(record.get("message")).get("content") or record.get("content"))
    text = paragraphs(map(text_or_placeholder, blocks))
    for block in blocks:
        if block.kind("type") not in (*_CALLS, *_NOT_DIALOGUE) and text_or_placeholder(block) is None:
            report.unknown(block.text("type"), block)
    if record.word("role") == "user":
        yield from _prompt(text, role)
    elif record.word("role") == "assistant":
        if text := _HIDDEN_THINKING.sub("", text).strip():
            yield Message("assistant", text)
        for block in blocks:
            if block.kind("type") in _CALLS:
                yield tool_call(tool := block.text("name", "toolname"), block.get("input", "args"))
                # Without a result, the record of work would leave out the file.
                if EDITOR.search(tool or ""):
                    yield tool_result(tool, _NO_RESULT)
    elif record.has("role"):
        report.unknown_message("role", record.get("role"))
    elif record.kind("type") != "turnended":
        report.unknown(record.text("type"), record)


def query_start(text: str) -> int:
    """Where the prompt's own element starts, or -1. One inside an attached file or a skill does not count."""
    position = 0
    while (tag := _ELEMENT.search(text, position)) and tag[0] != QUERY:
        if (position := text.find(f"</{tag[1]}>", tag.end())) < 0:
            return text.find(QUERY, tag.end())
    return tag.start() if tag else -1


def _prompt(text: str, role: Role) -> Iterator[Message]:
    """What was typed is inside `<user_query>`. Everything around that is Cursor's, whatever its tag."""
    context, query = "", "" if _WRAPPED.match(text) else text
    if (start := query_start(text)) >= 0:
        context, rest = text[:start], text[start + len(QUERY) :]
        query = rest.rpartition(QUERY_END)[0] if QUERY_END in rest else rest
    if query := query.strip():
        is_generated = "<system_notification>" in context or query.startswith(_GENERATED)
        yield Message("agent" if is_generated else role, query, time=_time(context))


def _time(context: str) -> datetime | None:
    if stamp := _TIMESTAMP.search(context):
        clock, sign, hours, minutes = stamp.groups()
        with contextlib.suppress(FormatError):
            return parse_instant(f"{clock} {sign or '+'}{hours or '':0>2}:{minutes or '00'}")
    return None


def _folder(path: Path) -> str | None:
    """The working folder, of which the project's name is a lossy encoding."""
    project = next(
        (folder.parent for folder in path.absolute().parents if folder.name == "agent-transcripts"), None
    )
    if project is None:
        return None
    if folder := metadata(project / ".workspace-trusted").text("workspacepath"):
        return folder
    chat = path.parent.parent.name if path.parent.name == "subagents" else path.stem
    for workspace in project.parent.parent.glob("chats/*"):
        if folder := metadata(workspace / chat / "meta.json").text("cwd"):
            return folder
    name = slug(project.name)
    drive = Path(f"{name[:1].upper()}:/")
    matches = list(_folders_named(name, drive if drive.is_absolute() else Path("/")))
    # Failing that, the name still keeps the chat apart from other projects.
    return str(matches[0]) if len(matches) == 1 else f"/{project.name}"


def _folders_named(name: str, folder: Path) -> Iterator[Path]:
    if slug(folder) == name:
        yield folder
        return
    with contextlib.suppress(OSError):
        for child in folder.iterdir():
            if slug(child.name) and f"{name}-".startswith(f"{slug(child)}-") and child.is_dir():
                yield from _folders_named(name, child)
