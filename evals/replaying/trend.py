"""Earlier replays, one JSON line each: numbers and hashes, and no text of a memory or a question."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from brain.disk import make_private_folder
from brain.formats.layout import short_hash
from brain.store.paths import state_folder


@dataclass(frozen=True, slots=True, kw_only=True)
class Point:
    """One run in the trend file. It has numbers and hashes only, and no text of a memory or question."""

    time: str
    commit: str
    reader: str
    score: float | None
    compared: float | None
    """The other arm's score."""
    tokens: float
    scores: dict[str, float]
    """By the hash of each question that expects something."""


def trend_file(memory: Path, questions: Path) -> Path:
    return state_folder() / "replays" / f"{short_hash(repr((memory, questions.resolve())), 16)}.jsonl"


def read_trend(file: Path, reader: str) -> list[Point]:
    """Earlier runs, oldest first. Each reader has its own trend, since their scores are not comparable."""
    points = map(_parse_point, file.read_bytes().splitlines() if file.exists() else ())
    return [point for point in points if point and point.reader == reader]


def extend_trend(file: Path, point: Point) -> None:
    make_private_folder(file.parent)
    unterminated = file.exists() and file.read_bytes()[-1:] not in (b"", b"\n")
    with file.open("a", encoding="utf-8") as stream:
        stream.write("\n" * unterminated + json.dumps(asdict(point)) + "\n")


def _parse_point(line: bytes) -> Point | None:
    """Return None for a partial line, such as a killed run leaves."""
    try:
        point = Point(**json.loads(line))
        numbers = (point.score or 0, point.compared or 0, point.tokens, *point.scores.values())
    except (ValueError, TypeError, AttributeError):
        return None
    return point if all(isinstance(number, int | float) for number in numbers) else None
