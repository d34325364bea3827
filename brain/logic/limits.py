"""Evaluation limits, which stop runaway rules."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from brain.logic.diagnostics import RuleError, excerpt
from brain.logic.lexer import MAX_DIGITS
from brain.logic.relations import Row
from brain.logic.syntax import Constraint, Goal, Rule

Statement = Rule | Constraint | Goal

_CHUNK = 1 << 16
_DEFAULT_REMEDY = "Bound its recursion with a comparison such as `N < 100`, or narrow its body."


@dataclass(frozen=True, slots=True)
class Limits:
    facts: int = 3_000_000
    """Maximum facts in relations that have rules, and maximum answers to one goal."""
    rounds: int = 250_000
    """Maximum rounds of recursion in one operation."""
    work: int = 100_000_000
    """Maximum steps in one operation. Reading a row is one step, or more in a rule with arithmetic."""
    digits: int = MAX_DIGITS
    """Maximum digits in a calculated number."""


DEFAULT_LIMITS = Limits()


class LimitError(RuleError):
    """Evaluation exceeded one of its `Limits`. The position is that of the rule being evaluated."""

    def __init__(self, statement: Statement, what: str, remedy: str = _DEFAULT_REMEDY) -> None:
        super().__init__(statement.position, f"{excerpt(str(statement))} {what}", remedy)
        self.statement = statement


class Meter:
    """Tracks usage against the limits. `facts` is a running total; the others count one operation."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.facts = self.rounds = self.work = 0

    @contextmanager
    def operation(self) -> Iterator[None]:
        """Reset the counters and pause garbage collection, which would keep rescanning the acyclic rows."""
        self.rounds = self.work = 0
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if collecting:
                gc.enable()

    @contextmanager
    def unlimited(self) -> Iterator[None]:
        """Suspend the limits, to rebuild a state that is known to be finite."""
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
        """Map each distinct row to `rank`, checking the fact limit often enough not to exhaust memory."""
        chunk = list(islice(rows, _CHUNK))
        distinct = dict.fromkeys(chunk, rank)
        while len(chunk) == _CHUNK:
            self.check_facts(len(distinct), statement)
            chunk = list(islice(rows, _CHUNK))
            distinct.update(dict.fromkeys(chunk, rank))
        self.check_facts(len(distinct), statement)
        return distinct

    def check_facts(self, count: int, statement: Statement) -> None:
        if count > self.limits.facts:
            raise LimitError(statement, f"passed the limit of {self.limits.facts:,} derived facts")
