"""Shared code for chat service exports: a list of conversations, each a tree of messages."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from brain.errors import FormatError
from brain.formats.source import Notice, SourceSession
from brain.importers.report import Report
from brain.importers.streams.fields import Fields
from brain.importers.streams.records import WRAPPERS, Record
from brain.text.words import counted


def conversations_in(value: object) -> list[object]:
    """Return the conversations in a value: a single one, a list, or a list in a wrapper object."""
    if isinstance(value, list):
        return value
    fields = Fields(value)
    return [value] if fields.has("messages") else fields.items(*WRAPPERS) or [value]


def is_export(value: object, *keys: str) -> bool:
    """Whether a conversation has one of the keys. An object with "messages" is always a native session."""
    conversations = map(Fields, conversations_in(value))
    return any(fields.has(*keys) and not fields.has("messages") for fields in conversations)


def read(
    records: Iterable[Record],
    report: Report,
    convert: Callable[[Fields, Report], SourceSession],
    withheld_as: Callable[[Fields], tuple[str, str] | None] = lambda conversation: None,
) -> Iterator[SourceSession | Notice]:
    """Convert each conversation. One for which `convert` raises is reported as lost.

    `withheld_as` returns the source and id of a conversation that must not be remembered.
    """
    withheld, empty = [], 0
    for conversation in _conversations(records, report):
        try:
            if name := withheld_as(conversation):
                withheld.append(name)
                continue
            session = convert(conversation, report)
        except FormatError as error:
            report.lose(error)
            continue
        empty += not session.messages
        yield from report.if_has_dialogue(session)
    if withheld:
        reason = (
            f"left out {counted(len(withheld), 'conversation')} that {report.host} was told not to remember"
        )
        report.note(reason, withheld)
    if empty:
        report.note(f"no dialogue in {counted(empty, 'conversation')}")
    yield from report.notices(explained=bool(withheld or empty))


def _conversations(records: Iterable[Record], report: Report) -> Iterator[Fields]:
    number = 0
    for record in records:
        if record.error:
            report.place = f"line {record.line}"
            report.lose(record.error)
            number += 1
            continue
        for value in conversations_in(record.value):
            number += 1
            report.place = f"conversation {number}"
            yield from report.objects([value])


def branch(parents: Mapping[str, str | None], leaf: str | None) -> list[str]:
    """Return the path from the root to `leaf`. Raises FormatError if the parents form a loop."""
    path: dict[str, None] = {}
    while leaf is not None and leaf in parents:
        if leaf in path:
            raise FormatError(f"message {leaf!r:.60} is its own ancestor")
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))
