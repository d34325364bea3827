"""Read and write a study's JSON files, and cache model replies."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from brain.disk import write_atomically
from brain.errors import FormatError
from evals.cases import TurnAddress
from evals.readers import Reading, Seen


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()


def to_json(value: Any) -> Any:
    """Convert a dataclass to JSON types."""
    return json.loads(
        json.dumps(
            asdict(value), default=lambda v: sorted(v, key=str) if isinstance(v, frozenset) else str(v)
        )
    )


def places(pairs: Iterable[Iterable[Any]]) -> frozenset[TurnAddress]:
    return frozenset((session, turn) for session, turn in pairs)


def reading_from(record: Mapping[str, Any]) -> Reading:
    seen = record["seen"] and Seen(**{name: places(pairs) for name, pairs in record["seen"].items()})
    return Reading(**{**record, "seen": seen})


def write_lines(file: Path, records: Iterable[object]) -> None:
    text = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    file.write_text(text, encoding="utf-8", errors="replace")


def read_lines(file: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the location and object of each line in a JSON Lines file from an outside program."""
    for number, line in enumerate(file.read_bytes().splitlines(), 1):
        if line.strip():
            where = f"{file}, line {number}"
            try:
                record = json.loads(line)
            except (ValueError, RecursionError) as error:
                raise FormatError(f"{where} is not JSON: {error}.") from None
            if not isinstance(record, dict) or not isinstance(record.get("id"), str):
                raise FormatError(f'{where} is not an object with an "id".')
            yield where, record


class Cache:
    """Model replies, one per file, so that a killed run loses only the request in flight."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: tuple[object, ...], make: Callable[[], Any]) -> Any:
        file = self._folder / f"{digest(*key)[:32]}.json"
        try:
            return json.loads(file.read_bytes())
        except (FileNotFoundError, ValueError):
            value = make()
        self._folder.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(value), encoding="utf-8")
        return value


def read_object(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise FormatError(f"{file} is damaged: {error}.") from None


def write_object(file: Path, value: object) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(file, json.dumps(value, indent=1).encode(), sync=False)
