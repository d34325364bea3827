"""Reader for the transcripts that Cursor's agent writes. They have no ids, folder or tool results."""

import contextlib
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
from brain.importers.streams.fields import Fields, as_list
from brain.importers.streams.records import Record
from brain.text.dates.instants import parse_instant

_QUERY_START = re.compile(r"(?:^|(?<=>))<user_query>", re.MULTILINE)
_TIMESTAMP = re.compile(
    r"<timestamp>(?:\w+, )?([^<(]{1,60}) \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)</timestamp>"
)
_WRAPPED = re.compile(r"\s*<[a-z][\w-]{0,60}[ >]")
# A transcript has no mark for the prompts that Cursor writes, and may lack the notification before them.
_GENERATED = ("Briefly inform the user about the task result", "Perform any necessary follow-up actions")
_HIDDEN_THINKING = re.compile(r"^\[REDACTED\]$", re.MULTILINE)
_NO_RESULT = "[The transcript has no result]"


def recognises(value: object) -> bool:
    return any(
        record.has("role") and Fields(record.get("message")).has("content") and not record.has("type")
        for record in map(Fields, as_list(value))
    )


def read(records: Iterable[Record], path: Path) -> Iterator[SourceSession | Notice]:
    # The editor writes transcripts too. Its database has the same chats with results and exact times.
    if has_chat(editor_database(), path.stem):
        yield _in_editor(path)
        return
    report = Report(path, "Cursor")
    role: Role = "agent" if path.parent.name == "subagents" else "user"
    messages: list[Message] = []
    for record in report.lines(records):
        try:
            for piece in _pieces(record, role, report):
                is_reply = messages and piece.role in ("assistant", "tool")
                messages.append(replace(piece, time=messages[-1].time) if is_reply else piece)
        except FormatError as error:
            report.lose(error)
    folder = _folder(path)
    session = SourceSession("cursor", path.stem, with_keys(path.stem, folder, messages), folder=folder)
    yield from report.if_has_dialogue(session)
    yield from report.notices()


def read_file(path: Path) -> Iterator[Notice]:
    """A transcript in plain text, whose speakers cannot be told from quoted lines. It is no note."""
    if has_chat(editor_database(), path.stem) or path.with_suffix(".jsonl").exists():
        yield Notice(str(path), "a copy in plain text of a Cursor chat", lost=False)
    else:
        yield Notice(str(path), "Cursor's older transcripts in plain text are not supported")


def _in_editor(path: Path) -> Notice:
    return Notice(
        str(path), f"this chat is imported from {editor_database()}, which has more of it", lost=False
    )


def _pieces(record: Fields, role: Role, report: Report) -> Iterator[Message]:
    blocks = blocks_of(Fields(record.get("message")).get("content"))
    text = paragraphs(map(text_or_placeholder, blocks))
    for block in blocks:
        if (
            block.kind("type") not in ("tooluse", "toolresult", "thinking")
            and text_or_placeholder(block) is None
        ):
            report.unknown(block.text("type"), block)
    if record.word("role") == "user":
        yield from _prompt(text, role)
    elif record.word("role") == "assistant":
        if text := _HIDDEN_THINKING.sub("", text).strip():
            yield Message("assistant", text)
        for block in blocks:
            if block.kind("type") == "tooluse":
                yield tool_call(tool := block.text("name"), block.get("input"))
                # Without a result, the record of work would leave out the file.
                if EDITOR.search(tool or ""):
                    yield tool_result(tool, _NO_RESULT)
    elif record.has("role"):
        report.unknown_message("role", record.get("role"))
    elif record.kind("type") != "turnended":
        report.unknown(record.text("type"), record)


def _prompt(text: str, role: Role) -> Iterator[Message]:
    """What was typed is inside `<user_query>`. Everything around that is Cursor's, whatever its tag."""
    context, query = "", "" if _WRAPPED.match(text) else text
    if start := _QUERY_START.search(text):
        context, rest = text[: start.start()], text[start.end() :]
        query = rest.rpartition("</user_query>")[0] if "</user_query>" in rest else rest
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
    marker = project / ".workspace-trusted"
    if marker.is_file() and (folder := Fields(Report(path, "Cursor").load(marker)).text("workspacepath")):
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
