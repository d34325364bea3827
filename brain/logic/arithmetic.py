"""Arithmetic on stored values. None means undefined, and propagates through an expression."""

from collections.abc import Callable, Iterable
from datetime import date, timedelta
from decimal import Context, Decimal

from brain.logic.limits import LimitError, Meter, Statement
from brain.logic.relations import EXACT, Cell, canonical

QUOTIENT_DIGITS = 28
_NUMBERS = (int, Decimal)
# A join's cost includes integer arithmetic. Any other operation costs as much as reading this many rows.
_NON_INTEGER_COST = 30


class Calculator:
    """Does the arithmetic for one statement, and names it in the error if a number gets too long."""

    def __init__(self, meter: Meter, statement: Statement) -> None:
        self._meter = meter
        self._digits = meter.limits.digits
        self._largest = 10**self._digits
        self._statement = statement

    def operation(self, operator: str) -> Callable[[Cell, Cell], Cell]:
        return {
            "+": self._add,
            "-": self._subtract,
            "*": self._multiply,
            "/": self._divide,
            "\\": self._remainder,
        }[operator]

    def total(self, cells: Iterable[Cell], minus: Iterable[Cell] = ()) -> Cell:
        """Sum the cells. As in clingo, non-numbers are ignored."""
        total = _sum(cells)
        if subtracted := _sum(minus):
            total = EXACT.subtract(total, subtracted)
        return self._checked(canonical(total))

    def _add(self, left: Cell, right: Cell) -> Cell:
        if type(left) is int and type(right) is int:
            return self._checked(left + right)
        self._meter.work += _NON_INTEGER_COST
        if type(left) is date:
            return _add_days(left, right, 1)
        if type(right) is date:
            return _add_days(right, left, 1)
        return self._checked(EXACT.add(left, right)) if _are_numbers(left, right) else None

    def _subtract(self, left: Cell, right: Cell) -> Cell:
        if type(left) is int and type(right) is int:
            return self._checked(left - right)
        self._meter.work += _NON_INTEGER_COST
        if type(left) is date:
            return (left - right).days if type(right) is date else _add_days(left, right, -1)
        return self._checked(EXACT.subtract(left, right)) if _are_numbers(left, right) else None

    def _multiply(self, left: Cell, right: Cell) -> Cell:
        if type(left) is int and type(right) is int:
            return self._checked(left * right)
        self._meter.work += _NON_INTEGER_COST
        return self._checked(EXACT.multiply(left, right)) if _are_numbers(left, right) else None

    def _divide(self, left: Cell, right: Cell) -> Cell:
        if not _are_numbers(left, right) or right == 0:
            return None
        if type(left) is int and type(right) is int:
            return _truncating_divide(left, right)
        self._meter.work += 2 * _NON_INTEGER_COST
        quotient = Context(prec=self._digits).divide(left, right)
        if EXACT.multiply(quotient, right) != left:
            quotient = Context(prec=QUOTIENT_DIGITS).divide(left, right)
        return self._checked(quotient)

    def _remainder(self, left: Cell, right: Cell) -> Cell:
        if not _are_numbers(left, right) or right == 0:
            return None
        if type(left) is int and type(right) is int:
            return left - right * _truncating_divide(left, right)
        self._meter.work += _NON_INTEGER_COST
        return EXACT.remainder(left, right)

    def _checked(self, number: Cell) -> Cell:
        if type(number) is int:
            if -self._largest < number < self._largest:
                return number
        else:
            number = EXACT.normalize(number)
            if max(number.adjusted(), 0) + 1 - min(number.as_tuple().exponent, 0) <= self._digits:
                return number
        raise LimitError(self._statement, f"passed the limit of {self._digits} digits in a number")


def _are_numbers(left: Cell, right: Cell) -> bool:
    return type(left) in _NUMBERS and type(right) in _NUMBERS


def _truncating_divide(left: int, right: int) -> int:
    """Divide, rounding towards zero as clingo does; Python's `//` rounds down."""
    return left // right if (left < 0) == (right < 0) else -(-left // right)


def _add_days(day: date, days: Cell, sign: int) -> date | None:
    days = canonical(days)
    if type(days) is not int:
        return None
    try:
        return day + timedelta(sign * days)
    except OverflowError:
        return None


def _sum(cells: Iterable[Cell]) -> Cell:
    whole, fraction = 0, None
    for cell in cells:
        if type(cell) is int:
            whole += cell
        elif type(cell) is Decimal:
            fraction = cell if fraction is None else EXACT.add(fraction, cell)
    return whole if fraction is None else EXACT.add(fraction, whole)
