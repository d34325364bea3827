"""What is worth a reader's room: claims on the question's subject, and turns that explain another."""

import re
from collections.abc import Iterable, Sequence, Set
from itertools import islice

from brain.hits import Hit
from brain.ops.context.evidence import Evidence, VisibleTurn
from brain.search.terms import is_question
from brain.text.english import content_roots, word_set
from brain.text.words import words
from brain.wiki import claims
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree

_CLAIMS_BROUGHT = 3

DIALOGUE_ROLES = ("user", "assistant", "agent")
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


class Topic:
    def __init__(
        self, terms: frozenset[str], names: frozenset[str], hits: Sequence[Hit], mixed: Sequence[Hit]
    ) -> None:
        """`names` are those of the question's `terms` that name people.

        `hits` were found without them, and `mixed` by the whole question.
        """
        self.terms = terms
        self.without_names = terms - names
        self._names = names
        self._hits = hits
        self._claims = {hit.claim for hit in (hits if names and self.without_names else mixed)}

    def covers(self, held: StoredClaim) -> bool:
        """False for a claim that was not found, and shares no word with the question, or only a name."""
        if held.id in self._claims or not self.without_names:
            return True
        return bool(content_roots(" ".join((held.claim.text, *held.claim.facts))) & self.without_names)

    def is_answered_by(self, texts: Iterable[str]) -> bool:
        """Whether one of them has every term."""
        return bool(self.terms) and any(self.terms <= content_roots(text) for text in texts)

    def weigh(self, tree: Tree, hits: Sequence[Hit]) -> list[Hit]:
        """If the people named have claims on the topic, those take the place of their others."""
        theirs = [
            hit for hit in self._hits if hit.claim and self._names & content_roots(f"{hit.text} {hit.path}")
        ]
        if not theirs:
            return list(hits)

        def stays(hit: Hit) -> bool:
            held = claims.get(tree, hit.claim) if hit.claim else None
            return held is None or self.covers(held)

        best = {hit.claim: hit for hit in sorted(theirs, key=lambda hit: -hit.score)}
        return [*filter(stays, hits), *islice(best.values(), _CLAIMS_BROUGHT)]


def without_names(question: str, names: Set[str]) -> str:
    """`names` are terms."""
    return _WORD.sub(lambda word: "" if content_roots(word[0]) & names else word[0], question)


def speaker_terms(speakers: Iterable[str | None]) -> frozenset[str]:
    return content_roots(
        " ".join(name for name in speakers if name and name not in (*DIALOGUE_ROLES, "tool"))
    )


def is_greeting(said: VisibleTurn, terms: Set[str]) -> bool:
    """Whether a turn holds only courtesies and the speakers' names, and none of `terms`."""
    if len(said.text) > _LONGEST_GREETING or said.claims or said.turn.role not in DIALOGUE_ROLES:
        return False
    said_words = set(words(said.text))
    if said_words.isdisjoint(_GREETINGS) or content_roots(said.text) & terms:
        return False
    # "No, thanks" answers something.
    before = said.session.before(said.turn.number)
    if said_words & _ANSWERS and before and is_question(before.text):
        return False
    names = speaker_terms(turn.speaker for turn in said.session.turns[:_TURNS_BACK])
    rest = content_roots(said.text) - _COURTESIES
    return all(any(name.startswith(word) for name in names) for word in rest)


def antecedent(said: VisibleTurn, terms: Set[str], evidence: Evidence) -> VisibleTurn | None:
    """The earlier turn without which this one cannot be understood.

    For "that book", where the question is about a book, it is the last turn that has the word. For a short
    turn that answers a question or says "it", it is the turn before.
    """
    if said.turn.role not in DIALOGUE_ROLES:
        return None
    numbers = range(said.turn.number - 1, max(said.turn.number - 1 - _TURNS_BACK, 0), -1)
    earlier = [
        found
        for number in numbers
        if (found := evidence.at(said.path, number)) and found.turn.role in DIALOGUE_ROLES
    ]
    if not earlier:
        return None
    if pointed := content_roots(" ".join(_POINTS_AT.findall(said.text))) & terms:
        return next((each for each in earlier if content_roots(each.text) & pointed), earlier[0])
    before = earlier[0]
    leans = is_question(before.text[-200:]) or not _POINTS_BACK.isdisjoint(words(said.text))
    # A longer turn mostly says what it is about.
    is_short = len(said.text) <= _SHORT_REPLY
    return before if is_short and leans and not is_greeting(before, terms) else None
