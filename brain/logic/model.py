"""All that is true under some programs and base facts."""

from collections.abc import Iterable, Sequence

from brain.logic.checks import check
from brain.logic.derivers import Deriver
from brain.logic.limits import Meter
from brain.logic.maintenance import LiveStratum
from brain.logic.relations import Change, Changes, Relation, Rows, Store, rows_of
from brain.logic.strata import stratify
from brain.logic.syntax import Program, Signature
from brain.logic.terms import Fact
from brain.logic.values import Row


class Model:
    def __init__(self, programs: Sequence[Program], facts: Iterable[Fact], meter: Meter) -> None:
        check(programs)
        self.meter = meter
        self.store = Store()
        # The base facts of relations that also have rules. Any other relation holds only base facts.
        self._given = Store()
        self._strata = [LiveStratum(each, self.store, self._given, meter) for each in stratify(programs)]
        self.derivers_of: dict[Relation, list[Deriver]] = {}
        for stratum in self._strata:
            self.derivers_of.update(stratum.derivers_of)
        self._stated = rows_of(fact for program in programs for fact in program.facts)
        for signature, rows in rows_of(facts).items():
            self._base(signature).replace(rows)
        for signature, rows in self._stated.items():
            self._base(signature).rows.update(rows)
        self._build()

    def is_base(self, relation: Relation, row: Row) -> bool:
        return row in self._base(relation.signature).rows

    def update(self, add: dict[Signature, Rows], remove: dict[Signature, Rows]) -> Changes:
        """The changes to true rows. If anything is raised, the model is as it was."""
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
        return {each: change for each, change in changes.items() if each is self.store[each.signature]}

    def _base_changes(self, add: dict[Signature, Rows], remove: dict[Signature, Rows]) -> Changes:
        changes = {}
        for signature in {**add, **remove}:
            base, adding = self._base(signature), add.get(signature, {})
            stated = self._stated.get(signature, ())
            going = (row for row in remove.get(signature, ()) if row not in adding and row not in stated)
            change = Change(
                added={row: 0 for row in adding if row not in base.rows},
                removed={row: 0 for row in going if row in base.rows},
            )
            if change:
                changes[base] = change
        return changes

    def _restore(self, base: Changes) -> None:
        for relation, change in base.items():
            kept = {row: 0 for row in relation.rows if row not in change.added}
            relation.replace(kept | change.removed)
        self.meter.facts = sum(len(relation.rows) for relation in self.derivers_of)
        with self.meter.lifted():
            self._build()

    def _build(self) -> None:
        for stratum in self._strata:
            stratum.build()

    def _base(self, signature: Signature) -> Relation:
        return (self._given if signature in self._given else self.store)[signature]
