"""Writes a persona's sessions: everyday talk in their own voice, with the mentions worked in."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from random import Random
from typing import Any

from evals.personas.phrases import phrase, wording
from evals.personas.plots import Exchange, Mention


class Chatter:
    def __init__(self, random: Random, owner: str) -> None:
        self._random, self._owner = random, owner
        self._voice = random.choice(wording("people")["voices"])
        self._interest = {name: 0.2 + random.expovariate(1) for name in wording("chats")}
        self._patience = random.choice((0.15, 0.3, 0.5))

    def session(
        self, name: str, start: datetime, mentions: Sequence[Mention]
    ) -> tuple[dict[str, Any], dict[Mention, int]]:
        """The session in the native format, and the turn of each mention."""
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
                passage[place] = (self._aside(mention, passage[place][0]), mention)
            passages.append(passage)
        random.shuffle(passages)

        texts: list[str] = []
        turns = {}
        for passage in passages:
            for place, ((said, reply), held) in enumerate(passage):
                if place == 0 and random.random() < 0.6:
                    said = f"{phrase(random, self._voice['turns' if texts else 'opens'])} {said}"
                texts += [self._typed(said), reply]
                if held:
                    turns[held] = len(texts) - (held.role != "suggestion")
        if random.random() < 0.35:
            farewell = phrase(random, wording("people")["farewells"])
            texts += [self._typed(phrase(random, self._voice["closes"])), farewell]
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
        # People come back to a subject, but seldom before they have tried others.
        self._interest[name] /= 5
        chat = wording("chats")[name]
        slots = random.choice(chat["about"]) if "about" in chat else {}
        opening, *rest = chat["exchanges"]
        kept = [opening, *(exchange for exchange in rest if random.random() < 0.65)]
        return [(phrase(random, said, **slots), phrase(random, reply, **slots)) for said, reply in kept]

    def _aside(self, mention: Mention, exchange: Exchange) -> Exchange:
        words = wording("people")
        said = phrase(self._random, words["asides"], aside=mention.text, request=exchange[0])
        return said, phrase(self._random, words["after_asides"], reply=exchange[1])

    def _typed(self, text: str) -> str:
        if self._voice.get("lower_case"):
            text = text.lower().removesuffix(".")
        return text.replace("'", self._voice.get("apostrophe", "'"))
