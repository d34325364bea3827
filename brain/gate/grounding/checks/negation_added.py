"""Whether a claim denies something that its evidence does not."""

import re
from collections.abc import Iterator, Sequence

from brain.gate.grounding import vocabulary
from brain.gate.grounding.denials import Denial, denials, refused, scope_of, undenied
from brain.gate.grounding.reading import Reading, akin, intentions, read
from brain.gate.grounding.sources import Grounds
from brain.gate.grounding.vocabulary import roots
from brain.text.english import word_set

_ENDED = re.compile(
    r"(?i)\b(?:i|we) (?:just )?(?:used to|left|gave up|(?:switched|moved) (?:away )?from)"
    r"((?: (?!to\b|for\b|and\b|but\b)\w+){1,3})"
)
_EXPERIENCED = word_set("tried done had been gone visited")


def added_negations(claim: Reading, named: set[str], grounds: Grounds) -> Iterator[str]:
    """A message for each. `named` has the roots of the parties' names, which no denial is about."""
    claimed = denials(claim)
    if len(claimed) > 1 and _is_doubled(claimed, grounds):
        yield f"The claim's “{claimed[0].negator.text}” reverses a negation that the evidence has once."
    for denial in claimed:
        if not _is_denied(denial, named, grounds):
            words = claim.text_of((denial.negator, *denial.scope[:2]))
            yield f"The claim says “{words}”, but the evidence does not deny that."
    for denial in denials(claim, implicit=True):
        if _invents_a_failure(denial, grounds):
            yield f"The claim says “{denial.negator.text}”, but the evidence does not deny that."


def _is_doubled(claimed: Sequence[Denial], grounds: Grounds) -> bool:
    """Whether the claim holds more denials than all of its evidence does."""
    given = sum(len(denials(source.reading, implicit=True)) for source in grounds.sources)
    return 0 < given < sum(denial.negator.folded != "nor" for denial in claimed)


def _invents_a_failure(denial: Denial, grounds: Grounds) -> bool:
    """ "Refused to go", where a person says that they went and denies nothing of the kind."""
    takes_a_verb = bool(denial.following) and denial.following[0].folded in ("to", "having", "that", "being")
    if not (takes_a_verb and denial.scope and denial.negator.root in roots(vocabulary.NOT_DOING)):
        return False
    wanted = {word.root for word in denial.scope}
    return all(source.first_hand for source in grounds.cited) and not any(
        not other.scope or other.negator.root == denial.negator.root or wanted & other.clause.roots
        for source in grounds.sources
        for other in denials(source.reading, implicit=True)
    )


def _is_denied(denial: Denial, named: set[str], grounds: Grounds) -> bool:
    """Whether the evidence, too, denies the first thing in the scope that it speaks of."""
    scope = [word.root for word in denial.scope if word.root not in named]
    explicit = [other for source in grounds.sources for other in denials(source.reading)]
    if any(denial.reads_like(other) and not _is_outweighed(other, denial, grounds) for other in explicit):
        return True
    if any(_is_untried(denial, other) for other in explicit):
        return True
    if len(_done(grounds).intersection(scope)) < 2 and any(
        refused(source, grounds).intersection(scope) for source in grounds.cited
    ):
        return True
    head = next((word_root for word_root in scope if akin(word_root, grounds.cited_roots)), None)
    head = head or next((word_root for word_root in scope if akin(word_root, grounds.roots)), None)
    cited = [other for source in grounds.cited for other in denials(source.reading, implicit=True)]
    if head is None:  # denied in other words: the two clauses must then be about the same thing
        about = denial.clause.roots - named
        return any(about & other.clause.roots or (other.negator.negator and not about) for other in cited)
    if _is_over(denial, head, grounds) or any(
        _denies_in_other_words(other, denial, head, grounds) for other in explicit
    ):
        return True
    for other in explicit:
        if akin(head, other.roots) and not _is_outweighed(other, denial, grounds):
            return scope.index(head) < 3 or not _done(grounds).intersection(scope[:3])
        if (
            not other.scope
            and not _is_outweighed(other, denial, grounds)
            and _points_at(other, head, grounds)
        ):
            return True
    return head not in roots(vocabulary.NEGATIVE) and any(
        akin(head, {word.root for word in other.scope[:2]})
        and not akin(other.negator.root, denial.clause.roots)
        for other in cited
        if not other.negator.negator
    )


def _is_untried(claimed: Denial, given: Denial) -> bool:
    """ "Has not tried rowing" and "haven't done rowing" deny the same thing, each with an empty verb."""
    first, second = _never_experienced(claimed), _never_experienced(given)
    return bool(first) and first == second[: len(first)] and not given.clause.question


def _never_experienced(denial: Denial) -> list[str]:
    following = [word for word in denial.following if word.folded not in ("yet", "ever")]
    if not following or following[0].folded not in _EXPERIENCED:
        return []
    return [word.root for word in scope_of(following[1:])[:2]]


def _is_over(denial: Denial, head: str, grounds: Grounds) -> bool:
    """ "No longer" follows from "I used to row" and "I left the club"."""
    if not any(word.folded in ("longer", "anymore") for word in denial.following):
        return False
    ended = (match[1] for source in grounds.cited for match in _ENDED.finditer(source.text))
    return any(akin(head, read(text).roots) for text in ended)


def _denies_in_other_words(given: Denial, claimed: Denial, head: str, grounds: Grounds) -> bool:
    """ "The patch did not help" gives "the patch did not fix it"; "the key is not set", "without the key"."""
    if len(given.scope) > 1 or given.clause.question:
        return False
    if claimed.negator.folded == "without":
        return head in given.subject
    return not akin(claimed.scope[0].root, grounds.roots) and len(given.subject & claimed.subject) > 1


def _points_at(denial: Denial, head: str, grounds: Grounds) -> bool:
    """Whether a denial with no object of its own ("coffee I don't", "not been there") can mean this word."""
    return akin(head, denial.clause.roots) or (
        any(word.folded in ("there", "it", "that", "them") for word in denial.following)
        and any(
            word.root == head and word.text.istitle()
            for source in grounds.sources
            for word in source.reading.words
        )
    )


def _done(grounds: Grounds) -> set[str]:
    """The roots that the cited turns affirm as fact: "I'm thinking of trying it" is not "I tried it"."""
    return {
        word.root
        for source in grounds.cited
        for found in undenied(source.reading)
        for index, word in enumerate(found)
        if word.content and not intentions(found[:index])
    }


def _is_outweighed(denial: Denial, claimed: Denial, grounds: Grounds) -> bool:
    """Whether a clause without negation matches better: "I like tea" beside "I don't like coffee"."""
    clause = claimed.clause
    shared = clause.roots & denial.roots
    score = len(clause.roots & denial.clause.roots)
    return any(
        bool(shared) and shared <= other.roots and len(clause.roots & other.roots) > score
        for source in grounds.cited
        for other in source.reading.clauses
        if not other.question and not any(word.negator for word in other.words)
    )
