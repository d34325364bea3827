"""Parse LongMemEval (Wu et al.): each question has its own history, in which a few sessions are evidence."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from brain.errors import FormatError


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    text: str
    answer: str
    category: str
    asked: datetime
    answerable: bool
    sessions: list[dict[str, Any]]
    """In Brain's native import format, without any label."""
    evidence: tuple[frozenset[str], ...]
    """For each gold session, the new ids of its copies: a history may contain a session twice."""


def parse(entries: Iterable[Mapping[str, Any]], path: Path | str) -> list[Question]:
    try:
        return [_question(entry) for entry in entries]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise FormatError(f"{path} is not a LongMemEval file: {error!r}") from error


def _question(entry: Mapping[str, Any]) -> Question:
    sessions = []
    copies: dict[str, set[str]] = {}
    history = zip(
        entry["haystack_session_ids"], entry["haystack_dates"], entry["haystack_sessions"], strict=True
    )
    for position, (published, date, turns) in enumerate(history):
        if not turns:
            continue
        # A published id reveals whether its session is gold, so the new id is not derived from it.
        name = "s" + hashlib.sha256(f"{position} {date}".encode()).hexdigest()[:10]
        messages = [{"role": turn["role"], "content": turn["content"]} for turn in turns]
        sessions.append({"id": name, "started": _parse_time(date).isoformat(), "messages": messages})
        copies.setdefault(published, set()).add(name)
    return Question(
        id=entry["question_id"],
        text=entry["question"],
        answer=str(entry["answer"]),
        category=entry["question_type"],
        asked=_parse_time(entry["question_date"]),
        answerable=not entry["question_id"].endswith("_abs"),
        sessions=sessions,
        evidence=tuple(
            frozenset(copies.get(gold, ())) for gold in dict.fromkeys(entry["answer_session_ids"])
        ),
    )


def _parse_time(text: str) -> datetime:
    day, _weekday, clock = text.split()
    return datetime.strptime(f"{day} {clock}", "%Y/%m/%d %H:%M").replace(tzinfo=UTC)
