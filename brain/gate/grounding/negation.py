"""Checks that a statement does not negate what its evidence affirms, or affirm what it negates.

Each clause of the claim must have the same polarity as the most similar clause of the evidence.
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
from brain.gate.grounding.people import People
from brain.gate.grounding.relevance import weight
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
_IMPLY_NEGATION = ("blocked", "postponed", "free", "allergic", "intolerant")
_EXCEPTIONS = word_set("unless without until except")


@dataclass(frozen=True, slots=True)
class _Denial:
    """A negator and the words that follow it in its clause."""

    negator: Word
    following: tuple[Word, ...]
    clause: Clause

    @property
    def scope(self) -> list[str]:
        """The roots of the words that the negator applies to."""
        negated: list[str] = []
        for word in self.following:
            if negated and (word.negator or word.folded in _SCOPE_ENDS):
                break
            if word.content and word.folded not in ("longer", "true", "case"):
                negated.append(word.root)
        return negated


def check_negation(claim: ParsedText, evidence: EvidenceSet, people: People) -> Iterator[Fault]:
    party_roots = {
        word.root
        for mention in people.mentions(claim.words)
        for word in claim.words[mention.first : mention.last]
    }
    near = evidence.narrowed_to(claim)
    messages = (
        *_added_negations(claim, party_roots, evidence),
        *_dropped_negations(claim, party_roots, near, evidence),
        *_chinese_negations(claim, near),
    )
    return (Fault("negation", message, _REMEDY, heuristic=True) for message in messages)


def _denials(parsed: ParsedText, implicit: bool = False) -> list[_Denial]:
    return [
        _Denial(word, clause.words[index + 1 :], clause)
        for clause in parsed.clauses
        for index, word in enumerate(clause.words)
        if word.negator or (implicit and word.root in roots(vocabulary.NEGATIVE))
    ]


def _affirmed_roots(evidence: EvidenceSet, done: bool = False) -> Iterator[set[str]]:
    """For each cited clause that is not a question, yield the roots that come before any negator.

    With `done`, also stop at a word of intent: "I'm thinking of trying it" does not mean "I tried it".
    """
    for source in evidence.cited:
        for clause in source.parsed.clauses:
            intent_roots = intentions(clause.words) if done else set()
            stops = (word.start for word in clause.words if word.negator or word.root in intent_roots)
            end = next(stops, len(source.text))
            if not clause.question:
                yield {word.root for word in clause.words if word.content and word.start < end}


def _refused_roots(source: Source, evidence: EvidenceSet) -> set[str]:
    """Return the roots of the preceding question if the answer is a bare denial: "No", "I've never been"."""
    early = [denial for denial in _denials(source.parsed) if denial.clause.sentence < 2]
    if not (
        _REFUSAL.match(source.text)
        or any(not denial.scope and len(denial.clause.words) > 1 for denial in early)
    ):
        return set()
    clauses = [clause for other in evidence.before([source]) for clause in other.parsed.clauses]
    last = max((clause.sentence for clause in clauses if clause.question), default=None)
    return set().union(*(clause.roots for clause in clauses if clause.sentence == last))


def _first_words(following: Sequence[Word]) -> tuple[str, ...]:
    """Return the first two words, function words included, normalized so that person does not matter."""
    significant = [
        word for word in following if not word.folded.endswith("ly") and word.folded not in _FILLERS
    ]
    return tuple(
        "them" if word.folded in _PRONOUNS else "have" if word.folded in ("has", "had") else word.root
        for word in significant[:2]
    )


def _added_negations(claim: ParsedText, party_roots: Set[str], evidence: EvidenceSet) -> Iterator[str]:
    """Report negations that the claim adds. `party_roots` are the roots of names, which are never negated."""
    first_hand = all(source.first_hand for source in evidence.cited)
    for denial in _denials(claim, implicit=True):
        declines = denial.negator.root in roots(vocabulary.NOT_DOING) and _first_words(denial.following)[
            :1
        ] == ("to",)
        if not (denial.negator.negator or (declines and first_hand)):
            continue
        quoted = evidence.narrowed_to(None)
        if not (
            _is_denied(denial, _unused_denials(quoted.cited, denial, claim), party_roots, quoted)
            or _is_denied(denial, _unused_denials(evidence.sources, denial, claim), party_roots, evidence)
            or _needs_no_support(denial, claim, quoted)
        ):
            words = claim.text_of((denial.negator, *denial.following[:3]))
            yield f"The claim says “{words}”, but the evidence does not deny that."


def _unused_denials(sources: Sequence[Source], denial: _Denial, claim: ParsedText) -> list[_Denial]:
    """Return the denials in these turns, except those already matched elsewhere in the claim."""
    own_words = parse_text(QUOTED.sub("", claim.text))
    already_matched = {_first_words(other.following) for other in _denials(own_words)} - {
        _first_words(denial.following),
        (),
    }
    denials = (other for source in sources for other in _denials(source.parsed, implicit=source.cited))
    return [other for other in denials if _first_words(other.following) not in already_matched]


def _is_denied(
    denial: _Denial, evidence_denials: Sequence[_Denial], party_roots: Set[str], evidence: EvidenceSet
) -> bool:
    """Whether one of the evidence's denials supports this denial in the claim."""
    scope = [word_root for word_root in denial.scope if word_root not in party_roots]
    about = denial.clause.roots - party_roots
    if scope and scope[0] in roots(vocabulary.NEGATIVE):  # "was not ruled out"
        return any(
            other.negator.negator and set(other.scope[:1]) & roots(vocabulary.NEGATIVE)
            for other in evidence_denials
        )
    if denial.following and denial.following[0].folded == "longer":
        ended = " ".join(text for source in evidence.cited for text in _ENDED.findall(source.text))
        if shared_roots(scope, parse_text(ended).roots):
            return True
    # "Has not tried rowing" and "haven't done rowing" both negate "rowing".
    negated = scope[1:] if len(scope) > 1 and scope[0] in roots("try go visit") else scope
    head = next((word_root for word_root in negated if has_root(word_root, evidence.cited_roots)), "")
    done = (affirmed for affirmed in _affirmed_roots(evidence, done=True) if has_root(head, affirmed))
    affirming = max((len(shared_roots(about, affirmed)) for affirmed in done), default=0)
    if affirming < 2 and any(
        shared_roots(scope, _refused_roots(source, evidence)) for source in evidence.cited
    ):
        return True
    for other in evidence_denials:
        overlap = len(shared_roots(about, other.clause.roots))
        if not head:  # denied in other words
            matches = overlap >= min(len(about), 1)
        elif other.negator.negator:
            matches = overlap + (head != scope[0]) >= affirming and _covers(other, negated, head, overlap)
        else:
            matches = has_root(head, other.scope[:3])
        if matches:
            return True
    return False


