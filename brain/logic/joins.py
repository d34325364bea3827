"""Joins: compiling a rule's body to Python, running it, and answering goals and constraints with it."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType
from typing import Any

from brain.logic.arithmetic import Calculator
from brain.logic.clauses import (
    Absence,
    Clause,
    Expression,
    Match,
    Step,
    Test,
    assignment,
    bound_atom,
    non_wildcards,
    plan,
    slots_of,
)
from brain.logic.limits import Meter
from brain.logic.relations import Relation, Row, Store, canonical, decode, order, row_order
from brain.logic.syntax import Atom, Constraint, Goal
from brain.logic.terms import Fact, Value

# Compiling a planned body to a Python generator of nested loops.
# The generated source contains only this module's own text and integers. Relations, constants and arithmetic
# are passed as globals with numbered names, so no text from a rule is ever compiled.

Run = Callable[[Iterable[Row], int], Iterator[Row]]
"""A compiled join. It takes the seed rows, and the rank that rows of `Shape.ranked` must be below."""

# Python allows 20 nested blocks, so a longer body continues in another function.
_MAX_LOOPS = 14
_STEPS_BETWEEN_REPORTS = 4096
_STEPS_TO_START = 10
_COMPARISONS = {"=": "==", "!=": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}


@dataclass(frozen=True, slots=True)
class Shape:
    """A join's inputs and outputs."""

    output: tuple[int, ...]
    seed: tuple[int | None, ...] = ()
    """The slots that each seed row fills; None skips a column."""
    unless_in: Relation | None = None
    """Rows already in this relation are not yielded."""
    ranked: frozenset[Relation] = frozenset()
    every_row: bool = False
    """Yield once for each row of the body, even if rows differ only in a `_`."""
    one_per_seed: bool = False
    """One output for each seed is enough, though more may be yielded."""


def generate(clause: Clause, steps: Sequence[Step], shape: Shape, meter: Meter) -> Run:
    writer = _CodeWriter(clause, steps, shape, meter)
    exec(_compiled(writer.source()), writer.globals)
    run: Run = writer.globals["part0"]
    return run


@lru_cache(maxsize=2048)
def _compiled(source: str) -> CodeType:
    return compile(source, "<join>", "exec")


