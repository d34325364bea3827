"""How Brain marks what it hands to agents, so that it never learns its own words."""

import re

DREAM_MARK = "<brain-dream>"
"""Opens the prompt of a Dream agent. A conversation that starts with it is not imported."""

_OPEN, _CLOSE = "<brain-memory>", "</brain-memory>"
_MARKED = re.compile(rf"{_OPEN}.*?{_CLOSE}", re.DOTALL)
_WIKI_LINE = re.compile(r"^.*(?:<!-- c:[0-9a-z]{10}\b|\[cite:\d+\]: \S*transcript\.md#t\d).*$", re.MULTILINE)


def mark(text: str) -> str:
    """A closing tag within the text is spoilt by one character, so that the text keeps its size."""
    return f"{_OPEN}\n{text.replace(_CLOSE, _CLOSE.replace('-', ' '))}\n{_CLOSE}"


def without_marked(text: str) -> str:
    """The text less every span that `mark` made."""
    return _MARKED.sub("", text) if _CLOSE in text else text


def without_own_output(text: str) -> str:
    """The text less marked spans and lines copied from a wiki, as when an agent greps one."""
    text = without_marked(text)
    return _WIKI_LINE.sub("", text) if "<!-- c:" in text or "[cite:" in text else text
