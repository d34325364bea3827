"""Computing all facts that follow from the programs and base facts, and updating them incrementally."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from heapq import heappop, heappush

from brain.logic.checks import check
from brain.logic.clauses import Match
from brain.logic.derivers import AggregateRule, Deriver, PlainRule
from brain.logic.limits import Meter
from brain.logic.relations import Change, Changes, Relation, Row, Rows, Store, rows_of
from brain.logic.strata import Stratum, stratify
from brain.logic.syntax import Program, Signature
from brain.logic.terms import Fact

# Incremental maintenance of one stratum.
# Invariant: each derived row has a derivation whose premises in this stratum all have a lower rank. A row
# that loses a derivation survives if it has another from lower ranks, which a cycle of rows cannot supply for
# itself. The others are deleted, then rederived if possible. If a deletion turns out to be large, the stratum
# is evaluated from scratch instead.

_Batch = dict[Relation, Rows]

# Thresholds for rebuilding instead. Work on an abandoned deletion is wasted, and checking a suspect costs as
# much as deriving ten rows or more.
_SHARE_OF_ROWS_EXAMINED = 1 / 64
_SHARE_OF_WORK = 1 / 3
_SHARE_OF_INPUTS_CHANGED = 1 / 5
_ALWAYS_INCREMENTAL_ROWS = 200
_ALWAYS_INCREMENTAL_WORK = 50_000
_ROWS_PER_CHECK = 256


class _RebuildIsCheaper(Exception):
    """Evaluating the stratum from scratch will be cheaper than continuing incrementally."""


class _Suspects:
    """Rows that may have lost their support, yielded in order of rank."""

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
                    raise _RebuildIsCheaper

    def __iter__(self) -> Iterator[tuple[int, _Batch]]:
        while self._ranks:
            rank = heappop(self._ranks)
            yield rank, self._batches.pop(rank)


class _LiveStratum:
    """An evaluated stratum. `base` holds its relations' base facts, separately from their true rows."""

    def __init__(self, stratum: Stratum, store: Store, base: Store, meter: Meter) -> None:
        self._meter = meter
        self._base = {store[signature]: base[signature] for signature in sorted(stratum.relations)}
        own = frozenset(self._base)
        self._derivers: list[Deriver] = [
            AggregateRule(rule, store, meter) if rule.head.aggregates else PlainRule(rule, store, meter, own)
            for rule in stratum.rules
        ]
        # Try non-recursive rules first: they give the shallowest proofs and the cheapest checks.
        self._derivers.sort(key=lambda deriver: any(step.relation in own for step in deriver.clause.matches))
        self.derivers_of: dict[Relation, list[Deriver]] = {relation: [] for relation in self._base}
        self._readers: dict[Relation, list[tuple[PlainRule, Match]]] = {relation: [] for relation in own}
        self._inputs = set(self._base.values())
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
        """Evaluate from scratch, and return the previous rows."""
        old = {relation: relation.replace(dict(base.rows)) for relation, base in self._base.items()}
        self._meter.facts += self._size() - sum(map(len, old.values()))
        started, self._rank = self._meter.work, 1
        batch: _Batch = {}
        for deriver in self._derivers:
            self._gather(batch, deriver, deriver.evaluate())
        self._saturate(batch, None)
        self._work_to_build = self._meter.work - started
        return old

    def update(self, changes: Changes) -> None:
        """Propagate the already applied `changes` to the inputs, and add this stratum's changes to them."""
        if self._inputs.isdisjoint(changes):
            return
        inputs = {relation: change for relation, change in changes.items() if relation in self._inputs}
        removed: _Batch = {relation: {} for relation in self._base}
        started = self._meter.work
        try:
            self._retract(inputs, removed)
            batch = self._rederive(removed, started)
        except _RebuildIsCheaper:
            self._meter.work = started
            own = self._rebuild(removed)
        else:
            own = self._insert(inputs, batch, removed)
        changes.update((relation, change) for relation, change in own.items() if change)

    def _retract(self, inputs: Changes, removed: _Batch) -> None:
        started = self._meter.work
        suspects = self._first_suspects(inputs)
        for rank, batch in suspects:
            unsupported = {
                relation: self._unsupported(relation, rows, rank, started) for relation, rows in batch.items()
            }
            # Find consequences before deleting, since one derivation may use two of these rows.
            for relation, rows in unsupported.items():
                for rule, match in self._readers[relation] if rows else ():
                    suspects.add(rule.relation, rule.heads[match].rows(rows), above=rank)
            for relation, rows in unsupported.items():
                removed[relation].update(relation.remove(rows))
                self._meter.facts -= len(rows)

    def _first_suspects(self, inputs: Changes) -> _Suspects:
        input_rows = sum(len(relation.rows) for relation in self._inputs)
        if sum(map(len, inputs.values())) > _ALWAYS_INCREMENTAL_ROWS + input_rows * _SHARE_OF_INPUTS_CHANGED:
            raise _RebuildIsCheaper
        suspects = _Suspects(_ALWAYS_INCREMENTAL_ROWS + self._size() * _SHARE_OF_ROWS_EXAMINED)
        with _before_changes(inputs):
            losses = [self._meter.collect(deriver.losses(inputs), deriver.rule) for deriver in self._derivers]
        for deriver, lost in zip(self._derivers, losses, strict=True):
            suspects.add(deriver.relation, deriver.suspects(lost, inputs), above=-1)
        for relation, base in self._base.items():
            if base in inputs:
                suspects.add(relation, inputs[base].removed, above=-1)
        return suspects

    def _unsupported(self, relation: Relation, rows: Iterable[Row], ceiling: int, started: int) -> list[Row]:
        base = self._base[relation].rows
        derived = [row for row in rows if row not in base]
        budget = _ALWAYS_INCREMENTAL_WORK + self._work_to_build * _SHARE_OF_WORK
        unsupported = []
        for start in range(0, len(derived), _ROWS_PER_CHECK):
            left = derived[start : start + _ROWS_PER_CHECK]
            for deriver in self.derivers_of[relation]:
                left = left and deriver.unsupported(left, ceiling)
            unsupported += left
            if self._meter.work - started > budget:
                raise _RebuildIsCheaper
        return unsupported

    def _rederive(self, removed: _Batch, started: int) -> _Batch:
        """Return the deleted rows that still follow from the rest. Only recursion deletes too many."""
        self._rank += 1
        batch = {}
        if any(self._readers.values()):
            for relation, rows in removed.items():
                gone = set(self._unsupported(relation, rows, self._rank, started))
                batch[relation] = {row: self._rank for row in rows if row not in gone}
        return batch

    def _insert(self, inputs: Changes, batch: _Batch, removed: _Batch) -> Changes:
        for relation, base in self._base.items():
            if base in inputs:
                new = {row: 0 for row in inputs[base].added if row not in relation.rows}
                batch.setdefault(relation, {}).update(new)
        for deriver in self._derivers:
            self._gather(batch, deriver, deriver.gains(inputs))
        added: _Batch = {relation: {} for relation in self._base}
        self._saturate(batch, added)
        return {relation: _difference(removed[relation], added[relation]) for relation in self._base}

    def _rebuild(self, removed: _Batch) -> Changes:
        old = self.build()
        for relation, rows in removed.items():
            old[relation].update(rows)
        return {relation: _difference(rows, relation.rows) for relation, rows in old.items()}

    def _saturate(self, batch: _Batch, added: _Batch | None) -> None:
        """Add the batch, then everything that follows from it, round by round."""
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
        new_rows = self._meter.collect(rows, deriver.rule, self._rank)
        if new_rows:
            gathered = batch.setdefault(deriver.relation, new_rows)
            if gathered is not new_rows:
                gathered.update(new_rows)
            self._meter.check_facts(self._meter.facts + len(gathered), deriver.rule)
        return bool(new_rows)

    def _size(self) -> int:
        return sum(len(relation.rows) for relation in self._base)