class _CodeWriter:
    def __init__(self, clause: Clause, steps: Sequence[Step], shape: Shape, meter: Meter) -> None:
        self._clause, self._steps, self._shape = clause, steps, shape
        self._calculator = Calculator(meter, clause.statement)
        self._known = set(clause.constants)
        self._uses = Counter([*shape.output, *non_wildcards(shape.seed)])
        for step in steps:
            self._uses.update(slots_of(step))
        # The work limit stands for time, and each operand and check makes a row slower to process.
        self._weight = 1 + sum(len(slots_of(step)) - 1 for step in steps if isinstance(step, Test))
        self._weight += sum(not isinstance(step, Test) for step in steps) // 3
        self._prelude: list[str] = []
        self._lines: list[str] = []
        self._depth = 0
        self.globals: dict[str, Any] = {f"c{slot}": cell for slot, cell in clause.constants.items()}
        self.globals.update(meter=meter, statement=clause.statement, canonical=canonical, order=order)

    def source(self) -> str:
        parts: list[str] = []
        parameters = "seeds, ceiling"
        self._begin()
        for step in self._steps:
            if self._depth == _MAX_LOOPS:
                variables = sorted(self._known - self._clause.constants.keys())
                passed = ", ".join(["ceiling", *map(self._name, variables)])
                self._emit(f"yield from part{len(parts) + 1}({passed})")
                parts.append(self._function(len(parts), parameters))
                parameters = passed
                self._loop("for _ in (0,):")
            self._step(step)
        self._finish()
        return "\n".join([*parts, self._function(len(parts), parameters)])

    def _function(self, number: int, parameters: str) -> str:
        body = [
            *self._prelude,
            f"work = {_STEPS_TO_START}",
            "try:",
            *self._lines,
            "finally:",
            f" meter.work += work * {self._weight}",
        ]
        self._prelude, self._lines, self._depth = [], [], 0
        return "\n ".join([f"def part{number}({parameters}):", *body])

    def _begin(self) -> None:
        # Return early if a relation is empty, to avoid building an index for nothing.
        needed = [f"{self._global(step.relation)}.rows" for step in self._steps if isinstance(step, Match)]
        if needed:
            self._prelude.append(f"if not ({' and '.join(needed)}): return")
        self._unpack(self._shape.seed, "seeds", check_known=True)

    def _finish(self) -> None:
        row = self._tuple(self._shape.output)
        if self._shape.unless_in is None:
            self._emit(f"yield {row}")
        else:
            self._emit(f"row = {row}")
            self._emit(f"if row not in {self._rows(self._shape.unless_in)}: yield row")
        if self._shape.one_per_seed:
            self._leave_inner_loops()

    def _leave_inner_loops(self) -> None:
        if self._depth > 1:
            self._emit("break")
        while self._depth > 2:
            self._depth -= 1
            self._emit("else: continue")
            self._emit("break")

    def _step(self, step: Step) -> None:
        if isinstance(step, Match):
            self._match(step)
        elif isinstance(step, Absence):
            self._emit(f"if {self._exists(step)}: continue")
        elif assigned := assignment(step, self._known):
            self._emit(f"v{assigned[0]} = {self._value(assigned[1], 'left')}")
            self._known.add(assigned[0])
        else:
            self._compare(step)

    def _match(self, match: Match) -> None:
        free = [slot for slot in match.slots if slot not in self._known]
        ranked = match.relation in self._shape.ranked
        if ranked and not free:
            rank = f"{self._rows(match.relation)}.get({self._tuple(match.slots)}, ceiling)"
            self._emit(f"if {rank} >= ceiling: continue")
        elif not free or not (ranked or self._shape.every_row or any(self._uses[slot] > 1 for slot in free)):
            self._emit(f"if not {self._exists(match)}: continue")
        else:
            self._scan(match, ranked)

    def _scan(self, match: Match, ranked: bool) -> None:
        if columns := self._bound_columns(match):
            find = self._local(f"{self._index(match.relation, columns)}.get")
            self._emit(f"bucket = {find}({self._key(match, columns)})")
            self._emit("if bucket is None: continue")
        else:
            self._emit(f"bucket = {self._rows(match.relation)}")
        self._emit("work += len(bucket)")
        self._emit(f"if work > {_STEPS_BETWEEN_REPORTS}:")
        self._emit(f" meter.spend(work * {self._weight}, statement)")
        self._emit(" work = 0")
        self._unpack(match.slots, "bucket", check_known=False)
        if ranked:
            self._emit(f"if {self._rows(match.relation)}[{self._tuple(match.slots)}] >= ceiling: continue")

    def _unpack(self, slots: Sequence[int | None], rows: str, check_known: bool) -> None:
        """Emit a loop over rows. Unless `check_known`, an index has already matched the bound slots."""
        before, targets, checks = set(self._known), [], []
        for column, slot in enumerate(slots):
            if slot is None or (slot in before and not check_known):
                targets.append("_")
            elif slot in self._known:
                targets.append(f"t{column}")
                checks.append(f"if t{column} != {self._name(slot)}: continue")
            else:
                targets.append(self._name(slot))
                self._known.add(slot)
        self._loop(f"for {', '.join(targets) + ',' if targets else '_'} in {rows}:")
        for check in checks:
            self._emit(check)

    def _exists(self, step: Match | Absence) -> str:
        columns = self._bound_columns(step)
        if len(columns) == len(step.slots):
            return f"({self._tuple(non_wildcards(step.slots))} in {self._rows(step.relation)})"
        if not columns:
            return self._rows(step.relation)
        return f"({self._key(step, columns)} in {self._local(self._index(step.relation, columns))})"

    def _compare(self, test: Test) -> None:
        left, right = self._value(test.left, "left"), self._value(test.right, "right")
        operator = _COMPARISONS[test.operator]
        holds = f"{left} {operator} {right}"
        if test.operator not in ("=", "!="):
            holds += f" if type({left}) is type({right}) else order({left}) {operator} order({right})"
        self._emit(f"if not ({holds}): continue")

    def _value(self, expression: Expression, temporary: str) -> str:
        if isinstance(expression, int):
            return self._name(expression)
        self._emit(f"{temporary} = {self._calculation(expression)}")
        self._emit(f"if type({temporary}) is not int:")
        self._emit(f" if {temporary} is None: continue")
        self._emit(f" {temporary} = canonical({temporary})")
        return temporary

    def _calculation(self, expression: Expression) -> str:
        if isinstance(expression, int):
            return self._name(expression)
        function = self._global(self._calculator.operation(expression.operator))
        return f"{function}({self._calculation(expression.left)}, {self._calculation(expression.right)})"

    def _bound_columns(self, step: Match | Absence) -> tuple[int, ...]:
        return tuple(column for column, slot in enumerate(step.slots) if slot in self._known)

    def _key(self, step: Match | Absence, columns: tuple[int, ...]) -> str:
        slots = non_wildcards([step.slots[column] for column in columns])
        return self._name(slots[0]) if len(slots) == 1 else self._tuple(slots)

    def _index(self, relation: Relation, columns: tuple[int, ...]) -> str:
        return f"{self._global(relation)}.index({columns})"

    def _rows(self, relation: Relation) -> str:
        return self._local(f"{self._global(relation)}.rows")

    def _local(self, expression: str) -> str:
        name = f"l{len(self._prelude)}"
        self._prelude.append(f"{name} = {expression}")
        return name

    def _global(self, value: object) -> str:
        name = f"g{len(self.globals)}"
        self.globals[name] = value
        return name

    def _name(self, slot: int) -> str:
        return f"c{slot}" if slot in self._clause.constants else f"v{slot}"

    def _tuple(self, slots: Sequence[int]) -> str:
        return f"({''.join(f'{self._name(slot)}, ' for slot in slots)})"

    def _loop(self, line: str) -> None:
        self._emit(line)
        self._depth += 1

    def _emit(self, line: str) -> None:
        self._lines.append(" " * (self._depth + 1) + line)


