"""Rules rewritten to derive only what is asked for (magic sets).

A demand is a relation and the columns that the asker gives values for. Its guard is a relation that holds
those values. Each rule is copied with the guard in front, and for each derived atom in its body a further
rule fills that atom's guard from the conditions before it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from brain.logic.limits import Statement
from brain.logic.relations import Store
from brain.logic.safety import binding, has_value
from brain.logic.strata import Stratum
from brain.logic.syntax import (
    Atom,
    Body,
    Comparison,
    Constant,
    Goal,
    Head,
    Literal,
    Negation,
    Rule,
    Signature,
    Term,
    Variable,
    Wildcard,
    variables,
)

# A derived relation's size is unknown before it is evaluated, so stored ones are asked first.
_DERIVED_SIZE = 1e12


class _Demand(NamedTuple):
    signature: Signature
    columns: tuple[int, ...]

    @property
    def guard(self) -> str:
        """No rule can spell this name."""
        return f"?{self.signature}{self.columns}"


@dataclass(frozen=True, slots=True)
class Guarded:
    """A rule may fire only when none of a lower `priority` has anything left to do.

    Then all that its negations and aggregates read has been demanded, and derived in full. This stands in
    for stratification, which the rewriting does not preserve.
    """

    rule: Rule
    origin: Statement
    priority: tuple[int, int]


def rewrite(strata: Sequence[Stratum], goal: Goal, store: Store) -> list[Guarded]:
    """`store` holds the base facts, whose numbers guide the order of conditions."""
    return sorted(_Rewriter(strata, store).rules(goal), key=lambda guarded: guarded.priority)


class _Rewriter:
    def __init__(self, strata: Sequence[Stratum], store: Store) -> None:
        self._store = store
        self._top = len(strata)
        self._levels = {each: level for level, stratum in enumerate(strata) for each in stratum.relations}
        self._rules: dict[Signature, list[Rule]] = defaultdict(list)
        # A value asked of a calculated or aggregated column says nothing about the body.
        self._calculated: dict[Signature, set[int]] = defaultdict(set)
        for rule in (rule for stratum in strata for rule in stratum.rules):
            self._rules[rule.head.signature].append(rule)
            self._calculated[rule.head.signature].update(
                column
                for column, arg in enumerate(rule.head.args)
                if not isinstance(arg, Constant | Variable)
            )
        self._seen: set[_Demand] = set()
        self._waiting: list[_Demand] = []

    def rules(self, goal: Goal) -> Iterator[Guarded]:
        yield from self._askers(goal, (), self._top)
        while self._waiting:
            demand = self._waiting.pop()
            level = self._levels[demand.signature]
            for rule in self._rules[demand.signature]:
                asked = (rule.head.args[column] for column in demand.columns)
                guard = Atom(
                    demand.guard, tuple(arg for arg in asked if isinstance(arg, Constant | Variable))
                )
                yield from self._askers(rule, (guard,), level)
                yield Guarded(Rule(rule.head, (guard, *rule.body)), rule, (level, len(rule.body)))

    def _askers(self, origin: Rule | Goal, guard: tuple[Atom, ...], level: int) -> Iterator[Guarded]:
        """The rules that pass demand on to each derived atom of a body."""
        known = {name for atom in guard for name in _names(atom)}
        # Recursion is never asked for a calculated value: `p(X) :- Y = X + 1, p(Y), …` would ask without end.
        uncalculated = set(known)
        wanted_whole = any(not atom.args for atom in guard)
        before: Body = guard
        left = list(origin.body)
        for place in range(len(left)):
            literal = self._next(left, known)
            left.remove(literal)
            atom = literal.atom if isinstance(literal, Negation) else literal
            if isinstance(atom, Atom) and atom.signature in self._levels:
                recursive = self._levels[atom.signature] == level
                columns = _bound_columns(atom, uncalculated if recursive else known, calculate=not recursive)
                head = self._ask(atom, () if recursive and wanted_whole else columns)
                yield Guarded(Rule(head, before), origin, (level, place))
            if isinstance(literal, Atom):
                literal = _without_open_arithmetic(literal, known | _names(literal))
                uncalculated |= _names(literal)
                known |= _names(literal)
            elif isinstance(literal, Comparison) and (assigned := binding(literal, known)):
                known.add(assigned[0].name)
                if _is_bound(assigned[1], uncalculated, calculate=False):
                    uncalculated.add(assigned[0].name)
            before = (*before, literal)

    def _ask(self, atom: Atom, columns: tuple[int, ...]) -> Head:
        usable = tuple(column for column in columns if column not in self._calculated[atom.signature])
        demand = _Demand(atom.signature, usable)
        if demand not in self._seen:
            self._seen.add(demand)
            self._waiting.append(demand)
        return Head(demand.guard, tuple(atom.args[column] for column in usable))

    def _next(self, literals: list[Literal], known: set[str]) -> Literal:
        for literal in literals:
            if _is_check(literal, known) or (isinstance(literal, Comparison) and binding(literal, known)):
                return literal
        return min((each for each in literals if isinstance(each, Atom)), key=lambda a: self._cost(a, known))

    def _cost(self, atom: Atom, known: set[str]) -> tuple[bool, float]:
        free = len(atom.args) - len(_bound_columns(atom, known, calculate=True))
        size = _DERIVED_SIZE if atom.signature in self._levels else len(self._store[atom.signature].rows)
        return free == len(atom.args), size ** (free / len(atom.args))


def _names(atom: Atom) -> set[str]:
    return {arg.name for arg in atom.args if isinstance(arg, Variable)}


def _is_check(literal: Literal, known: set[str]) -> bool:
    return all(leaf.name in known for leaf in variables(literal) if isinstance(leaf, Variable)) and (
        not isinstance(literal, Atom) or Wildcard() not in literal.args
    )


def _is_bound(term: Term, known: set[str], calculate: bool) -> bool:
    if not calculate and not isinstance(term, Constant | Variable):
        return False
    return has_value(term, known)


def _bound_columns(atom: Atom, known: set[str], calculate: bool) -> tuple[int, ...]:
    return tuple(column for column, arg in enumerate(atom.args) if _is_bound(arg, known, calculate))


def _without_open_arithmetic(atom: Atom, known: set[str]) -> Atom:
    """An argument that cannot be calculated yet becomes `_`, which can only widen what is asked for."""
    args = (arg if _is_bound(arg, known, calculate=True) else Wildcard() for arg in atom.args)
    return Atom(atom.relation, tuple(args))
