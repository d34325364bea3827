"""Content as most hosts write it: text, a block, or a list of either."""

import contextlib
import json
from collections.abc import Iterable

from brain.errors import FormatError
from brain.importers.messages.tool_calls import call_text
from brain.importers.streams.fields import Fields

_TEXT = ("", "text", "inputtext", "outputtext")
_MEDIA = {
    **dict.fromkeys(("image", "imageurl", "inputimage", "localimage"), "[image]"),
    **dict.fromkeys(("document", "file", "inputfile"), "[document]"),
    **dict.fromkeys(("audio", "inputaudio"), "[audio]"),
}


def blocks_of(content: object) -> list[Fields]:
    """Raises FormatError for what cannot be content."""
    blocks = content if isinstance(content, list) else [content]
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


def output_text(output: object) -> str:
    """What a tool returned, whatever its shape."""
    blocks = output if isinstance(output, list) else [output]
    return "\n".join(_output_block(block) for block in blocks if block is not None)


def _output_block(block: object) -> str:
    if isinstance(block, str):
        return block
    text = shown(Fields(block))
    return call_text(block) if text is None else text


def unquoted(value: object) -> object:
    """The object in a string of JSON, as arguments are often written; else the value itself."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value, strict=False)
    return value
