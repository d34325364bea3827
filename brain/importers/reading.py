"""Choosing a file's format by its content, and reading it."""

import stat
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Protocol

from brain.errors import FormatError
from brain.importers import claude_code, native
from brain.importers.files import cause_of
from brain.importers.records import Record, read_records
from brain.importers.source import Notice, SourceSession
from brain.text.own_output import DREAM_MARK


class Format(Protocol):
    """What a format's module provides."""

    def recognises(self, value: object) -> bool:
        """Whether this JSON value, a line or a whole document, can only be of this format."""

    def read(self, records: Iterable[Record], path: Path) -> Iterator[SourceSession | Notice]:
        """Every session that can be read, and a notice for each thing that cannot."""


FORMATS: tuple[Format, ...] = (claude_code, native)

_RECORDS_TO_JUDGE = 200
_NOT_RECOGNISED = (
    'format not recognised: expected a Claude Code log, or sessions like {"messages": '
    '[{"role": "user", "content": "..."}]}'
)


def read_path(path: Path) -> Iterator[SourceSession | Notice]:
    """The file's sessions, with a notice for whatever was left out. Bad input never raises."""
    try:
        for item in _read(path):
            if isinstance(item, SourceSession) and _is_dream(item):
                yield Notice(str(path), "Dream's own conversation is not imported", lost=False)
            else:
                yield item
    except FormatError as error:
        yield Notice(str(path), str(error))
    except (OSError, UnicodeError) as error:
        yield Notice(str(path), cause_of(error))
    except RecursionError:
        yield Notice(str(path), "the JSON is nested too deeply")


def _read(path: Path) -> Iterator[SourceSession | Notice]:
    if not stat.S_ISREG(path.stat().st_mode):
        raise FormatError("not a regular file; save it to one first")
    records = read_records(path)
    head: list[Record] = []
    for record in records:
        head.append(record)
        for candidate in FORMATS:
            if candidate.recognises(record.value):
                return candidate.read(chain(head, records), path)
        if len(head) == _RECORDS_TO_JUDGE:
            break
    if not head:
        return iter([Notice(str(path), "the file is empty", lost=False)])
    if head[0].error:
        raise FormatError(f"line {head[0].line}: {head[0].error}; {_NOT_RECOGNISED}")
    raise FormatError(_NOT_RECOGNISED)


def _is_dream(session: SourceSession) -> bool:
    prompts = (message for message in session.messages if message.role in ("user", "agent"))
    first = next(prompts, None)
    return session.kind == "conversation" and first is not None and first.text.lstrip().startswith(DREAM_MARK)
