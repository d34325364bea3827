"""Traces: a run's steps as JSON Lines with secrets redacted, each written before the next step begins."""

import dataclasses
import json
import os
import threading
from datetime import UTC, datetime
from pathlib import Path

from brain.errors import StoreError
from brain.store.paths import local_folder
from brain.text.secrets import redact

_MAX_TRACES = 30


class Trace:
    """Appends events to a trace file. Thread-safe, and holds no file open, so it needs no closing."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._lock = threading.Lock()

    def record(self, agent: str, event: str, **details: object) -> None:
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        entry = _redact_values({"time": time, "agent": agent, "event": event, **details})
        line = json.dumps(entry, ensure_ascii=False).encode(errors="replace") + b"\n"
        try:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            with self._lock, open(self.file, "ab", opener=_open_owner_only) as stream:
                stream.write(line)
        except OSError as error:
            raise StoreError(f"The trace cannot be written to {self.file}: {error.strerror}.") from None


def new_trace(root: Path, kind: str = "") -> Trace:
    """Start a trace in the memory's `.brain/traces`, deleting the oldest traces of the same kind."""
    folder = local_folder(root) / "traces" / kind
    for old in sorted(folder.glob("*.jsonl"))[:-_MAX_TRACES]:
        old.unlink(missing_ok=True)
    return Trace(folder / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.jsonl")


def _open_owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _redact_values(value: object) -> object:
    """Redact strings before JSON encoding, whose escapes would hide the context that marks a secret."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = dataclasses.asdict(value)
    if isinstance(value, dict):
        return {redact(str(key)): _redact_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redact_values(item) for item in value]
    return value if isinstance(value, int | float | None) else redact(str(value))
