"""One stratum, evaluated and then kept current.

The invariant: each derived row has a derivation whose premises in this stratum all have a lower rank.
So a row that lost a derivation is spared if another one from lower ranks remains, which no cycle of
rows can provide for itself. The others are deleted, and derived again if they can be. A cut that
turns out to be large is abandoned for evaluating the stratum afresh.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from heapq import heappop, heappush

from brain.logic.aggregates import AggregateRule
from brain.logic.clauses import Match
from brain.logic.derivers import Deriver, PlainRule
from brain.logic.limits import Meter
from brain.logic.relations import Change, Changes, Relation, Rows, Store
from brain.logic.strata import Stratum
from brain.logic.values import Row

_Batch = dict[Relation, Rows]

# What was spent on an abandoned cut is lost, and a suspect costs as much as deriving ten rows or more.
_SHARE_OF_ROWS_EXAMINED = 1 / 64
_SHARE_OF_WORK = 1 / 3
_SHARE_OF_INPUTS_CHANGED = 1 / 5
_ALWAYS_INCREMENTAL_ROWS = 200
_ALWAYS_INCREMENTAL_WORK = 50_000
_ROWS_A_CHECK = 256


class _LargeCut(Exception):
    """Evaluating afresh will be cheaper than going on."""


class _Suspects:
    """Rows that may have lost their support, handed out by rising rank."""

    def __init__(self, allowance: float) -> None:
        self._allowance = allowance
        self._ranks: list[int] = []
        self._batches: dict[int, _Batch] = {}

    def add(self, relation: Relation, rows: Iterable[Row], above: int) -> None:
        for row in rows:
            rank = relation.rows.get(row, 0)
            if rank <= above:
                continue
            if rank not in self._batches:
                self._batches[rank] = {}
                heappush(self._ranks, rank)
            batch = self._batches[rank].setdefault(relation, {})
            if row not in batch:
                batch[row] = rank
                self._allowance -= 1
                if self._allowance < 0:
                    raise _LargeCut

    def __iter__(self) -> Iterator[tuple[int, _Batch]]:
        while self._ranks:
            rank = heappop(self._ranks)
            yield rank, self._batches.pop(rank)


class LiveStratum:
    """`given` holds the base facts of each relation here, apart from the relation's true rows."""

    def __init__(self, stratum: Stratum, store: Store, given: Store, meter: Meter) -> None:
        self._meter = meter
        self._given = {store[each]: given[each] for each in sorted(stratum.relations)}
        own = frozenset(self._given)
        self._derivers: list[Deriver] = [
            AggregateRule(rule, store, meter) if rule.head.aggregates else PlainRule(rule, store, meter, own)
            for rule in stratum.rules
        ]
        # A rule that does not recurse gives the shallowest proof and the cheapest check.
        self._derivers.sort(key=lambda deriver: any(step.relation in own for step in deriver.clause.matches))
        self.derivers_of: dict[Relation, list[Deriver]] = {relation: [] for relation in self._given}
        self._readers: dict[Relation, list[tuple[PlainRule, Match]]] = {relation: [] for relation in own}
        self._inputs = set(self._given.values())
        for deriver in self._derivers:
            self.derivers_of[deriver.relation].append(deriver)
            self._inputs.update(step.relation for step in deriver.clause.absences)
            for match in deriver.clause.matches:
                if match.relation in own and isinstance(deriver, PlainRule):
                    self._readers[match.relation].append((deriver, match))
                else:
                    self._inputs.add(match.relation)
        self._rank = 0
        self._work_to_build = 0

    def build(self) -> _Batch:
        """Evaluate afresh, and give the rows that were held before."""
        old = {relation: relation.replace(dict(given.rows)) for relation, given in self._given.items()}
        self._meter.facts += self._size() - sum(map(len, old.values()))
        started, self._rank = self._meter.work, 1
        batch: _Batch = {}
        for deriver in self._derivers:
            self._gather(batch, deriver, deriver.everything())
        self._close(batch, None)
        self._work_to_build = self._meter.work - started
        return old

    def update(self, changes: Changes) -> None:
        """Follow the changes to the inputs, which have been made, and add this stratum's own to them."""
        if self._inputs.isdisjoint(changes):
            return
        inputs = {relation: change for relation, change in changes.items() if relation in self._inputs}
        removed: _Batch = {relation: {} for relation in self._given}
        started = self._meter.work
        try:
            self._retract(inputs, removed)
            batch = self._rederive(removed, started)
        except _LargeCut:
            self._meter.work = started
            own = self._rebuild(removed)
        else:
            own = self._insert(inputs, batch, removed)
        changes.update((relation, change) for relation, change in own.items() if change)

    def _retract(self, inputs: Changes, removed: _Batch) -> None:
        started = self._meter.work
        suspects = self._first_suspects(inputs)
        for rank, batch in suspects:
            doomed = {each: self._unsupported(each, rows, rank, started) for each, rows in batch.items()}
            # Consequences are found first, since one derivation may use two of the doomed rows.
            for relation, rows in doomed.items():
                for rule, match in self._readers[relation] if rows else ():
                    suspects.add(rule.relation, rule.heads[match].rows(rows), above=rank)
            for relation, rows in doomed.items():
                removed[relation].update(relation.remove(rows))
                self._meter.facts -= len(rows)

    def _first_suspects(self, inputs: Changes) -> _Suspects:
        held = sum(len(relation.rows) for relation in self._inputs)
        if sum(map(len, inputs.values())) > _ALWAYS_INCREMENTAL_ROWS + held * _SHARE_OF_INPUTS_CHANGED:
            raise _LargeCut
        suspects = _Suspects(_ALWAYS_INCREMENTAL_ROWS + self._size() * _SHARE_OF_ROWS_EXAMINED)
        with _rewound(inputs):
            losses = [self._meter.collect(each.losses(inputs), each.rule) for each in self._derivers]
        for deriver, lost in zip(self._derivers, losses, strict=True):
            suspects.add(deriver.relation, deriver.suspects(lost, inputs), above=-1)
        for relation, given in self._given.items():
            if given in inputs:
                suspects.add(relation, inputs[given].removed, above=-1)
        return suspects

    def _unsupported(self, relation: Relation, rows: Iterable[Row], ceiling: int, started: int) -> list[Row]:
        given = self._given[relation].rows
        derived = [row for row in rows if row not in given]
        budget = _ALWAYS_INCREMENTAL_WORK + self._work_to_build * _SHARE_OF_WORK
        unsupported = []
        for start in range(0, len(derived), _ROWS_A_CHECK):
            left = derived[start : start + _ROWS_A_CHECK]
            for deriver in self.derivers_of[relation]:
                left = left and deriver.unsupported(left, ceiling)
            unsupported += left
            if self._meter.work - started > budget:
                raise _LargeCut
        return unsupported

    def _rederive(self, removed: _Batch, started: int) -> _Batch:
        """The deleted rows that follow from what is left. Only recursion can have deleted too many."""
        self._rank += 1
        batch = {}
        if any(self._readers.values()):
            for relation, rows in removed.items():
                gone = set(self._unsupported(relation, rows, self._rank, started))
                batch[relation] = {row: self._rank for row in rows if row not in gone}
        return batch

    def _insert(self, inputs: Changes, batch: _Batch, removed: _Batch) -> Changes:
        for relation, given in self._given.items():
            if given in inputs:
                new = {row: 0 for row in inputs[given].added if row not in relation.rows}
                batch.setdefault(relation, {}).update(new)
        for deriver in self._derivers:
            self._gather(batch, deriver, deriver.gains(inputs))
        added: _Batch = {relation: {} for relation in self._given}
        self._close(batch, added)
        return {each: _difference(removed[each], added[each]) for each in self._given}

    def _rebuild(self, removed: _Batch) -> Changes:
        old = self.build()
        for relation, rows in removed.items():
            old[relation].update(rows)
        return {relation: _difference(rows, relation.rows) for relation, rows in old.items()}

    def _close(self, batch: _Batch, added: _Batch | None) -> None:
        """Add the batch, and then whatever follows from each round's new rows."""
        while batch:
            for relation, rows in batch.items():
                relation.add(rows)
                self._meter.facts += len(rows)
                if added is not None:
                    added[relation].update(rows)
            self._rank += 1
            new, batch, deriving = batch, {}, None
            for relation, rows in new.items():
                for rule, match in self._readers[relation] if rows else ():
                    if self._gather(batch, rule, rule.new_heads[match].rows(rows)):
                        deriving = rule.rule
            if deriving is not None:
                self._meter.count_round(deriving)

    def _gather(self, batch: _Batch, deriver: Deriver, rows: Iterator[Row]) -> bool:
        found = self._meter.collect(rows, deriver.rule, self._rank)
        if found:
            gathered = batch.setdefault(deriver.relation, found)
            if gathered is not found:
                gathered.update(found)
            self._meter.check_facts(self._meter.facts + len(gathered), deriver.rule)
        return bool(found)

    def _size(self) -> int:
        return sum(len(relation.rows) for relation in self._given)


@contextmanager
def _rewound(changes: Changes) -> Iterator[None]:
    """The relations as they were before the changes."""
    ranked = {relation: relation.remove(change.added) for relation, change in changes.items()}
    for relation, change in changes.items():
        relation.add(change.removed)
    try:
        yield
    finally:
        for relation, change in changes.items():
            relation.remove(change.removed)
            relation.add(ranked[relation])


def _difference(old: Rows, new: Rows) -> Change:
    """Uses up `old`."""
    added = {row: rank for row, rank in new.items() if old.pop(row, None) is None}
    return Change(added, old)
