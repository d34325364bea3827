"""Generate synthetic sessions for timing. They resemble dialogue statistically, but have no meaning."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from random import Random

_START = datetime(2022, 1, 1, tzinfo=UTC)
_HOURS_APART = 3
_VOCABULARY = 20_000
_NAMES = 1_500
_STATEMENT_SHARE = 0.2

_STATEMENTS = (
    "I really like {word} {word} books.",
    "My colleague {name} runs the {word} team.",
    "I decided to use {word} for the {word} {word}.",
    "I spent ${number} on {word} today.",
    "I'm planning to visit {name} next month for the {word} festival.",
    "I finished the {word} {word} report yesterday.",
)
_QUESTIONS = 60
_QUESTION_TEMPLATES = ("What did I say about {}?", "When did we discuss {}?", "Who told me about {}?")
_FUNCTION_WORDS = ("the", "of", "and", "to", "a", "in", "is", "that", "for", "with", "on", "as")


class SyntheticHistory:
    """Words and names follow Zipf's law, so that an index sees both common and rare ones."""

    def __init__(self, seed: int) -> None:
        self._random = Random(seed)
        self._words = [self._invent_word() for _ in range(_VOCABULARY)]
        self._names = [self._invent_word().capitalize() for _ in range(_NAMES)]
        self._ranks = list(accumulate(1 / rank for rank in range(1, _VOCABULARY + 1)))

    def _invent_word(self) -> str:
        choice = self._random.choice
        return "".join(choice("bdfgklmnprstvz") + choice("aeiou") for _ in range(choice((2, 3, 3, 4))))

    def prose(self, length: int) -> str:
        words = self._random.choices(self._words, cum_weights=self._ranks, k=length)
        return " ".join(
            self._random.choice(_FUNCTION_WORDS) if self._random.random() < 0.4 else word for word in words
        )

    def _statement(self) -> str:
        text, random = self._random.choice(_STATEMENTS), self._random
        while "{word}" in text:
            text = text.replace("{word}", random.choices(self._words, cum_weights=self._ranks)[0], 1)
        name = random.choices(self._names, cum_weights=self._ranks[:_NAMES])[0]
        return text.format(name=name, number=random.randint(2, 90))

    def _message(self, index: int) -> dict[str, str]:
        if index % 2:
            sentences = (
                self.prose(self._random.randint(8, 20)).capitalize()
                for _ in range(self._random.randint(2, 6))
            )
            return {"role": "assistant", "content": ". ".join(sentences) + "."}
        statement = f"{self._statement()} " if self._random.random() < _STATEMENT_SHARE else ""
        return {
            "role": "user",
            "content": f"{statement}What about {self.prose(self._random.randint(5, 18))}?",
        }

    def sessions(self, start: int, count: int, turns: int = 20) -> Iterator[dict[str, object]]:
        for number in range(start, start + count):
            started = _START + timedelta(hours=_HOURS_APART * number)
            messages = [self._message(index) for index in range(turns)]
            yield {"id": f"s{number}", "started": started.isoformat(), "messages": messages}


def questions_for(seed: int) -> list[str]:
    """Questions in the sessions' vocabulary, with both common and rare words."""
    history = SyntheticHistory(seed)
    return [
        _QUESTION_TEMPLATES[n % len(_QUESTION_TEMPLATES)].format(history.prose(5 + n % 5))
        for n in range(_QUESTIONS)
    ]
