"""The messages in one record of a Claude Code log."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from brain.errors import FormatError
from brain.formats.session import Role
from brain.importers.messages.blocks import output_text
from brain.importers.messages.tool_calls import call_text
from brain.importers.readers.claude_code import harness
from brain.importers.source import Message
from brain.importers.streams.fields import Fields, listed

_PROGRAM_ORIGINS = ("task-notification", "coordinator", "peer", "teammate", "agent", "channel", "hook")
_MEDIA = ("image", "document")


@dataclass(slots=True)
class Dialogue:
    """Reads one conversation's records in order, remembering its tool calls for their results."""

    _calls: dict[str | None, Message] = field(default_factory=dict)

    def messages(self, record: Fields, key: str | None, time: datetime | None) -> list[Message]:
        """Raises FormatError for a dialogue record without content. Other records have no messages."""
        messages: list[Message] = []
        for index, block in enumerate(_blocks(record)):
            # The block's place, not the message's, so that a key survives changes to what is dropped.
            base = Message("event", "", time=time, key=key and f"{key}:{index}")
            messages += self._from_block(record, block, base)
        return messages

    def _from_block(self, record: Fields, block: Fields, base: Message) -> Iterator[Message]:
        kind, text = block.word("type"), block.get("text")
        if kind == "text" and not isinstance(text, str):
            raise FormatError(f'a text block has {text!r:.60} for its "text"')
        if kind.endswith("tool_use"):
            yield self._call(block, base)
        elif kind.endswith("tool_result"):
            yield from self._result(record, block, base)
        elif record.flag("ismeta") or record.flag("iscompactsummary"):
            return
        elif record.word("type") == "assistant":
            if kind == "text" and isinstance(text, str):
                yield from _reply(record, text, base)
        elif kind in _MEDIA:
            yield replace(base, role=_prompter(record), text=f"[{kind}]")
        elif kind == "text" and isinstance(text, str):
            yield from _prompt(record, text, base)

    def _call(self, block: Fields, base: Message) -> Message:
        identity = block.text("id")
        call = replace(
            base,
            role="tool",
            text=call_text(block.get("input")),
            speaker=block.text("name"),
            key=base.key or identity,
            part="call",
        )
        self._calls[identity] = call
        return call

    def _result(self, record: Fields, block: Fields, base: Message) -> Iterator[Message]:
        text = harness.without_reminders(output_text(block.get("content"), _shown)).rstrip()
        if call := self._calls.get(block.text("tooluseid")):
            base = replace(base, speaker=call.speaker, answers=call.key)
        failed = block.flag("iserror")
        if failed and (record.text("tooldenialkind") or harness.is_denial(text)):
            notice, said = harness.split_feedback(text)
            yield replace(base, text=notice)
            if said:
                yield _said_with(base, record, said)
        elif harness.INTERRUPTION.fullmatch(text):
            yield replace(base, text=text)
        else:
            yield replace(base, role="tool", text=text, part="error" if failed else "result")
            if said := _typed_answers(Fields(record.get("tooluseresult"))):
                yield _said_with(base, record, said)


def _said_with(result: Message, record: Fields, text: str) -> Message:
    """The user's own words, which came inside a tool's result."""
    return Message(_prompter(record), text, time=result.time, key=result.key and f"{result.key}:said")


def _typed_answers(result: Fields) -> str:
    """What was typed in reply to the agent's multiple-choice questions. The choices are the model's words."""
    questions, answers = result.get("questions"), result.get("answers")
    if not (isinstance(questions, list) and isinstance(answers, dict)):
        return ""
    typed = []
    for question in map(Fields, questions):
        answer, options = answers.get(question.text("question")), question.get("options")
        if isinstance(answer, str) and isinstance(options, list):
            # Several choices are joined by commas, in any order, and typed text comes after them.
            rest = f", {answer}, "
            labels = [Fields(each).text("label") or "" for each in options]
            for label in sorted(labels, key=len, reverse=True):
                if question.flag("multiselect") or label == answer:
                    rest = rest.replace(f", {label}, ", ", ", 1)
            typed.append(rest.strip(", "))
    return "\n\n".join(filter(None, typed))


def _blocks(record: Fields) -> list[Fields]:
    kind = record.word("type")
    if kind == "attachment":
        content = _queued_prompt(Fields(record.get("attachment")))
    elif kind in ("user", "assistant"):
        content = Fields(record.get("message")).get("content")
    else:
        return []
    if not isinstance(content, str | list | dict):
        raise FormatError(f'the {kind} record has no "content" that is text or a list of blocks')
    return [
        Fields({"type": "text", "text": block} if isinstance(block, str) else block)
        for block in listed(content)
    ]


def _queued_prompt(attachment: Fields) -> object:
    """What was typed while the agent worked. The same queue carries the harness's notifications."""
    if attachment.word("type") != "queued_command" or attachment.flag("ismeta"):
        return []
    return [] if attachment.word("commandmode") in ("task-notification", "bash") else attachment.get("prompt")


def _reply(record: Fields, text: str, base: Message) -> Iterator[Message]:
    if record.flag("isapierrormessage"):
        yield replace(base, text=text)
    elif (
        text.strip() not in ("", "(no content)")
        and Fields(record.get("message")).text("model") != "<synthetic>"
    ):
        yield replace(base, role="assistant", text=text)


def _prompt(record: Fields, text: str, base: Message) -> Iterator[Message]:
    text = harness.typed_part(text)
    if interruption := harness.INTERRUPTION.match(text):
        yield replace(base, text=interruption[0])
        text, base = text[interruption.end() :].strip(), replace(base, key=base.key and f"{base.key}:said")
    if text:
        yield replace(base, role="agent" if harness.is_relayed(text) else _prompter(record), text=text)


def _prompter(record: Fields) -> Role:
    """`user` for a person, `agent` for a model or a program in the user's seat."""
    origin = Fields(record.get("origin") or Fields(record.get("attachment")).get("origin"))
    if record.flag("issidechain") or origin.word("kind") in _PROGRAM_ORIGINS or origin.has("sendertaskid"):
        return "agent"
    # Editors and desktop apps relay a person's words through the SDK, and say so.
    if origin.word("kind") == "human":
        return "user"
    if source := record.word("promptsource"):
        return "agent" if source in ("sdk", "system") else "user"
    return "agent" if record.word("entrypoint").startswith("sdk") else "user"


def _shown(block: Fields) -> str | None:
    """Unlike other hosts' blocks, one of any type counts by its text."""
    if isinstance(text := block.get("text"), str):
        return text
    return f"[{block.word('type')}]" if block.word("type") in _MEDIA else None
