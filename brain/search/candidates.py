"""Retrieving the candidate passages for a query, with their keyword scores and cosines."""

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
    """A query's vector, ready to compare with the passages' vectors."""

    def cosines(self, part: str, count: int, among: Collection[int] | None) -> Mapping[int, float]:
        """The cosines of the nearest passages, by content hash, optionally only `among` some."""

    def lacking(self, part: str, contents: Collection[int]) -> Collection[int]:
        """The content hashes that have no vector yet."""


_DAY_SECONDS = 86_400
_EPOCH_DAY = date(1970, 1, 1).toordinal()
_MAX_PREFILTERED = 10_000
_MAX_QUOTED = 500
_DIALOGUE = ("user", "agent", "assistant")
_NAME_WEIGHT_IN_CLAIMS = 0.5


class Candidate:
    """A passage and its scores.

    `words` is its BM25 score, `meaning` its cosine, `exact` its share of the query's identifiers, and `cited`
    the relative match of a claim that cites it. `match` combines words, meaning and identifiers. `score` is
    final.
    """

    __slots__ = (
        "address",
        "cited",
        "day",
        "exact",
        "first_person",
        "flags",
        "key",
        "length",
        "match",
        "meaning",
        "part",
        "score",
        "speaker",
        "words",
    )

    def __init__(self, part: Part, address: DocAddress, key: int, traits: int, words: float) -> None:
        self.part, self.address, self.key, self.words = part, address, key, words
        self.flags, self.length, self.first_person, self.speaker, self.day = schema.unpack(traits)
        self.meaning = self.exact = self.cited = self.match = self.score = 0.0


class Pool:
    """The candidates from one index part. Only passages that pass the filters are added."""

    def __init__(self, part: Part, query: Query, filters: Sequence[Query]) -> None:
        self.part, self._query, self._filters = part, query, filters
        self.passages: dict[tuple[int, int], Candidate] = {}
        self.members: dict[int, Candidate] = {}
        """The passage that represents each turn or claim, by key."""
        self.has_more = False
        self.unembedded: set[Candidate] = set()

    def add(self, depth: int, *conditions: Query, optional: bool = False) -> list[Candidate]:
        """Add the best matches that meet `conditions`. With `optional`, they need no word of the query."""
        matches = self.part.search(
            with_filters(self._query, [*self._filters, *conditions], optional=optional), depth
        )
        if not conditions:
            self.has_more = len(matches.addresses) == depth
        return self._add_matches(matches)

    def add_literal(self, depth: int, terms: Collection[str], field: str = "words") -> list[Candidate]:
        """Add the best matches that contain all of `terms`."""
        return self.add(depth, *(self.part.term(field, term) for term in terms)) if terms else []

    def _fetch(self, depth: int, condition: Query) -> list[Candidate]:
        """Add passages without a keyword score: any not in the pool yet would score too little to matter."""
        matches = self.part.search(with_filters(condition, self._filters), depth)
        return self._add_matches(Matches([0] * len(matches.addresses), matches.addresses))

    def _add_matches(self, matches: Matches) -> list[Candidate]:
        keys, traits = (self.part.column(name, matches.addresses) for name in ("key", "traits"))
        added = []
        for score, address, key, packed in zip(matches.scores, matches.addresses, keys, traits, strict=True):
            if key is not None:
                location = address.segment_ord, address.doc
                if (candidate := self.passages.get(location)) is None:
                    candidate = self.passages[location] = Candidate(self.part, address, key, packed, score)
                    self.members.setdefault(key, candidate)
                added.append(candidate)
        return added

    def add_keys(self, keys: Collection[int]) -> None:
        """Add the first passage of each of these turns, unless the turn is already in the pool."""
        if missing := {key for key in keys if key not in self.members}:
            self._fetch(len(missing), self.part.numbered("first", missing))

    def add_prompts_and_conclusions(self, exchanges: Collection[int]) -> None:
        if exchanges:
            self._fetch(len(exchanges) * 2, self.part.numbered("bounds", exchanges))

    def add_quoted(self, quotes: Mapping[int, str]) -> list[Candidate]:
        """For each turn key, add and return the passage that contains its quote, or else any passage."""
        chosen: dict[int, Candidate] = {}
        for passage in self._fetch(_MAX_QUOTED, self.part.numbered("key", quotes)) if quotes else ():
            if (
                passage.key not in chosen
                or quotes[passage.key] in self.part.stored(passage.address)["hit"]["text"]
            ):
                chosen[passage.key] = passage
        return list(chosen.values())

    def add_nearest(self, name: str, nearest: VectorQuery, depth: int, min_cosine: float) -> None:
        """Add the passages nearest in meaning. One with no keyword match needs `min_cosine`.

        Filters that leave few passages are applied before the vector search, and other filters after it.
        """
        by_words = list(self.passages.values())
        contents = self.part.column("content", [passage.address for passage in by_words])
        lacking = nearest.lacking(name, set(filter(None, contents)))
        self.unembedded = {
            passage for passage, content in zip(by_words, contents, strict=True) if content in lacking
        }
        among, filters = None, [*self._filters, *self.part.scope]
        if filters:
            passing = self.part.search(
                with_filters(Query.empty_query(), filters, optional=True), _MAX_PREFILTERED
            )
            if len(passing.addresses) < _MAX_PREFILTERED:
                among = set(filter(None, self.part.column("content", passing.addresses)))
        cosines = nearest.cosines(name, depth * (4 if filters and among is None else 1), among)
        self.has_more |= len(cosines) >= depth and min(cosines.values()) >= min_cosine
        matched = set(contents)
        cosines = {
            content: cosine
            for content, cosine in cosines.items()
            if cosine >= min_cosine or content in matched
        }
        if cosines:
            added = self._fetch(len(cosines) * 4, self.part.numbered("content", cosines))
            contents = self.part.column("content", [passage.address for passage in added])
            for candidate, content in zip(added, contents, strict=True):
                candidate.meaning = cosines[content]


