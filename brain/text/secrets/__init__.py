"""Find and redact credentials.

Two invariants hold for every rule but the user's own:

- A rule decides from the start of a secret, never from what follows it. So text without a secret
  still has none when truncated, and the gate accepts text that was redacted and then clipped.
- A rule starts at a literal cue and reads a bounded window unless it matches, so it takes linear time.
"""

import re

from brain.text.secrets.contexts import CONTEXT_CUES, find_by_context, find_in_statements
from brain.text.secrets.cues import CueFinder
from brain.text.secrets.named import NAME_CUES, find_named
from brain.text.secrets.private import find_custom, find_private
from brain.text.secrets.shapes import SHAPE_CUES, find_by_shape
from brain.text.secrets.values import Secret, merge_overlaps

__all__ = ["Secret", "comparison_key", "find_secrets", "redact"]

_CUES = CueFinder((*SHAPE_CUES, *NAME_CUES, *CONTEXT_CUES))
_PLACEHOLDERS = re.compile(r"(?:\[redacted:[a-z-]{1,20}\])+")


def find_secrets(text: str) -> list[Secret]:
    """The credentials in the text, in order and without overlaps. User patterns are not applied."""
    return merge_overlaps(_credentials(text))


def redact(text: str) -> str:
    """The text with `[redacted:KIND]` for each credential, private span and match of the user's patterns.

    `find_secrets` finds nothing in the result. Raises `PatternError` if the patterns cannot be read.
    """
    # Search the original text for all kinds, so that redacting one match cannot hide part of another.
    secrets = find_private(text) + _credentials(text) + find_custom(text)
    # A placeholder changes the context of its neighbours, which can reveal another secret.
    while secrets:
        pieces, position = [], 0
        for secret in merge_overlaps(secrets):
            pieces += [text[position : secret.start], f"[redacted:{secret.kind}]"]
            position = secret.end
        text = "".join(pieces) + text[position:]
        secrets = _credentials(text)
    return text


def comparison_key(text: str) -> str:
    """A form of the text that is equal to that of a copy stored under fewer patterns. Never store it."""
    return _PLACEHOLDERS.sub("[redacted]", redact(text))


def _credentials(text: str) -> list[Secret]:
    # One byte for each character keeps the text's offsets and makes searching for cues fast.
    folded = text.encode("ascii", "replace").lower()
    lowered, cues = folded.decode(), _CUES.possible(folded)
    return [
        *find_by_shape(text, folded, cues),
        *find_named(text, lowered, cues),
        *find_by_context(text, lowered, cues),
        *find_in_statements(text, lowered, cues),
    ]
