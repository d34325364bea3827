"""Explaining why a fact is false, by finding where each rule that could derive it fails."""

from dataclasses import dataclass, replace
from typing import Literal

from brain.logic.clauses import (
    Absence,
    Clause,
    Match,
    Step,
    Test,
    bound_atom,
    non_wildcards,
    slots_of,
    source_order,
)
from brain.logic.derivers import AggregateRule, Deriver
from brain.logic.joins import Join, Shape
from brain.logic.model import Model
from brain.logic.relations import Cell, Row, decode, encode, row_order
from brain.logic.syntax import Atom, Comparison, Constant, Rule, Term
from brain.logic.terms import Fact, Value

_Cells = dict[int, Cell]


@dataclass(frozen=True, slots=True)
class Failure:
    """Where one rule fails, taking its body in source order.

    | `kind`       | `condition`                           | also                                |
    | `missing`    | the premise that no fact matches      | `cause`, within the depth asked for |
    | `denied`     | the negated atom                      | `fact`, which matches it and holds  |
    | `comparison` | the comparison that fails             |                                     |
    | `undefined`  | arithmetic that has no value          |                                     |
    | `value`      | the atom asked about; the body holds  | `fact`, which the rule gives instead |
    """

    rule: Rule
    kind: Literal["missing", "denied", "comparison", "undefined", "value"]
    condition: Atom | Comparison | Term
    """With a value in place of each variable that has one."""
    bindings: dict[str, Value]
    fact: Fact | None = None
    cause: "WhyNot | None" = None

    def __str__(self) -> str:
        return {
            "missing": f"{self.condition} is missing",
            "denied": f"it needs not {self.condition}, but {self.fact} holds",
            "comparison": f"{self.condition} is false",
            "undefined": f"{self.condition} has no value",
            "value": f"it gives {self.fact}",
        }[self.kind]


@dataclass(frozen=True, slots=True)
class WhyNot:
    """Why nothing matches `atom`. If `failures` is empty, no rule could derive it."""

    atom: Atom
    failures: tuple[Failure, ...]

    def __str__(self) -> str:
        if not self.failures:
            return f"{self.atom}: no fact states it, and no rule could give it"
        lines = [f"{self.atom}: no fact states it"]
        for failure in self.failures:
            lines += [f"  {failure.rule}", f"    {failure}"]
            if failure.cause:
                lines += (f"      {line}" for line in str(failure.cause).split("\n"))
        return "\n".join(lines)


class Diagnosis:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._explained: dict[tuple[Atom, int], WhyNot] = {}
        self._in_progress: set[Atom] = set()

    def explain(self, atom: Atom, depth: int) -> WhyNot:
        if (atom, depth) not in self._explained:
            self._in_progress.add(atom)
            derivers = self._model.derivers_of.get(self._model.store[atom.signature], [])
            in_order = sorted(derivers, key=lambda deriver: deriver.rule.position)
            failures = (self._attempt(deriver, atom) for deriver in in_order)
            explained = tuple(self._with_cause(failure, depth) for failure in failures if failure)
            self._explained[atom, depth] = WhyNot(atom, explained)
            self._in_progress.remove(atom)
        return self._explained[atom, depth]

    def _with_cause(self, failure: Failure, depth: int) -> Failure:
        premise = failure.condition
        if (
            failure.kind == "missing"
            and isinstance(premise, Atom)
            and depth > 1
            and premise not in self._in_progress
        ):
            return replace(failure, cause=self.explain(premise, depth - 1))
        return failure

    def _attempt(self, deriver: Deriver, atom: Atom) -> Failure | None:
        clause = deriver.clause
        start = _unify(deriver, atom)
        if start is None:
            return None
        steps, cells = source_order(clause.steps, start), start
        for count, step in enumerate(steps, 1):
            further = self._solve(clause, steps[:count], start)
            if further is None:
                return self._failure(deriver, step, cells)
            cells = further
        row = tuple(cells[slot] for slot in clause.head)
        if isinstance(deriver, AggregateRule):
            row = deriver.row_of_group(row) or row
            cells = {slot: cells[slot] for slot in non_wildcards(deriver.grouping.seed)}
        return Failure(deriver.rule, "value", atom, _bindings(clause, cells), deriver.relation.fact(row))

    def _solve(self, clause: Clause, steps: list[Step], start: _Cells) -> _Cells | None:
        output = tuple({*start, *(slot for step in steps for slot in slots_of(step))})
        join = Join(clause, self._model.meter, Shape(output, tuple(start)), steps)
        row = join.first(tuple(start.values()))
        return None if row is None else dict(zip(output, row, strict=True))

    def _failure(self, deriver: Deriver, step: Step, cells: _Cells) -> Failure:
        rule, clause = deriver.rule, deriver.clause
        bindings = _bindings(clause, cells)
        if isinstance(step, Match):
            return Failure(rule, "missing", bound_atom(step, cells), bindings)
        if isinstance(step, Absence):
            return Failure(rule, "denied", bound_atom(step, cells), bindings, _matching_fact(step, cells))
        if undefined := self._undefined(clause, step, cells):
            return Failure(rule, "undefined", clause.bound_term(undefined, cells), bindings)
        if isinstance(step.source, Comparison):
            return Failure(rule, "comparison", clause.bound_comparison(step.source, cells), bindings)
        wanted = Constant(decode(cells[slots_of(step)[0]]))
        return Failure(
            rule, "comparison", Comparison(wanted, "=", clause.bound_term(step.source, cells)), bindings
        )

    def _undefined(self, clause: Clause, test: Test, cells: _Cells) -> Term | None:
        source = test.source
        terms = (source.left, source.right) if isinstance(source, Comparison) else (source, source)
        for side, term in zip((test.left, test.right), terms, strict=True):
            calculation = Test(clause.size, "=", side, term)
            if not isinstance(side, int) and self._solve(clause, [calculation], cells) is None:
                return term
        return None


def _unify(deriver: Deriver, atom: Atom) -> _Cells | None:
    """Bind the head's slots to the atom's constants. Return None if the head cannot match the atom."""
    slots = deriver.grouping.seed if isinstance(deriver, AggregateRule) else deriver.clause.head
    cells = dict(deriver.clause.constants)
    for slot, arg in zip(slots, atom.args, strict=True):
        if slot is not None and isinstance(arg, Constant):
            cell = encode(arg.value)
            if cells.setdefault(slot, cell) != cell:
                return None
    return cells


def _bindings(clause: Clause, cells: _Cells) -> dict[str, Value]:
    return {name: decode(cells[slot]) for name, slot in clause.names.items() if slot in cells}


def _matching_fact(step: Absence, cells: _Cells) -> Fact:
    columns = tuple(column for column, slot in enumerate(step.slots) if slot is not None)
    key: Row = tuple(cells[slot] for slot in non_wildcards(step.slots))
    if len(columns) == len(step.slots):
        return step.relation.fact(key)
    rows = step.relation.index(columns)[key if len(key) > 1 else key[0]] if key else step.relation.rows
    return step.relation.fact(min(rows, key=row_order))
