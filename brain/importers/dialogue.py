"""Building a session's messages from a log whose own ids are missing, or change when it is copied."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from brain.formats.session import Role
from brain.formats.source import Message
from brain.importers.messages import ContentKeys, tool_call, tool_result


@dataclass(slots=True)
class Dialogue:
    """Keys each message by its text and `scope`, and puts each tool result directly after its call."""

    scope: object = None
    """What only true copies of the next messages share, such as their prompt's time. None gives no keys."""
    time: datetime | None = None
    branch: str | None = None
    withdrawn: bool = False
    _groups: list[list[Message]] = field(default_factory=list)
    _unanswered: dict[object, list[Message]] = field(default_factory=dict)
    _keys: ContentKeys = field(default_factory=ContentKeys)

    def say(self, role: Role, text: str | None) -> None:
        if text and not text.isspace():
            self._groups.append([self._keyed(Message(role, text.strip()))])

    def call(self, name: str | None, arguments: object, identifier: object = None) -> None:
        self._groups.append([self._keyed(tool_call(name, arguments))])
        self._unanswered[identifier] = self._groups[-1]

    def result(
        self, text: str, identifier: object = None, *, failed: bool = False, status: int | None = None
    ) -> None:
        """Answer the last call with this identifier, if there is one. `status` is a command's exit status."""
        if group := self._unanswered.pop(identifier, None):
            call, text = group[0], f"Exit code {status}\n{text}".strip() if status else text
            result = tool_result(call.speaker, text, failed=failed or bool(status))
            key = call.key and f"{call.key}:result"
            group.append(replace(result, time=call.time, key=key, answers=call.key, withdrawn=call.withdrawn))

    def messages(self) -> tuple[Message, ...]:
        return tuple(message for group in self._groups for message in group)

    def _keyed(self, message: Message) -> Message:
        key = self._keys.next(self.scope, message.role, message.speaker, message.text) if self.scope else None
        return replace(message, time=self.time, key=key, branch=self.branch, withdrawn=self.withdrawn)
