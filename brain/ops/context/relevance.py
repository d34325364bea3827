"""Relevance tests: whether a claim is on topic, a turn is a mere greeting, or a turn needs an earlier one."""

import re
from collections.abc import Iterable, Sequence, Set
from itertools import islice

from brain.formats.session import DIALOGUE_ROLES
from brain.hits import Hit
from brain.ops.context.evidence import Evidence, VisibleTurn
from brain.search.terms import is_question
from brain.text.english import content_roots, word_set
from brain.text.words import words
from brain.wiki import claims
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree

_MAX_TOPIC_CLAIMS = 3

_TURNS_BACK = 4
_MAX_GREETING_CHARACTERS = 200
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
_DEMONSTRATIVE = re.compile(r"\b(?:that|those|the same)\s+(\w+)", re.IGNORECASE)
_PRONOUNS = word_set("it them they he she him there")
_SHORT_REPLY = 80
_WORD = re.compile(r"\w+(?:['’]s\b)?")


class Topic:
    """What a question is about, apart from the people that it names."""

    def __init__(
        self, terms: frozenset[str], names: frozenset[str], hits: Sequence[Hit], mixed: Sequence[Hit]
    ) -> None:
        """`names` is the subset of the question's `terms` that name people.

        `hits` come from a search without the names, and `mixed` from a search for the whole question.
        """
        self.terms = terms
        self.without_names = terms - names
        self._names = names
        self._hits = hits
        self._claims = {hit.claim for hit in (hits if names and self.without_names else mixed)}

    def covers(self, stored: StoredClaim) -> bool:
        """False for a claim that search did not find and that shares at most a name with the question."""
        if stored.id in self._claims or not self.without_names:
            return True
        return bool(content_roots(" ".join((stored.claim.text, *stored.claim.facts))) & self.without_names)

    def is_answered_by(self, texts: Iterable[str]) -> bool:
        """Whether any of the texts contains every term."""
        return bool(self.terms) and any(self.terms <= content_roots(text) for text in texts)

    def focus(self, tree: Tree, hits: Sequence[Hit]) -> list[Hit]:
        """If the named people have claims on the topic, put those in place of their off-topic claims."""
        on_topic = [
            hit for hit in self._hits if hit.claim and self._names & content_roots(f"{hit.text} {hit.path}")
        ]
        if not on_topic:
            return list(hits)

        def is_relevant(hit: Hit) -> bool:
            stored = claims.get(tree, hit.claim) if hit.claim else None
            return stored is None or self.covers(stored)

        best = {hit.claim: hit for hit in sorted(on_topic, key=lambda hit: -hit.score)}
        return [*filter(is_relevant, hits), *islice(best.values(), _MAX_TOPIC_CLAIMS)]


def without_names(question: str, names: Set[str]) -> str:
    """Remove the words whose roots are in `names`."""
    return _WORD.sub(lambda word: "" if content_roots(word[0]) & names else word[0], question)


def speaker_terms(speakers: Iterable[str | None]) -> frozenset[str]:
    return content_roots(
        " ".join(name for name in speakers if name and name not in (*DIALOGUE_ROLES, "tool"))
    )


def is_greeting(visible: VisibleTurn, terms: Set[str]) -> bool:
    """Whether a turn has only courtesies and speakers' names, and none of `terms`."""
    if (
        len(visible.text) > _MAX_GREETING_CHARACTERS
        or visible.claims
        or visible.turn.role not in DIALOGUE_ROLES
    ):
        return False
    turn_words = set(words(visible.text))
    if turn_words.isdisjoint(_GREETINGS) or content_roots(visible.text) & terms:
        return False
    # After a question, "No, thanks" is an answer.
    before = visible.session.before(visible.turn.number)
    if turn_words & _ANSWERS and before and is_question(before.text):
        return False
    names = speaker_terms(turn.speaker for turn in visible.session.turns[:_TURNS_BACK])
    rest = content_roots(visible.text) - _COURTESIES
    return all(any(name.startswith(word) for name in names) for word in rest)


def antecedent(visible: VisibleTurn, terms: Set[str], evidence: Evidence) -> VisibleTurn | None:
    """The earlier turn that is needed to understand this one, if any.

    For "that book" in a question about a book, this is the last turn that mentions one. For a short turn that
    answers a question or uses a pronoun, it is the previous turn.
    """
    if visible.turn.role not in DIALOGUE_ROLES:
        return None
    numbers = (turn.number for turn in islice(visible.session.earlier(visible.turn.number), _TURNS_BACK))
    earlier = [
        previous
        for number in numbers
        if (previous := evidence.at(visible.path, number)) and previous.turn.role in DIALOGUE_ROLES
    ]
    if not earlier:
        return None
    if referents := content_roots(" ".join(_DEMONSTRATIVE.findall(visible.text))) & terms:
        return next(
            (candidate for candidate in earlier if content_roots(candidate.text) & referents), earlier[0]
        )
    before = earlier[0]
    refers_back = is_question(before.text[-200:]) or not _PRONOUNS.isdisjoint(words(visible.text))
    # A longer turn usually names its subject.
    is_short = len(visible.text) <= _SHORT_REPLY
    return before if is_short and refers_back and not is_greeting(before, terms) else None
