"""Mark the text that Brain gives to agents, and strip it on import, so Brain never learns its own output."""

import re

DREAM_MARK = "<brain-dream>"
"""The start of a Dream agent's prompt. A conversation that starts with it is not imported."""

_OPEN, _CLOSE = "<brain-memory>", "</brain-memory>"
# Gemini CLI escapes the angle brackets in a hook's output.
_ESCAPED_OPEN, _ESCAPED_CLOSE = "&lt;brain-memory&gt;", "&lt;/brain-memory&gt;"
_MARKED = re.compile(rf"{_OPEN}.*?{_CLOSE}|{_ESCAPED_OPEN}.*?{_ESCAPED_CLOSE}", re.DOTALL)
_WIKI_LINE = re.compile(r"^.*(?:<!-- c:[0-9a-z]{10}\b|\[cite:\d+\]: \S*transcript\.md#t\d).*$", re.MULTILINE)

# The marks in the files that `brain publish` writes: around its text, and at the end of each statement.
PUBLISHED_BEGIN = r"<!-- brain:begin\b[^\n]{0,200}?-->"
PUBLISHED_END = r"<!-- brain:end (?P<name>\S{1,200}) (?P<sum>[0-9a-f]{8}) -->"
PUBLISHER = r"<!-- b:(?P<publisher>[0-9a-f]{8}) -->"


def mark(text: str) -> str:
    """Wrap text in Brain's tags. A closing tag inside it is defused without changing the text's length."""
    return f"{_OPEN}\n{text.replace(_CLOSE, _CLOSE.replace('-', ' '))}\n{_CLOSE}"


def claim_ids(text: str) -> list[str]:
    """The ids of the claims that a text shows or names."""
    return re.findall(r"\bc:([0-9a-z]{10})\b", text)


def without_marked(text: str) -> str:
    """Remove every span that `mark` produced, and published text, whether it was read whole or in part."""
    if "<!-- b" in text:
        text = re.sub(rf"(?s){PUBLISHED_BEGIN}(?:(?!<!-- brain:).)*+{PUBLISHED_END}", "", text)
        text = re.sub(rf"(?m)^.*{PUBLISHER}.*$", "", text)
    return _MARKED.sub("", text) if _CLOSE in text or _ESCAPED_CLOSE in text else text


def without_own_output(text: str) -> str:
    """Remove marked spans, and lines copied from a wiki, such as those in an agent's grep output."""
    text = without_marked(text)
    return _WIKI_LINE.sub("", text) if "<!-- c:" in text or "[cite:" in text else text


def imports_agents_file(text: str) -> bool:
    """Whether a CLAUDE.md or GEMINI.md imports the AGENTS.md beside it. An import in code does not count."""
    prose = re.sub(r"(?s)```.*?```|~~~.*?~~~|`[^`\n]*`|<!--.*?-->", " ", text)
    return bool(re.search(r"(?<!\S)@(?:\./)?AGENTS\.md\b", prose))
