"""Whether a statement denies what its evidence affirms, or affirms what it denies.

Each clause of the claim is set beside the clauses of the evidence, and must have the sign of the one that
it is most like.
"""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import pairwise, takewhile

from brain.gate.grounding import vocabulary
from brain.gate.grounding.inputs import Fault
from brain.gate.grounding.parsing import (
    QUOTED,
    Clause,
    ParsedText,
    Word,
    has_root,
    intentions,
    parse_text,
    shared_roots,
)
from brain.gate.grounding.people import People, weight
from brain.gate.grounding.sources import EvidenceSet, Source
from brain.gate.grounding.vocabulary import roots
from brain.text.english import is_past, word_set
from brain.text.words import clip

_REMEDY = (
    "Negate what the evidence negates, in its own words, and nothing else; or cite the turn that "
    "reverses it; or let the whole claim be a quotation, in the form: NAME said: “the sentence”"
)
_REFUSAL = re.compile(
    r"(?i)\W*(?:no|nope|nah|never|not (?:really|yet|at all)|i (?:have|do|did)n['’]t)\s*(?:[,.!-]|$)"
)
_ENDED = re.compile(
    r"(?i)\b(?:i|we) (?:just )?(?:used to|left|gave up|(?:switched|moved) (?:away )?from)"
    r"((?: (?!to\b|for\b|and\b|but\b)\w+){1,3})"
)
_SCOPE_ENDS = ("and", "what", "who", "than")
_FILLERS = word_set("a an the any some ever even longer")
_PRONOUNS = word_set("me my him his her us our them their it myself himself herself themselves")
_WITHHELD = ("blocked", "postponed", "free", "allergic", "intolerant")
_EXCEPTIONS = word_set("unless without until except")


@dataclass(frozen=True, slots=True)
class _Denial:
    negator: Word
    following: tuple[Word, ...]
    clause: Clause

    @property
    def scope(self) -> list[str]:
        """The roots of the words that the negator reaches."""
        found: list[str] = []
        for word in self.following:
            if found and (word.negator or word.folded in _SCOPE_ENDS):
                break
            if word.content and word.folded not in ("longer", "true", "case"):
                found.append(word.root)
        return found


def check_negation(claim: ParsedText, grounds: EvidenceSet, people: People) -> Iterator[Fault]:
    named = {word.root for at in people.mentions(claim.words) for word in claim.words[at.first : at.last]}
    near = grounds.narrowed_to(claim)
    messages = (
        *_added(claim, named, grounds),
        *_dropped(claim, named, near, grounds),
        *_unspaced(claim, near),
    )
    return (Fault("negation", message, _REMEDY, heuristic=True) for message in messages)


def _denials(reading: ParsedText, implicit: bool = False) -> list[_Denial]:
    return [
        _Denial(word, clause.words[index + 1 :], clause)
        for clause in reading.clauses
        for index, word in enumerate(clause.words)
        if word.negator or (implicit and word.root in roots(vocabulary.NEGATIVE))
    ]


def _affirmed(grounds: EvidenceSet, done: bool = False) -> Iterator[set[str]]:
    """For each cited clause that is not a question, the roots that come before any negator.

    With `done`, also before any intention: "I'm thinking of trying it" is not "I tried it".
    """
    for source in grounds.cited:
        for clause in source.reading.clauses:
            ahead = intentions(clause.words) if done else set()
            stops = (word.start for word in clause.words if word.negator or word.root in ahead)
            end = next(stops, len(source.text))
            if not clause.question:
                yield {word.root for word in clause.words if word.content and word.start < end}


def _refused(source: Source, grounds: EvidenceSet) -> set[str]:
    """The roots of the question before, if the answer is a bare denial: "No", "I've never been there"."""
    early = [denial for denial in _denials(source.reading) if denial.clause.sentence < 2]
    if not (_REFUSAL.match(source.text) or any(not d.scope and len(d.clause.words) > 1 for d in early)):
        return set()
    clauses = [clause for other in grounds.before([source]) for clause in other.reading.clauses]
    last = max((clause.sentence for clause in clauses if clause.question), default=None)
    return set().union(*(clause.roots for clause in clauses if clause.sentence == last))


def _opening(following: Sequence[Word]) -> tuple[str, ...]:
    """The first two words, function words too, in a form that survives retelling in the third person."""
    kept = [word for word in following if not word.folded.endswith("ly") and word.folded not in _FILLERS]
    return tuple(
        "them" if word.folded in _PRONOUNS else "have" if word.folded in ("has", "had") else word.root
        for word in kept[:2]
    )


def _added(claim: ParsedText, named: Set[str], grounds: EvidenceSet) -> Iterator[str]:
    """`named` has the roots of the parties' names, which no denial is about."""
    first_hand = all(source.first_hand for source in grounds.cited)
    for denial in _denials(claim, implicit=True):
        declines = denial.negator.root in roots(vocabulary.NOT_DOING) and _opening(denial.following)[:1] == (
            "to",
        )
        if not (denial.negator.negator or (declines and first_hand)):
            continue
        quoted = grounds.narrowed_to(None)
        if not (
            _is_denied(denial, _unclaimed(quoted.cited, denial, claim), named, quoted)
            or _is_denied(denial, _unclaimed(grounds.sources, denial, claim), named, grounds)
            or _is_an_aside(denial, claim, quoted)
        ):
            words = claim.text_of((denial.negator, *denial.following[:3]))
            yield f"The claim says “{words}”, but the evidence does not deny that."


