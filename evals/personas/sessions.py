"""Write a persona's sessions: when they happen, and everyday chat with the planned mentions worked in."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from random import Random
from typing import Any

from evals.personas.questions import Exchange, Mention, phrase, wording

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
