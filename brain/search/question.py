"""Parsing a query into weighted terms and the speakers, pages and dates that it names."""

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
)
from brain.text.words import plain_words

_MAX_CHARACTERS = 20_000
_MAX_TERMS = 64
_MAX_NAME_WORDS = 5
_MAX_PAGES = 8
_MAX_PERIODS = 8
_MAX_IDENTIFIERS = 8
_MAX_VARIANTS = 3
_COMMON_TERM_COUNT = 100
"""A term found in this many passages is not expanded with variants."""
_MAX_SUFFIX = 4
_MAX_KEYWORDS = 2

_NAME_WEIGHT = 0.2
_DATE_WEIGHT = 0.3
_ALIAS_WEIGHT = 0.7
_VARIANT_WEIGHT = 0.4
_CAPITAL_WEIGHT = 0.5
_LATER_SPEAKER_WEIGHT = 0.6

_ASKS_TIME = re.compile(
    r"\b(?:when|how long|(?:what|which) (?:year|month|week|day|date)|wann|quando?|cuando|когда)\b"
)


class Question(NamedTuple):
    terms: dict[str, float]
    """Each term and its weight."""
    minor: dict[str, float]
    names: list[str]
    """The terms that name a speaker. Claims contain the speaker's name, but turns seldom do."""
    speakers: dict[str, float]
    periods: list[range]
    """The named date ranges, as day ordinals."""
    near: list[str]
    """Link keys of the named pages and of the pages that they link to."""
    asks_time: bool
    is_phrase: bool
    """More than a keyword or two, so a turn with none of the words may still answer it."""
    topic: str
    """The text to embed: the query without speakers' names."""
    keywords: list[str]
    """The terms that a literal match must contain. Empty for a phrase or a query with a date."""
    identifiers: list[tuple[str, ...]]
    """The exact terms of each identifier."""
    unknown: list[str]
    """The terms that occur nowhere in the memory, in any variant."""


def parse_question(view: IndexView, request: Request) -> Question:
    text = request.query[:_MAX_CHARACTERS].encode(errors="replace").decode()
    words = plain_words(text)
    main, minor = analyse(text)
    terms = dict.fromkeys(main, 1.0)
    if len(terms) > _MAX_TERMS:
        known = sorted((term for term in terms if _count(view, term)), key=lambda term: _count(view, term))
        terms = dict.fromkeys(known[:_MAX_TERMS], 1.0)
    phrases = _phrases(words[: _MAX_TERMS * 2])
    pages = _named_pages(view, phrases)
    aliases = [name for page in pages for name in page["names"]] if request.uses("aliases") else []
    speakers = _named_speakers(view, [*phrases, *aliases]) if request.uses("speaker") else {}
    name_words = {word for name in speakers for word in _real_name(view, name).split()}
    names = [term for term in analyse(" ".join(sorted(name_words)))[0] if term in terms]
    periods, date_words = _periods(text, words, request) if request.uses("dates") else ([], "")
    downweighted = dict.fromkeys(analyse(date_words)[0], _DATE_WEIGHT) | dict.fromkeys(names, _NAME_WEIGHT)
    variants = _variants(view, [term for term in terms if term not in downweighted])
    terms |= {term: weight for term, weight in downweighted.items() if term in terms}
    is_phrase = len(text.split()) > _MAX_KEYWORDS or is_question(text)
    return Question(
        terms=variants | dict.fromkeys(analyse(" ".join(aliases))[0], _ALIAS_WEIGHT) | terms,
        minor=_minor_terms(text, main, minor),
        names=names,
        speakers=speakers,
        periods=periods,
        near=[key for page in pages for key in page["near"]] if request.uses("links") else [],
        asks_time=request.uses("dates") and bool(_ASKS_TIME.search(" ".join(words))),
        is_phrase=is_phrase,
        topic=" ".join(word for word in text.split() if name_words.isdisjoint(plain_words(word)[:1])) or text,
        keywords=[] if is_phrase or periods else [term for term in terms if term not in downweighted],
        identifiers=identifiers(text)[:_MAX_IDENTIFIERS],
        unknown=[
            term
            for term in terms
            if not (term in downweighted or _count(view, term) or _variants(view, [term]))
        ],
    )


