"""What an agent puts into a memory by itself, and how that is told from the owner's word."""

import re

SOURCE = "brain-agent"
"""The source of a session whose every word is an agent's: its `remember`, or one of its notes."""
NOTE = "note"
"""The kind of session that holds an agent's note."""
LABEL = "AI agent:"

_NOT_IN_A_NAME = re.compile(r"[^\w.@/+-]+")
_NAME_CHARACTERS = 40


def safe_agent_name(name: str) -> str:
    """The name without anything that could end its brackets or start a sentence of its own."""
    return _NOT_IN_A_NAME.sub(" ", name).strip()[:_NAME_CHARACTERS].strip()


def with_agent_label(text: str, name: str) -> str:
    """The label comes first, so that it survives wherever a claim is cut short."""
    return f"{LABEL} “{text}” ({name})"
