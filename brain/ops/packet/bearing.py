"""What is worth a reader's room: claims on the question's subject, and turns that explain another."""

import re
from collections.abc import Iterable, Set

from brain.ops.packet.evidence import Evidence, Said
from brain.search import cues
from brain.text.english import content_roots, word_set
from brain.text.words import words

SPOKEN = ("user", "assistant", "agent")
_TURNS_BACK = 4
_LONGEST_GREETING = 200
_GREETINGS = word_set("hi hey hello hiya thanks thank cheers bye goodbye congrats congratulations")
_COURTESIES = content_roots(
    " ".join(_GREETINGS)
    + """
    good great nice lovely awesome amazing cool wow glad happy really lot lots much morning afternoon evening
    night day see hear talk chat speak soon later again long time going doing new hope well take care luck
    welcome appreciate help
"""
)
_ANSWERS = word_set("yes yeah yep no nope not never")
_POINTS_AT = re.compile(r"\b(?:that|those|the same)\s+(\w+)", re.IGNORECASE)
_POINTS_BACK = word_set("it them they he she him there")
_SHORT_REPLY = 80
_WORD = re.compile(r"\w+(?:['’]s\b)?")


def without_names(question: str, names: Set[str]) -> str:
    """`names` are terms."""
    return _WORD.sub(lambda word: "" if content_roots(word[0]) & names else word[0], question)


def names_of(speakers: Iterable[str | None]) -> frozenset[str]:
    return content_roots(" ".join(name for name in speakers if name and name not in (*SPOKEN, "tool")))


def is_greeting(said: Said, terms: Set[str]) -> bool:
    """Whether a turn holds only courtesies and the speakers' names, and none of `terms`."""
    if len(said.text) > _LONGEST_GREETING or said.claims or said.turn.role not in SPOKEN:
        return False
    said_words = set(words(said.text))
    if said_words.isdisjoint(_GREETINGS) or content_roots(said.text) & terms:
        return False
    # "No, thanks" answers something.
    before = said.session.before(said.turn.number)
    if said_words & _ANSWERS and before and cues.asks(before.text):
        return False
    names = names_of(turn.speaker for turn in said.session.turns[:_TURNS_BACK])
    rest = content_roots(said.text) - _COURTESIES
    return all(any(name.startswith(word) for name in names) for word in rest)


def antecedent(said: Said, terms: Set[str], evidence: Evidence) -> Said | None:
    """The earlier turn without which this one cannot be understood.

    For "that book", where the question is about a book, it is the last turn that has the word. For a short
    turn that answers a question or says "it", it is the turn before.
    """
    if said.turn.role not in SPOKEN:
        return None
    numbers = range(said.turn.number - 1, max(said.turn.number - 1 - _TURNS_BACK, 0), -1)
    earlier = [
        found for number in numbers if (found := evidence.at(said.path, number)) and found.turn.role in SPOKEN
    ]
    if not earlier:
        return None
    if pointed := content_roots(" ".join(_POINTS_AT.findall(said.text))) & terms:
        return next((each for each in earlier if content_roots(each.text) & pointed), earlier[0])
    before = earlier[0]
    leans = cues.asks(before.text[-200:]) or not _POINTS_BACK.isdisjoint(words(said.text))
    # A longer turn mostly says what it is about.
    is_short = len(said.text) <= _SHORT_REPLY
    return before if is_short and leans and not is_greeting(before, terms) else None
