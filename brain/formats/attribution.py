"""Label the text that an agent stores by itself, so that it is never taken for the owner's."""

import re

SOURCE = "brain-agent"
"""The `source` of a session written entirely by an agent: its `remember` call or one of its notes."""
NOTE = "note"
"""The kind of session that holds an agent's note."""
LABEL = "AI agent:"

_NOT_IN_A_NAME = re.compile(r"[^\w.@/+-]+")
_NAME_CHARACTERS = 40


def safe_agent_name(name: str) -> str:
    """Strip the characters that could close the label's brackets or start a new sentence."""
    return _NOT_IN_A_NAME.sub(" ", name).strip()[:_NAME_CHARACTERS].strip()


def with_agent_label(text: str, name: str) -> str:
    """Attribute a text to an agent. The label comes first so that it survives truncation."""
    return f"{LABEL} “{text}” ({name})"
