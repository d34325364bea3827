"""Telling a program's wrapper element from a person's own markup, where the log does not say who wrote it.

Hosts and plugins put their text in elements such as `<task-notification>` or `<channel source="x">`, before
the prompt or in place of it. The shape is not proof, so the text is kept, under the role `agent`.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from brain.formats.source import Message

# Brain's own elements are removed later, wherever they are.
_OPENING = re.compile(r"\s*+<(?!brain-)([A-Za-z][\w-]{0,80}+)((?:\s[^<>]{0,2000}?)?)(/?)>")
_COMPOUND_NAME = re.compile(r"[-_]")
_SENDER = re.compile(r"\s(?:source|from|sender)=")
_CODE_ATTRIBUTE = re.compile(r"""\s(?:xmlns|class|style|\w+:\w+|[:@\[(*][\w.\])-]+)=["'{]""")
_SEPARATORS = re.compile(r"[\W_]+")
_LINE_END = re.compile(r"[ \t]*+(?:\r?\n|\Z)")


def split_wrappers(text: str) -> tuple[str, str]:
    """Return the wrapper elements that open the text and fill their lines, and the rest."""
    position = end = 0
    names = []
    while (tag := _OPENING.match(text, position)) and _is_wrapper(tag):
        position = tag.end()
        if not tag[3]:
            closing = f"</{tag[1]}>"
            if (start := text.find(closing, position)) < 0:
                break
            position = start + len(closing)
        if not _SENDER.search(tag[2]):
            names.append(tag[1])
        if _LINE_END.match(text, position):
            end = position
    if not end or _belongs_to(text[end:], names):
        return "", text
    return text[:end].strip(), text[end:].strip()


def _belongs_to(rest: str, names: list[str]) -> bool:
    """Whether the writer of the rest wrote these elements too: it names one, or goes on in plain elements."""
    words = f" {_SEPARATORS.sub(' ', rest).casefold()} " if names else ""
    is_named = any(f" {_SEPARATORS.sub(' ', name).casefold()} " in words for name in set(names))
    following = _OPENING.match(rest)
    is_plain = following and following[1] != "private" and not following[2] and f"</{following[1]}>" in rest
    return is_named or bool(names and is_plain)


def _is_wrapper(tag: re.Match[str]) -> bool:
    """HTML and most XML have one-word names. The rest show namespaces, styles or bindings at once."""
    child = _OPENING.match(tag.string, tag.end())
    is_code = _CODE_ATTRIBUTE.search(tag[2] + (child[2] if child else ""))
    return bool(_COMPOUND_NAME.search(tag[1]) or _SENDER.search(tag[2])) and not is_code


def with_wrappers_apart(messages: Iterable[Message]) -> Iterator[Message]:
    """Move the wrappers out of the user's messages. What is left of a message keeps its key."""
    for message in messages:
        wrappers, typed = split_wrappers(message.text) if message.role == "user" else ("", "")
        if not wrappers:
            yield message
        elif not typed:
            yield replace(message, role="agent")
        else:
            key = message.key and f"{message.key}:wrapper"
            yield replace(message, role="agent", text=wrappers, speaker=None, key=key)
            yield replace(message, text=typed)
