"""Personas as files. The questions stand apart from the sessions, so a reader can be given one alone."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

from brain.progress import Progress, silent, track
from evals.datasets.cases import Case, Question
from evals.personas.generating import generate
from evals.scratch import build_memory, write_sessions
from evals.usage import require_empty

_NOTICE = """\
# Invented personas

Every person and conversation here is invented, by `brain eval personas` with seed {seed}.

- `sessions/` has each persona's history, for `brain import`.
- `questions.jsonl` has the questions, with their answers and evidence. Keep it from whoever answers them.
"""


@dataclass(frozen=True, slots=True, kw_only=True)
class PersonaFiles:
    folder: str
    invented: bool = True
    seed: int
    personas: int
    sessions: int
    turns: int
    questions: int
    kinds: dict[str, int]
    memories: dict[str, str]
    """The path of each persona's memory, with `--fill`."""


def write_personas(
    folder: Path, seed: int, personas: int, questions: int, *, fill: bool, progress: Progress = silent
) -> PersonaFiles:
    """Write sessions and questions to separate files, so that a reader can be given the sessions alone."""
    cases = generate(seed, personas, questions)
    require_empty(folder)
    (folder / "sessions").mkdir(parents=True)
    (folder / "README.md").write_text(_NOTICE.format(seed=seed), encoding="utf-8")
    for case in cases:
        write_sessions(folder / "sessions" / f"{case.id}.jsonl", case.sessions)
    with (folder / "questions.jsonl").open("w", encoding="utf-8") as stream:
        stream.writelines(_question_line(case, question) for case in cases for question in case.questions)
    memories = {
        case.id: str(build_memory(case.sessions, folder / "memories", engine="offline", owner=case.owner))
        for case in track(cases if fill else (), "Filling memories", progress)
    }
    return PersonaFiles(
        folder=str(folder),
        seed=seed,
        personas=len(cases),
        sessions=sum(len(case.sessions) for case in cases),
        turns=sum(len(session["messages"]) for case in cases for session in case.sessions),
        questions=sum(len(case.questions) for case in cases),
        kinds=dict(Counter(question.kind for case in cases for question in case.questions)),
        memories=memories,
    )


def _question_line(case: Case, question: Question) -> str:
    fields = {
        "persona": case.id,
        "owner": case.owner,
        **asdict(question),
        "asked": question.asked.isoformat(),
    }
    return json.dumps(fields, default=sorted) + "\n"
