"""Detecting a file's format from its content, and running that format's reader."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import Protocol, cast

from brain.errors import FormatError
from brain.formats.source import Message, Notice, SourceSession
from brain.hosts import all_hosts
from brain.importers.files import (
    cause_of,
    content_reader,
    file_reader,
    is_database,
    is_side_file,
    require_regular,
    side_file_notice,
)
from brain.importers.readers import chatgpt, claude_ai, claude_code, native
from brain.importers.streams.archives import Content, contents
from brain.importers.streams.records import Record, read_records, stream_encoding, text_chunks
from brain.text.decoding import guess_note
from brain.text.own_output import DREAM_MARK, without_marked, without_own_output


class Format(Protocol):
    """The interface of a module in `brain.importers.readers`.

    One whose files are also valid native sessions sets `IS_MESSAGE_LIST`, or they are read as those.
    """

    def recognises(self, value: object) -> bool:
        """Whether this JSON value, a line or a whole document, can only be in this format."""

    def read(self, records: Iterable[Record], path: Path) -> Iterator[SourceSession | Notice]:
        """Yield every readable session, and a notice for everything that is left out."""


class FileFormat(Protocol):
    """The interface of the module of a `brain.hosts.FileReader`."""

    def read_file(self, path: Path) -> Iterator[SourceSession | Notice]:
        """Like `Format.read`. It may raise `FormatError` or `OSError` to refuse the file."""


_RECORDS_TO_SNIFF = 200

_Items = Iterator[SourceSession | Notice]


def read_path(path: Path, unchanged: Container[str] = ()) -> _Items:
    """Yield the file's sessions, and a notice for everything left out. Bad input never raises.

    `unchanged` has the ids of a database's sessions that need not be read.
    """
    return _errors_as_notices(_read_file(path, unchanged), path)


def _errors_as_notices(items: _Items, path: Path) -> _Items:
    try:
        yield from items
    except FormatError as error:
        yield Notice(str(path), str(error))
    except (OSError, UnicodeError) as error:
        yield Notice(str(path), cause_of(error))
    except RecursionError:
        yield Notice(str(path), "the JSON is nested too deeply")


def _read_file(path: Path, unchanged: Container[str]) -> _Items:
    require_regular(path)
    for prefix, items in _parts(path, unchanged):
        for item in _errors_as_notices(items, path):
            if isinstance(item, Notice):
                yield replace(item, path=str(path), reason=prefix + item.reason)
            elif _is_dream(item):
                yield Notice(str(path), f"{prefix}Dream's own conversation is not imported", lost=False)
            else:
                yield replace(item, messages=without_echoes(item.messages))


def _parts(path: Path, unchanged: Container[str]) -> Iterator[tuple[str, _Items]]:
    """Yield the items of each part of the file, with a prefix that names the part in notices."""
    if reader := file_reader(path) or content_reader(path):
        yield "", cast(FileFormat, import_module(reader.module)).read_file(path)
    elif is_database(path):
        from brain.importers.databases import read_database

        yield "", read_database(path, unchanged)
    else:
        for content in contents(path):
            yield f"{content.member}: " if content.member else "", _read(content)


def _read(content: Content) -> _Items:
    encoding = stream_encoding(content.blocks)
    path, records = content.path, read_records(text_chunks(content.blocks, encoding))
    head: list[Record] = []
    formats = _formats()
    for record in islice(records, _RECORDS_TO_SNIFF):
        head.append(record)
        if reader := _format_of(record.value, formats):
            yield from reader.read(chain(head, records), path)
            if note := guess_note(encoding):
                yield Notice(str(path), note, lost=False)
            return
    if not head:
        yield Notice(str(path), "the file is empty", lost=False)
    elif head[0].error:
        raise FormatError(f"line {head[0].line}: {head[0].error}; {_not_recognised()}")
    elif is_side_file(path, head[0].value):
        yield side_file_notice(path)
    else:
        raise FormatError(_not_recognised())


def _formats() -> list[Format]:
    """The hosts' readers, then the exports. Native is last: it is the loosest, and reads any message list."""
    readers = dict.fromkeys(host.reader for host in all_hosts() if host.reader)
    return [*(cast(Format, import_module(reader)) for reader in readers), chatgpt, claude_ai, native]


