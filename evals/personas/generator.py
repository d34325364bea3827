"""Generate personas, with sessions of everyday chat around the planned mentions, and write them to files.

Each persona has its own random stream, so a smaller run is a prefix of a larger one.
"""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any

from brain.errors import UsageError
from brain.progress import Progress, silent, track
from evals.cases import Case, Question, TurnAddress
from evals.personas.questions import KINDS, Exchange, Mention, QuestionPlanner, phrase, wording
from evals.scratch import build_memory, write_sessions
from evals.validation import require_empty

MAX_QUESTIONS = 4 * len(KINDS)
"""The maximum for one persona: there are topics for four questions of each kind."""
# Ranges of session counts, used in rotation. The first is small so that a one-persona run is quick.
_SESSIONS = ((24, 40), (50, 80), (80, 120), (120, 160))

_EARLIEST = datetime(2024, 9, 1, tzinfo=UTC)
# Each gives a day's weight, from its date and its position (0 to 1) in the history.
_RHYTHMS: tuple[Callable[[datetime, float], float], ...] = (
    lambda day, position: 1,
    lambda day, position: 1 if day.weekday() < 5 else 0.03,
    lambda day, position: 1 if day.weekday() >= 5 else 0.08,
    lambda day, position: 1 if day.toordinal() % 29 < 6 else 0.02,
    lambda day, position: (1.2 - position) ** 3,
    lambda day, position: (0.2 + position) ** 3,
)
# A session lasts under two hours, so none passes midnight and "yesterday" is unambiguous.
_HOURS = ((6, 8, 12), (9, 11, 14, 16), (17, 19, 21), (7, 10, 13, 18, 21))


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


def persona(seed: int, number: int, kinds: Sequence[str]) -> tuple[Case, Mapping[Mention, TurnAddress]]:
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
    places: dict[Mention, TurnAddress] = {}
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


def session_starts(random: Random, sessions: int) -> list[datetime]:
    """The sessions' start times, in order, over three to ten months."""
    first, span = _EARLIEST + timedelta(days=random.randrange(180)), random.randint(100, 300)
    rhythm, hours = random.choice(_RHYTHMS), random.choice(_HOURS)
    days = [first + timedelta(days=n) for n in range(span)]
    weights = [rhythm(day, n / span) for n, day in enumerate(days)]
    chosen = {day + timedelta(hours=hours[0]) for day in (days[0], days[-1])}
    while len(chosen) < sessions:
        chosen.add(random.choices(days, weights)[0] + timedelta(hours=random.choice(hours)))
    return [start + timedelta(minutes=random.randrange(30)) for start in sorted(chosen)]


class SessionWriter:
    def __init__(self, random: Random, owner: str) -> None:
        self._random, self._owner = random, owner
        self._voice = random.choice(wording("people")["voices"])
        self._interest = {name: 0.2 + random.expovariate(1) for name in wording("chats")}
        self._patience = random.choice((0.15, 0.3, 0.5))

    def session(
        self, name: str, start: datetime, mentions: Sequence[Mention]
    ) -> tuple[dict[str, Any], dict[Mention, int]]:
        """Return a session in the native format, and the turn number of each mention."""
        random = self._random
        asides = [mention for mention in mentions if not mention.exchanges]
        passages: list[list[tuple[Exchange, Mention | None]]] = [
            [*((exchange, None) for exchange in m.exchanges[:-1]), (m.exchanges[-1], m)]
            for m in mentions
            if m.exchanges
        ]
        while asides or not passages or (len(passages) < 6 and random.random() < self._patience):
            passage: list[tuple[Exchange, Mention | None]] = [(exchange, None) for exchange in self._chat()]
            for place in random.sample(range(len(passage)), min(len(asides), len(passage), 2)):
                mention = asides.pop()
                passage[place] = (self._with_aside(mention, passage[place][0]), mention)
            passages.append(passage)
        random.shuffle(passages)

        texts: list[str] = []
        turns = {}
        for passage in passages:
            for place, ((message, reply), planted) in enumerate(passage):
                if place == 0 and random.random() < 0.6:
                    message = f"{phrase(random, self._voice['turns' if texts else 'opens'])} {message}"
                texts += [self._in_voice(message), reply]
                if planted:
                    turns[planted] = len(texts) - (planted.role != "suggestion")
        if random.random() < 0.35:
            farewell = phrase(random, wording("people")["farewells"])
            texts += [self._in_voice(phrase(random, self._voice["closes"])), farewell]
        messages = [
            {"role": "assistant", "content": text}
            if n % 2
            else {"role": "user", "name": self._owner, "content": text}
            for n, text in enumerate(texts)
        ]
        started = (start + timedelta(seconds=random.randrange(60))).strftime("%Y-%m-%dT%H:%M:%SZ")
        return {"id": name, "started": started, "messages": messages}, turns

    def _chat(self) -> list[Exchange]:
        random = self._random
        (name,) = random.choices(list(self._interest), list(self._interest.values()))
        # People return to a subject, but seldom before trying others.
        self._interest[name] /= 5
        chat = wording("chats")[name]
        slots = random.choice(chat["about"]) if "about" in chat else {}
        opening, *rest = chat["exchanges"]
        exchanges = [opening, *(exchange for exchange in rest if random.random() < 0.65)]
        return [
            (phrase(random, message, **slots), phrase(random, reply, **slots)) for message, reply in exchanges
        ]

    def _with_aside(self, mention: Mention, exchange: Exchange) -> Exchange:
        words = wording("people")
        message = phrase(self._random, words["asides"], aside=mention.text, request=exchange[0])
        return message, phrase(self._random, words["after_asides"], reply=exchange[1])

    def _in_voice(self, text: str) -> str:
        if self._voice.get("lower_case"):
            text = text.lower().removesuffix(".")
        return text.replace("'", self._voice.get("apostrophe", "'"))
