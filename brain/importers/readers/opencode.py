"""Reader for one opencode session, as `opencode export` prints it and Brain's plugin hands it over."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from brain.formats.session import Role
from brain.formats.source import Message, Notice, SourceSession
from brain.importers.messages import ContentKeys, output_text, paragraphs, tool_call, tool_result
from brain.importers.report import Report
from brain.importers.streams.fields import Fields, as_list
from brain.importers.streams.records import Record
from brain.importers.wrappers import with_wrappers_apart

_REFUSAL = re.compile(
    r"(?:Error: )?The user rejected permission .{0,40} the following feedback: (.+)", re.DOTALL
)
_ATTACHED = re.compile(r"^\[Attached \w+/.*\]$", re.MULTILINE)


def recognises(value: object) -> bool:
    return any(
        export.has("messages") and Fields(export.get("info")).has("projectid")
        for export in map(Fields, as_list(value))
    )


def read(records: Iterable[Record], path: Path) -> Iterator[SourceSession | Notice]:
    report = Report(path, "opencode")
    for export in report.lines(records):
        session = session_of(Fields(export.get("info")), export.items("messages"), report)
        yield from report.if_has_dialogue(session)
    yield from report.notices()


def session_of(info: Fields, entries: list[object], report: Report) -> SourceSession:
    title, passed_over = info.text("title") or "", list[datetime]()
    return SourceSession(
        source="opencode",
        id=info.text("id"),
        messages=tuple(with_wrappers_apart(_messages(info, entries, report, passed_over))),
        title=None if title.startswith(("New session - ", "Child session - ")) else title or None,
        started=report.time(Fields(info.get("time")), "created"),
        folder=info.text("directory"),
        passed_over=tuple(passed_over),
    )


def _messages(
    session: Fields, entries: list[object], report: Report, passed_over: list[datetime]
) -> Iterator[Message]:
    keys, is_undone = ContentKeys(), False
    role: Role = "agent" if session.text("parentid") else "user"
    last_prompt, may_repeat = "", False
    first_undone = Fields(session.get("revert")).text("messageid")
    for entry in report.objects(entries):
        info, parts = Fields(entry.get("info")), list(report.objects(entry.items("parts")))
        for part in parts:
            if part.has("text") and part.word("type") not in ("text", "reasoning"):
                report.unknown(part.text("type"), part)
        times = Fields(info.get("time"))
        is_undone = is_undone or (first_undone is not None and info.text("id") == first_undone)
        pieces: Iterable[Message] = ()
        if info.word("role") == "user":
            # When the context overflows, opencode compacts it and sends the last prompt again.
            if prompt := _prompt(parts):
                is_repeat = may_repeat and last_prompt == _ATTACHED.sub("", prompt).strip()
                pieces, last_prompt = () if is_repeat else [Message(role, prompt)], prompt
            may_repeat = any(part.word("type") == "compaction" and part.flag("overflow") for part in parts)
        elif info.word("role") != "assistant":
            report.unknown_message("role", info.get("role"))
        # An unfinished reply may still grow, and a summary is compaction's.
        elif times.has("completed") and not info.flag("summary"):
            pieces = _reply(parts)
        time = report.time(times, "created")
        if time and info.word("role") == "user" and parts and not pieces:
            passed_over.append(time)
        previous: str | None = None
        for piece in pieces:
            # Key by time and text: a fork preserves both, and changes every id.
            key = keys.next(times.get("created") or session.text("id"), piece.role, piece.text)
            answers = previous if piece.part in ("result", "error") else None
            yield replace(piece, time=time, key=key, answers=answers, withdrawn=is_undone)
            previous = key


def _prompt(parts: list[Fields]) -> str:
    """Synthetic parts are the host's or a plugin's. Brain's plugin notes what was typed for a command."""
    typed = (part for part in parts if part.word("type") == "text" and not part.flag("synthetic", "ignored"))
    return paragraphs(Fields(part.get("metadata")).text("braintyped") or part.text("text") for part in typed)


def _reply(parts: list[Fields]) -> Iterator[Message]:
    for part in parts:
        if part.word("type") == "text" and (text := part.text("text")):
            yield Message("assistant", text)
        elif part.word("type") == "tool":
            tool, state = part.text("tool"), Fields(part.get("state"))
            yield tool_call(tool, state.get("input"))
            if state.has("output", "error"):
                failed = state.has("error") or bool(Fields(state.get("metadata")).integer("exit"))
                yield tool_result(tool, output_text(state.get("output", "error")), failed=failed)
            if typed := _typed_in(tool, state):
                yield Message("user", typed)


def _typed_in(tool: str | None, state: Fields) -> str:
    """The user's reason for refusing a call, or the answers that are none of a question's options."""
    if refusal := _REFUSAL.match(state.text("error") or ""):
        return refusal[1]
    questions = Fields(state.get("input")).items("questions") if tool == "question" else []
    typed = []
    for question, answers in zip(questions, Fields(state.get("metadata")).items("answers"), strict=False):
        options = [Fields(option).get("label") for option in Fields(question).items("options")]
        typed += [answer for answer in as_list(answers) if isinstance(answer, str) and answer not in options]
    return paragraphs(typed)
