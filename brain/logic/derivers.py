"""One rule at work: the rows that it gives, gains and loses."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import chain

from brain.logic.clauses import Clause
from brain.logic.codegen import Shape
from brain.logic.joins import Join, SeededJoins
from brain.logic.limits import Meter
from brain.logic.relations import Changes, Relation, Store
from brain.logic.syntax import Rule
from brain.logic.values import Row


class Deriver(ABC):
    """An update calls `losses` on the inputs as they were, then `suspects` and `gains` on them as they are.

    An instance is the value of every slot of the clause, for one way in which the body holds.
    """

    def __init__(self, rule: Rule, store: Store) -> None:
        self.rule = rule
        self.clause = Clause(rule, store)
        self.relation = store[rule.head.signature]

    @abstractmethod
    def everything(self) -> Iterator[Row]:
        """Start afresh, and give the rows that the relation lacks."""

    @abstractmethod
    def losses(self, changes: Changes) -> Iterator[Row]:
        """What the changes take away, in a form that only `suspects` reads."""

    @abstractmethod
    def suspects(self, losses: Iterable[Row], changes: Changes) -> Iterable[Row]:
        """The rows that have lost a derivation."""

    @abstractmethod
    def gains(self, changes: Changes) -> Iterator[Row]:
        """The rows that have gained a derivation, and that the relation lacks."""

    @abstractmethod
    def unsupported(self, rows: list[Row], ceiling: int) -> list[Row]:
        """Those that the rule does not give from rows of its own stratum ranked below `ceiling`."""

    @abstractmethod
    def support(self, row: Row, ceiling: int) -> list[Row]:
        """The instances of one such derivation; none if there is none."""

    @abstractmethod
    def derivations(self, row: Row) -> Iterator[list[Row]]:
        """The instances of each derivation, whatever its ranks."""

    def _touched(self, joins: SeededJoins, changes: Changes, gained: bool) -> Iterator[Row]:
        """Join from each changed row that makes an atom of the body true, or each that makes one false."""
        found = []
        for steps, adding in ((self.clause.matches, gained), (self.clause.absences, not gained)):
            for step in steps:
                change = changes.get(step.relation)
                if change and (rows := change.added if adding else change.removed):
                    found.append(joins[step].rows(rows))
        return chain.from_iterable(found)


class PlainRule(Deriver):
    def __init__(self, rule: Rule, store: Store, meter: Meter, stratum: frozenset[Relation]) -> None:
        super().__init__(rule, store)
        clause, head = self.clause, self.clause.head
        self.new_heads = SeededJoins(clause, meter, head, self.relation)
        self.heads = SeededJoins(clause, meter, head, None)
        self._whole = Join(clause, meter, Shape(head, unless_in=self.relation))
        self._check = Join(clause, meter, Shape(head, head, ranked=stratum, one_a_seed=True))
        self._earlier = Join(clause, meter, Shape(clause.slots, head, ranked=stratum))
        self._instances = Join(clause, meter, Shape(clause.slots, head))

    def everything(self) -> Iterator[Row]:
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
