"""Finding the passages that are worth scoring, and how well each matches by words and by meaning."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date
from typing import Protocol

from tantivy import DocAddress, Query

from brain.search import schema
from brain.search.index_view import MAX_INTEGER, IndexView, Matches, Part, any_of, idf, with_filters
from brain.search.question import Question
from brain.search.request import Request, moment
from brain.search.terms import name_term, project_terms


class VectorQuery(Protocol):
    """The question's vector, beside those of the passages."""

    def cosines(self, part: str, count: int, among: Collection[int] | None) -> Mapping[int, float]:
        """Those of the nearest contents, perhaps only `among` some."""

    def lacking(self, part: str, contents: Collection[int]) -> Collection[int]:
        """Those that have no vector."""


_DAY_SECONDS = 86_400
_EPOCH_DAY = date(1970, 1, 1).toordinal()
_MOST_LISTED = 10_000
_MOST_QUOTED = 500
_DIALOGUE = ("user", "agent", "assistant")
_NAME_IN_CLAIM = 0.5


class Candidate:
    """A passage, and what is known so far of how it matches."""

    __slots__ = (
        "address",
        "cited",
        "day",
        "exact",
        "flags",
        "key",
        "length",
        "match",
        "meaning",
        "part",
        "score",
        "speaker",
        "telling",
        "words",
    )

    def __init__(self, part: Part, address: DocAddress, key: int, traits: int, words: float) -> None:
        self.part, self.address, self.key, self.words = part, address, key, words
        self.flags, self.length, self.telling, self.speaker, self.day = schema.unpack(traits)
        self.meaning = self.exact = self.cited = self.match = self.score = 0.0


class Pool:
    """The candidates from one part. Only passages that pass the filters get in."""

    def __init__(self, part: Part, query: Query, filters: Sequence[Query]) -> None:
        self.part, self._query, self._filters = part, query, filters
        self.passages: dict[tuple[int, int], Candidate] = {}
        self.members: dict[int, Candidate] = {}
        """By key: the one passage that stands for each turn or claim."""
        self.has_more = False
        self.unembedded: set[Candidate] = set()

    def add(self, depth: int, *conditions: Query, optional: bool = False) -> list[Candidate]:
        """The best matches that meet some conditions. With `optional`, they need have none of the words."""
        found = self.part.search(
            with_filters(self._query, [*self._filters, *conditions], optional=optional), depth
        )
        if not conditions:
            self.has_more = len(found.addresses) == depth
        return self._admit(found)

    def add_literal(self, depth: int, terms: Collection[str], field: str = "words") -> list[Candidate]:
        """The best of those that have every one of these terms."""
        return self.add(depth, *(self.part.term(field, term) for term in terms)) if terms else []

    def _fetch(self, depth: int, condition: Query) -> list[Candidate]:
        """Whoever is no member yet has too few of the words for that score to be worth its cost."""
        found = self.part.search(with_filters(condition, self._filters), depth)
        return self._admit(Matches([0] * len(found.addresses), found.addresses))

    def _admit(self, found: Matches) -> list[Candidate]:
        keys, traits = (self.part.column(name, found.addresses) for name in ("key", "traits"))
        admitted = []
        for score, address, key, packed in zip(found.scores, found.addresses, keys, traits, strict=True):
            if key is not None:
                place = address.segment_ord, address.doc
                if (candidate := self.passages.get(place)) is None:
                    candidate = self.passages[place] = Candidate(self.part, address, key, packed, score)
                    self.members.setdefault(key, candidate)
                admitted.append(candidate)
        return admitted

    def add_keys(self, keys: Collection[int]) -> None:
        """The first passage of each of these turns that has none here yet."""
        if missing := {key for key in keys if key not in self.members}:
            self._fetch(len(missing), self.part.numbered("first", missing))

    def add_bounds(self, exchanges: Collection[int]) -> None:
        """The prompts and conclusions of these exchanges."""
        if exchanges:
            self._fetch(len(exchanges) * 2, self.part.numbered("bounds", exchanges))

    def add_quoted(self, quotes: Mapping[int, str]) -> list[Candidate]:
        """For each turn, by its key, the passage that has a quote; failing that, any."""
        chosen: dict[int, Candidate] = {}
        for each in self._fetch(_MOST_QUOTED, self.part.numbered("key", quotes)) if quotes else ():
            if each.key not in chosen or quotes[each.key] in self.part.stored(each.address)["hit"]["text"]:
                chosen[each.key] = each
        return list(chosen.values())

    def add_nearest(self, name: str, nearest: VectorQuery, depth: int, least: float) -> None:
        """A passage without the words needs the `least` cosine.

        Filters that leave few passages are applied before the comparison; others after it.
        """
        by_words = list(self.passages.values())
        contents = self.part.column("content", [passage.address for passage in by_words])
        lacking = nearest.lacking(name, set(filter(None, contents)))
        self.unembedded = {
            found for found, content in zip(by_words, contents, strict=True) if content in lacking
        }
        among, filters = None, [*self._filters, *self.part.scope]
        if filters:
            passing = self.part.search(
                with_filters(Query.empty_query(), filters, optional=True), _MOST_LISTED
            )
            if len(passing.addresses) < _MOST_LISTED:
                among = set(filter(None, self.part.column("content", passing.addresses)))
        cosines = nearest.cosines(name, depth * (4 if filters and among is None else 1), among)
        self.has_more |= len(cosines) >= depth and min(cosines.values()) >= least
        held = set(contents)
        cosines = {
            content: cosine for content, cosine in cosines.items() if cosine >= least or content in held
        }
        if cosines:
            added = self._fetch(len(cosines) * 4, self.part.numbered("content", cosines))
            contents = self.part.column("content", [each.address for each in added])
            for candidate, content in zip(added, contents, strict=True):
                candidate.meaning = cosines[content]


