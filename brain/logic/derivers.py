"""Evaluating one rule, in full or incrementally."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import itemgetter

from brain.logic.arithmetic import Calculator
from brain.logic.clauses import Clause
from brain.logic.joins import Join, SeededJoins, Shape
from brain.logic.limits import Meter
from brain.logic.relations import Cell, Changes, Relation, Row, Store, order, row_order
from brain.logic.syntax import Aggregate, Rule


class Deriver(ABC):
    """Evaluates one rule. An instance is the value of every slot, for one way in which the body holds.

    An update calls `losses` on the old inputs, then `suspects` and `gains` on the new inputs.
    """

    def __init__(self, rule: Rule, store: Store) -> None:
        self.rule = rule
        self.clause = Clause(rule, store)
        self.relation = store[rule.head.signature]

    @abstractmethod
    def evaluate(self) -> Iterator[Row]:
        """Evaluate from scratch, yielding the rows that the relation lacks."""

    @abstractmethod
    def losses(self, changes: Changes) -> Iterator[Row]:
        """Yield the derivations that the changes remove, in a form that only `suspects` reads."""

    @abstractmethod
    def suspects(self, losses: Iterable[Row], changes: Changes) -> Iterable[Row]:
        """Return the rows that lost a derivation."""

    @abstractmethod
    def gains(self, changes: Changes) -> Iterator[Row]:
        """Yield the rows that gained a derivation and are not yet in the relation."""

    @abstractmethod
    def unsupported(self, rows: list[Row], ceiling: int) -> list[Row]:
        """Return the rows that the rule cannot derive from rows of its stratum ranked below `ceiling`."""

    @abstractmethod
    def support(self, row: Row, ceiling: int) -> list[Row]:
        """Return the instances of one derivation from ranks below `ceiling`, or an empty list."""

    @abstractmethod
    def derivations(self, row: Row) -> Iterator[list[Row]]:
        """Yield the instances of each derivation, regardless of rank."""

    def _touched(self, joins: SeededJoins, changes: Changes, gained: bool) -> Iterator[Row]:
        """Join from each changed row that makes a body atom true (if `gained`) or false."""
        results = []
        for steps, adding in ((self.clause.matches, gained), (self.clause.absences, not gained)):
            for step in steps:
                change = changes.get(step.relation)
                if change and (rows := change.added if adding else change.removed):
                    results.append(joins[step].rows(rows))
        return chain.from_iterable(results)


class PlainRule(Deriver):
    """A rule without aggregates."""

    def __init__(self, rule: Rule, store: Store, meter: Meter, stratum: frozenset[Relation]) -> None:
        super().__init__(rule, store)
        clause, head = self.clause, self.clause.head
        self.new_heads = SeededJoins(clause, meter, head, self.relation)
        self.heads = SeededJoins(clause, meter, head, None)
        self._whole = Join(clause, meter, Shape(head, unless_in=self.relation))
        self._check = Join(clause, meter, Shape(head, head, ranked=stratum, one_per_seed=True))
        self._earlier = Join(clause, meter, Shape(clause.slots, head, ranked=stratum))
        self._instances = Join(clause, meter, Shape(clause.slots, head))

    def evaluate(self) -> Iterator[Row]:
        return self._whole.rows()

    def losses(self, changes: Changes) -> Iterator[Row]:
        return self._touched(self.heads, changes, gained=False)

    def suspects(self, losses: Iterable[Row], changes: Changes) -> Iterable[Row]:
        return losses

    def gains(self, changes: Changes) -> Iterator[Row]:
        return self._touched(self.new_heads, changes, gained=True)

    def unsupported(self, rows: list[Row], ceiling: int) -> list[Row]:
        supported = set(self._check.rows(rows, ceiling))
        return [row for row in rows if row not in supported]

    def support(self, row: Row, ceiling: int) -> list[Row]:
        instance = self._earlier.first(row, ceiling)
        return [] if instance is None else [instance]

    def derivations(self, row: Row) -> Iterator[list[Row]]:
        return ([instance] for instance in self._instances.rows((row,)))


# Aggregate rules: `count`, `sum`, `min` and `max` over the distinct rows of a body.


class Grouping:
    """Folds a group's members into a head row. A member is one body row, starting with the head's slots."""

    def __init__(self, rule: Rule, clause: Clause, meter: Meter) -> None:
        args = rule.head.args
        self.functions = {
            column: arg.function for column, arg in enumerate(args) if isinstance(arg, Aggregate)
        }
        columns = [column for column in range(len(args)) if column not in self.functions]
        self.key = itemgetter(*columns) if columns else itemgetter(slice(0))
        self.seed = tuple(
            None if column in self.functions else slot for column, slot in enumerate(clause.head)
        )
        """The seed slots for a join that starts from a head row's group."""
        self._rule, self._meter = rule, meter
        self._calculator = Calculator(meter, rule)

    def split(self, members: Iterable[Row]) -> dict[Cell, list[Row]]:
        groups = defaultdict(list)
        key, limit = self.key, self._meter.limits.facts
        for count, member in enumerate(members, 1):
            groups[key(member)].append(member)
            if count > limit:
                self._meter.check_facts(count, self._rule)
        return groups

    def fold(self, members: Sequence[Row]) -> Row:
        row = list(members[0][: len(self.seed)])
        for column, function in self.functions.items():
            if function == "count":
                row[column] = len(members)
            elif function == "sum":
                row[column] = self._calculator.total(map(itemgetter(column), members))
            elif len(members) > 1:
                row[column] = _extreme(function, [member[column] for member in members])
        return tuple(row)

    def adjust(self, old: Row, left: Sequence[Row], joined: Sequence[Row]) -> Row | None:
        """Update a row for members that left and joined. Return None if its minimum or maximum left."""
        row = list(old)
        for column, function in self.functions.items():
            lost, remaining = (
                [member[column] for member in left],
                [old[column], *(member[column] for member in joined)],
            )
            if function == "count":
                row[column] += len(joined) - len(left)
            elif function == "sum":
                row[column] = self._calculator.total(remaining, minus=lost)
            elif old[column] in lost:
                return None
            else:
                row[column] = _extreme(function, remaining)
        return tuple(row)


