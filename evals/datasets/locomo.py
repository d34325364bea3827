"""Parse LoCoMo (Maharana et al., Snap Research): long, annotated conversations between two people."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from brain.errors import FormatError
from evals.cases import read_json

TurnRef = tuple[str, int]
"""A session's id and a turn's number."""

_SESSION_KEY = re.compile(r"session_(\d+)")
# Some evidence strings pack several ids, or hold a stray colon or a leading zero.
_DIALOGUE_ID = re.compile(r"D:?(\d+):(\d+)")


@dataclass(frozen=True, slots=True)
class Observation:
    """A paraphrased fact about one of the speakers."""

    speaker: str
    text: str
    evidence: tuple[TurnRef, ...]


@dataclass(frozen=True, slots=True)
class Question:
    text: str
    answer: str | None
    category: int
    """1 multi-hop, 2 temporal, 3 open-domain, 4 single-hop, 5 false premise."""
    evidence: tuple[TurnRef, ...]


@dataclass(frozen=True, slots=True)
class Conversation:
    id: str
    speakers: tuple[str, str]
    sessions: list[dict[str, Any]]
    """In Brain's native import format, without any label."""
    observations: tuple[Observation, ...]
    questions: tuple[Question, ...]


def load(path: Path | str) -> list[Conversation]:
    """Load a LoCoMo file. Evidence ids that match no turn are dropped."""
    return parse(read_json(path), path)


def parse(samples: Iterable[dict[str, Any]], path: Path | str) -> list[Conversation]:
    try:
        return [_conversation(sample) for sample in samples]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise FormatError(f"{path} is not a LoCoMo file: {error!r}") from error


def _conversation(sample: dict[str, Any]) -> Conversation:
    dialogue = sample["conversation"]
    sessions = []
    turns: dict[tuple[int, int], TurnRef] = {}
    for number in sorted(int(match[1]) for key in dialogue if (match := _SESSION_KEY.fullmatch(key))):
        session_id = f"{sample['sample_id']}-s{number}"
        entries = dialogue[f"session_{number}"]
        started = _parse_start(dialogue[f"session_{number}_date_time"])
        sessions.append({"id": session_id, "started": started, "messages": list(map(_message, entries))})
        for turn, entry in enumerate(entries, start=1):
            turns.update(dict.fromkeys(_dialogue_ids(entry["dia_id"]), (session_id, turn)))
    return Conversation(
        id=sample["sample_id"],
        speakers=(dialogue["speaker_a"], dialogue["speaker_b"]),
        sessions=sessions,
        observations=tuple(_observations(sample.get("observation", {}), turns)),
        questions=tuple(_question(entry, turns) for entry in sample.get("qa", ())),
    )


def _parse_start(text: str) -> str:
    return datetime.strptime(text, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC).isoformat()


def _message(entry: dict[str, Any]) -> dict[str, str]:
    photo = f" [photo: {entry['blip_caption']}]" if entry.get("blip_caption") else ""
    return {"role": "user", "name": entry["speaker"], "content": entry["text"] + photo}


def _dialogue_ids(evidence: object) -> list[tuple[int, int]]:
    return [(int(session), int(turn)) for session, turn in _DIALOGUE_ID.findall(str(evidence))]


def _resolve(evidence: object, turns: Mapping[tuple[int, int], TurnRef]) -> tuple[TurnRef, ...]:
    return tuple(dict.fromkeys(turns[key] for key in _dialogue_ids(evidence) if key in turns))


def _observations(
    by_session: dict[str, Any], turns: Mapping[tuple[int, int], TurnRef]
) -> Iterator[Observation]:
    for by_speaker in by_session.values():
        for speaker, entries in by_speaker.items():
            for text, *evidence in entries:
                yield Observation(speaker, text, _resolve(evidence, turns))


def _question(entry: dict[str, Any], turns: Mapping[tuple[int, int], TurnRef]) -> Question:
    return Question(
        text=entry["question"],
        answer=str(entry["answer"]) if "answer" in entry else None,
        category=int(entry["category"]),
        evidence=_resolve(entry.get("evidence", ()), turns),
    )
