"""Content as most hosts write it: text, a block, or a list of either."""

import contextlib
import json
from collections.abc import Callable, Iterable

from brain.errors import FormatError
from brain.importers.messages.tool_calls import call_text
from brain.importers.streams.fields import Fields, listed

_TEXT = ("", "text", "inputtext", "outputtext")
_MEDIA = {
    **dict.fromkeys(("image", "imageurl", "inputimage", "localimage"), "[image]"),
    **dict.fromkeys(("document", "file", "inputfile"), "[document]"),
    **dict.fromkeys(("audio", "inputaudio"), "[audio]"),
}


def blocks_of(content: object) -> list[Fields]:
    """Raises FormatError for what cannot be content."""
    blocks = listed(content)
    if not all(isinstance(block, str | dict | None) for block in blocks):
        raise FormatError(f'"content" must be text or a list of blocks, not {content!r:.60}')
    return [Fields({"text": block} if isinstance(block, str) else block) for block in blocks if block]


def text_of(block: Fields) -> str | None:
    """None for any block but one of text."""
    text = block.get("text")
    return text if block.kind("type") in _TEXT and isinstance(text, str) else None


def shown(block: Fields) -> str | None:
    """A block's text, or a placeholder for its media."""
    return _MEDIA.get(block.kind("type")) or text_of(block)


def paragraphs(texts: Iterable[str | None]) -> str:
    return "\n\n".join(text for text in texts if text and not text.isspace())


def output_text(output: object, show: Callable[[Fields], str | None] = shown) -> str:
    """What a tool returned, whatever its shape. A block that `show` has no text for is given in full."""
    texts = []
    for block in listed(output):
        if isinstance(block, str):
            texts.append(block)
        elif block is not None:
            text = show(Fields(block))
            texts.append(call_text(block) if text is None else text)
    return "\n".join(texts)


def unquoted(value: object) -> object:
    """The object in a string of JSON, as arguments are often written; else the value itself."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value, strict=False)
    return value
