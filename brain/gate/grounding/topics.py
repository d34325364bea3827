"""What some words are about, and how much it says that two texts share them."""

from collections.abc import Iterable, Sequence

from brain.gate.grounding import vocabulary
from brain.gate.grounding.people import People
from brain.gate.grounding.reading import Word
from brain.gate.grounding.vocabulary import roots

GENERAL_WEIGHT = 0.3


def weight(word_root: str) -> float:
    general = word_root in roots(vocabulary.GENERAL) or word_root in roots(vocabulary.REPORTING)
    return GENERAL_WEIGHT if general else 1.0


def mass(word_roots: Iterable[str]) -> float:
    return sum(map(weight, word_roots))


def topic(found: Sequence[Word], people: People) -> dict[str, str]:
    """The roots of the words that say something, each with its spelling. Parties' names say nothing."""
    return {word.root: word.text for word in people.without_parties(found) if word.content}
