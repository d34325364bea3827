"""Brain's own input format. Message N becomes turn N, so a session is read whole or not at all."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from brain.errors import FormatError
from brain.formats.session import ROLES, Role
from brain.formats.source import Message, Notice, SourceSession
from brain.importers.checkouts import remote_name
from brain.importers.messages import decode_json_object, output_text, tool_call, tool_result
from brain.importers.readers.claude_code_injections import typed_part
from brain.importers.streams.fields import ROLE_KEYS, Fields, as_list
from brain.importers.streams.records import WRAPPERS, Record

_MESSAGES = ("messages", "turns", "conversation", "conversations", "dialogue", "history")
_NAME = ("name", "speaker", "author", "sender", "from")
_CONTENT = ("content", "text", "message", "value", "body")
_OTHER_SPEECH = (*_CONTENT, "parts", "prompt", "response", "reply", "replies", "answer", "children")
"""Where other formats keep dialogue. Any other unknown key is taken for metadata."""
_TIME = ("time", "timestamp", "createdat", "created", "createtime", "sentat", "datetime", "date", "ts")
_STARTED = ("started", "startedat", "starttime", "start", *_TIME)

_ROLES: dict[str, Role] = {
    **{role: role for role in ROLES},
    **dict.fromkeys(("human", "me", "customer"), "user"),
    **dict.fromkeys(("ai", "bot", "model", "gpt", "chatgpt", "claude", "chatbot"), "assistant"),
    "developer": "system",
    "function": "tool",
}
_KINDS = ("conversation", "document")
_TEXT_BLOCKS = ("", "text", "input_text", "output_text")
_MEDIA_BLOCKS = ("image", "image_url", "input_image", "input_audio", "document", "file")


def recognises(value: object) -> bool:
    return any(_is_session(session) for session in _sessions_in(value))


def can_read(value: object) -> bool:
    """Whether the value holds a valid session. Extra keys are allowed, so it may match another format too."""
    for session in map(Fields, _sessions_in(value)):
        with contextlib.suppress(FormatError):
            if _session(session).messages:
                return True
    return False


def read(records: Iterable[Record], path: Path) -> Iterator[SourceSession | Notice]:
    for record in records:
        if record.error:
            yield Notice(str(path), f"line {record.line}: {record.error}")
            continue
        values = [record.value] if record.number else _sessions_in(record.value)
        for number, value in enumerate(values, record.number or 1):
            place = f"session {number}" if record.number or len(values) > 1 else f"line {record.line}"
            fields = Fields(value)
            try:
                session = _session(fields)
            except FormatError as error:
                named = f" (id {fields.get('id')!r:.60})" if fields.has("id") else ""
                yield Notice(str(path), f"{place}{named}: {error}")
                continue
            yield session if session.messages else Notice(str(path), f"{place}: no messages", lost=False)


def _sessions_in(value: object) -> list[object]:
    """Return the sessions in a value: one session, a list, a wrapped list, or a bare list of messages."""
    if isinstance(value, list):
        first = Fields(value[0] if value else None)
        bare = first.has(*ROLE_KEYS) and first.has(*_CONTENT) and not first.has(*_MESSAGES)
        return [{"messages": value}] if bare else value
    fields = Fields(value)
    wrapped = [] if fields.has("messages") else fields.items(*WRAPPERS)
    return wrapped if any(_is_session(item) for item in wrapped) else [value]


def _is_session(value: object) -> bool:
    fields = Fields(value)
    if fields.has("messages"):
        return True
    return any(Fields(message).has(*ROLE_KEYS) for message in fields.items(*_MESSAGES))


def _session(fields: Fields) -> SourceSession:
    values = fields.get(*_MESSAGES)
    if not isinstance(values, list):
        raise FormatError('a session must be an object with a "messages" list')
    if other := _unread_key(fields, values):
        raise FormatError(f'format not recognised: "{other}" holds a second list of messages')
    kind = (fields.label("kind") or "conversation").lower()
    if kind not in _KINDS:
        raise FormatError(f'"kind" must be {" or ".join(_KINDS)}, not {kind!r:.60}')
    source = fields.label("source") or "native"
    identity = fields.label("id", "sessionid", "conversationid", "uuid")
    if uses_tools(values):
        messages = tuple(_messages_with_tools(values, partial(_message, key=None)))
    else:
        messages = tuple(_messages(values, (source, identity) if identity else None))
    project = fields.label("project")
    return SourceSession(
        source=source,
        id=identity,
        messages=messages,
        kind=kind,
        title=fields.label("title", "subject", "name"),
        started=fields.instant(*_STARTED)
        or next((message.time for message in messages if message.time), None),
        project=project and (remote_name(project) or project),
    )


def _unread_key(session: Fields, read: list[object]) -> str | None:
    """Return a key with messages that would be left out, as in another program's format."""
    for name, value in session.pairs():
        if isinstance(value, list) and value != read:
            messages = (item for item in value if _is_message(Fields(item)))
            if any(message not in read for message in messages):
                return name
    return None


