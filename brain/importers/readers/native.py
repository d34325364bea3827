"""Brain's own input format. Message N becomes turn N, so a session is read whole or not at all."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from brain.errors import FormatError
from brain.formats.session import ROLES, Role
from brain.importers.projects import remote_name
from brain.importers.readers import message_lists
from brain.importers.source import Message, Notice, SourceSession
from brain.importers.streams.fields import ROLE_KEYS, Fields, listed
from brain.importers.streams.records import WRAPPERS, Record

_MESSAGES = ("messages", "turns", "conversation", "conversations", "dialogue", "history")
_NAME = ("name", "speaker", "author", "sender", "from")
_CONTENT = ("content", "text", "message", "value", "body")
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
    """Whether a session here is sound. Unknown keys are free, so it may also look like another format."""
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
    """One session, a list of them, such a list in a wrapper, or a bare list of messages."""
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
    kind = (fields.label("kind") or "conversation").lower()
    if kind not in _KINDS:
        raise FormatError(f'"kind" must be {" or ".join(_KINDS)}, not {kind!r:.60}')
    source = fields.label("source") or "native"
    identity = fields.label("id", "sessionid", "conversationid", "uuid")
    if message_lists.uses_tools(values):
        messages = tuple(message_lists.messages(values, partial(_message, key=None)))
    else:
        messages = tuple(_messages(values, (source, identity) if identity else None))
    project = fields.label("project")
    return SourceSession(
        source=source,
        id=identity,
        messages=messages,
        kind=kind,
        title=fields.label("title", "subject", "name"),
        started=fields.instant(*_STARTED) or next((each.time for each in messages if each.time), None),
        project=project and (remote_name(project) or project),
    )


def _messages(values: list[object], scope: tuple[str, str] | None) -> Iterator[Message]:
    """Ids such as 1, 2, 3 recur between sessions, so a key needs the session's own id as its scope."""
    uses: Counter[str] = Counter()

    def keyed(fields: Fields) -> Message:
        if not (scope and (identity := fields.label("id", "messageid", "uuid"))):
            return _message(fields, None)
        uses[identity] += 1
        return _message(fields, json.dumps([*scope, identity, uses[identity]]))

    return message_lists.read_each(values, keyed)


def _message(fields: Fields, key: str | None) -> Message:
    role_key = next((name for name in ROLE_KEYS if fields.has(name)), "role")
    role = _ROLES.get(fields.word(role_key))
    if role is None:
        found = f"is {fields.get(role_key)!r:.60}" if fields.has(role_key) else "is missing"
        raise FormatError(f'"{role_key}" {found}; use one of {", ".join(ROLES)}, and "name" for a person')
    if not fields.has(*_CONTENT):
        raise FormatError('"content" is missing')
    return Message(
        role=role,
        text=_text(fields.get(*_CONTENT)),
        speaker=fields.label("name") or fields.text(*(name for name in _NAME if name != role_key)),
        time=fields.instant(*_TIME),
        key=key,
        part="result" if role == "tool" else None,
    )


def _text(content: object) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, int | float):
        return json.dumps(content)
    return "\n\n".join(text for block in listed(content) if (text := _block_text(block)))


def _block_text(block: object) -> str:
    """Stricter than the hosts' readers, which pass over a block that they do not know."""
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
