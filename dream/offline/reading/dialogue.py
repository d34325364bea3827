"""A session's live dialogue, cut into sentences once for all who read it."""

import re
from dataclasses import dataclass
from functools import cached_property

from brain.formats.session import Session, Turn
from dream.offline.reading.language import Language, detect, language
from dream.offline.reading.prose import Sentence, own_words, sentences
from dream.offline.reading.results import Quote

_LOWER_CASE_WORD = re.compile(r"(?<![\w/.@#`-])[a-zа-яà-ÿ]{2,}\b(?![./]\w)")
_INNER_CAPITAL = re.compile(r"(?<=[a-zа-яà-ÿ] )[A-ZА-ЯÀ-Þ]\w+")


@dataclass(frozen=True)
class Speech:
    """One turn of dialogue, less what its speaker did not write."""

    turn: Turn
    text: str
    language: Language

    @property
    def by_user(self) -> bool:
        return self.turn.role == "user"

    @cached_property
    def sentences(self) -> list[Sentence]:
        return sentences(self.text, self.language, stop_at_paste=self.by_user)

    def quote(self, sentence: Sentence) -> Quote:
        return Quote(self.turn.number, sentence.text)


@dataclass(frozen=True)
class Dialogue:
    session: Session
    speeches: tuple[Speech, ...]

    @classmethod
    def of(cls, session: Session) -> "Dialogue":
        speeches = []
        spoken = language()
        for turn in session.turns:
            if turn.live and turn.role in ("user", "assistant", "agent"):
                text = own_words(turn.text)
                spoken = detect(text, spoken)
                speeches.append(Speech(turn, text, spoken))
        return cls(session, tuple(speeches))

    @cached_property
    def at_work(self) -> bool:
        """Whether an agent is working on something, so that most of what is said concerns only that task."""
        tools = (turn for turn in self.session.turns if turn.role == "tool" and turn.live)
        return self.session.project is not None or any(tools)

    @cached_property
    def assisted(self) -> bool:
        """Whether there is an assistant to instruct, as there is not when people talk to each other."""
        return len(self.speakers) < 2 or any(not speech.by_user for speech in self.speeches)

    @cached_property
    def speakers(self) -> frozenset[str]:
        return frozenset(
            speech.turn.speaker for speech in self.speeches if speech.by_user and speech.turn.speaker
        )

    @cached_property
    def lower_case_words(self) -> frozenset[str]:
        """A word that the session also writes in lower case is an ordinary one."""
        return frozenset(word for speech in self.speeches for word in _LOWER_CASE_WORD.findall(speech.text))

    @cached_property
    def capitalised_words(self) -> frozenset[str]:
        """Words with a capital that no sentence's start explains."""
        return frozenset(word for speech in self.speeches for word in _INNER_CAPITAL.findall(speech.text))
