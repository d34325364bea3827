"""The labels file: what a memory must hold, what stopped being true, and questions."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from brain.errors import FormatError, NotFoundError
from evals.datasets.files import read_json


@dataclass(frozen=True, slots=True)
class Evidence:
    session: str
    quote: str


@dataclass(frozen=True, slots=True)
class Label:
    id: str
    text: str
    """The label's gist, or the question."""
    evidence: tuple[Evidence, ...]
    """A reversal has two items, old and then new. An unanswerable question has none."""


@dataclass(frozen=True, slots=True)
class Labels:
    keep: tuple[Label, ...]
    reversals: tuple[Label, ...]
    questions: tuple[Label, ...]

    def __iter__(self) -> Iterator[Label]:
        return iter((*self.keep, *self.reversals, *self.questions))


def read_labels(path: Path) -> Labels:
    file = path / "labels.json" if path.is_dir() else path
    if not file.exists():
        raise NotFoundError(f"{file} does not exist. Name a labels file, or a folder with a labels.json.")
    data = read_json(file)

    def part(name: str) -> tuple[Label, ...]:
        records = enumerate(_list(data, name, str(file)), 1)
        return tuple(_label(record, name, f'{file}, "{name}" item {number}') for number, record in records)

    labels = Labels(part("keep"), part("reversals"), part("questions"))
    ids = Counter(label.id for label in labels)
    if not ids:
        raise FormatError(f"{file} has no labels.")
    if repeated := [name for name, count in ids.items() if count > 1]:
        raise FormatError(f"{file}: the id {repeated[0]!r} is used more than once.")
    return labels


def _label(record: Any, part: str, where: str) -> Label:
    name = _text(record, "id", where)
    text = _text(record, "question" if part == "questions" else "gist", where)
    if part == "reversals":
        items = {f'"{key}"': _field(record, key, where) for key in ("old", "new")}
    else:
        items = {f"evidence {n}": item for n, item in enumerate(_list(record, "evidence", where), 1)}
    if part == "keep" and not items:
        raise FormatError(f'{where}: "evidence" is empty.')
    evidence = (
        Evidence(_text(item, "session", f"{where}, {place}"), _text(item, "quote", f"{where}, {place}"))
        for place, item in items.items()
    )
    return Label(name, text, tuple(evidence))


def _field(record: Any, key: str, where: str) -> Any:
    if not isinstance(record, dict):
        raise FormatError(f"{where} must be a JSON object.")
    if key not in record:
        raise FormatError(f'{where} has no "{key}".')
    return record[key]


def _list(record: Any, key: str, where: str) -> list[Any]:
    if not isinstance(value := _field(record, key, where), list):
        raise FormatError(f'{where}: "{key}" must be a list.')
    return value


def _text(record: Any, key: str, where: str) -> str:
    if not isinstance(value := _field(record, key, where), str) or not value.strip():
        raise FormatError(f'{where}: "{key}" must be text, and not empty.')
    return value
