"""Parse and edit inbox.md, the owner's decisions on what Dream changed. It holds ids, and no claim's text."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from brain.formats.encoding import Encoding, split_lines

ACTIONS = {
    "keep": "kept",
    "reword": "reworded",
    "drop": "dropped",
    "pin": "pinned",
    "promote": "promoted",
    "reopen": "reopened",
}
"""Each action, and its word in inbox.md."""
FINISHED = "finished"
NO_RUN = "none"
"""The run under which conflicts and failures are logged, since no one Dream owns them."""
REASON_PREFIX = "Retracted by the owner: "
"""The start of a dropped claim's note, which holds the reason, so that scope and `forget` cover it."""

_HEAD = "# Inbox\n\n"
_LINE = re.compile(
    r"\s*[-*+]\s+(\d{4}-\d\d-\d\d) (\w+) `run=([\w-]+) (?:items=([\w,-]+)|count=(\d{1,9}))`\s*"
)


class Entry(NamedTuple):
    date: str
    action: str
    run: str
    items: tuple[str, ...] = ()
    total: int = 0
    """For `finished`: how many of the run's items had been decided when none was left."""

    def __str__(self) -> str:
        value = f"items={','.join(self.items)}" if self.items else f"count={self.total}"
        return f"- {self.date} {self.action} `run={self.run} {value}`"


class Decisions:
    def __init__(self, data: bytes | None) -> None:
        entries = _parse(data)
        self.items: defaultdict[str, set[str]] = defaultdict(set)
        """The ids that are decided, by run."""
        for entry in entries:
            self.items[entry.run].update(entry.items)
        self.finished = {
            entry.run
            for entry in entries
            if entry.action == FINISHED and len(self.items[entry.run]) >= entry.total
        }
        """The runs that need not be read again. Undoing a decision lowers the count, and reopens one."""


def amend(data: bytes | None, add: Iterable[Entry] = (), drop: Iterable[Entry] = ()) -> bytes | None:
    """The file with entries added and removed. Other lines are preserved."""
    known, dropped = set(_parse(data)), set(drop)
    new = [str(entry) for entry in dict.fromkeys(add) if entry not in known]
    if not (new or known & dropped):
        return data
    encoding, text = Encoding.read(data or _HEAD.encode())
    lines = [line.rstrip("\r\n") for line in split_lines(text) if _entry(line) not in dropped]
    text = encoding.newline.join((*lines, *new, ""))
    return None if text == _HEAD else encoding.encode(text)


def apply_change(data: bytes | None, before: bytes | None, after: bytes | None) -> bytes | None:
    """Apply to `data` the change from `before` to `after`."""
    old, new = set(_parse(before)), _parse(after)
    return amend(data, [entry for entry in new if entry not in old], old.difference(new))


def _parse(data: bytes | None) -> list[Entry]:
    """A damaged line is ignored: its items return to the inbox."""
    return list(filter(None, map(_entry, split_lines(Encoding.read(data or b"")[1]))))


def _entry(line: str) -> Entry | None:
    match = _LINE.fullmatch(line)
    if match is None:
        return None
    return Entry(
        match[1], match[2], match[3], tuple(filter(None, (match[4] or "").split(","))), int(match[5] or 0)
    )
