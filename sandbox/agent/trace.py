"""A run's steps as JSON Lines, each written before the next begins."""

import dataclasses
import json
import os
import threading
from datetime import UTC, datetime
from pathlib import Path

from brain.errors import StoreError
from brain.store.paths import local_folder
from brain.text.secrets import redact

_TRACES_KEPT = 30


class Trace:
    """Threads may share it. It holds no file open, so it needs no closing."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._lock = threading.Lock()

    def record(self, agent: str, event: str, **details: object) -> None:
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        entry = _redacted({"time": time, "agent": agent, "event": event, **details})
        line = json.dumps(entry, ensure_ascii=False).encode(errors="replace") + b"\n"
        try:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            with self._lock, open(self.file, "ab", opener=_private) as stream:
                stream.write(line)
        except OSError as error:
            raise StoreError(f"The trace cannot be written to {self.file}: {error.strerror}.") from None


def new_trace(root: Path, kind: str = "") -> Trace:
    """A trace in the memory's `.brain/traces`, where the newest of each kind are kept."""
    folder = local_folder(root) / "traces" / kind
    for old in sorted(folder.glob("*.jsonl"))[:-_TRACES_KEPT]:
        old.unlink(missing_ok=True)
    return Trace(folder / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.jsonl")


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _redacted(value: object) -> object:
    """Strings are redacted before they become JSON, whose escapes would hide a secret's context."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = dataclasses.asdict(value)
    if isinstance(value, dict):
        return {redact(str(key)): _redacted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(item) for item in value]
    return value if isinstance(value, int | float | None) else redact(str(value))
