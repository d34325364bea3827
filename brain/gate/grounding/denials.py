"""Finds what a text denies: each negator, and the words that it reaches."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from brain.gate.grounding import vocabulary
from brain.gate.grounding.reading import Clause, Reading, Word
from brain.gate.grounding.sources import Grounds, Source
from brain.gate.grounding.vocabulary import roots
from brain.text.english import word_set

_SCOPE_ENDS = ("and", "what", "who", "than")
_REFUSAL = re.compile(
    r"(?i)\W*(?:no|nope|nah|never|not (?:really|yet|at all)|i (?:have|do|did)n['’]t)\s*(?:[,.!-]|$)"
)
_FILLERS = word_set("a an the any some ever even longer")
_PRONOUNS = word_set("me my him his her us our them their it myself himself herself themselves")
_RETOLD = {"has": "have", "had": "have"}
_NARROW = word_set("far alone afraid")  # "not far from Oslo" denies nothing of Oslo


@dataclass(frozen=True, slots=True)
class Denial:
    """A negator, and the words that follow it in its clause."""

    negator: Word
    scope: tuple[Word, ...]
    clause: Clause

    @property
    def following(self) -> tuple[Word, ...]:
        return self.clause.words[self.clause.words.index(self.negator) + 1 :]

    @property
    def subject(self) -> set[str]:
        return {word.root for word in self.clause.words if word.content and word.start < self.negator.start}

    @property
    def roots(self) -> set[str]:
        return {word.root for word in self.scope}

    def reads_like(self, other: "Denial") -> bool:
        return len(own := opening(self.following)) == 2 and own == opening(other.following)


def denials(reading: Reading, implicit: bool = False) -> list[Denial]:
    found = []
    for clause in reading.clauses:
        for index, word in enumerate(clause.words):
            if word.negator or (implicit and word.root in roots(vocabulary.NEGATIVE)):
                found.append(Denial(word, scope_of(clause.words[index + 1 :]), clause))
    return found


def undenied(reading: Reading) -> Iterator[list[Word]]:
    """For each clause that is not a question, the words that no negator reaches."""
    denied = {word.start for denial in denials(reading) for word in denial.scope}
    for clause in reading.clauses:
        if not clause.question:
            yield [word for word in clause.words if word.start not in denied]


def unspaced_flips(claim: str, evidence: str) -> Iterator[str]:
    """What one text denies and the other affirms. Chinese negates with one character, before the word."""
    if claim.isascii():
        return
    negators = vocabulary.UNSPACED_NEGATORS
    for denying, affirming in ((claim, evidence), (evidence, claim)):
        for match in re.finditer(rf"[{negators}](\w\w)", denying):
            affirmed = rf"(?<![{negators}]){match[1]}"
            flipped = re.search(affirmed, affirming) and not re.search(affirmed, denying)
            if flipped and not re.search(rf"[{negators}].?{match[1]}", affirming):
                yield match[0]


def scope_of(following: Sequence[Word]) -> tuple[Word, ...]:
    scope: list[Word] = []
    for word in following:
        if scope and (word.negator or word.folded in _SCOPE_ENDS or scope[0].folded in _NARROW):
            break
        if word.content and word.folded not in ("longer", "true", "case"):
            scope.append(word)
    return tuple(scope)


def opening(following: Sequence[Word]) -> tuple[str, ...]:
    """The first two words, function words too, in a form that survives retelling in the third person."""
    kept = [word for word in following if not word.folded.endswith("ly") and word.folded not in _FILLERS]
    return tuple(
        "them" if word.folded in _PRONOUNS else _RETOLD.get(word.folded, word.root) for word in kept[:2]
    )


def refused(source: Source, grounds: Grounds) -> set[str]:
    """The roots of the question before, if the answer is a bare denial: "No", "I've never been there"."""
    early = [denial for denial in denials(source.reading) if denial.clause.sentence < 2]
    elliptical = any(not denial.scope and len(denial.clause.words) > 1 for denial in early)
    if not (elliptical or _REFUSAL.match(source.text)):
        return set()
    clauses = [clause for other in grounds.before([source]) for clause in other.reading.clauses]
    last = max((clause.sentence for clause in clauses if clause.question), default=None)
    return set().union(*(clause.roots for clause in clauses if clause.sentence == last))
