"""Helpers that readers share for building messages: text, tool calls, keys and tag removal."""

import contextlib
import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from brain.errors import FormatError
from brain.formats.source import Message
from brain.importers.streams.fields import Fields, as_list

# Extracting text from message content, which is a string, a block, or a list of either.

_TEXT = ("", "text", "inputtext", "outputtext")
_MEDIA = {
    **dict.fromkeys(("image", "imageurl", "inputimage", "localimage"), "[image]"),
    **dict.fromkeys(("document", "file", "inputfile"), "[document]"),
    **dict.fromkeys(("audio", "inputaudio"), "[audio]"),
}


def blocks_of(content: object) -> list[Fields]:
    """Return the content as a list of blocks. Raises FormatError if it has another shape."""
    blocks = as_list(content)
    if not all(isinstance(block, str | dict | None) for block in blocks):
        raise FormatError(f'"content" must be text or a list of blocks, not {content!r:.60}')
    return [Fields({"text": block} if isinstance(block, str) else block) for block in blocks if block]


def text_of(block: Fields) -> str | None:
    """Return the text of a text block, or None for any other block."""
    text = block.get("text")
    return text if block.kind("type") in _TEXT and isinstance(text, str) else None


def text_or_placeholder(block: Fields) -> str | None:
    """Return a block's text, or a placeholder such as `[image]` for media."""
    return _MEDIA.get(block.kind("type")) or text_of(block)


def paragraphs(texts: Iterable[str | None]) -> str:
    return "\n\n".join(text for text in texts if text and not text.isspace())


def output_text(output: object, show: Callable[[Fields], str | None] = text_or_placeholder) -> str:
    """Return a tool's output as text. A block for which `show` returns None is written out in full."""
    texts = []
    for block in as_list(output):
        if isinstance(block, str):
            texts.append(block)
        elif block is not None:
            text = show(Fields(block))
            texts.append(call_text(block) if text is None else text)
    return "\n".join(texts)


def decode_json_object(value: object) -> object:
    """Decode a string that holds a JSON object, as tool arguments often do. Return other values as is."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value, strict=False)
    return value


def typed_answer(question: Fields, answer: object) -> str:
    """Return the part of an answer that is not one of the question's options, which the model wrote."""
    if not isinstance(answer, str):
        return ""
    # Selected options are joined by commas in any order, followed by any typed text.
    rest = f", {answer}, "
    labels = [Fields(option).text("label") or "" for option in question.items("options")]
    for label in sorted(labels, key=len, reverse=True):
        if question.flag("multiselect") or label == answer:
            rest = rest.replace(f", {label}, ", ", ", 1)
    return rest.strip(", ")


# Building messages for tool calls and results.

_SHORT_ARGUMENT = 200


def tool_call(name: str | None, arguments: object) -> Message:
    return Message("tool", call_text(arguments), name, part="call")


def tool_result(name: str | None, text: str, *, failed: bool = False) -> Message:
    return Message("tool", text, name, part="error" if failed else "result")


def call_text(arguments: object) -> str:
    """Format arguments as `name: value` lines, short ones first so that they survive clipping."""
    if not isinstance(arguments, dict):
        arguments = {} if arguments is None else {"input": arguments}
    entries = [_format_argument(name, value) for name, value in arguments.items()]
    return "\n".join(sorted(entries, key=_sort_key))


def _format_argument(name: str, value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # Indent after every kind of line break, so that a value cannot pose as another argument.
    return "\n  ".join(f"{name}: {text}".splitlines())


def _sort_key(entry: str) -> int:
    """Short one-line entries all get zero, so they keep their order."""
    return len(entry) if len(entry) > _SHORT_ARGUMENT or "\n" in entry else 0


# Message keys. A message is dropped if another session has its key, so only true copies may share a key.

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def is_uuid(identifier: str | None) -> bool:
    """Whether the id is a UUID, and so globally unique, unlike `msg-1`."""
    return bool(identifier and UUID.fullmatch(identifier))


def message_key(session: str | None, identifier: str | None) -> str | None:
    if is_uuid(identifier):
        return identifier
    return f"{session}\n{identifier}" if session and identifier else None


def digest(*parts: object) -> str:
    text = "\0".join(map(str, parts))
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


@dataclass(slots=True)
class ContentKeys:
    """Builds keys from message content and a repeat count, for logs whose ids change when copied."""

    _uses: Counter[str] = field(default_factory=Counter)

    @classmethod
    def after(cls, keys: Iterable[str]) -> "ContentKeys":
        """The state after these keys were built."""
        return cls(Counter(key.partition(":")[0] for key in keys))

    def next(self, *parts: object) -> str:
        key = digest(*parts)
        self._uses[key] += 1
        return f"{key}:{self._uses[key]}"


# Removing tagged spans that a host injects into the user's message.


def tag_pattern(*names: str) -> re.Pattern[str]:
    """Build a pattern for `strip_tags`. A tag after a backtick is being quoted, and does not match."""
    return re.compile(rf"<(?<!`<)({'|'.join(names)})(?: [^<>\n]{{0,200}})?>")


def strip_tags(tags: re.Pattern[str], text: str) -> str:
    """Remove each tagged span. An unclosed tag is left as text."""
    pieces, position = [], 0
    unclosed: set[str] = set()
    for tag in tags.finditer(text):
        if tag.start() < position or tag[1] in unclosed:
            continue
        closing = f"</{tag[1]}>"
        end = text.find(closing, tag.end())
        if end < 0:
            unclosed.add(tag[1])
            continue
        pieces.append(text[position : tag.start()])
        position = end + len(closing)
        if text[max(tag.start() - 1, 0) : tag.start()] in ("", "\n") and text.startswith("\n", position):
            position += 1
    return "".join(pieces) + text[position:]