def _is_message(fields: Fields) -> bool:
    return fields.word(*ROLE_KEYS) in _ROLES and bool(fields.get(*_CONTENT))


def _messages(values: list[object], scope: tuple[str, str] | None) -> Iterator[Message]:
    """Read messages without tools. Ids such as 1, 2, 3 repeat across sessions, so keys include `scope`."""
    uses: Counter[str] = Counter()

    def keyed(fields: Fields) -> Message:
        if not (scope and (identity := fields.label("id", "messageid", "uuid"))):
            return _message(fields, None)
        uses[identity] += 1
        return _message(fields, json.dumps([*scope, identity, uses[identity]]))

    return read_each(values, keyed)


def _message(fields: Fields, key: str | None) -> Message:
    role_key = next((name for name in ROLE_KEYS if fields.has(name)), "role")
    role = _ROLES.get(fields.word(role_key))
    if role is None:
        problem = f"is {fields.get(role_key)!r:.60}" if fields.has(role_key) else "is missing"
        raise FormatError(f'"{role_key}" {problem}; use one of {", ".join(ROLES)}, and "name" for a person')
    if not fields.has(*_CONTENT):
        raise FormatError('"content" is missing')
    text = _text(fields.get(*_CONTENT))
    for name in _OTHER_SPEECH:
        if any(speech not in text for speech in _spoken(fields.get(name))):
            raise FormatError(f'format not recognised: the text in "{name}" would be left out')
    return Message(
        role=role,
        text=text,
        speaker=fields.label("name") or fields.text(*(name for name in _NAME if name != role_key)),
        time=fields.instant(*_TIME),
        key=key,
        part="result" if role == "tool" else None,
    )


def _spoken(value: object) -> Iterator[str]:
    """Yield the texts of a string, a block, a message, or a list of these."""
    for item in as_list(value):
        text = item if isinstance(item, str) else Fields(item).text("text", "content")
        if text and Fields(item).word("type") in _TEXT_BLOCKS:
            yield text.strip()


def _text(content: object) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, int | float):
        return json.dumps(content)
    return "\n\n".join(text for block in as_list(content) if (text := _block_text(block)))


def _block_text(block: object) -> str:
    """Return a block's text. Unlike the hosts' readers, raise FormatError for an unknown block."""
    if isinstance(block, str):
        return block
    fields = Fields(block)
    kind, text = fields.word("type"), fields.get("text")
    if kind in _TEXT_BLOCKS and isinstance(text, str):
        return text
    if kind in _MEDIA_BLOCKS:
        return f"[{kind.removeprefix('input_').removesuffix('_url')}]"
    if kind in ("thinking", "redacted_thinking"):
        return ""
    if kind not in _TEXT_BLOCKS:
        raise FormatError(f'format not recognised: "content" has a block of type {kind!r:.60}')
    raise FormatError(f'"content" must be text or a list of text blocks, not {block!r:.60}')


