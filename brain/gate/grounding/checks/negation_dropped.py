"""Whether a claim affirms something that its evidence denies."""

from collections.abc import Iterator
from itertools import pairwise

from brain.gate.grounding import vocabulary
from brain.gate.grounding.denials import Denial, denials, opening, refused, scope_of, undenied
from brain.gate.grounding.reading import Clause, Reading, akin, intentions
from brain.gate.grounding.sources import Grounds, Source
from brain.gate.grounding.topics import weight
from brain.gate.grounding.vocabulary import roots
from brain.text.english import word_set
from brain.text.words import clip

_CONTRASTS = ("over", "than")
_WITHHELD = ("blocked", "postponed", "free", "allergic", "intolerant")
_EXCEPTIONS = word_set("unless without until except")
_RESTRICTIONS = word_set("only before")


def dropped_negations(claim: Reading, named: set[str], grounds: Grounds) -> Iterator[str]:
    """A message for each. `named` has the roots of the parties' names, which no denial is about."""
    for source in grounds.cited:
        for denial in denials(source.reading):
            if _is_restated_as_a_condition(denial, source.reading, claim):
                continue
            if _is_affirmed(denial, claim, named, grounds) or _lost_its_negator(denial, claim, grounds):
                words = source.reading.text_of(denial.clause.words)
                yield f"The evidence says “{clip(words, 80)}”, but the claim drops the negation."
        if _affirms_what_was_refused(claim, source, named, grounds):
            yield f"The answer was “{clip(source.text, 80)}”, but the claim drops the negation."


def _is_restated_as_a_condition(denial: Denial, evidence: Reading, claim: Reading) -> bool:
    """ "Never push without asking" is "push only after asking", if the claim keeps the exception."""
    sentence = evidence.sentences()[denial.clause.sentence]
    first = next(index for index, word in enumerate(sentence) if word.negator)
    rest = sentence[first + 1 :]
    exception = next((rest[at:] for at, word in enumerate(rest) if word.folded in _EXCEPTIONS), [])
    return any(word.folded in _RESTRICTIONS for word in claim.words) and any(
        word.content and akin(word.root, claim.roots) for word in exception
    )


def _is_affirmed(denial: Denial, claim: Reading, named: set[str], grounds: Grounds) -> bool:
    """Whether the claim states the denied thing without any word of denial."""
    scope = [word.root for word in denial.scope if word.root not in named]
    if denial.clause.question or not scope:
        return False
    for clause in claim.clauses:
        shared = [word_root for word_root in scope if akin(word_root, clause.roots)]
        if not shared or not (
            shared[0] == scope[0] or (shared[0] == scope[1] and 2 * len(shared) >= len(scope))
        ):
            continue
        if (
            len(shared) == 1 < len(scope)
            and weight(shared[0]) < 1
            and shared[0] not in roots(vocabulary.PREFERRING)
        ):
            continue  # "have not gone skiing" says nothing of going elsewhere
        if _is_still_to_come(clause, shared, denial) or _is_of_something_else(
            clause, shared, denial, grounds
        ):
            continue
        if _is_hedged(clause, shared, denial) or _is_also_affirmed(shared, clause, denial, grounds):
            continue
        return True
    return False


def _is_still_to_come(clause: Clause, shared: list[str], denial: Denial) -> bool:
    """ "I haven't been to Japan" does not deny "she wants to visit Japan"."""
    upto = denial.clause.words[: denial.clause.words.index(denial.negator) + 1]
    perfect = any(word.text.lower() in ("have", "has", "haven't", "hasn't") for word in upto[-2:])
    first = next((index for index, word in enumerate(clause.words) if akin(word.root, shared)), 0)
    return perfect and bool(intentions(clause.words[:first]) - denial.clause.roots)


def _is_of_something_else(clause: Clause, shared: list[str], denial: Denial, grounds: Grounds) -> bool:
    """Whether the claim has only the denied verb, and its object from a clause that affirms."""
    has_object = len(denial.scope) > 1 or any(word.folded in ("it", "that") for word in denial.following)
    if shared != [denial.scope[0].root] or not has_object:
        return False
    verb = next(index for index, word in enumerate(clause.words) if akin(word.root, shared))
    after = {word.root for word in scope_of(clause.words[verb + 1 :])[:2]}
    return any(len(after & affirmed) == 2 for source in grounds.cited for affirmed in _affirmed(source))


def _is_hedged(clause: Clause, shared: list[str], denial: Denial) -> bool:
    last = max(index for index, word in enumerate(clause.words) if akin(word.root, shared))
    return any(
        (word.negator and (index < last + 3))
        or (word.root in roots(vocabulary.NEGATIVE) and word.root not in denial.clause.roots)
        or (word.folded in _WITHHELD and word.root not in denial.clause.roots)
        or (word.folded in _CONTRASTS and index < last and "prefer" in clause.roots)
        for index, word in enumerate(clause.words)
    )


def _is_also_affirmed(shared: list[str], clause: Clause, denial: Denial, grounds: Grounds) -> bool:
    """Whether the evidence has these words outside any denial, in a clause that fits the claim as well."""
    score = len(clause.roots & denial.roots)
    return any(
        any(akin(word_root, affirmed) for word_root in shared) and len(clause.roots & affirmed) >= score
        for source in grounds.cited
        for affirmed in _affirmed(source)
    )


def _affirmed(source: Source) -> Iterator[set[str]]:
    return ({word.root for word in found if word.content} for found in undenied(source.reading))


def _lost_its_negator(denial: Denial, claim: Reading, grounds: Grounds) -> bool:
    """Whether the claim has the very words that follow the negator, or "with" for its "without"."""
    if denial.clause.question:
        return False
    pair = opening(denial.following)
    index = denial.clause.words.index(denial.negator)
    if denial.negator.folded == "without" and index:
        flipped = (denial.clause.words[index - 1].root, "with")
        if flipped in pairwise(word.root for word in claim.words) and "with" not in grounds.cited_roots:
            return True
    telling = len(pair) == 2 and (bool(denial.roots.intersection(pair)) or not denial.scope)
    return (
        telling
        and pair in _undenied_openings(claim)
        and not any(_is_still_to_come(clause, list(pair), denial) for clause in claim.clauses)
        and not any(denial.reads_like(other) for other in denials(claim))
        and not any(pair in _undenied_openings(source.reading) for source in grounds.cited)
    )


def _undenied_openings(reading: Reading) -> set[tuple[str, ...]]:
    """Each pair of words that comes before any word of denial in its clause."""
    found = set()
    for clause in reading.clauses:
        for index, word in enumerate(() if clause.question else clause.words):
            if (
                word.negator
                or word.root in roots(vocabulary.NEGATIVE)
                or word.folded in (*_CONTRASTS, *_WITHHELD)
            ):
                break
            found.add(opening(clause.words[index : index + 6]))
    return found


def _affirms_what_was_refused(claim: Reading, source: Source, named: set[str], grounds: Grounds) -> bool:
    denied = refused(source, grounds) - source.reading.roots - named
    if not denied or denials(claim, implicit=True):
        return False
    return any(
        len(clause.roots & denied) > len((clause.roots - named) & source.reading.roots)
        for clause in claim.clauses
    )
