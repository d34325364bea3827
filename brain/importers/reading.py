"""Choosing a file's format by its content, and reading it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Protocol

from brain.errors import FormatError
from brain.importers.echoes import without_echoes
from brain.importers.files import cause_of, require_regular
from brain.importers.readers import chatgpt, claude_ai, claude_code, codex, gemini_cli, native, pi
from brain.importers.side_files import is_side_file, passed_over
from brain.importers.source import Notice, SourceSession
from brain.importers.streams.archives import Content, contents
from brain.importers.streams.characters import characters
from brain.importers.streams.records import Record, read_records
from brain.text.decoding import guess_note
from brain.text.own_output import DREAM_MARK, without_marked


class Format(Protocol):
    """What a format's module provides."""

    def recognises(self, value: object) -> bool:
        """Whether this JSON value, a line or a whole document, can only be of this format."""

    def read(self, records: Iterable[Record], path: Path) -> Iterator[SourceSession | Notice]:
        """Every session that can be read, and a notice for each thing that cannot."""


# Native comes last, as it asks least of a value. It also reads OpenAI's and Anthropic's message lists.
FORMATS: tuple[Format, ...] = (claude_code, codex, pi, gemini_cli, chatgpt, claude_ai, native)

_RECORDS_TO_JUDGE = 200
_NOT_RECOGNISED = (
    "format not recognised: expected a log of Claude Code, Codex, Gemini CLI, pi or OpenClaw, an export of "
    'ChatGPT or Claude.ai, or sessions like {"messages": [{"role": "user", "content": "..."}]}'
)

_Items = Iterator[SourceSession | Notice]


def read_path(path: Path) -> _Items:
    """The file's sessions, with a notice for whatever was left out. Bad input never raises."""
    return _guarded(_read_file(path), path)


def _guarded(items: _Items, path: Path) -> _Items:
    try:
        yield from items
    except FormatError as error:
        yield Notice(str(path), str(error))
    except (OSError, UnicodeError) as error:
        yield Notice(str(path), cause_of(error))
    except RecursionError:
        yield Notice(str(path), "the JSON is nested too deeply")


def _read_file(path: Path) -> _Items:
    require_regular(path)
    for content in contents(path):
        within = f"{content.member}: " if content.member else ""
        for item in _guarded(_read(content), path):
            if isinstance(item, Notice):
                yield replace(item, path=str(path), reason=within + item.reason)
            elif _is_dream(item):
                yield Notice(str(path), f"{within}Dream's own conversation is not imported", lost=False)
            else:
                yield replace(item, messages=without_echoes(item.messages))


def _read(content: Content) -> _Items:
    text = characters(content.blocks)
    path, records = content.path, read_records(text)
    head: list[Record] = []
    for record in islice(records, _RECORDS_TO_JUDGE):
        head.append(record)
        if found := _format_of(record.value):
            yield from found.read(chain(head, records), path)
            yield from (Notice(str(path), guess_note(each), lost=False) for each in sorted(text.guesses))
            return
    if not head:
        yield Notice(str(path), "the file is empty", lost=False)
    elif head[0].error:
        raise FormatError(f"line {head[0].line}: {head[0].error}; {_NOT_RECOGNISED}")
    elif is_side_file(path, head[0].value):
        yield passed_over(path)
    else:
        raise FormatError(_NOT_RECOGNISED)


def _format_of(value: object) -> Format | None:
    found = next((each for each in FORMATS if each.recognises(value)), None)
    return native if found not in (None, claude_code, native) and native.can_read(value) else found


def _is_dream(session: SourceSession) -> bool:
    """A hook can have put Brain's context before the prompt."""
    prompts = (message.text for message in session.messages if message.role in ("user", "agent"))
    first = next(filter(None, (without_marked(text).strip() for text in prompts)), "")
    return session.kind == "conversation" and first.startswith(DREAM_MARK)