class AggregateRule(Deriver):
    """Stores each group's row and size, so that an update reads only the members that changed."""

    def __init__(self, rule: Rule, store: Store, meter: Meter) -> None:
        super().__init__(rule, store)
        clause = self.clause
        self._meter = meter
        self.grouping = Grouping(rule, clause, meter)
        self._whole = Join(clause, meter, Shape(clause.head, every_row=True))
        self._members = Join(clause, meter, Shape(clause.head, self.grouping.seed, every_row=True))
        self._instances = Join(clause, meter, Shape(clause.slots, self.grouping.seed))
        self._changed = SeededJoins(clause, meter, clause.head + clause.slots, None)
        self._rows: dict[Cell, Row] = {}
        self._sizes: dict[Cell, int] = {}
        self._new_rows: list[Row] = []

    def row_of_group(self, member: Row) -> Row | None:
        return self._rows.get(self.grouping.key(member))

    def evaluate(self) -> Iterator[Row]:
        groups = self.grouping.split(self._whole.rows())
        self._rows = {key: self.grouping.fold(members) for key, members in groups.items()}
        self._sizes = {key: len(members) for key, members in groups.items()}
        return self._only_new(self._rows.values())

    def losses(self, changes: Changes) -> Iterator[Row]:
        return self._touched(self._changed, changes, gained=False)

    def suspects(self, losses: Iterable[Row], changes: Changes) -> Iterable[Row]:
        gains = self._meter.collect(self._touched(self._changed, changes, gained=True), self.rule)
        left, joined = self.grouping.split(losses), self.grouping.split(gains)
        stale, self._new_rows = [], []
        for key in {**left, **joined}:
            old = self._rows.get(key)
            new = self._revise(key, left.get(key, []), joined.get(key, []))
            if old is not None and old != new:
                stale.append(old)
            if new is not None and old != new:
                self._new_rows.append(new)
        return stale

    def gains(self, changes: Changes) -> Iterator[Row]:
        new_rows, self._new_rows = self._new_rows, []
        return self._only_new(new_rows)

    def unsupported(self, rows: list[Row], ceiling: int) -> list[Row]:
        return [row for row in rows if self.row_of_group(row) != row]

    def support(self, row: Row, ceiling: int) -> list[Row]:
        return sorted(self._instances.rows((row,)), key=row_order) if self.row_of_group(row) == row else []

    def derivations(self, row: Row) -> Iterator[list[Row]]:
        if instances := self.support(row, 0):
            yield instances

    def _revise(self, key: Cell, left: list[Row], joined: list[Row]) -> Row | None:
        old = self._rows.pop(key, None)
        size = self._sizes.pop(key, 0) + len(joined) - len(left)
        if size == 0:
            return None
        if old is None:
            row = self.grouping.fold(joined)
        else:
            adjusted = self.grouping.adjust(old, left, joined)
            row = adjusted or self.grouping.fold(list(self._members.rows((old,))))
        self._rows[key], self._sizes[key] = row, size
        return row

    def _only_new(self, rows: Iterable[Row]) -> Iterator[Row]:
        present = self.relation.rows
        return (row for row in rows if row not in present)


def _extreme(function: str, cells: list[Cell]) -> Cell:
    pick = min if function == "min" else max
    try:
        return pick(cells)
    except TypeError:
        return pick(cells, key=order)
