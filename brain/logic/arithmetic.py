"""Arithmetic on stored values. None stands for an undefined result, and spreads through an expression."""

from collections.abc import Callable, Iterable
from datetime import date, timedelta
from decimal import Context, Decimal

from brain.logic.limits import LimitError, Meter, Statement
from brain.logic.values import EXACT, Cell, canonical

QUOTIENT_DIGITS = 28
_NUMBERS = (int, Decimal)
# A join has paid for integer arithmetic. Any other kind takes as long as looking at this many rows.
_STEPS_BEYOND_INTEGERS = 30


class Calculator:
    """Calculates for one statement, which it names if a number grows too long."""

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
        """As in clingo, a sum passes over whatever is not a number."""
        total = _sum(cells)
        if taken := _sum(minus):
            total = EXACT.subtract(total, taken)
        return self._checked(canonical(total))

    def _add(self, left: Cell, right: Cell) -> Cell:
        if type(left) is int and type(right) is int:
            return self._checked(left + right)
        self._meter.work += _STEPS_BEYOND_INTEGERS
        if type(left) is date:
            return _shifted(left, right, 1)
        if type(right) is date:
            return _shifted(right, left, 1)
        return self._checked(EXACT.add(left, right)) if _numbers(left, right) else None

    def _subtract(self, left: Cell, right: Cell) -> Cell:
        if type(left) is int and type(right) is int:
            return self._checked(left - right)
        self._meter.work += _STEPS_BEYOND_INTEGERS
        if type(left) is date:
            return (left - right).days if type(right) is date else _shifted(left, right, -1)
        return self._checked(EXACT.subtract(left, right)) if _numbers(left, right) else None

    def _multiply(self, left: Cell, right: Cell) -> Cell:
        if type(left) is int and type(right) is int:
            return self._checked(left * right)
        self._meter.work += _STEPS_BEYOND_INTEGERS
        return self._checked(EXACT.multiply(left, right)) if _numbers(left, right) else None

    def _divide(self, left: Cell, right: Cell) -> Cell:
        if not _numbers(left, right) or right == 0:
            return None
        if type(left) is int and type(right) is int:
            return _truncated(left, right)
        self._meter.work += 2 * _STEPS_BEYOND_INTEGERS
        quotient = Context(prec=self._digits).divide(left, right)
        if EXACT.multiply(quotient, right) != left:
            quotient = Context(prec=QUOTIENT_DIGITS).divide(left, right)
        return self._checked(quotient)

    def _remainder(self, left: Cell, right: Cell) -> Cell:
        if not _numbers(left, right) or right == 0:
            return None
        if type(left) is int and type(right) is int:
            return left - right * _truncated(left, right)
        self._meter.work += _STEPS_BEYOND_INTEGERS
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


def _numbers(left: Cell, right: Cell) -> bool:
    return type(left) in _NUMBERS and type(right) in _NUMBERS


def _truncated(left: int, right: int) -> int:
    """Rounds towards zero, as clingo does; Python's `//` rounds down."""
    return left // right if (left < 0) == (right < 0) else -(-left // right)


def _shifted(day: date, days: Cell, sign: int) -> date | None:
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
