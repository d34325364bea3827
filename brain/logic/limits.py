"""Where a runaway rule is stopped."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from brain.logic.diagnostics import RuleError, excerpt
from brain.logic.lexer import MAX_DIGITS
from brain.logic.syntax import Constraint, Goal, Rule
from brain.logic.values import Row

Statement = Rule | Constraint | Goal

_CHUNK = 1 << 16
_BOUND_IT = "Bound its recursion with a comparison such as `N < 100`, or narrow its body."


@dataclass(frozen=True, slots=True)
class Limits:
    facts: int = 3_000_000
    """Facts held in relations that have rules, and answers to one goal."""
    rounds: int = 250_000
    """Rounds of recursion in one operation."""
    work: int = 100_000_000
    """Steps in one operation. Looking at a row is one step, and more in a rule that calculates."""
    digits: int = MAX_DIGITS
    """Digits of a calculated number."""


DEFAULT_LIMITS = Limits()


class LimitError(RuleError):
    """Evaluation passed one of its `Limits`. The position is that of the rule at work."""

    def __init__(self, statement: Statement, what: str, remedy: str = _BOUND_IT) -> None:
        super().__init__(statement.position, f"{excerpt(str(statement))} {what}", remedy)
        self.statement = statement


class Meter:
    """Counts against the limits. `facts` is what is held; the others count one operation."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.facts = self.rounds = self.work = 0

    @contextmanager
    def operation(self) -> Iterator[None]:
        """Rows form no cycles, and the collector would walk all of them again and again as they pile up."""
        self.rounds = self.work = 0
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if collecting:
                gc.enable()

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """For restoring a state that is known to be finite."""
        limits = self.limits
        self.limits = Limits(sys.maxsize, sys.maxsize, sys.maxsize, limits.digits)
        try:
            yield
        finally:
            self.limits = limits

    def spend(self, steps: int, statement: Statement) -> None:
        self.work += steps
        if self.work > self.limits.work:
            remedy = "Join its conditions on shared variables, or bound its recursion."
            raise LimitError(statement, f"passed the limit of {self.limits.work:,} steps of work", remedy)

    def count_round(self, statement: Statement) -> None:
        self.rounds += 1
        if self.rounds > self.limits.rounds:
            raise LimitError(statement, f"passed the limit of {self.limits.rounds:,} rounds")

    def collect(self, rows: Iterator[Row], statement: Statement, rank: int = 0) -> dict[Row, int]:
        """The distinct rows, each with `rank`. It stops before they can fill the machine's memory."""
        chunk = list(islice(rows, _CHUNK))
        found = dict.fromkeys(chunk, rank)
        while len(chunk) == _CHUNK:
            self.check_facts(len(found), statement)
            chunk = list(islice(rows, _CHUNK))
            found.update(dict.fromkeys(chunk, rank))
        self.check_facts(len(found), statement)
        return found

    def check_facts(self, count: int, statement: Statement) -> None:
        if count > self.limits.facts:
            raise LimitError(statement, f"passed the limit of {self.limits.facts:,} derived facts")
