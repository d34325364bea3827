"""Assembling a Codex conversation from its records.

Dialogue is recorded on up to three channels, any of which can be missing. A fork replays its parent with
new times and no ids, so a message's key is built from its turn's id and its text.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from enum import IntEnum
from typing import Any, NamedTuple

from brain.formats.source import Message
from brain.importers.messages import ContentKeys, call_text, digest, is_uuid
from brain.importers.readers.codex_payloads import typed_answers

_REPLAY_WINDOW = timedelta(seconds=5)
_TIME_DIGITS = len("019c0000-0000")


class Channel(IntEnum):
    """Ordered by trust. Only the model's input has Codex's own messages in the user role."""

    EVENT = 0
    COMPLETED_ITEM = 1
    MODEL_INPUT = 2


class _Prompt(NamedTuple):
    channel: Channel
    text: str
    time: datetime | None
    turn: str | None
    is_review: bool


@dataclass(slots=True)
class Thread:
    scope: str = ""
    """The key prefix that distinguishes the current turn from all others except its replays."""
    messages: list[Message] = field(default_factory=list)
    turns: dict[str | None, str | None] = field(default_factory=dict)
    """The turn of each message, by its key."""
    is_reviewing: bool = False
    review_prompts: set[str | None] = field(default_factory=set)
    """The keys of the prompts that Codex wrote for its reviewer."""
    prompt_times: list[datetime] = field(default_factory=list)
    """When anything was logged in the user's role, whether or not it became a message."""
    _turn: str | None = None
    _turn_starts: list[tuple[str, int]] = field(default_factory=list)
    _keys: ContentKeys = field(default_factory=ContentKeys)
    _pending: list[_Prompt] = field(default_factory=list)
    _prompts: list[int] = field(default_factory=list)
    _replies: Counter[tuple[Channel, str]] = field(default_factory=Counter)
    _calls: dict[str | None, Message] = field(default_factory=dict)
    _commands: list[tuple[str, int | None]] = field(default_factory=list)
    """The commands that ended since the last call or result, with their exit codes."""
    _scoped_by: str | None = None
    _began_with_event: bool = False
    """Whether the current turn began with a prompt event."""
    refers_back: bool = False
    """Whether a result or a rollback has reached beyond the first message."""

    @property
    def has_pending(self) -> bool:
        return bool(self._pending)

    def state(self) -> dict[str, Any] | None:
        """Call at an exchange's first prompt record. None if what follows can depend on the last message."""
        if self._commands or (self.messages and self.messages[-1].role in ("user", "tool")):
            return None
        return {"scopes": [self.scope, self._scoped_by], "turn": self._turn, "reviewing": self.is_reviewing}

    def restore(self, state: dict[str, Any]) -> None:
        self.scope, self._scoped_by = state["scopes"]
        self._turn, self.is_reviewing = state["turn"], state["reviewing"]
        self._keys = ContentKeys.after(state["keys"])

    def begin_turn(self, turn: str | None) -> None:
        if turn is None or turn != self._turn:
            self._began_with_event = False
        if turn and turn != self._turn:
            self._turn = turn
            self._turn_starts.append((turn, len(self.messages)))

    def prompt(self, channel: Channel, text: str, time: datetime | None) -> None:
        self.prompt_times += [time] if time else []
        if text:
            self._pending.append(_Prompt(channel, text, time, self._turn, self.is_reviewing))

    def reply(self, channel: Channel, text: str, time: datetime | None) -> None:
        self.flush_prompts()
        words = "".join(text.split())
        most_seen = max(self._replies[other, words] for other in Channel)
        self._replies[channel, words] += 1
        if text and self._replies[channel, words] > most_seen:
            self.add(Message("assistant", text, time=time))

    def add(self, message: Message, call: str | None = None, output: object = None) -> None:
        self.flush_prompts()
        request = self._calls.get(call) if message.part in ("result", "error") else None
        self.refers_back |= not request and message.part in ("result", "error")
        if request:
            message = replace(message, speaker=request.speaker, answers=request.key)
        self._append(message, self._turn)
        commands, self._commands = self._commands, []
        if message.part == "call":
            self._calls[call] = self.messages[-1]
        elif request and request.speaker == "exec" and commands:
            self._describe_script(request, commands)
        elif request:
            self.add_input(typed_answers(request, output), message.time)

    def end_command(self, line: str, code: int | None) -> None:
        self._commands.append((line, code))

    def _describe_script(self, script: Message, commands: list[tuple[str, int | None]]) -> None:
        """Add what a script ran to its call and result. It can compute commands, and print no exit code."""
        if self.messages[-2] is script:
            lines = call_text({"command": "\n".join(line for line, _ in commands)})
            self.messages[-2] = replace(script, text=f"{lines}\n{script.text}")
        if code := commands[-1][1]:
            result = self.messages[-1]
            self.messages[-1] = replace(result, text=f"Exit code: {code}\n{result.text}", part="error")

    def add_input(self, text: str, time: datetime | None) -> None:
        """Add what was typed outside a prompt. It starts no turn, so it leaves the later keys as they are."""
        if text:
            self.flush_prompts()
            key = self._keys.next(self.scope, "input", text)
            self.messages.append(Message("user", text, time=time, key=key))
            self.turns[key] = self._turn

    def add_command(self, name: str, argument: str, time: datetime | None) -> None:
        """Add a slash command, unless it was logged as a prompt or the model has just given it."""
        self.flush_prompts()
        last = self.messages[-1] if self.messages else Message("event", "")
        is_models = last.role == "tool" and any(
            f"create_{name}" in f"{message.speaker} {message.text}" for message in self.messages[-2:]
        )
        if not (is_models or (last.role == "user" and last.text in (argument, f"/{name} {argument}"))):
            self.add_input(f"/{name} {argument}", time)

    def flush_prompts(self) -> None:
        """Add the prompts seen since the last output, from the most trusted channel that has any."""
        pending, self._pending = self._pending, []
        if not pending:
            return
        best = min(prompt.channel for prompt in pending)
        mid_turn = self._began_with_event and bool(self.messages) and self.messages[-1].role == "tool"
        if best is Channel.MODEL_INPUT and mid_turn:
            return
        self._began_with_event = best is not Channel.MODEL_INPUT
        self._replies.clear()
        for channel, text, time, turn, is_review in pending:
            if channel is best:
                last = self.messages[-1] if self.messages else None
                is_command = last and last.role == "user" and self._prompts[-1:] != [len(self.messages) - 1]
                if last and is_command and not is_review and text in (last.text, last.text.partition(" ")[2]):
                    self.messages[-1] = replace(last, withdrawn=True)
                self._prompts.append(len(self.messages))
                self._append(Message("user", text, time=time), turn)
                if is_review:
                    self.review_prompts.add(self.messages[-1].key)

    def _append(self, message: Message, turn: str | None) -> None:
        if turn and turn != self._scoped_by and is_uuid(turn):
            self.scope = self._scoped_by = turn
        if message.role == "user":
            self.scope = digest(self.scope, message.text)
        self.messages.append(replace(message, key=self._keys.next(self.scope, message.role, message.text)))
        self.turns[self.messages[-1].key] = turn

    def roll_back(self, turns: int) -> None:
        self.flush_prompts()
        self.refers_back |= turns > len(self._prompts)
        undone = self._prompts[-turns:] if turns > 0 else []
        if undone:
            del self._prompts[-turns:]
            self.messages[undone[0] :] = [
                replace(message, withdrawn=True) for message in self.messages[undone[0] :]
            ]

    def inherited_count(self, session: str | None, started: datetime | None) -> int:
        """Return how many messages a subagent inherited from its parent's conversation."""
        if session and _is_uuid7(session) and any(_is_uuid7(turn) for turn, _ in self._turn_starts):
            began = session[:_TIME_DIGITS]
            own = (at for turn, at in self._turn_starts if _is_uuid7(turn) and turn[:_TIME_DIGITS] >= began)
            return next(own, len(self.messages))
        # The replay is written in one burst, whose last prompt is the subagent's task.
        burst = [
            index
            for index in self._prompts
            if started and (time := self.messages[index].time) and time - started <= _REPLAY_WINDOW
        ]
        return (burst or self._prompts or [0])[-1]


def _is_uuid7(identifier: str) -> bool:
    """A version 7 UUID starts with its creation time in milliseconds."""
    return is_uuid(identifier) and identifier[14] == "7"
