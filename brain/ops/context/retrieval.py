"""Runs the searches for a context, drops weak hits, and finds names that the memory never mentions."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache, partial
from typing import Any, Protocol

from brain.formats import layout
from brain.formats.session import DIALOGUE_ROLES
from brain.hits import Hit
from brain.ops.context import relevance
from brain.ops.context.evidence import Evidence, TurnKey
from brain.ops.context.relevance import Topic
from brain.ops.context.tokens import BYTES_PER_TOKEN
from brain.search import SIGNALS
from brain.search.weights import Weights
from brain.store.guess_filter import search_without_guesses
from brain.text.english import FUNCTION_WORDS, MONTHS, WEEKDAYS, content_roots
from brain.text.words import fold, stems
from brain.wiki import pages

TOP_HITS = 20
"""How many of the best hits are used to find speakers, compute totals and resolve dates."""
_BYTES_PER_HIT, _MIN_HITS, _MAX_HITS = 80, 20, 2000
_WEAK_CLAIM, _WEAK_TURN, _NEAR, _NEAR_IF_ANSWERED = 0.25, 0.35, 0.05, 0.2
"""Thresholds, as shares of the best hit's score."""
_ORDERING_SIGNALS = ("priors", "session")
"""These signals help to order matching turns, but also raise turns that do not match."""
_LEADING = 3
_MAX_HITS_BY_MEANING_ALONE = 10
"""How many hits are shown if no word of the question was found."""
_CLAIM_AREAS = ("knowledge", "notes")
_ALL_BUT_SPEAKER = [signal for signal in SIGNALS if signal != "speaker"]


class Search(Protocol):
    def __call__(
        self,
        query: str,
        *,
        limit: int,
        mode: str,
        area: str | None = None,
        now: date | None = None,
        without: Sequence[str] = (),
    ) -> list[Hit]: ...


@dataclass(frozen=True, slots=True)
class Retrieved:
    turns: list[Hit]
    """Turns ranked on their own, so that claims cannot crowd out the evidence."""
    mixed: list[Hit]
    """Turns, claims and paragraphs, ranked together."""
    focused: list[Hit]
    """`mixed`, with on-topic claims replacing those that share only a name with the question."""
    doubtful: set[TurnKey]
    """Turns that may be relevant although they match weakly or not at all."""
    topic: Topic
    unknown_names: list[str]
    by_meaning_only: bool
    """Whether every hit was found by meaning and none by a word."""


