"""What a study that was exported keeps to itself: the questions with their gold, and where they went."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from brain.errors import FormatError, NotFoundError
from evals.datasets.cases import Check, Question
from evals.studies.records import places, read_object, to_json, write_object

_FILE = "study.json"


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    case: str
    question: Question
    checks: tuple[Check, ...]
    memories: dict[str, str | None]
    """For each arm, the name of the memory in its folder. A baseline has none."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Manifest:
    """The part of an exported study that readers must not see: the questions with their gold answers."""

    title: str
    data: str
    seed: int
    engine: str
    arms: tuple[str, ...]
    exported: str
    """The folder that has a subfolder for each arm."""
    questions: dict[str, Entry]
    """Keyed by the id that readers see."""

    def save(self, folder: Path) -> None:
        write_object(folder / _FILE, to_json(self))

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        if not (folder / _FILE).is_file():
            raise NotFoundError(f"{folder} is not a study. Make one with --export and --study.")
        record = read_object(folder / _FILE)
        try:
            questions = {name: _entry(entry) for name, entry in record["questions"].items()}
            return cls(**{**record, "arms": tuple(record["arms"]), "questions": questions})
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise FormatError(f"{folder / _FILE} is damaged: {error!r}.") from None


def _entry(record: Mapping[str, Any]) -> Entry:
    return Entry(
        case=record["case"],
        question=_question(record["question"]),
        checks=tuple(Check(**check) for check in record["checks"]),
        memories=record["memories"],
    )


def _question(record: Mapping[str, Any]) -> Question:
    typed = {
        "asked": datetime.fromisoformat(record["asked"]),
        "evidence": tuple(map(places, record["evidence"])),
        "outdated_evidence": places(record["outdated_evidence"]),
    }
    return Question(**{**record, **typed})
