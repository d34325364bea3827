"""The engine's storage: encoded values, and relations of rows with hash indexes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from datetime import date
from decimal import MAX_PREC, Context, Decimal
from operator import itemgetter
from typing import Any, TypeVar

from brain.errors import UsageError
from brain.logic.syntax import Signature, signature_of
from brain.logic.terms import Fact, Symbol, Value

# Values are stored as built-in types, so that hashing and comparing never run Python code.
# A symbol is its name, a string is its UTF-8 bytes, and each number has one form: `1.0` is stored as `1` and
# `4.50` as `4.5`. Results therefore never depend on which spelling of a number came first.

# One of int, Decimal, date, str and bytes. It is Any because generated code does the type tests.
Cell = Any
Row = tuple[Cell, ...]

EXACT = Context(prec=MAX_PREC)
_KINDS = {int: 0, Decimal: 0, date: 1, str: 2, bytes: 3}
_LARGEST_EXPONENT = 1000


def encode(value: Value) -> Cell:
    if type(value) is int or type(value) is date:
        return value
    if isinstance(value, Symbol):
        return value.name
    if isinstance(value, str):
        return value.encode("utf-8", "surrogatepass")
    if isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) <= _LARGEST_EXPONENT:
        return canonical(value)
    raise UsageError(f"A fact cannot hold {value!r}. Use a Symbol, str, int, finite Decimal or date.")


def encode_row(values: Iterable[Value]) -> Row:
    return tuple([value.name if type(value) is Symbol else encode(value) for value in values])


def decode(cell: Cell) -> Value:
    if type(cell) is str:
        return Symbol(cell)
    value: Value = cell.decode("utf-8", "surrogatepass") if type(cell) is bytes else cell
    return value


def canonical(cell: Cell) -> Cell:
    if type(cell) is not Decimal:
        return cell
    whole = int(cell)
    return whole if whole == cell else EXACT.normalize(cell)


def order(cell: Cell) -> tuple[int, Cell]:
    """Sort key: numbers, then dates, symbols and strings. This agrees with clingo for its types."""
    return _KINDS[type(cell)], cell


def row_order(row: Row) -> list[tuple[int, Cell]]:
    return [(_KINDS[type(cell)], cell) for cell in row]


# The engine's storage: encoded values, and relations of rows with hash indexes.

Rows = dict[Row, int]
"""Maps each row to its rank: the round in which it was derived, or 0 for a base fact."""

_T = TypeVar("_T")

# A bucket starts as a list, which is cheaper to fill, and becomes a dict on the first removal.
_Index = dict[Cell, list[Row] | dict[Row, None]]


class Relation:
    """A set of rows. An index is built when a join first needs it, and maintained from then on."""

    __slots__ = ("_indexes", "rows", "signature")

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        self.rows: Rows = {}
        self._indexes: dict[tuple[int, ...], _Index] = {}

    def index(self, columns: tuple[int, ...]) -> _Index:
        """Return the index on these columns. Its key is a bare value for one column, else a tuple."""
        index = self._indexes.get(columns)
        if index is None:
            buckets = defaultdict(list)
            for key, row in zip(map(itemgetter(*columns), self.rows), self.rows, strict=True):
                buckets[key].append(row)
            index = self._indexes[columns] = dict(buckets)
        return index

    def add(self, rows: Rows) -> None:
        """Add rows, none of which may be present already."""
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
        """Remove rows, all of which must be present, and return them with their ranks."""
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
    """Relations by signature, created empty on first use."""

    def __missing__(self, signature: Signature) -> Relation:
        relation = self[signature] = Relation(signature)
        return relation


@dataclass(slots=True)
class Change:
    """The net effect of one update on a relation. No row is both added and removed."""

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
    """An immutable set that builds `Fact` objects only when iterated, so `len` and `in` are cheap."""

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