def retrieve(
    evidence: Evidence, search: Search, question: str, budget: int, now: datetime, mode: str
) -> Retrieved:
    def ranked(text: str, *, limit: int, **options: Any) -> list[Hit]:
        options = {"mode": mode, "now": now, **options}
        return search_without_guesses(partial(search, text, **options), limit)

    limit = min(max(budget * BYTES_PER_TOKEN // _BYTES_PER_HIT, _MIN_HITS), _MAX_HITS)
    terms, together = content_roots(question), ranked(question, limit=TOP_HITS)
    page_claims = (hit for hit in together[:_LEADING] if layout.is_page(hit.path) and hit.status == "current")
    answered = bool(terms) and any(terms <= content_roots(hit.text) for hit in page_claims)
    turns, doubtful = _relevant_turns(evidence, ranked, question, limit, answered=answered)
    turn_keys = _turn_keys(turns)
    mixed = [
        hit
        for hit in _strong_hits(together, _WEAK_CLAIM)
        if hit.claim or hit.turn is None or (hit.path, hit.turn) in turn_keys
    ]

    has_words = any(terms & content_roots(hit.text) for hit in mixed)
    by_meaning_only = bool(mixed) and not (has_words or search(question, limit=1, mode="lexical", now=now))
    if by_meaning_only:
        turns, mixed = turns[:_MAX_HITS_BY_MEANING_ALONE], mixed[:_MAX_HITS_BY_MEANING_ALONE]
    names = (
        relevance.speaker_terms([*(hit.speaker for hit in turns[:TOP_HITS]), evidence.tree.policy.owner])
        & terms
    )
    on_topic = []
    # A person's name is in most of their claims, so also search for the topic without the name.
    if names and names != terms and (rest := relevance.without_names(question, names)):
        on_topic = [hit for area in _CLAIM_AREAS for hit in ranked(rest, limit=TOP_HITS, area=area)]
    topic = Topic(terms, names, on_topic, mixed)

    by_word = partial(search, limit=_HITS_READ, mode="lexical", without=_ALL_BUT_SPEAKER)
    unknown = _find_unknown_names(question, evidence, by_word)
    return Retrieved(
        turns, mixed, topic.focus(evidence.tree, mixed), doubtful, topic, unknown, by_meaning_only
    )


def _relevant_turns(
    evidence: Evidence, ranked: Callable[..., list[Hit]], question: str, limit: int, *, answered: bool
) -> tuple[list[Hit], set[TurnKey]]:
    """Return the relevant turns, and the keys of those among them that are doubtful.

    A turn is relevant if it matches strongly, or is dialogue and has a word of the question. Answers often
    use other words, so a user's turn is kept as doubtful if it is next to such a word or fairly close in
    meaning. It must be closer if the question is already `answered` by a page's claim that has all its words.
    """
    ranked, terms = partial(ranked, question, limit=limit * 2, area="sessions"), content_roots(question)
    hits, by_match = ranked(limit=limit), ranked(without=_ORDERING_SIGNALS)
    strong = _turn_keys(_strong_hits(by_match, _WEAK_TURN))
    near = _turn_keys(_strong_hits(by_match, _NEAR_IF_ANSWERED if answered else _NEAR))
    by_words = cache(lambda: _turn_keys(ranked(mode="lexical")))
    turns, doubtful = [], set()
    for hit in hits:
        key = hit.path, hit.turn or 0
        if key in strong:
            turns.append(hit)
        # In a work session, a turn that does not match is found only next to an exchange that does.
        elif (visible := evidence.at(*key)) and (visible.session.project or key in near or key in by_words()):
            # The passage is much quicker to analyse than the whole turn, but may contain retracted words.
            text = visible.text if hit.status else hit.text
            if visible.turn.role in DIALOGUE_ROLES and terms & content_roots(text):
                turns.append(hit)
            elif visible.turn.role == "user":
                turns.append(hit)
                doubtful.add(key)
    return turns, doubtful


def _turn_keys(hits: Sequence[Hit]) -> set[TurnKey]:
    return {(hit.path, hit.turn or 0) for hit in hits}


def _strong_hits(hits: Sequence[Hit], threshold: float) -> list[Hit]:
    """Drop the weak hits. A closed hit's score was lowered for ranking only, so its threshold is too."""
    closed = Weights().closed
    return [
        hit
        for hit in hits
        if hit.score >= threshold * hits[0].score * (1 if hit.status in (None, "current") else closed)
    ]


# Finding the names in a question that the memory never mentions.


_WORD = re.compile(r"(?P<word>[^\W\d_]+)(?P<owns>['’]s\b)?(?![\w])")
_NOT_NAMES = FUNCTION_WORDS | {*MONTHS, *WEEKDAYS, "let", "today", "yesterday", "tomorrow"}
_MAX_NAMES = 6
_SHORTEST_STEM = 4
_HITS_READ = 20


def _find_unknown_names(question: str, evidence: Evidence, find: Callable[[str], Sequence[Hit]]) -> list[str]:
    """`find` returns up to `_HITS_READ` passages for a word. A name is known if any of its words is."""
    names = list(dict.fromkeys(_names(question)))[:_MAX_NAMES]
    owner = set(stems(evidence.tree.policy.owner))

    def is_known(word: str) -> bool:
        if owner.issuperset(stems(word)) or pages.by_name(evidence.tree, word):
            return True
        hits = find(word)
        if len(hits) == _HITS_READ and _mentions(hits[-1].text, word):
            return True
        return any(_mentions(_visible_text(hit, evidence), word) for hit in hits)

    return [name for name in names if not any(map(is_known, name.split()))]


def _names(question: str) -> Iterator[str]:
    """Runs of capitalised words. A sentence's first word, or a lower-case one, counts only if possessive."""
    run: list[str] = []
    end = 0
    for match in _WORD.finditer(question):
        word, between = match["word"], question[end : match.start()]
        opens = not end or any(mark in between for mark in ".?!:\n")
        alone = word == question.strip(" ?")
        cased = word[0].isupper() and not question.isupper() and (alone or not opens)
        is_name = (cased or match["owns"]) and len(word) > 1 and fold(word) not in _NOT_NAMES
        if run and not (is_name and cased and between == " "):
            yield " ".join(run)
            run = []
        if is_name and not question[match.start() - 1 : match.start()].isalnum():
            run.append(word)
        end = match.end("word")
    if run:
        yield " ".join(run)


def _visible_text(hit: Hit, evidence: Evidence) -> str:
    """A hit's speaker and text, without retracted parts."""
    if hit.claim or hit.turn is None:
        return "" if hit.status == "retracted" else hit.text
    visible = evidence.at(hit.path, hit.turn)
    return f"{visible.turn.speaker or ''} {visible.text}" if visible else ""


def _mentions(text: str, name: str) -> bool:
    """Search is fuzzy, and finds "sand" for Sandra. Allow a different ending only in a capitalised word."""
    if set(stems(name)) <= set(stems(text)):
        return True
    others = (fold(match["word"]) for match in _WORD.finditer(text) if match["word"][0].isupper())
    start = fold(name)[: max(len(name) - 2, _SHORTEST_STEM)]
    return any(other.startswith(start) for other in others if other not in _NOT_NAMES)
