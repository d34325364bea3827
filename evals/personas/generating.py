"""Puts personas together. Each has a random stream of its own, so a smaller run is the start of a larger."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from random import Random

from brain.errors import UsageError
from evals.datasets.cases import Case, Place, Question
from evals.personas.chats import Chatter
from evals.personas.phrases import wording
from evals.personas.plots import KINDS, Mention, Plotter
from evals.personas.rhythms import starts

MOST_QUESTIONS = 4 * len(KINDS)
"""For one persona: there are topics for four of each kind."""
# Personas take these lengths in turn, so that a run with only the first is quick.
_SESSIONS = ((24, 40), (50, 80), (80, 120), (120, 160))


def generate(seed: int, personas: int = 44, questions: int = 640) -> list[Case]:
    """The same seed gives the same cases. Questions are spread evenly over personas and kinds."""
    if personas < 1 or not personas <= questions <= personas * MOST_QUESTIONS:
        raise UsageError(
            f"Ask for at least one persona, and 1 to {MOST_QUESTIONS} questions for each: "
            f"not {questions} questions for {personas}."
        )
    cases, dealt = [], 0
    for number in range(personas):
        count = questions // personas + (number < questions % personas)
        cases.append(persona(seed, number, [KINDS[(dealt + n) % len(KINDS)] for n in range(count)])[0])
        dealt += count
    return cases


def persona(seed: int, number: int, kinds: Sequence[str]) -> tuple[Case, Mapping[Mention, Place]]:
    """One persona, with a question of each kind given, and where every fact and decoy was said."""
    random, words, name = Random(f"{seed}/{number}"), wording("people"), f"persona-{number + 1:02}"
    owner = Random(seed).sample(words["names"], len(words["names"]))[number % len(words["names"])]
    others = random.sample([other for other in words["names"] if other != owner], 4)
    ties = random.sample(words["ties"], len(others))
    times = starts(random, random.randint(*_SESSIONS[number % len(_SESSIONS)]))
    plotter = Plotter(random, times, [f"my {tie} {other}" for tie, other in zip(ties, others, strict=True)])
    plots = [plotter.plot(kind) for kind in kinds]
    plotter.add_unasked(random.choice((0.1, 0.3, 0.6)))

    chatter, sessions = Chatter(random, owner), []
    places: dict[Mention, Place] = {}
    for index, start in enumerate(times):
        mentions = [mention for mention in plotter.mentions if mention.session == index]
        session, turns = chatter.session(f"{name}-{index + 1:02}", start, mentions)
        sessions.append(session)
        places |= {mention: (session["id"], turn) for mention, turn in turns.items()}

    asked = times[-1] + timedelta(days=random.randint(1, 14))
    questions = tuple(
        Question(
            id=f"{name}-q{index:02}",
            text=plot.text,
            kind=kind,
            asked=asked,
            answer=plot.answer,
            must_have=plot.must_have,
            evidence=tuple(frozenset(places[mention] for mention in piece) for piece in plot.evidence),
            outdated=tuple(mention.value for mention in plot.outdated),
            outdated_evidence=frozenset(places[mention] for mention in plot.outdated),
        )
        for index, (kind, plot) in enumerate(zip(kinds, plots, strict=True), 1)
    )
    return Case(id=name, sessions=sessions, questions=questions, owner=owner), places
