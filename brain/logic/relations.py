"""Rows, their hash indexes, and the facts that they stand for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from operator import itemgetter
from typing import TypeVar

from brain.logic.syntax import Signature, signature_of
from brain.logic.terms import Fact
from brain.logic.values import Cell, Row, decode, encode_row

Rows = dict[Row, int]
"""Each row with its rank: the round in which it was derived, or 0."""

_T = TypeVar("_T")

# A bucket is a list, which is cheaper to fill, until a row first has to leave it.
_Index = dict[Cell, list[Row] | dict[Row, None]]


class Relation:
    """An index is built when a join first asks for it, and kept current from then on."""

    __slots__ = ("_indexes", "rows", "signature")

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        self.rows: Rows = {}
        self._indexes: dict[tuple[int, ...], _Index] = {}

    def index(self, columns: tuple[int, ...]) -> _Index:
        """The key of one column is its value, and the key of several is their tuple."""
        index = self._indexes.get(columns)
        if index is None:
            buckets = defaultdict(list)
            for key, row in zip(map(itemgetter(*columns), self.rows), self.rows, strict=True):
                buckets[key].append(row)
            index = self._indexes[columns] = dict(buckets)
        return index

    def add(self, rows: Rows) -> None:
        """None of the rows may be here already."""
        self.rows.update(rows)
        for columns, index in self._indexes.items():
            key_of = itemgetter(*columns)
            for row in rows:
                bucket = index.get(key := key_of(row))
                if bucket is None:
                    index[key] = [row]
                elif isinstance(bucket, list):
                    bucket.append(row)
                else:
                    bucket[row] = None

    def remove(self, rows: Iterable[Row]) -> Rows:
        """All of the rows must be here. Gives them back with their ranks."""
        removed = {row: self.rows.pop(row) for row in rows}
        for columns, index in self._indexes.items():
            key_of = itemgetter(*columns)
            for row in removed:
                bucket = index[key := key_of(row)]
                if len(bucket) == 1:
                    del index[key]
                    continue
                if isinstance(bucket, list):
                    bucket = index[key] = dict.fromkeys(bucket)
                del bucket[row]
        return removed

    def replace(self, rows: Rows) -> Rows:
        old, self.rows, self._indexes = self.rows, rows, {}
        return old

    def fact(self, row: Row) -> Fact:
        return Fact(self.signature.name, tuple(map(decode, row)))


class Store(dict[Signature, Relation]):
    def __missing__(self, signature: Signature) -> Relation:
        relation = self[signature] = Relation(signature)
        return relation


@dataclass(slots=True)
class Change:
    """What one update did to a relation, net: no row is in both."""

    added: Rows = field(default_factory=dict)
    removed: Rows = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.added) + len(self.removed)


Changes = dict[Relation, Change]


def rows_of(facts: Iterable[Fact]) -> dict[Signature, Rows]:
    grouped: dict[tuple[str, int], Rows] = defaultdict(dict)
    for fact in facts:
        grouped[fact.relation, len(fact.args)][encode_row(fact.args)] = 0
    return {Signature(*key): rows for key, rows in grouped.items()}


class FactSet(Set[Fact]):
    """An unchanging set that makes each `Fact` only when it is read, so its size and `in` cost nothing."""

    def __init__(self, rows: Mapping[Signature, Rows]) -> None:
        self._rows = rows

    def of(self, signature: Signature) -> "FactSet":
        return FactSet({signature: self._rows.get(signature, {})})

    def __contains__(self, fact: object) -> bool:
        return isinstance(fact, Fact) and encode_row(fact.args) in self._rows.get(signature_of(fact), ())

    def __iter__(self) -> Iterator[Fact]:
        for (name, _), rows in self._rows.items():
            for row in rows:
                yield Fact(name, tuple(map(decode, row)))

    def __len__(self) -> int:
        return sum(map(len, self._rows.values()))

    def __repr__(self) -> str:
        return f"FactSet({{{', '.join(sorted(map(str, self)))}}})"

    @classmethod
    def _from_iterable(cls, facts: Iterable[_T]) -> frozenset[_T]:
        return frozenset(facts)