def boosted_terms(part: Part, terms: Mapping[str, float], field: str = "words") -> list[Query]:
    return [Query.boost_query(part.term(field, term), weight) for term, weight in terms.items()]


def _keyword_query(part: Part, main: Mapping[str, float], minor: Mapping[str, float]) -> Query:
    return any_of([*boosted_terms(part, main), *boosted_terms(part, minor, "minor")])


def turn_pool(view: IndexView, request: Request, question: Question, depth: int) -> Pool:
    part = view.turns
    query = _keyword_query(part, question.terms, question.minor)
    pool = Pool(part, query, _filters(view, part, request))
    best = pool.add(depth)
    # Tool output is most of the text and would fill the pool, so fetch dialogue separately.
    if pool.has_more and any(passage.flags & schema.MACHINE for passage in best):
        pool.add(depth * 2, part.among("speaker", _DIALOGUE))
    # Likewise, the many passages of a chat's replies would crowd out the user's turns.
    if pool.has_more and any(not passage.flags & (schema.USER | schema.WORK) for passage in best):
        pool.add(depth, part.term("speaker", "user"))
    if question.speakers:
        by_speaker = part.among("speaker", question.speakers)
        if pool.has_more:
            pool.add(depth // 2, by_speaker)
        if len(pool.members) < request.limit and len(question.names) == len(question.terms):
            pool.add(request.limit, by_speaker, optional=True)
    _add_dated(pool, question, depth)
    return pool


def claim_pool(view: IndexView, request: Request, question: Question, depth: int) -> Pool:
    """Reweight each term to its IDF among turns, so that claim and turn scores are comparable."""
    part, turns = view.claims, view.turns
    terms = {}
    for term, weight in (question.terms | dict.fromkeys(question.names, _NAME_WEIGHT_IN_CLAIMS)).items():
        in_turns, in_claims = turns.count(term), part.count(term)
        target_idf = idf(in_turns, turns.size) if in_turns else idf(in_claims, turns.size + part.size)
        terms[term] = weight * target_idf / idf(in_claims, part.size)
    filters = [] if request.area == "sessions" else _filters(view, part, request)
    if request.area not in (None, "sessions"):
        filters.append(part.term("area", request.area))
    pool = Pool(part, _keyword_query(part, terms, question.minor), filters)
    pool.add(depth)
    if request.area != "sessions":
        _add_dated(pool, question, depth)
    return pool


def _add_dated(pool: Pool, question: Question, depth: int) -> None:
    """Add passages from the dates that the query names. They may answer it without sharing a word."""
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
