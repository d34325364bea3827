"""Puts personas together. Each has a random stream of its own, so a smaller run is the start of a larger."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from random import Random

from brain.errors import UsageError
from evals.datasets.cases import Case, Place, Question
from evals.personas.chats import SessionWriter
from evals.personas.phrases import wording
from evals.personas.plots import KINDS, Mention, QuestionPlanner
from evals.personas.rhythms import session_starts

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
