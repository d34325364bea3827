"""Reading a query: its terms, and the speakers, pages and dates that it names."""

import re
from datetime import UTC, datetime
from typing import NamedTuple

from brain.search import schema
from brain.search.index_view import IndexView, idf
from brain.search.request import Request, moment
from brain.search.terms import (
    analyse,
    dates_in,
    family_prefix,
    identifiers,
    is_question,
    is_wide,
    plain_words,
)

_MOST_CHARACTERS = 20_000
_MOST_TERMS = 64
_LONGEST_NAME = 5
_PAGES_READ = 8
_MOST_PERIODS = 8
_MOST_IDENTIFIERS = 8
_RELATIVES = 3
_PLENTY = 100
"""A term that so many passages have needs no relatives."""
_LONGEST_ENDING = 4
_KEYWORDS = 2

_NAME_WEIGHT = 0.2
_DATE_WEIGHT = 0.3
_ALIAS_WEIGHT = 0.7
_RELATIVE_WEIGHT = 0.4
_CAPITAL_WEIGHT = 0.5
_LATER_SPEAKER_WEIGHT = 0.6

_ASKS_TIME = re.compile(
    r"\b(?:when|how long|(?:what|which) (?:year|month|week|day|date)|wann|quando?|cuando|когда)\b"
)


class Question(NamedTuple):
    terms: dict[str, float]
    """Each with its weight."""
    minor: dict[str, float]
    names: list[str]
    """The terms that name a speaker. A turn seldom has its own speaker's name, but a claim has."""
    speakers: dict[str, float]
    periods: list[range]
    """Of days, by ordinal."""
    near: list[str]
    """The pages named, and those that they link to."""
    asks_time: bool
    is_phrase: bool
    """More than a keyword or two, so that a turn without any of its words may still answer it."""
    topic: str
    """The words whose meaning is looked for."""
    keywords: list[str]
    """The terms that a literal match has. A phrase has none, nor has a query that names a time."""
    identifiers: list[tuple[str, ...]]
    """The exact terms of each."""
    unknown: list[str]
    """The terms that the memory has in no form."""


def parse_question(view: IndexView, request: Request) -> Question:
    text = request.query[:_MOST_CHARACTERS].encode(errors="replace").decode()
    words = plain_words(text)
    main, minor = analyse(text)
    terms = dict.fromkeys(main, 1.0)
    if len(terms) > _MOST_TERMS:
        known = sorted((term for term in terms if _count(view, term)), key=lambda term: _count(view, term))
        terms = dict.fromkeys(known[:_MOST_TERMS], 1.0)
    phrases = _phrases(words[: _MOST_TERMS * 2])
    pages = _pages(view, phrases)
    aliases = [name for page in pages for name in page["names"]] if request.uses("aliases") else []
    speakers = _speakers(view, [*phrases, *aliases]) if request.uses("speaker") else {}
    name_words = {word for name in speakers for word in _spoken_as(view, name).split()}
    names = [term for term in analyse(" ".join(sorted(name_words)))[0] if term in terms]
    periods, date_words = _periods(text, words, request) if request.uses("dates") else ([], "")
    lesser = dict.fromkeys(analyse(date_words)[0], _DATE_WEIGHT) | dict.fromkeys(names, _NAME_WEIGHT)
    relatives = _relatives(view, [term for term in terms if term not in lesser])
    terms |= {term: weight for term, weight in lesser.items() if term in terms}
    is_phrase = len(text.split()) > _KEYWORDS or is_question(text)
    return Question(
        terms=relatives | dict.fromkeys(analyse(" ".join(aliases))[0], _ALIAS_WEIGHT) | terms,
        minor=_minor(text, main, minor),
        names=names,
        speakers=speakers,
        periods=periods,
        near=[key for page in pages for key in page["near"]] if request.uses("links") else [],
        asks_time=request.uses("dates") and bool(_ASKS_TIME.search(" ".join(words))),
        is_phrase=is_phrase,
        topic=" ".join(word for word in text.split() if name_words.isdisjoint(plain_words(word)[:1])) or text,
        keywords=[] if is_phrase or periods else [term for term in terms if term not in lesser],
        identifiers=identifiers(text)[:_MOST_IDENTIFIERS],
        unknown=[
            term for term in terms if not (term in lesser or _count(view, term) or _relatives(view, [term]))
        ],
    )


