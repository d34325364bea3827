"""Rules whose heads count, sum, or take the least or greatest, over the distinct rows of their bodies."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

from brain.logic.arithmetic import Calculator
from brain.logic.clauses import Clause
from brain.logic.codegen import Shape
from brain.logic.derivers import Deriver
from brain.logic.joins import Join, SeededJoins
from brain.logic.limits import Meter
from brain.logic.relations import Changes, Store
from brain.logic.syntax import Aggregate, Rule
from brain.logic.values import Cell, Row, order, row_order


class Grouping:
    """Folds members into head rows. A member starts with the head's slots, for one row of the body."""

    def __init__(self, rule: Rule, clause: Clause, meter: Meter) -> None:
        args = rule.head.args
        self.functions = {at: arg.function for at, arg in enumerate(args) if isinstance(arg, Aggregate)}
        columns = [at for at in range(len(args)) if at not in self.functions]
        self.key = itemgetter(*columns) if columns else itemgetter(slice(0))
        self.seed = tuple(None if at in self.functions else slot for at, slot in enumerate(clause.head))
        """Starts a join from the group of a head row."""
        self._rule, self._meter = rule, meter
        self._calculator = Calculator(meter, rule)

    def split(self, members: Iterable[Row]) -> dict[Cell, list[Row]]:
        groups = defaultdict(list)
        key, most = self.key, self._meter.limits.facts
        for count, member in enumerate(members, 1):
            groups[key(member)].append(member)
            if count > most:
                self._meter.check_facts(count, self._rule)
        return groups

    def fold(self, members: Sequence[Row]) -> Row:
        row = list(members[0][: len(self.seed)])
        for at, function in self.functions.items():
            if function == "count":
                row[at] = len(members)
            elif function == "sum":
                row[at] = self._calculator.total(map(itemgetter(at), members))
            elif len(members) > 1:
                row[at] = _extreme(function, [member[at] for member in members])
        return tuple(row)

    def adjust(self, old: Row, left: Sequence[Row], joined: Sequence[Row]) -> Row | None:
        """The row once members have left and joined; None if a least or greatest has left."""
        row = list(old)
        for at, function in self.functions.items():
            lost, kept = [member[at] for member in left], [old[at], *(member[at] for member in joined)]
            if function == "count":
                row[at] += len(joined) - len(left)
            elif function == "sum":
                row[at] = self._calculator.total(kept, minus=lost)
            elif old[at] in lost:
                return None
            else:
                row[at] = _extreme(function, kept)
        return tuple(row)


class AggregateRule(Deriver):
    """Keeps each group's row and size, so that an update reads only the members that changed."""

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
        self._fresh: list[Row] = []

    def row_of_group(self, member: Row) -> Row | None:
        return self._rows.get(self.grouping.key(member))

    def everything(self) -> Iterator[Row]:
        groups = self.grouping.split(self._whole.rows())
        self._rows = {key: self.grouping.fold(members) for key, members in groups.items()}
        self._sizes = {key: len(members) for key, members in groups.items()}
        return self._lacking(self._rows.values())

    def losses(self, changes: Changes) -> Iterator[Row]:
        return self._touched(self._changed, changes, gained=False)

    def suspects(self, losses: Iterable[Row], changes: Changes) -> Iterable[Row]:
        gains = self._meter.collect(self._touched(self._changed, changes, gained=True), self.rule)
        left, joined = self.grouping.split(losses), self.grouping.split(gains)
        stale, self._fresh = [], []
        for key in {**left, **joined}:
            old = self._rows.get(key)
            new = self._revise(key, left.get(key, []), joined.get(key, []))
            if old is not None and old != new:
                stale.append(old)
            if new is not None and old != new:
                self._fresh.append(new)
        return stale

    def gains(self, changes: Changes) -> Iterator[Row]:
        fresh, self._fresh = self._fresh, []
        return self._lacking(fresh)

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

    def _lacking(self, rows: Iterable[Row]) -> Iterator[Row]:
        held = self.relation.rows
        return (row for row in rows if row not in held)


def _extreme(function: str, cells: list[Cell]) -> Cell:
    pick = min if function == "min" else max
    try:
        return pick(cells)
    except TypeError:
        return pick(cells, key=order)