def _unclaimed(sources: Sequence[Source], denial: _Denial, claim: ParsedText) -> list[_Denial]:
    """The denials in these turns, less those that the claim repeats elsewhere: each backs only one."""
    own_words = parse_text(QUOTED.sub("", claim.text))
    taken = {_opening(other.following) for other in _denials(own_words)} - {_opening(denial.following), ()}
    found = (other for source in sources for other in _denials(source.reading, implicit=source.cited))
    return [other for other in found if _opening(other.following) not in taken]


def _is_denied(denial: _Denial, given: Sequence[_Denial], named: Set[str], grounds: EvidenceSet) -> bool:
    scope = [word_root for word_root in denial.scope if word_root not in named]
    about = denial.clause.roots - named
    if scope and scope[0] in roots(vocabulary.NEGATIVE):  # "was not ruled out"
        return any(
            other.negator.negator and set(other.scope[:1]) & roots(vocabulary.NEGATIVE) for other in given
        )
    if denial.following and denial.following[0].folded == "longer":
        ended = " ".join(text for source in grounds.cited for text in _ENDED.findall(source.text))
        if shared_roots(scope, parse_text(ended).roots):
            return True
    # "Has not tried rowing" and "haven't done rowing" deny the rowing.
    things = scope[1:] if len(scope) > 1 and scope[0] in roots("try go visit") else scope
    head = next((word_root for word_root in things if has_root(word_root, grounds.cited_roots)), "")
    done = (said for said in _affirmed(grounds, done=True) if has_root(head, said))
    affirming = max((len(shared_roots(about, said)) for said in done), default=0)
    if affirming < 2 and any(shared_roots(scope, _refused(source, grounds)) for source in grounds.cited):
        return True
    for other in given:
        likeness = len(shared_roots(about, other.clause.roots))
        if not head:  # denied in other words
            found = likeness >= min(len(about), 1)
        elif other.negator.negator:
            found = likeness + (head != scope[0]) >= affirming and _reaches(other, things, head, likeness)
        else:
            found = has_root(head, other.scope[:3])
        if found:
            return True
    return False


def _reaches(given: _Denial, scope: Sequence[str], head: str, likeness: int) -> bool:
    # "The key was not found" denies its subject, and "the patch did not help" whatever it was to do.
    of_subject = len(given.scope) < 2 or is_past(given.following[0].folded)
    return (
        has_root(head, given.scope)
        or len(shared_roots(scope, set(given.scope))) > 1
        or (of_subject and (has_root(head, given.clause.roots) or (head != scope[0] and likeness > 1)))
    )


def _is_an_aside(denial: _Denial, claim: ParsedText, quoted: EvidenceSet) -> bool:
    """A denial that ends ("not until May"), or a means or result on which the quoted sentences are silent."""
    sentence = claim.sentences()[denial.clause.sentence]
    at = sentence.index(denial.negator)
    ending = sentence[at + len(denial.following) :][:2]
    if ending[-1].folded == "until" and "," not in claim.text_of(ending):
        return True
    follows = denial.negator.folded == "without" or any(
        word.folded == "so" for word in sentence[:at] if word in denial.clause.words
    )
    said = {word.root for word in sentence[:at] if word.content}
    return (
        follows
        and len(shared_roots(said, quoted.cited_roots)) > 1
        and not shared_roots(denial.scope, quoted.cited_roots)
    )


def _dropped(claim: ParsedText, named: Set[str], near: EvidenceSet, grounds: EvidenceSet) -> Iterator[str]:
    """Only the sentences in `near` can object; any other may still bear the claim out."""
    for source in near.cited:
        for denial in _denials(source.reading):
            if denial.clause.question or _is_kept_as_a_condition(denial, source.reading, claim):
                continue
            if any(_affirms(clause, claim, denial, named, grounds) for clause in claim.clauses):
                words = source.reading.text_of(denial.clause.words)
                yield f"The evidence says “{clip(words, 80)}”, but the claim drops the negation."
        refused = _refused(source, near) - source.reading.roots - named
        if not _denials(claim, implicit=True) and any(
            len(clause.roots & refused) > min(len((clause.roots - named) & source.reading.roots), 1)
            for clause in claim.clauses
        ):
            yield f"The answer was “{clip(source.text, 80)}”, but the claim drops the negation."


def _is_kept_as_a_condition(denial: _Denial, evidence: ParsedText, claim: ParsedText) -> bool:
    """ "Never push without asking" is "push only after asking", if the claim keeps the exception."""
    sentence = evidence.sentences()[denial.clause.sentence]
    rest = sentence[next(index for index, word in enumerate(sentence) if word.negator) + 1 :]
    exception = next((rest[at:] for at, word in enumerate(rest) if word.folded in _EXCEPTIONS), [])
    return any(word.folded in ("only", "before") for word in claim.words) and any(
        word.content and has_root(word.root, claim.roots) for word in exception
    )


