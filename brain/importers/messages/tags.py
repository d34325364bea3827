"""Cutting what a harness wraps in tags out of a person's message."""

import re


def spans_of(*names: str) -> re.Pattern[str]:
    """For `without`. After a backtick, a tag is something that the writer is talking about."""
    return re.compile(rf"<(?<!`<)({'|'.join(names)})(?: [^<>\n]{{0,200}})?>")


def without(tags: re.Pattern[str], text: str) -> str:
    """Cuts each tagged span. A tag that never closes is text."""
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