# OpenAI and Anthropic message lists that use tools.
# A list without tools is a native session. Reading both here keeps a list the same session after it grows
# past its first tool call.

_ITEMS = ("functioncall", "functioncalloutput", "customtoolcall", "customtoolcalloutput", "reasoning")
_TOOL_BLOCKS = ("tooluse", "toolresult")
_COMMAND_OUTPUT = re.compile(
    r"\s*(?:<(?:returncode|tool_response|tool_result|function_results)>|OBSERVATION:|EXECUTION RESULT of)"
)

_T = TypeVar("_T")
_Piece = tuple[str | None, Message]
"""A message, with the id of the tool call that it makes or answers."""


def read_each(values: list[object], read: Callable[[Fields], _T]) -> Iterator[_T]:
    """Apply `read` to each message. Raises FormatError, with the message's number, at the first error."""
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
    """Whether this is a Responses API item. That API lists calls and reasoning beside the messages."""
    return message.kind("type") in _ITEMS and not message.has(*ROLE_KEYS)


def _is_tool_block(block: object) -> bool:
    return Fields(block).kind("type").endswith(_TOOL_BLOCKS)


def _messages_with_tools(values: list[object], read_plain: Callable[[Fields], Message]) -> Iterator[Message]:
    """Return the messages, with each tool result directly after its call.

    Call ids repeat across lists, so they cannot serve as keys. `read_plain` reads a message without tools.
    """
    groups: list[list[Message]] = []
    unanswered: dict[str | None, list[Message]] = {}
    for pieces in read_each(values, lambda fields: list(_pieces(fields, read_plain))):
        for call, message in pieces:
            if message.part in ("result", "error") and (group := unanswered.pop(call, None)):
                group.append(replace(message, speaker=group[0].speaker))
                continue
            groups.append([message])
            if message.part == "call":
                unanswered[call] = groups[-1]
    return (message for group in groups for message in group)


def _pieces(message: Fields, read_plain: Callable[[Fields], Message]) -> Iterator[_Piece]:
    if _is_item(message):
        yield from _item(message)
        return
    content = message.get("content")
    tools = [Fields(block) for block in message.items("content") if _is_tool_block(block)]
    if tools:
        content = [block for block in message.items("content") if not _is_tool_block(block)]
    calls = message.get("toolcalls", "functioncall") or []
    parsed = read_plain(message.with_field("content", content) if tools or calls else message)
    yield from (_block(block, parsed) for block in tools if parsed.role != "assistant")
    if parsed.role == "user" and _COMMAND_OUTPUT.match(parsed.text):
        yield None, replace(parsed, role="tool", part="result")
    elif parsed.role == "tool":
        yield message.text("toolcallid"), parsed
    elif parsed.role == "user" and typed_part(parsed.text) != parsed.text.strip():
        if text := typed_part(parsed.text):
            yield None, replace(parsed, text=text)
    elif parsed.text:
        yield None, parsed
    yield from (_block(block, parsed) for block in tools if parsed.role == "assistant")
    for call in map(Fields, as_list(calls)):
        function = Fields(call.get("function", "custom")) if call.has("function", "custom") else call
        yield call.text("id"), replace(_call(function), time=parsed.time)


def _call(function: Fields) -> Message:
    if not (name := function.text("name")):
        raise FormatError('a tool call has no "name"')
    return tool_call(name, decode_json_object(function.get("arguments", "input", "args")))


def _item(item: Fields) -> Iterator[_Piece]:
    if item.kind("type").endswith("call"):
        yield item.text("callid"), _call(item)
    elif item.kind("type").endswith("output"):
        yield item.text("callid"), tool_result(None, output_text(item.get("output")))


def _block(block: Fields, parsed: Message) -> _Piece:
    if block.kind("type").endswith("tooluse"):
        return block.text("id"), replace(_call(block), time=parsed.time)
    result = tool_result(None, output_text(block.get("content")), failed=block.flag("iserror"))
    return block.text("tooluseid"), replace(result, time=parsed.time)