def _affirms(
    clause: Clause, claim: ParsedText, denial: _Denial, named: Set[str], grounds: EvidenceSet
) -> bool:
    """Whether a clause of the claim states the denied thing without any word of denial."""
    scope = [word_root for word_root in denial.scope if word_root not in named]
    shared = [word_root for word_root in scope if has_root(word_root, clause.roots)]
    pair = _opening(denial.following)
    if denial.negator.folded == "without" and "with" not in grounds.cited_roots:
        before = denial.clause.words[max(denial.clause.words.index(denial.negator) - 1, 0)]
        if (before.root, "with") in pairwise(word.root for word in clause.words):
            return True
    if _is_still_to_come(clause, denial) or _keeps_the_denial(clause, claim, denial):
        return False
    if len(pair) == 2 and (not scope or set(scope) & set(pair)) and pair in _undenied_pairs([clause]):
        given = (other for source in grounds.cited for other in source.reading.clauses)
        if pair not in _undenied_pairs(given):
            return True
    if not shared or shared[0] not in scope[: 1 + (2 * len(shared) >= len(scope))]:
        return False
    # "Have not gone skiing" says nothing of going elsewhere.
    if (
        len(shared) == 1 < len(scope)
        and weight(shared[0]) < 1
        and shared[0] not in roots(vocabulary.PREFERRING)
    ):
        return False
    last = max(index for index, word in enumerate(clause.words) if has_root(word.root, shared))
    if any(word.negator for word in clause.words[: last + 3]) or any(
        _says_no(word) and not word.negator and word.root not in denial.clause.roots for word in clause.words
    ):
        return False
    # The evidence may also have these words outside any denial, in a clause that fits the claim as well.
    return not any(
        shared_roots(shared, said) and len(clause.roots & said) >= len(shared) for said in _affirmed(grounds)
    )


def _says_no(word: Word) -> bool:
    return (
        word.negator
        or word.folded == "not"
        or word.root in roots(vocabulary.NEGATIVE)
        or word.folded in _WITHHELD
    )


def _undenied_pairs(clauses: Iterable[Clause]) -> set[tuple[str, ...]]:
    """Each pair of words that comes before any word of denial in its clause."""
    return {
        _opening(clause.words[index : index + 6])
        for clause in clauses
        if not clause.question
        for index, _ in enumerate(takewhile(lambda word: not _says_no(word), clause.words))
    }


def _is_still_to_come(clause: Clause, denial: _Denial) -> bool:
    """ "I haven't been to Japan" does not deny "she wants to visit Japan"."""
    upto = denial.clause.words[: denial.clause.words.index(denial.negator) + 1]
    perfect = any(word.text.lower() in ("have", "has", "haven't", "hasn't") for word in upto[-2:])
    before = list(takewhile(lambda word: not has_root(word.root, denial.scope), clause.words))
    return perfect and bool(intentions(before) - denial.clause.roots)


def _keeps_the_denial(clause: Clause, claim: ParsedText, denial: _Denial) -> bool:
    """In the same words elsewhere, as a bound ("at most"), a choice, or over a list: "rejects X, Y or Z"."""
    folded = {word.folded for word in clause.words}
    if not folded.isdisjoint(("most", "least")) and any(
        w.folded in ("more", "less") for w in denial.following
    ):
        return True
    if "prefer" in clause.roots and not folded.isdisjoint(("over", "than")):
        return True
    explicit = _denials(claim)
    if any(_opening(other.following) == _opening(denial.following) != () for other in explicit):
        return True
    sentence = claim.sentences()[clause.sentence]
    at = sentence.index(clause.words[0])
    listed = at > 0 and clause.words[0].content and claim.text[sentence[at - 1].end] == ","
    if listed and "or" in (word.folded for word in sentence[at:]) and any(map(_says_no, sentence[:at])):
        return True
    # A closing "that she did not ask for" reaches back over its clause.
    return (
        any(
            other.clause is clause and other.negator.folded == "not" and len(other.scope) < 2
            for other in explicit
        )
        and "that" in folded
    )


def _unspaced(claim: ParsedText, grounds: EvidenceSet) -> Iterator[str]:
    """Chinese negates with one character, before the word."""
    if claim.text.isascii():
        return
    negators, evidence = vocabulary.UNSPACED_NEGATORS, " ".join(source.text for source in grounds.cited)
    for denying, affirming in ((claim.text, evidence), (evidence, claim.text)):
        for match in re.finditer(rf"[{negators}](\w\w)", denying):
            affirmed = rf"(?<![{negators}]){match[1]}"
            flipped = re.search(affirmed, affirming) and not re.search(affirmed, denying)
            if flipped and not re.search(rf"[{negators}].?{match[1]}", affirming):
                yield f"Only one of the claim and its evidence says “{match[0]}”."
