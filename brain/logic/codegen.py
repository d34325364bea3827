"""A planned body as a Python generator of nested loops.

The source is made only of this module's own text and of integers. Relations, constants and arithmetic
are reached through the function's globals, under numbered names, so no text of a rule is ever compiled.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType
from typing import Any

from brain.logic.arithmetic import Calculator
from brain.logic.clauses import Absence, Clause, Expression, Match, Step, Test, named, slots_of
from brain.logic.limits import Meter
from brain.logic.planner import assignment
from brain.logic.relations import Relation
from brain.logic.values import Row, canonical, order

Run = Callable[[Iterable[Row], int], Iterator[Row]]
"""Takes the seed rows, and the rank that rows of `Shape.ranked` must be below."""

# Python allows 20 nested blocks, so a longer body goes on in a further function.
_MOST_LOOPS = 14
_STEPS_BETWEEN_REPORTS = 4096
_STEPS_TO_START = 10
_COMPARISONS = {"=": "==", "!=": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}


@dataclass(frozen=True, slots=True)
class Shape:
    """What a join takes and gives."""

    output: tuple[int, ...]
    seed: tuple[int | None, ...] = ()
    """The slots that each seed row fills; None passes over a column."""
    unless_in: Relation | None = None
    """Rows that are here already are not given."""
    ranked: frozenset[Relation] = frozenset()
    every_row: bool = False
    """Give one output for each row of the body, even where only a `_` differs."""
    one_a_seed: bool = False
    """One output for each seed is enough, though more may come."""


def generate(clause: Clause, steps: Sequence[Step], shape: Shape, meter: Meter) -> Run:
    writer = _Writer(clause, steps, shape, meter)
    exec(_compiled(writer.source()), writer.globals)
    run: Run = writer.globals["part0"]
    return run


@lru_cache(maxsize=2048)
def _compiled(source: str) -> CodeType:
    return compile(source, "<join>", "exec")


class _Writer:
    def __init__(self, clause: Clause, steps: Sequence[Step], shape: Shape, meter: Meter) -> None:
        self._clause, self._steps, self._shape = clause, steps, shape
        self._calculator = Calculator(meter, clause.statement)
        self._known = set(clause.constants)
        self._uses = Counter([*shape.output, *named(shape.seed)])
        for step in steps:
            self._uses.update(slots_of(step))
        # Each operand and check makes a row dearer, and the limit on work stands for time.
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
            if self._depth == _MOST_LOOPS:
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
        # Looking first spares building an index for a join that can give nothing.
        needed = [f"{self._refer(step.relation)}.rows" for step in self._steps if isinstance(step, Match)]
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
        if self._shape.one_a_seed:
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
        """Loop over rows. An index has already checked the slots that were known."""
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
            return f"({self._tuple(named(step.slots))} in {self._rows(step.relation)})"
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
        function = self._refer(self._calculator.operation(expression.operator))
        return f"{function}({self._calculation(expression.left)}, {self._calculation(expression.right)})"

    def _bound_columns(self, step: Match | Absence) -> tuple[int, ...]:
        return tuple(column for column, slot in enumerate(step.slots) if slot in self._known)

    def _key(self, step: Match | Absence, columns: tuple[int, ...]) -> str:
        slots = named([step.slots[column] for column in columns])
        return self._name(slots[0]) if len(slots) == 1 else self._tuple(slots)

    def _index(self, relation: Relation, columns: tuple[int, ...]) -> str:
        return f"{self._refer(relation)}.index({columns})"

    def _rows(self, relation: Relation) -> str:
        return self._local(f"{self._refer(relation)}.rows")

    def _local(self, expression: str) -> str:
        name = f"l{len(self._prelude)}"
        self._prelude.append(f"{name} = {expression}")
        return name

    def _refer(self, thing: object) -> str:
        name = f"g{len(self.globals)}"
        self.globals[name] = thing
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
