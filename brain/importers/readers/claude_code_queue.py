"""Claude Code's queue of the prompts that arrive while it works.

A prompt that waits for the end of the turn (`dequeue`) gets a record of its own. One that is handed to the
model in the middle of a turn (`remove`) may get an attachment, or appear nowhere else. An operation need not
name its prompt, and is written at once, so it can come before the records of earlier turns.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from brain.formats.source import Message
from brain.importers.messages import blocks_of, digest, paragraphs, text_of
from brain.importers.streams.fields import Fields

_BARE_COMMAND = re.compile(r"/[\w:-]+")
_MAX_TRACKED = 200

_State = Literal["waiting", "dequeued", "removed"]
Prompts = list[list[Message]]
"""The messages of each prompt that has no other record. The queue may later withdraw them in place."""


@dataclass(slots=True, eq=False)
class _Item:
    text: str
    time: datetime | None
    messages: list[Message]
    state: _State = "waiting"

    def withdraw(self) -> None:
        self.messages[:] = [replace(message, withdrawn=True) for message in self.messages]


@dataclass(slots=True)
class Queue:
    _items: list[_Item] = field(default_factory=list)
    keys: dict[str, None] = field(default_factory=dict)
    """The keys of all that was ever queued, in order."""

    @property
    def is_empty(self) -> bool:
        return not self._items

    def apply(
        self, record: Fields, time: datetime | None, read: Callable[[Message], list[Message]]
    ) -> Prompts:
        """Apply an operation. `read` turns a queued text into messages."""
        operation = record.word("operation")
        text = paragraphs(map(text_of, blocks_of(record.get("content")))).strip()
        if operation == "enqueue":
            # A fork or a resumed session copies the record with its time.
            key = digest(record.text("timestamp") or (record.text("sessionid"), len(self.keys)), text)
            is_silent = key in self.keys or _BARE_COMMAND.fullmatch(text)
            self.keys[key] = None
            base = Message("user", text, time=time, key=f"claude-code:queued:{key}")
            self._items.append(_Item(text, time, [] if is_silent else read(base)))
            return self._give_up(self._items[:-_MAX_TRACKED])
        named = _with_text(self._in("waiting"), text) if text else self._in("waiting")
        if operation.startswith("pop"):
            self._forget(named if operation == "popall" else named[-1:])
        elif operation == "dequeue" and named:
            named[0].state = "dequeued"
        elif operation == "remove" and named:
            item, reason = named[0], record.word("reason")
            # A delivery with an id gets a record. Any other reason means that the model never saw the prompt.
            if record.has("deliveryid") or (reason and not reason.startswith(("absorbed", "deliver"))):
                item.messages = []
            item.state = "removed"
            return [item.messages]
        return []

    def on_attachment(self, text: str, *, has_key: bool) -> bool:
        """Account for a prompt's attachment. Return False if the queue's copy stands in for it."""
        items = _with_text(self._in("removed")[::-1] + self._in("waiting"), text)
        self._forget(items)
        if not has_key and any(item.state == "removed" and item.messages for item in items):
            return False
        for item in items:
            item.withdraw()
        return True

    def on_prompt(self, text: str, time: datetime | None, *, is_typed: bool) -> Prompts:
        """Account for a prompt's own record."""
        dequeued = self._in("dequeued")
        if sent := _with_text(dequeued + self._in("waiting"), text):
            self._forget(sent)
        elif dequeued and (mistaken := _with_text(self._in("removed"), text)):
            # Prompts overtake notifications, so two operations without a text were read the wrong way round.
            mistaken[0].withdraw()
            self._forget([mistaken[0], dequeued[0]])
            return [dequeued[0].messages]
        elif dequeued and is_typed:
            # The text was expanded on its way, or sent in one record with others.
            self._forget([item for item in dequeued if item.text in text] or dequeued[:1])
        elif is_typed and time:
            # The prompt went straight to the model, so an exit has left behind whatever was queued before it.
            return self._give_up([item for item in self._items if item.time and item.time < time])
        return []

    def _in(self, state: _State) -> list[_Item]:
        return [item for item in self._items if item.state == state]

    def _give_up(self, items: list[_Item]) -> Prompts:
        self._forget(items)
        return [item.messages for item in items if item.state == "waiting"]

    def _forget(self, items: list[_Item]) -> None:
        self._items = [item for item in self._items if item not in items]


def _with_text(items: list[_Item], text: str) -> list[_Item]:
    """Return the first item with this text, if any. A shell command is queued without its `!`."""
    return [item for item in items if text in (item.text, f"!{item.text}")][:1]