def _covers(denial: _Denial, scope: Sequence[str], head: str, overlap: int) -> bool:
    # "The key was not found" negates its subject. "The patch did not help" negates any effect of it.
    of_subject = len(denial.scope) < 2 or is_past(denial.following[0].folded)
    return (
        has_root(head, denial.scope)
        or len(shared_roots(scope, set(denial.scope))) > 1
        or (of_subject and (has_root(head, denial.clause.roots) or (head != scope[0] and overlap > 1)))
    )


def _needs_no_support(denial: _Denial, claim: ParsedText, quoted: EvidenceSet) -> bool:
    """Whether a denial needs no support: it is temporary ("not until May"), or a side remark.

    A side remark is a means or result that the quoted sentences do not mention.
    """
    sentence = claim.sentences()[denial.clause.sentence]
    position = sentence.index(denial.negator)
    ending = sentence[position + len(denial.following) :][:2]
    if ending[-1].folded == "until" and "," not in claim.text_of(ending):
        return True
    follows = denial.negator.folded == "without" or any(
        word.folded == "so" for word in sentence[:position] if word in denial.clause.words
    )
    preceding = {word.root for word in sentence[:position] if word.content}
    return (
        follows
        and len(shared_roots(preceding, quoted.cited_roots)) > 1
        and not shared_roots(denial.scope, quoted.cited_roots)
    )


def _dropped_negations(
    claim: ParsedText, party_roots: Set[str], near: EvidenceSet, evidence: EvidenceSet
) -> Iterator[str]:
    """Report negations that the claim drops.

    Only sentences in `near` can contradict the claim, but any cited sentence can support it.
    """
    for source in near.cited:
        for denial in _denials(source.parsed):
            if denial.clause.question or _is_kept_as_a_condition(denial, source.parsed, claim):
                continue
            if any(_affirms(clause, claim, denial, party_roots, evidence) for clause in claim.clauses):
                words = source.parsed.text_of(denial.clause.words)
                yield f"The evidence says “{clip(words, 80)}”, but the claim drops the negation."
        refused = _refused_roots(source, near) - source.parsed.roots - party_roots
        if not _denials(claim, implicit=True) and any(
            len(clause.roots & refused) > min(len((clause.roots - party_roots) & source.parsed.roots), 1)
            for clause in claim.clauses
        ):
            yield f"The answer was “{clip(source.text, 80)}”, but the claim drops the negation."


def _is_kept_as_a_condition(denial: _Denial, source_text: ParsedText, claim: ParsedText) -> bool:
    """Whether the claim keeps an exception: "never push without asking" is "push only after asking"."""
    sentence = source_text.sentences()[denial.clause.sentence]
    rest = sentence[next(index for index, word in enumerate(sentence) if word.negator) + 1 :]
    exception = next((rest[index:] for index, word in enumerate(rest) if word.folded in _EXCEPTIONS), [])
    return any(word.folded in ("only", "before") for word in claim.words) and any(
        word.content and has_root(word.root, claim.roots) for word in exception
    )