def _not_recognised() -> str:
    *titles, last = (host.title for host in all_hosts() if host.reader or host.file_readers)
    return (
        f"format not recognised: expected a log of {', '.join(titles)} or {last}, an export of "
        'ChatGPT or Claude.ai, or sessions like {"messages": [{"role": "user", "content": "..."}]}'
    )


def _format_of(value: object, formats: list[Format]) -> Format | None:
    reader = next((candidate for candidate in formats if candidate.recognises(value)), None)
    if getattr(reader, "IS_MESSAGE_LIST", False):
        return reader
    return native if reader not in (None, claude_code, native) and native.can_read(value) else reader


def _is_dream(session: SourceSession) -> bool:
    """Whether this is Dream's own conversation. A hook may have put Brain's context before the prompt."""
    prompts = (message.text for message in session.messages if message.role in ("user", "agent"))
    first = next(filter(None, (without_marked(text).strip() for text in prompts)), "")
    return session.kind == "conversation" and first.startswith(DREAM_MARK)


# Removing Brain's own output from an agent's tool results.
# If stored, it would bring retracted text back as a new turn.

OWN_OUTPUT = "[Brain's own output; not kept]"
_PRINTING_COMMANDS = (
    "search|claims|why|why-not|what-if|query|timeline|changes|diff|log|retract|forget|remember|publish"
)
# Matches `brain` only in command position, so not in `grep brain search.py`. The path is bounded,
# because a long line can have a command position at every few characters.
_RUNS_BRAIN = re.compile(
    rf"""(?:^\w+: |^[ \t]*+|[;&|(]\s*+|-m\s+|\brun\s+|-l?c["',\s]+|\bcmd"?:\s*["'`])"""
    r"(?:[^\s;&|(]{0,300}/)?brain"
    rf"""(?:\s+--memory[ =](?:"[^"]*"|'[^']*'|\S+))?\s+(?:{_PRINTING_COMMANDS})\b""",
    re.MULTILINE,
)
_LOADS_SKILL = "name: brain-memory"
_READS_A_SESSION = re.compile(r"\bsessions/(?:\d{4}/\d\d|undated|\*/\*)/[^/\s]+/(?:transcript|summary)\.md")
_TRANSCRIPT_TEXT = re.compile(rf"<!-- k:[0-9a-f]{{16}}\b|^{_READS_A_SESSION.pattern}[:#]", re.MULTILINE)
_NAMES_A_PAGE = re.compile(r"no(?:(?<=\bkno)wledge|(?<=\bno)tes)[/\\]")
"""`knowledge/` or `notes/`. A pattern that starts with a literal is searched many times faster."""


def without_echoes(messages: Sequence[Message]) -> tuple[Message, ...]:
    """Replace results that came from a memory. Calls stay, to show that the memory was consulted."""
    cleaned, memory_calls, page_calls = [], set(), set()
    for index, message in enumerate(messages):
        if message.part == "call" and (
            ("brain" in message.text and _RUNS_BRAIN.search(message.text))
            or ("sessions/" in message.text and _READS_A_SESSION.search(message.text))
            or message.text == _LOADS_SKILL
        ):
            memory_calls.add(message.key or index)
        elif message.part == "call" and _NAMES_A_PAGE.search(message.text):
            page_calls.add(message.key or index)
        call = message.answers or index - 1
        # Any project may have folders of those names. Only a memory's pages have claims.
        answers_memory_call = call in memory_calls or (
            call in page_calls and without_own_output(message.text) != message.text
        )
        is_echo = (
            message.role == "tool"
            and message.part != "call"
            and (answers_memory_call or _quotes_transcript(message.text))
        )
        cleaned.append(replace(message, text=OWN_OUTPUT) if is_echo else message)
    return tuple(cleaned)


def _quotes_transcript(text: str) -> bool:
    return ("<!-- k:" in text or "sessions/" in text) and bool(_TRANSCRIPT_TEXT.search(text))
