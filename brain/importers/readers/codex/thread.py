"""The conversation of a Codex rollout, gathered record by record.

Dialogue is recorded on up to three channels, and any of them can be missing. A fork replays its parent
under new times and without ids, so a message's key is made of its turn's id and its words.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import IntEnum
from typing import NamedTuple

from brain.importers.messages.keys import ContentKeys, digest, is_universal
from brain.importers.source import Message

_REPLAY = timedelta(seconds=5)
_TIME_DIGITS = len("019c0000-0000")


class Channel(IntEnum):
    """Most trusted first: only the model's input has the harness's own messages in the user's role."""

    EVENT = 0
    COMPLETED_ITEM = 1
    MODEL_INPUT = 2


class _Prompt(NamedTuple):
    channel: Channel
    text: str
    time: datetime | None
    turn: str | None


@dataclass(slots=True)
class Thread:
    scope: str = ""
    """What sets the present turn apart from every other but its replays."""
    messages: list[Message] = field(default_factory=list)
    _turn: str | None = None
    _turn_starts: list[tuple[str, int]] = field(default_factory=list)
    _keys: ContentKeys = field(default_factory=ContentKeys)
    _pending: list[_Prompt] = field(default_factory=list)
    _prompts: list[int] = field(default_factory=list)
    _replies: Counter[tuple[Channel, str]] = field(default_factory=Counter)
    _calls: dict[str | None, Message] = field(default_factory=dict)
    _scoped_by: str | None = None
    _announced: bool = False
    """The turn under way began with a prompt's event."""

    def begin_turn(self, turn: str | None) -> None:
        if turn is None or turn != self._turn:
            self._announced = False
        if turn and turn != self._turn:
            self._turn = turn
            self._turn_starts.append((turn, len(self.messages)))

    def prompt(self, channel: Channel, text: str, time: datetime | None) -> None:
        if text:
            self._pending.append(_Prompt(channel, text, time, self._turn))

    def reply(self, channel: Channel, text: str, time: datetime | None) -> None:
        self.settle()
        words = "".join(text.split())
        said = max(self._replies[each, words] for each in Channel)
        self._replies[channel, words] += 1
        if text and self._replies[channel, words] > said:
            self.add(Message("assistant", text, time=time))

    def add(self, message: Message, call: str | None = None) -> None:
        self.settle()
        if message.part in ("result", "error") and (asked := self._calls.get(call)):
            message = replace(message, speaker=asked.speaker, answers=asked.key)
        self._append(message, self._turn)
        if message.part == "call":
            self._calls[call] = self.messages[-1]

    def settle(self) -> None:
        """Take the prompts since the last output, from the best channel that has any."""
        pending, self._pending = self._pending, []
        if not pending:
            return
        best = min(prompt.channel for prompt in pending)
        mid_turn = self._announced and bool(self.messages) and self.messages[-1].role == "tool"
        if best is Channel.MODEL_INPUT and mid_turn:
            return
        self._announced = best is not Channel.MODEL_INPUT
        self._replies.clear()
        for channel, text, time, turn in pending:
            if channel is best:
                self._prompts.append(len(self.messages))
                self._append(Message("user", text, time=time), turn)

    def _append(self, message: Message, turn: str | None) -> None:
        if turn and turn != self._scoped_by and is_universal(turn):
            self.scope = self._scoped_by = turn
        if message.role == "user":
            self.scope = digest(self.scope, message.text)
        self.messages.append(replace(message, key=self._keys.next(self.scope, message.role, message.text)))

    def roll_back(self, turns: int) -> None:
        self.settle()
        undone = self._prompts[-turns:] if turns > 0 else []
        if undone:
            del self._prompts[-turns:]
            self.messages[undone[0] :] = [
                replace(each, withdrawn=True) for each in self.messages[undone[0] :]
            ]

    def replayed(self, session: str | None, started: datetime | None) -> int:
        """How many messages a subagent was handed from its parent's conversation."""
        if session and _is_timed(session) and any(_is_timed(turn) for turn, _ in self._turn_starts):
            began = session[:_TIME_DIGITS]
            own = (at for turn, at in self._turn_starts if _is_timed(turn) and turn[:_TIME_DIGITS] >= began)
            return next(own, len(self.messages))
        # The replay is written at once, and the subagent's task is the last prompt of that burst.
        burst = [
            index
            for index in self._prompts
            if started and (time := self.messages[index].time) and time - started <= _REPLAY
        ]
        return (burst or self._prompts or [0])[-1]


def _is_timed(identifier: str) -> bool:
    """A version 7 UUID opens with the millisecond at which it was made."""
    return is_universal(identifier) and identifier[14] == "7"
