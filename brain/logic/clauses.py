"""Compiles Datalog rules for evaluation: numbers their variables, and orders their joins.

Every variable, `_` and constant gets a slot. Arithmetic inside an atom or head becomes a new slot and an
equation, so an atom is just a relation and slots, and a join can start from any atom.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from brain.logic.limits import Statement
from brain.logic.relations import Cell, Relation, Row, Store, decode, encode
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


@dataclass(frozen=True, slots=True)
class Operation:
    left: "Expression"
    operator: str
    right: "Expression"


Expression = int | Operation


@dataclass(frozen=True, slots=True, eq=False)
class Match:
    """A positive atom."""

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
    """A comparison. An `=` also assigns to a side that is an unbound slot."""

    left: Expression
    operator: str
    right: Expression
    source: Comparison | Term
    """A term if this equation was generated for arithmetic inside an atom or head."""


Step = Match | Absence | Test


class Clause:
    """A lowered statement. `head` has a slot for each head argument; an aggregate uses its variable's."""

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
                self.names[term.name] = self._new_slot()
            return self.names[term.name]
        slot = self._new_slot()
        if not isinstance(term, Wildcard):
            self.steps.append(Test(slot, "=", self._operand(term), term))
        return slot

    def _operand(self, term: Term) -> Expression:
        if isinstance(term, Arithmetic):
            return Operation(self._operand(term.left), term.operator, self._operand(term.right))
        if isinstance(term, Minus):
            return Operation(self._constant(0), "-", self._operand(term.operand))
        if isinstance(term, Constant) and isinstance(term.value, Decimal):
            # Do not canonicalise: the decimal point in `X / 2.0` is what selects decimal division.
            return self._constant(term.value)
        return self._slot(term)

    def _constant(self, cell: Cell) -> int:
        slot = self._new_slot()
        self.constants[slot] = cell
        return slot

    def _new_slot(self) -> int:
        self.size += 1
        return self.size - 1

    def bound_term(self, term: Term, cells: Mapping[int, Cell]) -> Term:
        """Return the term with each bound variable replaced by its value."""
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
        Constant(decode(cells[slot])) if slot is not None and slot in cells else term
        for slot, term in zip(step.slots, step.source.args, strict=True)
    )
    return Atom(step.source.relation, tuple(args), position=step.source.position)


def leaves(expression: Expression) -> Iterator[int]:
    if isinstance(expression, Operation):
        yield from leaves(expression.left)
        yield from leaves(expression.right)
    else:
        yield expression


def slots_of(step: Step) -> list[int]:
    return [*leaves(step.left), *leaves(step.right)] if isinstance(step, Test) else non_wildcards(step.slots)


def non_wildcards(slots: Sequence[int | None]) -> list[int]:
    return [slot for slot in slots if slot is not None]


# Planning: ordering a body's steps.


def plan(steps: Sequence[Step], bound: Iterable[int]) -> list[Step]:
    """Order steps greedily: each check as early as possible, else the atom expected to give fewest rows."""
    known, remaining, ordered = set(bound), list(steps), []
    while remaining:
        step = _next_check(remaining, known) or min(
            (step for step in remaining if isinstance(step, Match)), key=lambda match: _cost(match, known)
        )
        remaining.remove(step)
        ordered.append(step)
        known.update(slots_of(step))
    return ordered


def source_order(steps: Sequence[Step], bound: Iterable[int]) -> list[Step]:
    """Keep the source order, but delay each check until its variables are bound."""
    known, remaining, ordered = set(bound), list(steps), []
    while remaining:
        step = next(step for step in remaining if isinstance(step, Match) or _ready(step, known))
        remaining.remove(step)
        ordered.append(step)
        known.update(slots_of(step))
    return ordered


def assignment(test: Test, known: set[int]) -> tuple[int, Expression] | None:
    """If the test is an equation that can bind a slot, return that slot and its expression."""
    if test.operator == "=":
        for target, source in ((test.left, test.right), (test.right, test.left)):
            if isinstance(target, int) and target not in known and known.issuperset(leaves(source)):
                return target, source
    return None


def _ready(step: Test | Absence, known: set[int]) -> bool:
    return known.issuperset(slots_of(step)) or (isinstance(step, Test) and bool(assignment(step, known)))


def _next_check(steps: list[Step], known: set[int]) -> Step | None:
    """Prefer checks to assignments, so that nothing is calculated for a row that a check would reject."""
    for step in steps:
        if known.issuperset(slots_of(step)):
            return step
    return next((step for step in steps if isinstance(step, Test) and assignment(step, known)), None)


def _cost(match: Match, known: set[int]) -> tuple[bool, float]:
    """Estimate an atom's rows, assuming equally selective columns. Fully unbound atoms come last."""
    free = sum(slot not in known for slot in match.slots)
    return free == len(match.slots), len(match.relation.rows) ** (free / len(match.slots))
