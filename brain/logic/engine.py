"""`Engine`, the public interface for keeping all derived facts and updating them incrementally."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from brain.logic.checks import check_goal
from brain.logic.joins import Violation, solutions, violations_of
from brain.logic.limits import DEFAULT_LIMITS, LimitError, Limits, Meter
from brain.logic.model import Model
from brain.logic.proofs import Node, Proof, Weight, best_confidence, prove
from brain.logic.relations import FactSet, encode_row, rows_of
from brain.logic.syntax import Atom, Constant, Goal, Program, signature_of
from brain.logic.terms import Fact, Value
from brain.logic.why_not import Diagnosis, Failure, WhyNot

__all__ = ["Delta", "Engine", "FactSet", "Failure", "LimitError", "Limits", "Proof", "Violation", "WhyNot"]


@dataclass(frozen=True, slots=True)
class Delta:
    """The net change in all true facts, base and derived."""

    added: FactSet
    removed: FactSet


class Engine:
    """Holds every true fact, and updates them as base facts are added and removed. Not thread-safe.

    Raises `RuleError` if the programs do not compile, and its subclass `LimitError` at a limit. It does not
    enforce `#single`: the caller passes only current facts.
    """

    def __init__(
        self, programs: Sequence[Program], facts: Iterable[Fact] = (), limits: Limits = DEFAULT_LIMITS
    ) -> None:
        self._constraints = [constraint for program in programs for constraint in program.constraints]
        self._meter = Meter(limits)
        with self._meter.operation():
            self._model = Model(programs, facts, self._meter)

    def update(self, add: Iterable[Fact] = (), remove: Iterable[Fact] = ()) -> Delta:
        """Add and remove base facts. After an error, nothing has changed.

        A fact in both `add` and `remove` is added. A fact stated in a program cannot be removed.
        """
        with self._meter.operation():
            changes = self._model.update(rows_of(add), rows_of(remove))
        return Delta(
            FactSet({relation.signature: change.added for relation, change in changes.items()}),
            FactSet({relation.signature: change.removed for relation, change in changes.items()}),
        )

    def holds(self, fact: Fact) -> bool:
        return self._find(fact) is not None

    def facts(self) -> FactSet:
        """Return a snapshot of all true facts."""
        return FactSet({signature: dict(relation.rows) for signature, relation in self._model.store.items()})

    def query(self, goal: Goal) -> list[dict[str, Value]]:
        """Return the distinct answers, sorted by value. A true goal without variables gives `[{}]`."""
        check_goal(goal)
        with self._meter.operation():
            return solutions(goal, self._model.store, self._meter)

    def violations(self) -> list[Violation]:
        store = self._model.store
        with self._meter.operation():
            return [
                violation
                for constraint in self._constraints
                for violation in violations_of(constraint, store, self._meter)
            ]

    def why(self, fact: Fact) -> Proof | None:
        """Return a proof, or None if the fact is false. A base fact is its own proof, even if derivable."""
        node = self._find(fact)
        with self._meter.operation():
            return None if node is None else prove(self._model, node)

    def why_not(self, fact: Fact, depth: int = 4) -> WhyNot | None:
        """Explain why a fact is false, following `depth` levels of rules. Return None if it is true."""
        if self.holds(fact):
            return None
        with self._meter.operation():
            return Diagnosis(self._model).explain(Atom(fact.relation, tuple(map(Constant, fact.args))), depth)

    def confidence(self, fact: Fact, weight: Weight) -> float:
        """Return the fact's confidence, or 0 if false. `weight` rates each base fact and rule from 0 to 1."""
        node = self._find(fact)
        with self._meter.operation():
            return 0.0 if node is None else best_confidence(self._model, node, weight)

    def _find(self, fact: Fact) -> Node | None:
        relation, row = self._model.store.get(signature_of(fact)), encode_row(fact.args)
        return (relation, row) if relation is not None and row in relation.rows else None
