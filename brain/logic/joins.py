"""A body as a join, planned for the sizes that its relations have when it runs."""

from collections.abc import Collection, Iterator, Sequence

from brain.logic.clauses import Absence, Clause, Match, Step, named
from brain.logic.codegen import Run, Shape, generate
from brain.logic.limits import Meter
from brain.logic.planner import plan
from brain.logic.relations import Relation
from brain.logic.values import Row

ONCE: tuple[Row, ...] = ((),)
"""The seeds of a join that starts from nothing."""

_GROWTH_BEFORE_REPLANNING = 8
_SMALL = 16
_STEPS_A_CALL = 10


class Join:
    def __init__(
        self, clause: Clause, meter: Meter, shape: Shape, steps: Sequence[Step] | None = None
    ) -> None:
        self._clause, self._meter, self._shape = clause, meter, shape
        self._steps = clause.steps if steps is None else steps
        self._run: Run | None = None
        self._planned_up_to: list[tuple[Relation, int]] = []

    def rows(self, seeds: Collection[Row] = ONCE, ceiling: int = 0) -> Iterator[Row]:
        """Lazy, and may repeat a row. No relation that it reads may change until it is done with."""
        self._meter.spend(_STEPS_A_CALL + len(seeds), self._clause.statement)
        return self._compiled()(seeds, ceiling)

    def first(self, seed: Row, ceiling: int = 0) -> Row | None:
        return next(self.rows((seed,), ceiling), None)

    def _compiled(self) -> Run:
        for relation, size in self._planned_up_to:
            if len(relation.rows) > size:
                self._run = None
        if self._run is None:
            bound = [*self._clause.constants, *named(self._shape.seed)]
            steps = plan(self._steps, bound)
            self._run = generate(self._clause, steps, self._shape, self._meter)
            read = [step.relation for step in steps if isinstance(step, Match)]
            self._planned_up_to = [
                (relation, _GROWTH_BEFORE_REPLANNING * max(len(relation.rows), _SMALL))
                for relation in (read if len(read) > 1 else ())
            ]
        return self._run


class SeededJoins(dict[Match | Absence, Join]):
    """For each atom of a body, the join that starts from changed rows of that atom."""

    def __init__(
        self, clause: Clause, meter: Meter, output: tuple[int, ...], unless_in: Relation | None
    ) -> None:
        self._clause, self._meter, self._output, self._unless_in = clause, meter, output, unless_in

    def __missing__(self, seed: Match | Absence) -> Join:
        # A negation is still checked: with a `_` in it, other rows than the seed can deny it.
        steps = [step for step in self._clause.steps if step is not seed or isinstance(step, Absence)]
        shape = Shape(self._output, seed.slots, self._unless_in)
        join = self[seed] = Join(self._clause, self._meter, shape, steps)
        return join