def boosted_terms(part: Part, terms: Mapping[str, float], field: str = "words") -> list[Query]:
    return [Query.boost_query(part.term(field, term), weight) for term, weight in terms.items()]


def _words(part: Part, main: Mapping[str, float], minor: Mapping[str, float]) -> Query:
    return any_of([*boosted_terms(part, main), *boosted_terms(part, minor, "minor")])


def turn_pool(view: IndexView, request: Request, question: Question, depth: int) -> Pool:
    part = view.turns
    query = _words(part, question.terms, question.minor)
    pool = Pool(part, query, _filters(view, part, request))
    found = pool.add(depth)
    # Tools write far more than people do, and would take every place.
    if pool.has_more and any(passage.flags & schema.MACHINE for passage in found):
        pool.add(depth * 2, part.among("speaker", _DIALOGUE))
    # So would the many passages of a chat's replies.
    if pool.has_more and any(not passage.flags & (schema.USER | schema.WORK) for passage in found):
        pool.add(depth, part.term("speaker", "user"))
    if question.speakers:
        spoken = part.among("speaker", question.speakers)
        if pool.has_more:
            pool.add(depth // 2, spoken)
        if len(pool.members) < request.limit and len(question.names) == len(question.terms):
            pool.add(request.limit, spoken, optional=True)
    _add_dated(pool, question, depth)
    return pool


def claim_pool(view: IndexView, request: Request, question: Question, depth: int) -> Pool:
    """A term weighs what it does among turns, so that the two kinds of score can be compared."""
    part, turns = view.claims, view.turns
    terms = {}
    for term, weight in (question.terms | dict.fromkeys(question.names, _NAME_IN_CLAIM)).items():
        in_turns, in_claims = turns.count(term), part.count(term)
        wanted = idf(in_turns, turns.size) if in_turns else idf(in_claims, turns.size + part.size)
        terms[term] = weight * wanted / idf(in_claims, part.size)
    filters = [] if request.area == "sessions" else _filters(view, part, request)
    if request.area not in (None, "sessions"):
        filters.append(part.term("area", request.area))
    pool = Pool(part, _words(part, terms, question.minor), filters)
    pool.add(depth)
    if request.area != "sessions":
        _add_dated(pool, question, depth)
    return pool


def _add_dated(pool: Pool, question: Question, depth: int) -> None:
    """What was said at a time that the question names may answer it without sharing a word."""
    spans = [
        pool.part.between("time", _seconds(days.start), _seconds(days.stop)) for days in question.periods
    ]
    if spans:
        pool.add(depth // 2, any_of(spans), optional=True)


def _seconds(day: int) -> int:
    return (day - _EPOCH_DAY) * _DAY_SECONDS


def _filters(view: IndexView, part: Part, request: Request) -> list[Query]:
    filters = []
    if request.since is not None or request.until is not None:
        low = -MAX_INTEGER if request.since is None else int(moment(request.since).timestamp())
        high = MAX_INTEGER if request.until is None else int(moment(request.until).timestamp())
        filters.append(part.between("time", low, high) if low < high else Query.empty_query())
    if request.project is not None:
        filters.append(part.term("project", project_terms(request.project)[0]))
    if request.speaker is not None:
        filters.append(speaker_filter(view, part, request.speaker))
    return filters


def speaker_filter(view: IndexView, part: Part, speaker: str) -> Query:
    name, owner = name_term(speaker), view.state.owner
    names = [name, schema.OWNER] if name in (owner, *owner.split(), "owner") else [name]
    return part.among("speaker", names if name else [])
