"""The index as it was at one moment. Later writes do not change it, and threads can share it."""

import copy
import json
import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tantivy import DocAddress, FieldType, Occur, Query

from brain.search import schema
from brain.search.state import State

MAX_INTEGER = (1 << 63) - 1
"""The open end of a range: the largest number that an index holds."""

_COUNTS_HELD = 100_000
_MOST_ORIGINS = 1_000_000


class Matches(NamedTuple):
    """What a query matched, best first, as columns."""

    scores: Sequence[float]
    addresses: list[DocAddress]


class Part:
    """One of the three indexes."""

    def __init__(self, folder: Path) -> None:
        index = schema.open_index(folder)
        self._schema, self._searcher = index.schema, index.searcher()
        self._counts: dict[str, int] = {}
        self.size = self._searcher.num_docs
        self.scope: list[Query] = []
        """What every passage that it gives must match."""
        self._given: Mapping[str, bool] | None = None

    def narrowed(self, given: Mapping[str, bool]) -> "Part":
        labels = self.starting("", _MOST_ORIGINS, "origin")
        part, admitted = copy.copy(self), [label for label in labels if given[label]]
        part._given = given
        if len(admitted) < len(labels):
            part.scope = [any_of([self.term("origin", label) for label in admitted])]
        return part

    def term(self, field: str, value: str) -> Query:
        return Query.term_query(
            self._schema, field, value, "freq" if field in schema.WORD_FIELDS else "basic"
        )

    def among(self, field: str, values: Collection[object]) -> Query:
        return Query.term_set_query(self._schema, field, list(values))

    def numbered(self, field: str, numbers: Collection[int]) -> Query:
        """As `among`. Looking a few numbers up one by one is quicker than building a set."""
        return any_of([Query.term_query(self._schema, field, number, "basic") for number in numbers])

    def between(self, field: str, low: int, high: int) -> Query:
        """From `low` up to, but not including, `high`."""
        return Query.range_query(self._schema, field, FieldType.Integer, low, high, include_upper=False)

    def count(self, term: str) -> int:
        """How many passages have a term."""
        found = self._counts.get(term)
        if found is None:
            if len(self._counts) > _COUNTS_HELD:
                self._counts.clear()
            # Deleted passages are counted until their segment is merged.
            found = self._counts[term] = min(self._searcher.doc_freq("words", term), self.size)
        return found

    def count_in(self, field: str, term: str) -> int:
        return min(self._searcher.doc_freq(field, term), self.size)

    def starting(self, prefix: str, limit: int, field: str = "words") -> list[str]:
        return [term for term, _ in self._searcher.terms_with_prefix(field, prefix, limit=limit)]

    def search(self, query: Query, limit: int) -> Matches:
        query = with_filters(query, self.scope)
        hits = self._searcher.search(query, min(limit, self.size), count=False).hits if self.size else []
        return Matches([score for score, _ in hits], [address for _, address in hits])

    def column(self, field: str, addresses: list[DocAddress]) -> list[Any]:
        return self._searcher.fast_field_values(field, addresses) if addresses else []

    def stored(self, address: DocAddress) -> Any:
        found = json.loads(self._searcher.doc(address)["stored"][0])
        # A claim may be given where the session that it cites is not.
        if (
            self._given is not None
            and isinstance(found.get("hit"), dict)
            and not self._given[found["said_in"]]
        ):
            found["hit"] |= {"session": None, "turn": None, "project": None}
        return found


class IndexView:
    def __init__(self, folder: Path, state: State) -> None:
        self.state = state
        self.turns, self.claims, self.sessions = (Part(folder / part) for part in schema.PARTS)

    def seen_with(self, given: Mapping[str, bool] | None) -> "IndexView":
        """Only the passages whose origins are given."""
        if given is None:
            return self
        view = copy.copy(self)
        view.turns, view.claims, view.sessions = (self.part(name).narrowed(given) for name in schema.PARTS)
        return view

    def part(self, name: str) -> Part:
        return {schema.TURNS: self.turns, schema.CLAIMS: self.claims, schema.SESSIONS: self.sessions}[name]

    def passages(self) -> int:
        pages = self.claims.search(self.claims.term("area", "names"), self.claims.size)
        return self.turns.size + self.claims.size - len(pages.addresses)


def idf(count: int, size: int) -> float:
    """BM25's inverse document frequency, as tantivy has it."""
    return math.log(1 + (size - count + 0.5) / (count + 0.5))


def any_of(queries: Sequence[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def with_filters(query: Query, filters: Sequence[Query], *, optional: bool = False) -> Query:
    """What passes the filters, scored by the query alone. With `optional` it need not match the query."""
    if not filters:
        return query
    clauses = [(Occur.Must, Query.const_score_query(each, 0)) for each in filters]
    return Query.boolean_query([*clauses, (Occur.Should if optional else Occur.Must, query)])
