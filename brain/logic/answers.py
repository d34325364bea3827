"""Goals and constraints, asked of relations that hold all that they need."""

from dataclasses import dataclass

from brain.logic.clauses import Clause, bound_atom
from brain.logic.codegen import Shape
from brain.logic.joins import Join
from brain.logic.limits import Meter
from brain.logic.relations import Store
from brain.logic.syntax import Atom, Constraint, Goal
from brain.logic.terms import Fact, Value
from brain.logic.values import Row, decode, row_order


@dataclass(frozen=True, slots=True)
class Violation:
    """One way in which a constraint's body holds."""

    constraint: Constraint
    bindings: dict[str, Value]
    facts: tuple[Fact, ...]
    """One for each positive atom of the body."""
    absent: tuple[Atom, ...] = ()
    """The negated atoms, whose arguments are constants or `_`."""


def solutions(goal: Goal, store: Store, meter: Meter) -> list[dict[str, Value]]:
    clause, names = Clause(goal, store), goal.variables
    rows = _sorted_rows(clause, tuple(clause.names[name] for name in names), meter)
    return [dict(zip(names, map(decode, row), strict=True)) for row in rows]


def violations_of(constraint: Constraint, store: Store, meter: Meter) -> list[Violation]:
    clause = Clause(constraint, store)
    return [
        Violation(
            constraint,
            {name: decode(cells[slot]) for name, slot in clause.names.items()},
            tuple(match.relation.fact(match.row(cells)) for match in clause.matches),
            tuple(bound_atom(step, dict(enumerate(cells))) for step in clause.absences),
        )
        for cells in _sorted_rows(clause, clause.slots, meter)
    ]


def _sorted_rows(clause: Clause, output: tuple[int, ...], meter: Meter) -> list[Row]:
    rows = meter.collect(Join(clause, meter, Shape(output)).rows(), clause.statement)
    try:
        return sorted(rows)
    except TypeError:
        return sorted(rows, key=row_order)
