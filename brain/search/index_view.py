"""A read-only, thread-safe snapshot of the search index, and helpers for building tantivy queries."""

import copy
import json
import math
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tantivy import DocAddress, FieldType, Index, Occur, Query

from brain.search import schema
from brain.search.state import State

MAX_INTEGER = (1 << 63) - 1
"""The largest integer that an index can hold, used for the open end of a range."""

_MAX_CACHED_COUNTS = 100_000
_MAX_ORIGINS = 1_000_000


class Matches(NamedTuple):
    """A query's results, best first, as parallel lists."""

    scores: Sequence[float]
    addresses: list[DocAddress]


class Part:
    """One of the three indexes: turns, claims or sessions."""

    def __init__(self, index: Index) -> None:
        self._schema, self._searcher = index.schema, index.searcher()
        self._counts: dict[str, int] = {}
        self.size = self._searcher.num_docs
        self.scope: list[Query] = []
        """Filters applied to every search."""
        self._visibility: Mapping[str, bool] | None = None

    def restricted_to(self, visibility: Mapping[str, bool]) -> "Part":
        labels = self.terms_with_prefix("", _MAX_ORIGINS, "origin")
        part, visible = copy.copy(self), [label for label in labels if visibility[label]]
        part._visibility = visibility
        if len(visible) < len(labels):
            part.scope = [any_of([self.term("origin", label) for label in visible])]
        return part

    def term(self, field: str, value: str) -> Query:
        return Query.term_query(
            self._schema, field, value, "freq" if field in schema.WORD_FIELDS else "basic"
        )

    def among(self, field: str, values: Collection[object]) -> Query:
        return Query.term_set_query(self._schema, field, list(values))

    def numbered(self, field: str, numbers: Collection[int]) -> Query:
        """Like `among`, but faster for a few integers, because it builds no term set."""
        return any_of([Query.term_query(self._schema, field, number, "basic") for number in numbers])

    def between(self, field: str, low: int, high: int) -> Query:
        """From `low` up to, but not including, `high`."""
        return Query.range_query(self._schema, field, FieldType.Integer, low, high, include_upper=False)

    def count(self, term: str) -> int:
        """The number of passages that contain a term."""
        count = self._counts.get(term)
        if count is None:
            if len(self._counts) > _MAX_CACHED_COUNTS:
                self._counts.clear()
            # Deleted passages are counted until their segment is merged.
            count = self._counts[term] = min(self._searcher.doc_freq("words", term), self.size)
        return count

    def count_in(self, field: str, term: str) -> int:
        return min(self._searcher.doc_freq(field, term), self.size)

    def terms_with_prefix(self, prefix: str, limit: int, field: str = "words") -> list[str]:
        return [term for term, _ in self._searcher.terms_with_prefix(field, prefix, limit=limit)]

    def search(self, query: Query, limit: int) -> Matches:
        query = with_filters(query, self.scope)
        hits = self._searcher.search(query, min(limit, self.size), count=False).hits if self.size else []
        return Matches([score for score, _ in hits], [address for _, address in hits])

    def column(self, field: str, addresses: list[DocAddress]) -> list[Any]:
        return self._searcher.fast_field_values(field, addresses) if addresses else []

    def stored(self, address: DocAddress) -> Any:
        fields = json.loads(self._searcher.doc(address)["stored"][0])
        # A claim can be visible when the session that it cites is not.
        if (
            self._visibility is not None
            and isinstance(fields.get("hit"), dict)
            and not self._visibility[fields["said_in"]]
        ):
            fields["hit"] |= {"session": None, "turn": None, "project": None}
        return fields


class IndexView:
    def __init__(self, source: Path | Mapping[str, Index], state: State) -> None:
        """`source` is the index's folder, or its parts if they are in memory."""
        self.state = state
        self.turns, self.claims, self.sessions = (
            Part(_open_for_reading(source / part) if isinstance(source, Path) else source[part])
            for part in schema.PARTS
        )

    def restricted_to(self, visibility: Mapping[str, bool] | None) -> "IndexView":
        """A view of only the passages whose origins are visible."""
        if visibility is None:
            return self
        view = copy.copy(self)
        view.turns, view.claims, view.sessions = (
            self.part(name).restricted_to(visibility) for name in schema.PARTS
        )
        return view

    def part(self, name: str) -> Part:
        return {schema.TURNS: self.turns, schema.CLAIMS: self.claims, schema.SESSIONS: self.sessions}[name]

    def passages(self) -> int:
        pages = self.claims.search(self.claims.term("area", "names"), self.claims.size)
        return self.turns.size + self.claims.size - len(pages.addresses)


def _open_for_reading(folder: Path) -> Index:
    """tantivy writes a lock file even to read. If it cannot, as in a sandbox, it is given links instead."""
    if os.access(folder, os.W_OK):
        return schema.open_index(folder)
    from tempfile import TemporaryDirectory

    # The files are mapped when the index opens, so the links need not outlast this.
    with TemporaryDirectory() as links:
        for file in folder.glob("[!.]*"):
            Path(links, file.name).symlink_to(file.absolute())
        return schema.open_index(Path(links))


def idf(count: int, size: int) -> float:
    """BM25's inverse document frequency, as tantivy computes it."""
    return math.log(1 + (size - count + 0.5) / (count + 0.5))


def any_of(queries: Sequence[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def with_filters(query: Query, filters: Sequence[Query], *, optional: bool = False) -> Query:
    """Match the filters, scored by `query` alone. With `optional`, `query` need not match."""
    if not filters:
        return query
    clauses = [(Occur.Must, Query.const_score_query(condition, 0)) for condition in filters]
    return Query.boolean_query([*clauses, (Occur.Should if optional else Occur.Must, query)])
