"""What has been spent today, in a small file that every process of this user shares."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

from brain.disk import write_atomically
from brain.errors import StoreError

_LOCK_SECONDS = 30


@dataclass(slots=True)
class Day:
    date: str
    tokens: int = 0
    steps: int = 0
    seconds: float = 0.0


def _today() -> str:
    return datetime.now().astimezone().date().isoformat()


class Ledger:
    """Without a file, it knows only of this process's spending."""

    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._day = Day(_today())

    def read(self) -> Day:
        day = self._load(self._file) if self._file else self._day
        return day if day.date == _today() else Day(_today())

    @contextlib.contextmanager
    def updating(self) -> Iterator[Day]:
        """Today's entry, locked. What the block leaves in it is on disk before anything goes on."""
        if self._file is None:
            self._day = self.read()
            yield self._day
            return
        from filelock import FileLock

        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{self._file}.lock", timeout=_LOCK_SECONDS):
                day = self.read()
                yield day
                write_atomically(self._file, json.dumps(asdict(day)).encode())
        except OSError as error:
            raise StoreError(f"Spending cannot be recorded in {self._file}: {error}") from None

    @staticmethod
    def _load(file: Path) -> Day:
        try:
            saved = json.loads(file.read_bytes())
            return Day(str(saved["date"]), int(saved["tokens"]), int(saved["steps"]), float(saved["seconds"]))
        except FileNotFoundError:
            return Day(_today())
        except (OSError, ValueError, KeyError, TypeError):
            raise StoreError(
                f"Today's spending cannot be read from {file}. Delete the file to count again from zero."
            ) from None
