"""Generate personas, and write them to files.

Each persona has its own random stream, so a smaller run is a prefix of a larger one.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import timedelta
from pathlib import Path
from random import Random

from brain.errors import UsageError
from brain.progress import Progress, silent, track
from evals.cases import Case, Place, Question
from evals.personas.questions import KINDS, Mention, QuestionPlanner, wording
from evals.personas.sessions import SessionWriter, session_starts
from evals.scratch import build_memory, write_sessions
from evals.validation import require_empty

MAX_QUESTIONS = 4 * len(KINDS)
"""The maximum for one persona: there are topics for four questions of each kind."""
# Ranges of session counts, used in rotation. The first is small so that a one-persona run is quick.
_SESSIONS = ((24, 40), (50, 80), (80, 120), (120, 160))


def generate(seed: int, personas: int = 44, questions: int = 640) -> list[Case]:
    """The same seed gives the same cases. Questions are spread evenly over personas and kinds."""
    if personas < 1 or not personas <= questions <= personas * MAX_QUESTIONS:
        raise UsageError(
            f"Ask for at least one persona, and 1 to {MAX_QUESTIONS} questions for each: "
            f"not {questions} questions for {personas}."
        )
    cases, assigned = [], 0
    for number in range(personas):
        count = questions // personas + (number < questions % personas)
        cases.append(persona(seed, number, [KINDS[(assigned + n) % len(KINDS)] for n in range(count)])[0])
        assigned += count
    return cases


def persona(seed: int, number: int, kinds: Sequence[str]) -> tuple[Case, Mapping[Mention, Place]]:
    """Generate a persona with one question for each of `kinds`, and the place of every fact and decoy."""
    random, words, name = Random(f"{seed}/{number}"), wording("people"), f"persona-{number + 1:02}"
    owner = Random(seed).sample(words["names"], len(words["names"]))[number % len(words["names"])]
    others = random.sample([other for other in words["names"] if other != owner], 4)
    ties = random.sample(words["ties"], len(others))
    times = session_starts(random, random.randint(*_SESSIONS[number % len(_SESSIONS)]))
    planner = QuestionPlanner(
        random, times, [f"my {tie} {other}" for tie, other in zip(ties, others, strict=True)]
    )
    plans = [planner.plan(kind) for kind in kinds]
    planner.add_unasked(random.choice((0.1, 0.3, 0.6)))

    writer, sessions = SessionWriter(random, owner), []
    places: dict[Mention, Place] = {}
    for index, start in enumerate(times):
        mentions = [mention for mention in planner.mentions if mention.session == index]
        session, turns = writer.session(f"{name}-{index + 1:02}", start, mentions)
        sessions.append(session)
        places |= {mention: (session["id"], turn) for mention, turn in turns.items()}

    asked = times[-1] + timedelta(days=random.randint(1, 14))
    questions = tuple(
        Question(
            id=f"{name}-q{index:02}",
            text=plan.text,
            kind=kind,
            asked=asked,
            answer=plan.answer,
            must_have=plan.must_have,
            evidence=tuple(frozenset(places[mention] for mention in piece) for piece in plan.evidence),
            outdated=tuple(mention.value for mention in plan.outdated),
            outdated_evidence=frozenset(places[mention] for mention in plan.outdated),
        )
        for index, (kind, plan) in enumerate(zip(kinds, plans, strict=True), 1)
    )
    return Case(id=name, sessions=sessions, questions=questions, owner=owner), places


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