def _affirms(
    clause: Clause, claim: ParsedText, denial: _Denial, party_roots: Set[str], evidence: EvidenceSet
) -> bool:
    """Whether a clause of the claim states the negated thing without any negation."""
    scope = [word_root for word_root in denial.scope if word_root not in party_roots]
    shared = [word_root for word_root in scope if has_root(word_root, clause.roots)]
    pair = _first_words(denial.following)
    if denial.negator.folded == "without" and "with" not in evidence.cited_roots:
        before = denial.clause.words[max(denial.clause.words.index(denial.negator) - 1, 0)]
        if (before.root, "with") in pairwise(word.root for word in clause.words):
            return True
    if _is_about_the_future(clause, denial) or _keeps_the_denial(clause, claim, denial):
        return False
    if len(pair) == 2 and (not scope or set(scope) & set(pair)) and pair in _undenied_pairs([clause]):
        evidence_clauses = (other for source in evidence.cited for other in source.parsed.clauses)
        if pair not in _undenied_pairs(evidence_clauses):
            return True
    if not shared or shared[0] not in scope[: 1 + (2 * len(shared) >= len(scope))]:
        return False
    # "Have not gone skiing" does not contradict going somewhere else.
    if (
        len(shared) == 1 < len(scope)
        and weight(shared[0]) < 1
        and shared[0] not in roots(vocabulary.PREFERRING)
    ):
        return False
    last = max(index for index, word in enumerate(clause.words) if has_root(word.root, shared))
    if any(word.negator for word in clause.words[: last + 3]) or any(
        _is_negative(word) and not word.negator and word.root not in denial.clause.roots
        for word in clause.words
    ):
        return False
    # Accept if another clause of the evidence affirms these words and matches the claim as well.
    return not any(
        shared_roots(shared, affirmed) and len(clause.roots & affirmed) >= len(shared)
        for affirmed in _affirmed_roots(evidence)
    )


def _is_negative(word: Word) -> bool:
    return (
        word.negator
        or word.folded == "not"
        or word.root in roots(vocabulary.NEGATIVE)
        or word.folded in _IMPLY_NEGATION
    )


def _undenied_pairs(clauses: Iterable[Clause]) -> set[tuple[str, ...]]:
    """Return each pair of adjacent words that comes before any negation in its clause."""
    return {
        _first_words(clause.words[index : index + 6])
        for clause in clauses
        if not clause.question
        for index, _ in enumerate(takewhile(lambda word: not _is_negative(word), clause.words))
    }


def _is_about_the_future(clause: Clause, denial: _Denial) -> bool:
    """Whether the clause is about the future: "I haven't been to Japan" allows "she wants to visit Japan"."""
    through_negator = denial.clause.words[: denial.clause.words.index(denial.negator) + 1]
    perfect = any(word.text.lower() in ("have", "has", "haven't", "hasn't") for word in through_negator[-2:])
    before = list(takewhile(lambda word: not has_root(word.root, denial.scope), clause.words))
    return perfect and bool(intentions(before) - denial.clause.roots)


def _keeps_the_denial(clause: Clause, claim: ParsedText, denial: _Denial) -> bool:
    """Whether the claim keeps the negation in another form.

    It may repeat it elsewhere, or state a bound ("at most"), a choice, or a list ("rejects X, Y or Z").
    """
    folded = {word.folded for word in clause.words}
    if not folded.isdisjoint(("most", "least")) and any(
        word.folded in ("more", "less") for word in denial.following
    ):
        return True
    if "prefer" in clause.roots and not folded.isdisjoint(("over", "than")):
        return True
    explicit = _denials(claim)
    if any(_first_words(other.following) == _first_words(denial.following) != () for other in explicit):
        return True
    sentence = claim.sentences()[clause.sentence]
    position = sentence.index(clause.words[0])
    listed = position > 0 and clause.words[0].content and claim.text[sentence[position - 1].end] == ","
    if (
        listed
        and "or" in (word.folded for word in sentence[position:])
        and any(map(_is_negative, sentence[:position]))
    ):
        return True
    # A trailing "that she did not ask for" negates the clause before it.
    return (
        any(
            other.clause is clause and other.negator.folded == "not" and len(other.scope) < 2
            for other in explicit
        )
        and "that" in folded
    )


def _chinese_negations(claim: ParsedText, evidence: EvidenceSet) -> Iterator[str]:
    """Check negation in Chinese, where one character before a word negates it."""
    if claim.text.isascii():
        return
    negators, cited_text = vocabulary.UNSPACED_NEGATORS, " ".join(source.text for source in evidence.cited)
    for denying, affirming in ((claim.text, cited_text), (cited_text, claim.text)):
        for match in re.finditer(rf"[{negators}](\w\w)", denying):
            affirmed = rf"(?<![{negators}]){match[1]}"
            flipped = re.search(affirmed, affirming) and not re.search(affirmed, denying)
            if flipped and not re.search(rf"[{negators}].?{match[1]}", affirming):
                yield f"Only one of the claim and its evidence says “{match[0]}”."
