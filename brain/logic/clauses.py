"""Statements lowered to numbered slots.

Every variable, `_` and constant has a slot. Arithmetic inside an atom or a head becomes a slot of its
own and an equation, so an atom is only a relation and slots, and a join can start from any of them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from brain.logic.limits import Statement
from brain.logic.relations import Relation, Store
from brain.logic.syntax import (
    Aggregate,
    Arithmetic,
    Atom,
    Comparison,
    Constant,
    Literal,
    Minus,
    Negation,
    Rule,
    Term,
    Variable,
    Wildcard,
)
from brain.logic.values import Cell, Row, decode, encode


@dataclass(frozen=True, slots=True)
class Operation:
    left: "Expression"
    operator: str
    right: "Expression"


Expression = int | Operation


@dataclass(frozen=True, slots=True, eq=False)
class Match:
    relation: Relation
    slots: tuple[int, ...]
    source: Atom

    def row(self, cells: Row) -> Row:
        return tuple([cells[slot] for slot in self.slots])


@dataclass(frozen=True, slots=True, eq=False)
class Absence:
    """A negated atom. None stands for `_`."""

    relation: Relation
    slots: tuple[int | None, ...]
    source: Atom


@dataclass(frozen=True, slots=True, eq=False)
class Test:
    """A comparison. An `=` gives a value to a side that is a slot without one."""

    left: Expression
    operator: str
    right: Expression
    source: Comparison | Term
    """A term, if this is the equation for arithmetic inside an atom or a head."""


Step = Match | Absence | Test


class Clause:
    """`head` has a slot for each argument of a rule's head; an aggregate's is that of its variable."""

    def __init__(self, statement: Statement, store: Store) -> None:
        self.statement = statement
        self.size = 0
        self.names: dict[str, int] = {}
        self.constants: dict[int, Cell] = {}
        self.steps: list[Step] = []
        for literal in statement.body:
            self._lower(literal, store)
        self.body = tuple(self.steps)
        args = statement.head.args if isinstance(statement, Rule) else ()
        self.head = tuple(self._slot(arg.variable if isinstance(arg, Aggregate) else arg) for arg in args)
        self.matches = [step for step in self.steps if isinstance(step, Match)]
        self.absences = [step for step in self.steps if isinstance(step, Absence)]

    @property
    def slots(self) -> tuple[int, ...]:
        return tuple(range(self.size))

    def _lower(self, literal: Literal, store: Store) -> None:
        step: Step
        if isinstance(literal, Atom):
            step = Match(store[literal.signature], tuple(map(self._slot, literal.args)), literal)
        elif isinstance(literal, Negation):
            atom = literal.atom
            slots = tuple(None if isinstance(arg, Wildcard) else self._slot(arg) for arg in atom.args)
            step = Absence(store[atom.signature], slots, atom)
        else:
            step = Test(self._side(literal.left), literal.operator, self._side(literal.right), literal)
        self.steps.append(step)

    def _side(self, term: Term) -> Expression:
        return self._operand(term) if isinstance(term, Arithmetic | Minus) else self._slot(term)

    def _slot(self, term: Term) -> int:
        if isinstance(term, Constant):
            return self._constant(encode(term.value))
        if isinstance(term, Variable):
            if term.name not in self.names:
                self.names[term.name] = self._fresh()
            return self.names[term.name]
        slot = self._fresh()
        if not isinstance(term, Wildcard):
            self.steps.append(Test(slot, "=", self._operand(term), term))
        return slot

    def _operand(self, term: Term) -> Expression:
        if isinstance(term, Arithmetic):
            return Operation(self._operand(term.left), term.operator, self._operand(term.right))
        if isinstance(term, Minus):
            return Operation(self._constant(0), "-", self._operand(term.operand))
        if isinstance(term, Constant) and isinstance(term.value, Decimal):
            # Not made canonical: the point in `X / 2.0` is what asks for a decimal quotient.
            return self._constant(term.value)
        return self._slot(term)

    def _constant(self, cell: Cell) -> int:
        slot = self._fresh()
        self.constants[slot] = cell
        return slot

    def _fresh(self) -> int:
        self.size += 1
        return self.size - 1

    def bound_term(self, term: Term, cells: Mapping[int, Cell]) -> Term:
        """The term as written, with a value in place of each variable that has one."""
        if isinstance(term, Variable) and self.names[term.name] in cells:
            return Constant(decode(cells[self.names[term.name]]))
        if isinstance(term, Arithmetic):
            left, right = self.bound_term(term.left, cells), self.bound_term(term.right, cells)
            return Arithmetic(left, term.operator, right)
        return Minus(self.bound_term(term.operand, cells)) if isinstance(term, Minus) else term

    def bound_comparison(self, source: Comparison, cells: Mapping[int, Cell]) -> Comparison:
        left, right = self.bound_term(source.left, cells), self.bound_term(source.right, cells)
        return Comparison(left, source.operator, right, position=source.position)


def bound_atom(step: Match | Absence, cells: Mapping[int, Cell]) -> Atom:
    args = (
        Constant(decode(cells[slot])) if slot is not None and slot in cells else written
        for slot, written in zip(step.slots, step.source.args, strict=True)
    )
    return Atom(step.source.relation, tuple(args), position=step.source.position)


def leaves(expression: Expression) -> Iterator[int]:
    if isinstance(expression, Operation):
        yield from leaves(expression.left)
        yield from leaves(expression.right)
    else:
        yield expression


def slots_of(step: Step) -> list[int]:
    return [*leaves(step.left), *leaves(step.right)] if isinstance(step, Test) else named(step.slots)


def named(slots: Sequence[int | None]) -> list[int]:
    return [slot for slot in slots if slot is not None]
