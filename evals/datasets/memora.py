"""Parse Memora's personas into native sessions, with the labels kept separate so that none is imported."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from brain.errors import BrainError
from evals.cases import Check

_ROLES = {"user_agent": "user", "ai_agent": "assistant"}
_SESSION_FILES = "conversations/session_*.json"


@dataclass(frozen=True, slots=True)
class SessionLabel:
    type: str
    operation: str | None
    details: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    text: str
    task: str
    asked: datetime
    evidence: tuple[str, ...]
    """The ids of the sessions that the answer depends on."""
    checks: tuple[Check, ...]


@dataclass(frozen=True, slots=True)
class Persona:
    name: str
    sessions: tuple[dict[str, Any], ...]
    """In the native input format, oldest first."""
    marked: frozenset[tuple[str, int]]
    """The session id and number of each user turn that Memora marks as worth remembering."""
    labels: Mapping[str, SessionLabel]
    """By session id."""
    questions: tuple[Question, ...] = ()


def load(folder: Path | str) -> list[Persona]:
    """Load the personas in the data set's root (the weekly ones), a period's folder or a persona's."""
    folder = Path(folder)
    period = folder / "weekly" if (folder / "weekly").is_dir() else folder
    candidates = [folder, *sorted(period.glob("*"))]
    personas = [_persona(path) for path in candidates if any(path.glob(_SESSION_FILES))]
    if not personas:
        raise BrainError(f"{folder} holds no Memora persona: expected files like {_SESSION_FILES}")
    return personas


def _persona(folder: Path) -> Persona:
    name = folder.resolve().name
    sessions = []
    marked: set[tuple[str, int]] = set()
    labels = {}
    for path in sorted(folder.glob(_SESSION_FILES), key=lambda path: (len(path.name), path.name)):
        session_id = f"{name}-{path.stem.removeprefix('session_')}".replace("_", "-")
        try:
            record = json.loads(path.read_text(encoding="utf-8"))
            turns = record["conversation"]
            messages = [{"role": _ROLES[turn["speaker"]], "content": turn["message"]} for turn in turns]
            sessions.append({"id": session_id, "started": record["date"], "messages": messages})
            details = record.get("operation_details") or {}
            labels[session_id] = SessionLabel(record["session_type"], record.get("operation"), details)
        except (ValueError, KeyError, TypeError) as error:
            raise BrainError(f"{path} is not a Memora session: {error!r}") from error
        marked.update(
            (session_id, number)
            for number, turn in enumerate(turns, 1)
            if turn.get("share_memory") and turn["speaker"] == "user_agent"
        )
    questions: list[Question] = []
    for path in sorted(folder.glob("evaluation_questions_*.json")):
        try:
            tasks = json.loads(path.read_text(encoding="utf-8"))["questions"]
            questions += (_question(entry, task, name) for task in tasks for entry in tasks[task])
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise BrainError(f"{path} does not hold Memora's questions: {error!r}") from error
    return Persona(name, tuple(sessions), frozenset(marked), labels, tuple(questions))


def _question(entry: Mapping[str, Any], task: str, name: str) -> Question:
    numbers = dict.fromkeys(_session_numbers(entry.get("memory_evidence")))
    checks = entry["evaluation"]["evaluation_questions"]
    return Question(
        id=f"{name}-{entry['question_id']}",
        text=entry["question"],
        task=task,
        asked=datetime.fromisoformat(entry["question_date"]).replace(hour=23, minute=59, tzinfo=UTC),
        evidence=tuple(f"{name}-{number:04}".replace("_", "-") for number in numbers),
        checks=tuple(
            Check(
                check["evaluation_question"],
                expected=check["expected_answer"].lower() == "yes",
                forgetting=check["evaluation_type"] == "forgetting_absence",
            )
            for check in checks
        ),
    )


def _session_numbers(evidence: object) -> Iterator[int]:
    """Search recursively, since each kind of question nests its evidence differently."""
    if isinstance(evidence, dict):
        if isinstance(evidence.get("session_id"), int):
            yield evidence["session_id"]
        evidence = list(evidence.values())
    if isinstance(evidence, list):
        for part in evidence:
            yield from _session_numbers(part)