def _count(view: IndexView, term: str) -> int:
    return view.turns.count(term) + view.claims.count(term)


def _minor_terms(text: str, main: list[str], minor: list[str]) -> dict[str, float]:
    """Function words count only if the query has nothing else, or if a capital makes one a name."""
    if not main:
        return dict.fromkeys(minor[:_MAX_TERMS], 1.0)
    capitals = {word.lower() for word in re.findall(r"(?<=\w )[A-Z][A-Za-z]+", text)}
    alone = {term for term in main if len(term) == 1}
    capitalised = {term: _CAPITAL_WEIGHT for term in minor if term in capitals}
    # A single CJK character can be a word, but text without spaces is indexed in pairs.
    return capitalised | {
        term: 1.0 if term in alone else _NAME_WEIGHT for term in minor[:_MAX_TERMS] if is_wide(term)
    }


def _phrases(words: list[str]) -> list[str]:
    return [
        " ".join(words[start:end])
        for start in range(len(words))
        for end in range(start + 1, min(start + _MAX_NAME_WORDS, len(words)) + 1)
    ]


def _named_pages(view: IndexView, phrases: list[str]) -> list[dict[str, list[str]]]:
    if not (phrases and view.claims.size):
        return []
    matches = view.claims.search(view.claims.among("name", phrases), _MAX_PAGES)
    return [view.claims.stored(address) for address in matches.addresses]


def _real_name(view: IndexView, name: str) -> str:
    return view.state.owner if name == schema.OWNER else name


def _named_speakers(view: IndexView, phrases: list[str]) -> dict[str, float]:
    """Weights of the speakers named in full or by first name. The first named is the likely subject."""
    positions = {phrase: position for position, phrase in reversed(list(enumerate(phrases)))}
    named = {}
    for name in view.state.speakers:
        full_name = _real_name(view, name)
        first = full_name.partition(" ")[0]
        position = positions.get(full_name, positions.get(first))
        if position is not None and analyse(first)[0]:
            named[name] = position
    return {
        name: 1.0 if position == min(named.values()) else _LATER_SPEAKER_WEIGHT
        for name, position in named.items()
    }


def _periods(text: str, words: list[str], request: Request) -> tuple[list[range], str]:
    now = datetime.now(UTC) if request.now is None else moment(request.now)
    mentions = [mention for mention in dates_in(text, words, now.date()) if mention.period][:_MAX_PERIODS]
    periods = [mention.period for mention in mentions if mention.period]
    return (
        [range(period.start.toordinal(), period.end.toordinal()) for period in periods],
        " ".join(text[mention.start : mention.end] for mention in mentions),
    )


def _variants(view: IndexView, terms: list[str]) -> dict[str, float]:
    """Indexed terms that differ only in their suffix. This replaces a stemmer for other languages."""
    weights, size = {}, view.turns.size + view.claims.size
    for term in terms:
        if _count(view, term) < _COMMON_TERM_COUNT and (prefix := family_prefix(term)):
            family = {
                *view.turns.terms_with_prefix(prefix, _MAX_VARIANTS + 1),
                *view.claims.terms_with_prefix(prefix, _MAX_VARIANTS + 1),
            }
            near = (other for other in family - {term} if len(other) <= len(term) + _MAX_SUFFIX)
            for other in sorted(near, key=lambda other: (-_count(view, other), other))[:_MAX_VARIANTS]:
                # A rare variant must not outweigh the common word in the query.
                ratio = idf(_count(view, term), size) / idf(_count(view, other), size)
                weights[other] = _VARIANT_WEIGHT * min(ratio, 1)
    return weights