def _count(view: IndexView, term: str) -> int:
    return view.turns.count(term) + view.claims.count(term)


def _minor(text: str, main: list[str], minor: list[str]) -> dict[str, float]:
    """Function words count where there is nothing else, or where a capital makes one a name."""
    if not main:
        return dict.fromkeys(minor[:_MOST_TERMS], 1.0)
    capitals = {word.lower() for word in re.findall(r"(?<=\w )[A-Z][A-Za-z]+", text)}
    alone = {term for term in main if len(term) == 1}
    found = {term: _CAPITAL_WEIGHT for term in minor if term in capitals}
    # One character can be a whole word, and in a question without spaces it is hidden in two pairs.
    return found | {
        term: 1.0 if term in alone else _NAME_WEIGHT for term in minor[:_MOST_TERMS] if is_wide(term)
    }


def _phrases(words: list[str]) -> list[str]:
    return [
        " ".join(words[start:end])
        for start in range(len(words))
        for end in range(start + 1, min(start + _LONGEST_NAME, len(words)) + 1)
    ]


def _pages(view: IndexView, phrases: list[str]) -> list[dict[str, list[str]]]:
    if not (phrases and view.claims.size):
        return []
    found = view.claims.search(view.claims.among("name", phrases), _PAGES_READ)
    return [view.claims.stored(address) for address in found.addresses]


def _spoken_as(view: IndexView, name: str) -> str:
    return view.state.owner if name == schema.OWNER else name


def _speakers(view: IndexView, phrases: list[str]) -> dict[str, float]:
    """Those named in whole or by their first name. The first named is the likelier subject."""
    places = {phrase: place for place, phrase in reversed(list(enumerate(phrases)))}
    named = {}
    for name in view.state.speakers:
        spoken = _spoken_as(view, name)
        first = spoken.partition(" ")[0]
        place = places.get(spoken, places.get(first))
        if place is not None and analyse(first)[0]:
            named[name] = place
    return {
        name: 1.0 if place == min(named.values()) else _LATER_SPEAKER_WEIGHT for name, place in named.items()
    }


def _periods(text: str, words: list[str], request: Request) -> tuple[list[range], str]:
    now = datetime.now(UTC) if request.now is None else moment(request.now)
    mentions = [each for each in dates_in(text, words, now.date()) if each.period][:_MOST_PERIODS]
    periods = [each.period for each in mentions if each.period]
    return (
        [range(period.start.toordinal(), period.end.toordinal()) for period in periods],
        " ".join(text[each.start : each.end] for each in mentions),
    )


def _relatives(view: IndexView, terms: list[str]) -> dict[str, float]:
    """Terms that differ only in their ending, which stands in for a stemmer in other languages."""
    found, size = {}, view.turns.size + view.claims.size
    for term in terms:
        if _count(view, term) < _PLENTY and (prefix := family_prefix(term)):
            family = {
                *view.turns.starting(prefix, _RELATIVES + 1),
                *view.claims.starting(prefix, _RELATIVES + 1),
            }
            near = (other for other in family - {term} if len(other) <= len(term) + _LONGEST_ENDING)
            for other in sorted(near, key=lambda other: (-_count(view, other), other))[:_RELATIVES]:
                # A rare relative must not outweigh the common word that was asked for.
                ratio = idf(_count(view, term), size) / idf(_count(view, other), size)
                found[other] = _RELATIVE_WEIGHT * min(ratio, 1)
    return found
