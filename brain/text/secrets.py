"""Finding and redacting credentials.

Two invariants hold for every rule, here and in the `secret_*` modules, but for the user's own:

- A rule decides from how a secret begins, never from what follows it. So text without a secret
  has none after its end is cut off, and the gate accepts whatever was redacted and then clipped.
- A rule starts at a literal cue and reads a bounded stretch unless it matches, so time is linear.
"""

import re
from dataclasses import dataclass

from brain.text.secret_contexts import find_by_context
from brain.text.secret_patterns import find_custom, find_private
from brain.text.secret_shapes import Span, find_by_shape

_PLACEHOLDERS = re.compile(r"(?:\[redacted:[a-z-]{1,20}\])+")


@dataclass(frozen=True, slots=True)
class Secret:
    start: int
    end: int
    kind: str


def find_secrets(text: str) -> list[Secret]:
    """The credentials in the text, in order and without overlaps. It is the same for every user."""
    return _merged(_credentials(text))


def redact(text: str) -> str:
    """The text with `[redacted:KIND]` for each credential, private span and match of the user's patterns.

    `find_secrets` finds nothing in the result. Raises `PatternError` if the patterns cannot be read.
    """
    # All are looked for in the same text, so that taking out one cannot hide the rest of another.
    secrets = _merged(find_private(text) + _credentials(text) + find_custom(text))
    # A placeholder changes its neighbours' context, which can bring another secret to light.
    while secrets:
        pieces, position = [], 0
        for secret in secrets:
            pieces += [text[position : secret.start], f"[redacted:{secret.kind}]"]
            position = secret.end
        text = "".join(pieces) + text[position:]
        secrets = find_secrets(text)
    return text


def likeness(text: str) -> str:
    """What a text has in common with itself as it was stored under fewer patterns. Only for comparing."""
    return _PLACEHOLDERS.sub("[redacted]", redact(text))


def _credentials(text: str) -> list[Span]:
    # One byte for each character: cues are found at memory speed, at the text's own offsets.
    folded = text.encode("ascii", "replace").lower()
    return find_by_shape(text, folded) + find_by_context(text, folded)


def _merged(spans: list[Span]) -> list[Secret]:
    secrets: list[Secret] = []
    # The sort is stable, so of two rules that start together the shape names the kind.
    for start, end, kind in sorted(spans, key=lambda span: span[0]):
        if secrets and start < secrets[-1].end:
            last = secrets[-1]
            secrets[-1] = Secret(last.start, max(last.end, end), last.kind)
        else:
            secrets.append(Secret(start, end, kind))
    return secrets
