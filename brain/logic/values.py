"""Values as the engine stores them: built-in types, so that hashing and comparing never run Python code.

A symbol is its name, a string is its UTF-8 bytes, and each number has one form: `1.0` is stored as `1`
and `4.50` as `4.5`. Nothing can then depend on which spelling of a number arrived first.
"""

from collections.abc import Iterable
from datetime import date
from decimal import MAX_PREC, Context, Decimal
from typing import Any

from brain.errors import UsageError
from brain.logic.terms import Symbol, Value

# int, Decimal, date, str or bytes. Generated code tells them apart, where no checker can follow.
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
    """A sort key: numbers, then dates, symbols and strings. clingo orders the types that it has alike."""
    return _KINDS[type(cell)], cell


def row_order(row: Row) -> list[tuple[int, Cell]]:
    return [(_KINDS[type(cell)], cell) for cell in row]
