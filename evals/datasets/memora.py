"""Memora's personas as native sessions, with the labels kept apart so that none is imported."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from brain.errors import BrainError

_ROLES = {"user_agent": "user", "ai_agent": "assistant"}
_SESSION_FILES = "conversations/session_*.json"


@dataclass(frozen=True, slots=True)
class SessionLabel:
    type: str
    operation: str | None
    details: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Persona:
    name: str
    sessions: tuple[dict[str, Any], ...]
    """In the native input format, oldest first."""
    marked: frozenset[tuple[str, int]]
    """The session id and number of each user's turn that is worth remembering."""
    labels: Mapping[str, SessionLabel]
    """By session id."""


@dataclass(frozen=True, slots=True)
class Admission:
    cited: int
    marked: int
    agreed: int

    @property
    def precision(self) -> float:
        return self.agreed / self.cited if self.cited else 0.0

    @property
    def recall(self) -> float:
        return self.agreed / self.marked if self.marked else 0.0


def load(folder: Path | str) -> list[Persona]:
    """The personas under the data set's root (its weekly ones), a period's folder or a persona's own."""
    folder = Path(folder)
    period = folder / "weekly" if (folder / "weekly").is_dir() else folder
    candidates = [folder, *sorted(period.glob("*"))]
    personas = [_persona(path) for path in candidates if any(path.glob(_SESSION_FILES))]
    if not personas:
        raise BrainError(f"{folder} holds no Memora persona: expected files like {_SESSION_FILES}")
    return personas


def admission(persona: Persona, cited: Iterable[tuple[str, int]]) -> Admission:
    """Compare cited (session id, turn) pairs with the marked ones. Only users' turns count."""
    spoken = {
        (session["id"], number)
        for session in persona.sessions
        for number, message in enumerate(session["messages"], 1)
        if message["role"] == "user"
    }
    kept = spoken.intersection(cited)
    return Admission(len(kept), len(persona.marked), len(kept & persona.marked))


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
    return Persona(name, tuple(sessions), frozenset(marked), labels)
