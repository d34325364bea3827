"""Messages' keys. A message is dropped where another session holds its key, so only a copy may share one."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass, field

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def is_universal(identifier: str | None) -> bool:
    """Whether an id is the only one of its name anywhere, unlike `msg-1`."""
    return bool(identifier and _UUID.fullmatch(identifier))


def message_key(session: str | None, identifier: str | None) -> str | None:
    if is_universal(identifier):
        return identifier
    return f"{session}\n{identifier}" if session and identifier else None


def digest(*parts: object) -> str:
    text = "\0".join(map(str, parts))
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


@dataclass(slots=True)
class ContentKeys:
    """For logs whose ids do not survive a copy: keys made of what was said, with repeats counted."""

    _uses: Counter[str] = field(default_factory=Counter)

    def next(self, *parts: object) -> str:
        key = digest(*parts)
        self._uses[key] += 1
        return f"{key}:{self._uses[key]}"