@contextmanager
def _before_changes(changes: Changes) -> Iterator[None]:
    """Temporarily restore the relations to their state before the changes."""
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
    """Return the change from `old` to `new`. Consumes `old`."""
    added = {row: rank for row, rank in new.items() if old.pop(row, None) is None}
    return Change(added, old)


# The model: all facts that follow from the programs and base facts.


class Model:
    def __init__(self, programs: Sequence[Program], facts: Iterable[Fact], meter: Meter) -> None:
        check(programs)
        self.meter = meter
        self.store = Store()
        # Base facts of relations that also have rules. Other relations keep theirs in `store`.
        self._base_facts = Store()
        self._strata = [
            _LiveStratum(stratum, self.store, self._base_facts, meter) for stratum in stratify(programs)
        ]
        self.derivers_of: dict[Relation, list[Deriver]] = {}
        for stratum in self._strata:
            self.derivers_of.update(stratum.derivers_of)
        self._program_facts = rows_of(fact for program in programs for fact in program.facts)
        for signature, rows in rows_of(facts).items():
            self._base(signature).replace(rows)
        for signature, rows in self._program_facts.items():
            self._base(signature).rows.update(rows)
        self._build()

    def is_base(self, relation: Relation, row: Row) -> bool:
        return row in self._base(relation.signature).rows

    def update(self, add: dict[Signature, Rows], remove: dict[Signature, Rows]) -> Changes:
        """Apply changes to base facts and return the changes to true rows. On error, nothing changes."""
        base = self._base_changes(add, remove)
        for relation, change in base.items():
            relation.remove(change.removed)
            relation.add(change.added)
        changes = dict(base)
        try:
            for stratum in self._strata:
                stratum.update(changes)
        except BaseException:
            self._restore(base)
            raise
        return {
            relation: change
            for relation, change in changes.items()
            if relation is self.store[relation.signature]
        }

    def _base_changes(self, add: dict[Signature, Rows], remove: dict[Signature, Rows]) -> Changes:
        changes = {}
        for signature in {**add, **remove}:
            base, adding = self._base(signature), add.get(signature, {})
            program_facts = self._program_facts.get(signature, ())
            removing = (
                row for row in remove.get(signature, ()) if row not in adding and row not in program_facts
            )
            change = Change(
                added={row: 0 for row in adding if row not in base.rows},
                removed={row: 0 for row in removing if row in base.rows},
            )
            if change:
                changes[base] = change
        return changes

    def _restore(self, base: Changes) -> None:
        for relation, change in base.items():
            remaining = {row: 0 for row in relation.rows if row not in change.added}
            relation.replace(remaining | change.removed)
        self.meter.facts = sum(len(relation.rows) for relation in self.derivers_of)
        with self.meter.unlimited():
            self._build()

    def _build(self) -> None:
        for stratum in self._strata:
            stratum.build()

    def _base(self, signature: Signature) -> Relation:
        return (self._base_facts if signature in self._base_facts else self.store)[signature]
