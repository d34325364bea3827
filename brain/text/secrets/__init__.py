"""Finding and redacting credentials.

Two invariants hold for every rule but the user's own:

- A rule decides from how a secret begins, never from what follows it. So text without a secret
  has none after its end is cut off, and the gate accepts whatever was redacted and then clipped.
- A rule starts at a literal cue and reads a bounded stretch unless it matches, so time is linear.
"""

from brain.text.secrets.redacting import find_secrets, likeness, redact
from brain.text.secrets.spans import Secret

__all__ = ["Secret", "find_secrets", "likeness", "redact"]
