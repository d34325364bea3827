"""Finding and redacting credentials.

Two invariants hold for every rule, here and in the `secret_*` modules:

- A rule decides from how a secret begins, never from what follows it. So text without a secret
  has none after its end is cut off, and the gate accepts whatever was redacted and then clipped.
- A rule starts at a literal cue and reads a bounded stretch unless it matches, so time is linear.
"""

from dataclasses import dataclass

from brain.text.secret_contexts import find_by_context
from brain.text.secret_shapes import find_by_shape


@dataclass(frozen=True, slots=True)
class Secret:
    start: int
    end: int
    kind: str


def find_secrets(text: str) -> list[Secret]:
    """The secrets in the text, in order and without overlaps."""
    # One byte for each character: cues are found at memory speed, at the text's own offsets.
    folded = text.encode("ascii", "replace").lower()
    spans = find_by_shape(text, folded) + find_by_context(text, folded)
    secrets: list[Secret] = []
    # The sort is stable, so of two rules that start together the shape names the kind.
    for start, end, kind in sorted(spans, key=lambda span: span[0]):
        if secrets and start < secrets[-1].end:
            last = secrets[-1]
            secrets[-1] = Secret(last.start, max(last.end, end), last.kind)
        else:
            secrets.append(Secret(start, end, kind))
    return secrets


def redact(text: str) -> str:
    """The text with `[redacted:KIND]` for each secret. `find_secrets` finds nothing in the result."""
    # A placeholder changes its neighbours' context, which can bring another secret to light.
    while secrets := find_secrets(text):
        pieces, position = [], 0
        for secret in secrets:
            pieces += [text[position : secret.start], f"[redacted:{secret.kind}]"]
            position = secret.end
        text = "".join(pieces) + text[position:]
    return text
