"""OpenAI's and Anthropic's message lists, once they use tools.

Until then such a list is a native session, so `native` reads the file and comes here for these messages:
a list that grows past its first tool call stays the same session.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from brain.errors import FormatError
from brain.importers.messages.blocks import output_text, unquoted
from brain.importers.messages.tool_calls import tool_call, tool_result
from brain.importers.readers.claude_code.harness import typed_part
from brain.importers.source import Message
from brain.importers.streams.fields import ROLE_KEYS, Fields, listed

_ITEMS = ("functioncall", "functioncalloutput", "customtoolcall", "customtoolcalloutput", "reasoning")
_TOOL_BLOCKS = ("tooluse", "toolresult")
_COMMAND_OUTPUT = re.compile(
    r"\s*(?:<(?:returncode|tool_response|tool_result|function_results)>|OBSERVATION:|EXECUTION RESULT of)"
)

_T = TypeVar("_T")
_Piece = tuple[str | None, Message]
"""A message, and the id of the call that it makes or answers."""


def read_each(values: list[object], read: Callable[[Fields], _T]) -> Iterator[_T]:
    """Raises FormatError, with the message's number, at the first that cannot be read."""
    for number, value in enumerate(values, 1):
        try:
            if not isinstance(value, dict):
                raise FormatError(f'must be an object with "role" and "content", not {value!r:.60}')
            yield read(Fields(value))
        except FormatError as error:
            raise FormatError(f"message {number}: {error}") from None


def uses_tools(values: list[object]) -> bool:
    return any(
        message.get("toolcalls", "functioncall")
        or _is_item(message)
        or any(map(_is_tool_block, message.items("content")))
        for message in map(Fields, values)
    )


def _is_item(message: Fields) -> bool:
    """The Responses API lists calls and reasoning beside the messages."""
    return message.kind("type") in _ITEMS and not message.has(*ROLE_KEYS)


def _is_tool_block(block: object) -> bool:
    return Fields(block).kind("type").endswith(_TOOL_BLOCKS)


def messages(values: list[object], plain: Callable[[Fields], Message]) -> Iterator[Message]:
    """`plain` reads a message without tools.

    Calls' ids recur between lists, so they make no keys: each result is put right after its call instead.
    """
    groups: list[list[Message]] = []
    unanswered: dict[str | None, list[Message]] = {}
    for pieces in read_each(values, lambda each: list(_pieces(each, plain))):
        for call, message in pieces:
            if message.part in ("result", "error") and (group := unanswered.pop(call, None)):
                group.append(replace(message, speaker=group[0].speaker))
                continue
            groups.append([message])
            if message.part == "call":
                unanswered[call] = groups[-1]
    return (message for group in groups for message in group)


def _pieces(message: Fields, plain: Callable[[Fields], Message]) -> Iterator[_Piece]:
    if _is_item(message):
        yield from _item(message)
        return
    content = message.get("content")
    tools = [Fields(block) for block in message.items("content") if _is_tool_block(block)]
    if tools:
        content = [block for block in message.items("content") if not _is_tool_block(block)]
    calls = message.get("toolcalls", "functioncall") or []
    said = plain(message.having("content", content) if tools or calls else message)
    yield from (_block(block, said) for block in tools if said.role != "assistant")
    if said.role == "user" and _COMMAND_OUTPUT.match(said.text):
        yield None, replace(said, role="tool", part="result")
    elif said.role == "tool":
        yield message.text("toolcallid"), said
    elif said.role == "user" and typed_part(said.text) != said.text.strip():
        if text := typed_part(said.text):
            yield None, replace(said, text=text)
    elif said.text:
        yield None, said
    yield from (_block(block, said) for block in tools if said.role == "assistant")
    for call in map(Fields, listed(calls)):
        function = Fields(call.get("function", "custom")) if call.has("function", "custom") else call
        yield call.text("id"), replace(_call(function), time=said.time)


def _call(function: Fields) -> Message:
    if not (name := function.text("name")):
        raise FormatError('a tool call has no "name"')
    return tool_call(name, unquoted(function.get("arguments", "input", "args")))


def _item(item: Fields) -> Iterator[_Piece]:
    if item.kind("type").endswith("call"):
        yield item.text("callid"), _call(item)
    elif item.kind("type").endswith("output"):
        yield item.text("callid"), tool_result(None, output_text(item.get("output")))


def _block(block: Fields, said: Message) -> _Piece:
    if block.kind("type").endswith("tooluse"):
        return block.text("id"), replace(_call(block), time=said.time)
    result = tool_result(None, output_text(block.get("content")), failed=block.flag("iserror"))
    return block.text("tooluseid"), replace(result, time=said.time)
