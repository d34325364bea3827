"""Reader for the tasks of Cline's and Roo Code's editor extensions.

A task's folder has the chat as shown, in which the user's words are marked and nothing is condensed, and the
history sent to the model, which has the tool calls. Either file is also read alone.
"""

import contextlib
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from heapq import merge
from itertools import accumulate
from pathlib import Path

from brain.errors import FormatError
from brain.formats.session import Role
from brain.formats.source import Message, Notice, SourceSession
from brain.hosts.cline import CHAT, HISTORY, ITEM
from brain.importers.dialogue import Dialogue
from brain.importers.messages import (
    blocks_of,
    decode_json_object,
    is_uuid,
    output_text,
    paragraphs,
    text_or_placeholder,
)
from brain.importers.readers.cline_history import History, is_offered
from brain.importers.report import Report
from brain.importers.sidecars import metadata, records_of
from brain.importers.streams.fields import Fields, as_list
from brain.importers.streams.records import Record

IS_MESSAGE_LIST = True

_ENVIRONMENT = "<environment_details>"
_FOLDER = re.compile(r"^# Current Work(?:ing|space) Directory \((.+)\) Files$", re.MULTILINE)
_REPLIES = (
    "text",
    "completion_result",
    "followup",
    "plan_mode_respond",
    "plan_mode_response",
    "act_mode_respond",
)
_HANDS_OVER = re.compile(rb'"ask": ?"new_task"|\\"tool\\": ?\\"newTask\\"')
_WORD = re.compile(r"\w+")


def recognises(value: object) -> bool:
    first = Fields(value[0] if isinstance(value, list) and value else None)
    if _is_shown(first):
        return True
    text = output_text(first.get("content")) if first.word("role") == "user" else ""
    return f"\n{_ENVIRONMENT}\n" in text and ("<task>" in text or "<user_message>" in text)


def _is_shown(entry: Fields) -> bool:
    return entry.has("ts") and entry.word("type") in ("say", "ask") and entry.has("say", "ask")


def read(records: Iterable[Record], path: Path) -> Iterator[SourceSession | Notice]:
    """Read a file that was renamed or lies in an archive."""
    report = Report(path, "Cline")
    entries = list(report.lines(records))
    chat, history = (entries, []) if any(map(_is_shown, entries)) else ([], entries)
    yield from _read_task(chat, history, report)


def read_file(path: Path) -> Iterator[SourceSession | Notice]:
    report = Report(path, "Cline")
    chat, history = (_entries(path.with_name(name), report) for name in (CHAT, HISTORY))
    if bool(chat) != bool(history):
        missing = f"{HISTORY}, so it has no tool calls" if chat else f"{CHAT}, so prompts may be missing"
        report.note(f"the task was read without its {missing}")
    yield from _read_task(chat, history, report)


def _entries(file: Path, report: Report) -> list[Fields]:
    """Raises FormatError for a damaged file: the other one alone would give different turns."""
    entries: list[Fields] = []
    for record in records_of(file) if file == report.path or file.exists() else ():
        if record.error:
            raise FormatError(f"{file.name}, line {record.line}: {record.error}")
        report.place = file.name
        entries += report.objects(as_list(record.value))
    return entries


def _read_task(chat: list[Fields], history: list[Fields], report: Report) -> Iterator[SourceSession | Notice]:
    folder = report.path.absolute().parent
    is_task = report.path.name in (CHAT, HISTORY) and (folder.name.isdecimal() or is_uuid(folder.name))
    first = next(iter(chat or history), Fields(None))
    task = folder.name if is_task else str(first.integer("ts") or "") or None
    item = metadata(folder / ITEM) if is_task else Fields(None)
    is_delegated = item.text("parenttaskid") or (is_task and _was_handed_over(folder, first.text("text")))
    role: Role = "agent" if is_delegated else "user"
    messages = _from_history(history, _history_times(history, chat, report), Dialogue(task), role, report)
    if chat:
        shown = _from_chat(chat, Dialogue(task), role, report)
        messages = tuple(_interleave(shown, _not_shown(messages, shown)))
    opening = _opening(history)
    session = SourceSession(
        # Cline numbers its tasks by the time.
        source="roo" if is_uuid(task) or "roo-cline" in folder.as_posix() else "cline",
        id=task,
        messages=messages,
        started=report.time(first, "ts") or _time_in(task),
        folder=item.text("workspace") or _folder(opening or _first_request(chat)),
        raw_opening=Message("user", opening, time=report.time(history[0], "ts")) if opening else None,
    )
    yield from report.if_has_dialogue(session)
    yield from report.notices()


def _time_in(task: str | None) -> datetime | None:
    with contextlib.suppress(FormatError):
        return Fields({"time": task}).instant("time") if task and task.isdecimal() else None
    return None


def _was_handed_over(folder: Path, prompt: str | None) -> bool:
    """Whether the model of another task wrote this one's prompt, with its `new_task` tool."""
    with contextlib.suppress(OSError):
        return bool(prompt) and _words(prompt) in _handed_over(frozenset(folder.parent.iterdir()))
    return False