# Running joins. A join is planned for its relations' current sizes, and replanned when they grow.

_NO_SEED: tuple[Row, ...] = ((),)
"""One empty row, for a join that starts with nothing bound."""

_GROWTH_BEFORE_REPLANNING = 8
_SMALL = 16
_STEPS_PER_CALL = 10


class Join:
    def __init__(
        self, clause: Clause, meter: Meter, shape: Shape, steps: Sequence[Step] | None = None
    ) -> None:
        self._clause, self._meter, self._shape = clause, meter, shape
        self._steps = clause.steps if steps is None else steps
        self._run: Run | None = None
        self._planned_up_to: list[tuple[Relation, int]] = []

    def rows(self, seeds: Collection[Row] = _NO_SEED, ceiling: int = 0) -> Iterator[Row]:
        """Yield rows lazily, possibly with repeats. Its relations must not change during iteration."""
        self._meter.spend(_STEPS_PER_CALL + len(seeds), self._clause.statement)
        return self._compiled()(seeds, ceiling)

    def first(self, seed: Row, ceiling: int = 0) -> Row | None:
        return next(self.rows((seed,), ceiling), None)

    def _compiled(self) -> Run:
        for relation, size in self._planned_up_to:
            if len(relation.rows) > size:
                self._run = None
        if self._run is None:
            bound = [*self._clause.constants, *non_wildcards(self._shape.seed)]
            steps = plan(self._steps, bound)
            self._run = generate(self._clause, steps, self._shape, self._meter)
            read = [step.relation for step in steps if isinstance(step, Match)]
            self._planned_up_to = [
                (relation, _GROWTH_BEFORE_REPLANNING * max(len(relation.rows), _SMALL))
                for relation in (read if len(read) > 1 else ())
            ]
        return self._run


class SeededJoins(dict[Match | Absence, Join]):
    """Maps each body atom to the join that starts from that atom's changed rows, built on first use."""

    def __init__(
        self, clause: Clause, meter: Meter, output: tuple[int, ...], unless_in: Relation | None
    ) -> None:
        self._clause, self._meter, self._output, self._unless_in = clause, meter, output, unless_in

    def __missing__(self, seed: Match | Absence) -> Join:
        # A negation is checked even when it is the seed: with a `_`, other rows can still falsify it.
        steps = [step for step in self._clause.steps if step is not seed or isinstance(step, Absence)]
        shape = Shape(self._output, seed.slots, self._unless_in)
        join = self[seed] = Join(self._clause, self._meter, shape, steps)
        return join


# Answering goals and checking constraints against fully evaluated relations.


@dataclass(frozen=True, slots=True)
class Violation:
    """One binding for which a constraint's body holds."""

    constraint: Constraint
    bindings: dict[str, Value]
    facts: tuple[Fact, ...]
    """One fact for each positive atom of the body."""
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
