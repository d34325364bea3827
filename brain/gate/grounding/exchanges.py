"""Reads a sentence that reports an exchange: "the owner asked for X; the assistant did Y"."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from brain.gate.grounding.people import Mention, People
from brain.gate.grounding.reading import Reading, Word
from brain.gate.grounding.sources import ASSISTANT
from brain.text.english import is_past, word_set

_LINKS = word_set("and but so which then after when because while before until")
_BEFORE_A_VERB = word_set("then also first later instead")
# "The owner wanted it fixed and the assistant allowed to push" reports no deed.
_LICENCES = word_set("allowed permitted authorized authorised required expected instructed made told")
_PLAIN_PASTS = word_set("was had did could set put read cut split reran rewrote rebuilt undid")


@dataclass(frozen=True, slots=True)
class Part:
    """The words of a sentence that belong to one party."""

    words: Sequence[Word]
    text: str


def parts(sentence: Sequence[Word], claim: Reading, people: People) -> list[Part]:
    """Cuts before each deed of the assistant, and where another party takes over from it."""
    starts, in_a_deed = [0], False
    for index, mention in enumerate(_mentions(sentence, people)):
        start = mention.first - (mention.first > 0 and sentence[mention.first - 1].folded == "the")
        deed = _opens_a_deed(mention, sentence)
        if index == 0:
            in_a_deed = deed
        elif deed != in_a_deed and (deed or mention.party != ASSISTANT) and _is_break(start, sentence, claim):
            starts.append(start)
            in_a_deed = deed
    pieces = (sentence[start:end] for start, end in zip(starts, [*starts[1:], len(sentence)], strict=True))
    return [Part(piece, claim.text_of(piece)) for piece in pieces]


def is_deed(found: Sequence[Word], people: People) -> bool:
    """Whether these words tell, in the past tense, what the assistant did."""
    return any(_opens_a_deed(mention, found) for mention in people.mentions(found)[:1])


def _mentions(sentence: Sequence[Word], people: People) -> list[Mention]:
    """With the "it" of "told the assistant to stop, so it reverted the change"."""
    named = people.mentions(sentence)
    first = next((at.last for at in named if at.party == ASSISTANT), len(sentence))
    pronouns = [
        Mention(ASSISTANT, index, index + 1)
        for index in range(first, len(sentence) - 1)
        if sentence[index].folded == "it" and sentence[index + 1].folded != "was"
    ]
    return sorted([*named, *pronouns], key=lambda mention: mention.first)


def _opens_a_deed(mention: Mention, found: Sequence[Word]) -> bool:
    if mention.party != ASSISTANT or found[mention.last - 1].possessive:
        return False
    rest = [
        word.folded
        for word in found[mention.last :]
        if word.folded not in _BEFORE_A_VERB and not word.folded.endswith("ly")
    ]
    if not rest or (rest[0] in _LICENCES and rest[1:2] == ["to"]):
        return False
    if rest[0] == "was" and not _LICENCES.isdisjoint(rest[1:2]):
        return False
    return is_past(rest[0]) or rest[0] in _PLAIN_PASTS


def _is_break(start: int, sentence: Sequence[Word], claim: Reading) -> bool:
    before = sentence[start - 1]
    gap = claim.text[before.end : sentence[start].start]
    return before.folded in _LINKS or re.search(r"[,;—]", gap) is not None