@lru_cache(maxsize=1)
def _handed_over(tasks: frozenset[Path]) -> set[tuple[str, ...]]:
    """A model asks before the new task's folder is made, so the answer holds until there is another."""
    prompts = set()
    for chat in (task / CHAT for task in tasks):
        with contextlib.suppress(OSError, ValueError, FormatError, RecursionError):
            if chat.is_file() and _HANDS_OVER.search(chat.read_bytes()):
                for entry in (Fields(item) for record in records_of(chat) for item in as_list(record.value)):
                    call = Fields(
                        decode_json_object(entry.get("text")) if entry.word("ask") == "tool" else None
                    )
                    if entry.word("ask") == "new_task" or call.text("tool") == "newTask":
                        prompts.add(_words(call.text("content") or entry.text("text")))
    return prompts - {()}


def _words(text: str | None) -> tuple[str, ...]:
    """The hosts reword mentions and commands, and escape characters, but keep the other words."""
    return tuple(_WORD.findall((text or "").casefold()))


def _not_shown(history: Iterable[Message], shown: Iterable[Message]) -> Iterator[Message]:
    """Yield the tool turns, and prompts that the chat lacks, as it long did those after too many mistakes."""
    said = [set(_words(message.text)) for message in shown if message.role != "assistant"]
    for message in history:
        words = set(_words(message.text)) if message.role == "user" else set()
        is_new = words and not any(2 * len(words & other) > min(len(words), len(other)) for other in said)
        if is_new or message.role == "tool":
            yield message


def _opening(history: list[Fields]) -> str:
    with contextlib.suppress(FormatError, IndexError):
        return paragraphs(map(text_or_placeholder, blocks_of(history[0].get("content"))))
    return ""


def _first_request(chat: list[Fields]) -> str:
    requests = (entry.get("text") for entry in chat if entry.word("say") == "api_req_started")
    return Fields(decode_json_object(next(requests, None))).text("request") or ""


def _folder(request: str) -> str | None:
    match = _FOLDER.search(request.rpartition(_ENVIRONMENT)[2]) if _ENVIRONMENT in request else None
    return match[1] if match else None


def _from_chat(
    chat: list[Fields], dialogue: Dialogue, first_role: Role, report: Report
) -> tuple[Message, ...]:
    question = Fields(None)
    for number, entry in enumerate(chat):
        kind, text = entry.word("say", "ask"), entry.text("text") or ""
        dialogue.time = report.time(entry, "ts") or dialogue.time
        if entry.flag("partial") and number == len(chat) - 1:
            break
        if kind == "task" or (kind == "text" and not number):
            dialogue.say(first_role, text)
        elif kind == "user_feedback":
            dialogue.say("event" if is_offered(text, question) else "user", text)
            question = Fields(None)
        elif kind in _REPLIES:
            question = Fields(decode_json_object(text) if entry.word("type") == "ask" else None)
            is_form = question.has("question", "response")
            # Cline appends this flag to a result once it knows that files changed.
            text = text.removesuffix("HAS_CHANGES")
            dialogue.say("assistant", question.text("question", "response") if is_form else text)
            dialogue.say("event", question.text("selected"))
        elif not _is_shown(entry):
            report.unknown(entry.text("type"), entry)
    return dialogue.messages()


def _history_times(history: list[Fields], chat: list[Fields], report: Report) -> list[datetime | None]:
    """Cline long gave these messages no time. Each then gets that of the last chat entry made before it."""
    times = [report.time(message, "ts") for message in history]
    if all(times) or not chat:
        return times
    # An entry notes the index of the history's last message. Without that, count the requests to the model.
    requests = accumulate(entry.word("say") == "api_req_started" for entry in chat)
    noted = (entry.integer("conversationhistoryindex") for entry in chat)
    indexes = [
        2 * count - 2 if index is None else index for index, count in zip(noted, requests, strict=True)
    ]
    return [
        time or report.time(chat[max(bisect_left(indexes, number) - 1, 0)], "ts")
        for number, time in enumerate(times)
    ]


def _from_history(
    history: list[Fields], times: list[datetime | None], dialogue: Dialogue, first_role: Role, report: Report
) -> tuple[Message, ...]:
    parser = History(dialogue, first_role)
    for message, dialogue.time in zip(history, times, strict=True):
        role = message.word("role")
        if (
            message.flag("issummary")
            or message.flag("istruncationmarker")
            or message.word("type") == "reasoning"
        ):
            continue
        try:
            if role == "user":
                parser.add_request(message.get("content"))
            elif role == "assistant":
                parser.add_reply(message.get("content"))
            else:
                report.unknown_message("role", message.get("role"))
        except FormatError as error:
            report.lose(error)
    return dialogue.messages()


def _interleave(said: Iterable[Message], tools: Iterable[Message]) -> Iterator[Message]:
    """Merge by time, with speech first where the times are equal."""
    return merge(said, tools, key=lambda message: message.time.timestamp() if message.time else 0)
