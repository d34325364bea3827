"""Whether a statement denies what its evidence affirms, or affirms what it denies."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from brain.gate.grounding import vocabulary
from brain.gate.grounding.denials import Denial, denials, scope_of, undenied, unspaced_flips
from brain.gate.grounding.inputs import Fault
from brain.gate.grounding.people import People
from brain.gate.grounding.reading import Clause, Reading, Word, akin, intentions, read
from brain.gate.grounding.relevance import weight
from brain.gate.grounding.sources import Grounds, Source
from brain.gate.grounding.vocabulary import roots
from brain.text.english import word_set
from brain.text.words import clip

_REFUSAL = re.compile(
    r"(?i)\W*(?:no|nope|nah|never|not (?:really|yet|at all)|i (?:have|do|did)n['’]t)\s*(?:[,.!-]|$)"
)
_ENDED = re.compile(
    r"(?i)\b(?:i|we) (?:just )?(?:used to|left|gave up|(?:switched|moved) (?:away )?from)"
    r"((?: (?!to\b|for\b|and\b|but\b)\w+){1,3})"
)
_CONTRASTS = ("over", "than")
_WITHHELD = ("blocked", "postponed", "free", "allergic", "intolerant")
_FILLERS = word_set("a an the any some ever even longer")
_PRONOUNS = word_set("me my him his her us our them their it myself himself herself themselves")
_EXCEPTIONS = word_set("unless without until except")
_RESTRICTIONS = word_set("only before")
_EXPERIENCED = word_set("tried done had been gone visited")
_RETOLD = {"has": "have", "had": "have"}


def check_polarity(claim: Reading, grounds: Grounds, people: People) -> Iterator[Fault]:
    named = {word.root for at in people.mentions(claim.words) for word in claim.words[at.first : at.last]}
    claimed = denials(claim)
    if len(claimed) > 1 and _is_doubled(claimed, grounds):
        yield _fault(
            f"The claim's “{claimed[0].negator.text}” reverses a negation that the evidence has once."
        )
    for denial in claimed:
        if not _is_denied(denial, named, grounds):
            words = claim.text[denial.negator.start : (denial.scope[:2] or [denial.negator])[-1].end]
            yield _fault(f"The claim says “{words}”, but the evidence does not deny that.")
    for denial in denials(claim, implicit=True):
        if _invents_a_failure(denial, grounds):
            yield _fault(f"The claim says “{denial.negator.text}”, but the evidence does not deny that.")
    for source in grounds.cited:
        for denial in denials(source.reading):
            if _is_restated_as_a_condition(denial, source.reading, claim):
                continue
            if _is_affirmed(denial, claim, named, grounds) or _lost_its_negator(denial, claim, grounds):
                words = source.text[denial.clause.words[0].start : denial.clause.words[-1].end]
                yield _fault(f"The evidence says “{clip(words, 80)}”, but the claim drops the negation.")
        if _affirms_what_was_refused(claim, source, named, grounds):
            yield _fault(f"The answer was “{clip(source.text, 80)}”, but the claim drops the negation.")
    for words in unspaced_flips(claim.text, " ".join(source.text for source in grounds.cited)):
        yield _fault(f"Only one of the claim and its evidence says “{words}”.")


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


def _is_restated_as_a_condition(denial: Denial, evidence: Reading, claim: Reading) -> bool:
    """ "Never push without asking" is "push only after asking", if the claim keeps the exception."""
    sentence = evidence.sentences()[denial.clause.sentence]
    first = next(index for index, word in enumerate(sentence) if word.negator)
    rest = sentence[first + 1 :]
    exception = next((rest[at:] for at, word in enumerate(rest) if word.folded in _EXCEPTIONS), [])
    return any(word.folded in _RESTRICTIONS for word in claim.words) and any(
        word.content and akin(word.root, claim.roots) for word in exception
    )


def _is_doubled(claimed: Sequence[Denial], grounds: Grounds) -> bool:
    """Whether the claim holds more denials than all of its evidence does."""
    given = sum(len(denials(source.reading, implicit=True)) for source in grounds.sources)
    return 0 < given < sum(denial.negator.folded != "nor" for denial in claimed)


def _is_denied(denial: Denial, named: set[str], grounds: Grounds) -> bool:
    """Whether the evidence, too, denies the first thing in the scope that it speaks of."""
    scope = [word.root for word in denial.scope if word.root not in named]
    explicit = [other for source in grounds.sources for other in denials(source.reading)]
    if any(_reads_alike(denial, other) and not _is_outweighed(other, denial, grounds) for other in explicit):
        return True
    if any(_is_untried(denial, other) for other in explicit):
        return True
    if len(_done(grounds).intersection(scope)) < 2 and any(
        _refused(source, grounds).intersection(scope) for source in grounds.cited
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


def _opening(following: Sequence[Word]) -> tuple[str, ...]:
    """The first two words, function words too, in a form that survives retelling in the third person."""
    kept = [word for word in following if not word.folded.endswith("ly") and word.folded not in _FILLERS]
    return tuple(
        "them" if word.folded in _PRONOUNS else _RETOLD.get(word.folded, word.root) for word in kept[:2]
    )


def _reads_alike(first: Denial, second: Denial) -> bool:
    return len(opening := _opening(first.following)) == 2 and opening == _opening(second.following)


def _done(grounds: Grounds) -> set[str]:
    """The roots that the cited turns affirm as fact: "I'm thinking of trying it" is not "I tried it"."""
    return {
        word.root
        for source in grounds.cited
        for found in undenied(source.reading)
        for index, word in enumerate(found)
        if word.content and not intentions(found[:index])
    }


def _affirmed(source: Source) -> Iterator[set[str]]:
    return ({word.root for word in found if word.content} for found in undenied(source.reading))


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
            found.add(_opening(clause.words[index : index + 6]))
    return found


def _lost_its_negator(denial: Denial, claim: Reading, grounds: Grounds) -> bool:
    """Whether the claim has the very words that follow the negator, or "with" for its "without"."""
    if denial.clause.question:
        return False
    opening = _opening(denial.following)
    index = denial.clause.words.index(denial.negator)
    if denial.negator.folded == "without" and index:
        pair = (denial.clause.words[index - 1].root, "with")
        if pair in pairwise(word.root for word in claim.words) and "with" not in grounds.cited_roots:
            return True
    telling = len(opening) == 2 and (bool(denial.roots.intersection(opening)) or not denial.scope)
    return (
        telling
        and opening in _undenied_openings(claim)
        and not any(_is_still_to_come(clause, list(opening), denial) for clause in claim.clauses)
        and not any(_reads_alike(denial, other) for other in denials(claim))
        and not any(opening in _undenied_openings(source.reading) for source in grounds.cited)
    )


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


def _refused(source: Source, grounds: Grounds) -> set[str]:
    """The roots of the question before, if the answer is a bare denial: "No", "I've never been there"."""
    opening = [denial for denial in denials(source.reading) if denial.clause.sentence < 2]
    elliptical = any(not denial.scope and len(denial.clause.words) > 1 for denial in opening)
    if not (elliptical or _REFUSAL.match(source.text)):
        return set()
    before = source.session.before(source.turn.number)
    clauses = [
        clause for other in grounds.sources if other.turn is before for clause in other.reading.clauses
    ]
    last = max((clause.sentence for clause in clauses if clause.question), default=None)
    return set().union(*(clause.roots for clause in clauses if clause.sentence == last))


def _affirms_what_was_refused(claim: Reading, source: Source, named: set[str], grounds: Grounds) -> bool:
    refused = _refused(source, grounds) - source.reading.roots - named
    if not refused or denials(claim, implicit=True):
        return False
    return any(
        len(clause.roots & refused) > len((clause.roots - named) & source.reading.roots)
        for clause in claim.clauses
    )


def _fault(message: str) -> Fault:
    return Fault(
        "negation",
        message,
        "Negate what the evidence negates, in its own words, and nothing else; or cite the turn that "
        "reverses it; or let the whole claim be a quotation, in the form: NAME said: “the sentence”",
    )
