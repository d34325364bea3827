"""Demand-driven evaluation: answering one goal by deriving only the facts that it needs."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from itertools import chain
from typing import NamedTuple

from brain.logic.checks import binding, check, check_goal, has_value
from brain.logic.clauses import Clause, Match
from brain.logic.derivers import Grouping
from brain.logic.joins import Join, SeededJoins, Shape, solutions
from brain.logic.limits import DEFAULT_LIMITS, Limits, Meter, Statement
from brain.logic.relations import Relation, Row, Rows, Store, encode_row, rows_of
from brain.logic.strata import Stratum, stratify
from brain.logic.syntax import (
    Atom,
    Body,
    Comparison,
    Constant,
    Goal,
    Head,
    Literal,
    Negation,
    Program,
    Rule,
    Signature,
    Term,
    Variable,
    Wildcard,
    atoms,
    signature_of,
    variables,
)
from brain.logic.terms import Value

# The magic sets rewriting, which makes rules derive only what is demanded.
# A demand is a relation and its bound columns. Its guard is a relation that holds the bound values. Each rule
# is copied with the guard in front, and for each derived atom in its body, another rule fills that atom's
# guard from the preceding conditions.

# A derived relation's size is unknown until it is evaluated, so join stored relations first.
_DERIVED_SIZE = 1e12


class _Demand(NamedTuple):
    signature: Signature
    columns: tuple[int, ...]

    @property
    def guard(self) -> str:
        """The guard relation's name, which no source text can spell."""
        return f"?{self.signature}{self.columns}"


@dataclass(frozen=True, slots=True)
class GuardedRule:
    """A rewritten rule. It may fire only when no rule with a lower `priority` has work left.

    Everything that its negations and aggregates read has then been demanded and fully derived. This replaces
    stratification, which the rewriting does not preserve.
    """

    rule: Rule
    origin: Statement
    priority: tuple[int, int]


def _rewrite(strata: Sequence[Stratum], goal: Goal, store: Store) -> list[GuardedRule]:
    """Rewrite the rules for a goal. The sizes of the base relations in `store` guide the join order."""
    return sorted(_Rewriter(strata, store).rules(goal), key=lambda guarded: guarded.priority)


class _Rewriter:
    def __init__(self, strata: Sequence[Stratum], store: Store) -> None:
        self._store = store
        self._top = len(strata)
        self._levels = {
            signature: level for level, stratum in enumerate(strata) for signature in stratum.relations
        }
        self._rules: dict[Signature, list[Rule]] = defaultdict(list)
        # A demand on a calculated or aggregated column cannot be passed to the body.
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

    def rules(self, goal: Goal) -> Iterator[GuardedRule]:
        yield from self._demand_rules(goal, (), self._top)
        while self._waiting:
            demand = self._waiting.pop()
            level = self._levels[demand.signature]
            for rule in self._rules[demand.signature]:
                demanded = (rule.head.args[column] for column in demand.columns)
                guard = Atom(
                    demand.guard, tuple(arg for arg in demanded if isinstance(arg, Constant | Variable))
                )
                yield from self._demand_rules(rule, (guard,), level)
                yield GuardedRule(Rule(rule.head, (guard, *rule.body)), rule, (level, len(rule.body)))

    def _demand_rules(
        self, origin: Rule | Goal, guard: tuple[Atom, ...], level: int
    ) -> Iterator[GuardedRule]:
        """Yield the rules that pass demand to each derived atom of a body."""
        known = {name for atom in guard for name in _names(atom)}
        # Never demand a calculated value recursively: `p(X) :- Y = X + 1, p(Y), …` would not terminate.
        uncalculated = set(known)
        fully_demanded = any(not atom.args for atom in guard)
        before: Body = guard
        remaining = list(origin.body)
        for index in range(len(remaining)):
            literal = self._next(remaining, known)
            remaining.remove(literal)
            atom = literal.atom if isinstance(literal, Negation) else literal
            if isinstance(atom, Atom) and atom.signature in self._levels:
                recursive = self._levels[atom.signature] == level
                columns = _bound_columns(atom, uncalculated if recursive else known, calculate=not recursive)
                head = self._demand(atom, () if recursive and fully_demanded else columns)
                yield GuardedRule(Rule(head, before), origin, (level, index))
            if isinstance(literal, Atom):
                literal = _without_open_arithmetic(literal, known | _names(literal))
                uncalculated |= _names(literal)
                known |= _names(literal)
            elif isinstance(literal, Comparison) and (assigned := binding(literal, known)):
                known.add(assigned[0].name)
                if _is_bound(assigned[1], uncalculated, calculate=False):
                    uncalculated.add(assigned[0].name)
            before = (*before, literal)

    def _demand(self, atom: Atom, columns: tuple[int, ...]) -> Head:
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
        return min((atom for atom in literals if isinstance(atom, Atom)), key=lambda a: self._cost(a, known))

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
    """Replace arguments that cannot be calculated yet with `_`, which can only widen the demand."""
    args = (arg if _is_bound(arg, known, calculate=True) else Wildcard() for arg in atom.args)
    return Atom(atom.relation, tuple(args))


# Evaluating the rewritten rules.

Source = Callable[[Signature], Iterable[tuple[Value, ...]]]


def answer(
    programs: Sequence[Program], source: Source, goal: Goal, limits: Limits = DEFAULT_LIMITS
) -> list[dict[str, Value]]:
    """Answer a goal as `Engine.query` would. `source` is called once for each relation that it needs."""
    check(programs)
    check_goal(goal)
    needed = dependencies_of(programs, relations_in(goal.body))
    programs = slice_programs(programs, needed)
    store, meter = Store(), Meter(limits)
    with meter.operation():
        program_facts = rows_of(fact for program in programs for fact in program.facts)
        for signature in sorted(needed):
            rows = dict.fromkeys(map(encode_row, source(signature)), 0)
            rows.update(program_facts.get(signature, {}))
            store[signature].replace(rows)
        _saturate([_Task(rule, store, meter) for rule in _rewrite(stratify(programs), goal, store)], meter)
        return solutions(goal, store, meter)


def relations_in(body: Body) -> set[Signature]:
    """Return the relations that a body mentions."""
    return {atom.signature for atom in atoms(body)}


def dependencies_of(programs: Sequence[Program], signatures: Iterable[Signature]) -> set[Signature]:
    """Return these relations and all that their rules read, transitively."""
    read: dict[Signature, set[Signature]] = defaultdict(set)
    for program in programs:
        for rule in program.rules:
            read[rule.head.signature] |= relations_in(rule.body)
    reached = set(signatures)
    waiting = list(reached)
    while waiting:
        new = read[waiting.pop()] - reached
        reached |= new
        waiting += new
    return reached


def slice_programs(programs: Sequence[Program], signatures: Iterable[Signature]) -> list[Program]:
    """Cut programs down to what these relations depend on, and the constraints that read only that."""
    needed = dependencies_of(programs, signatures)
    return [
        replace(
            program,
            facts=tuple(fact for fact in program.facts if signature_of(fact) in needed),
            rules=tuple(rule for rule in program.rules if rule.head.signature in needed),
            constraints=tuple(
                constraint for constraint in program.constraints if relations_in(constraint.body) <= needed
            ),
            singles=tuple(single for single in program.singles if single.signature in needed),
        )
        for program in programs
    ]


class _Task:
    """A guarded rule, and the new rows that it has not processed yet."""

    def __init__(self, guarded: GuardedRule, store: Store, meter: Meter) -> None:
        rule = guarded.rule
        self.origin = guarded.origin
        self.relation = store[rule.head.signature]
        self.delta: dict[Match, list[Row]] = {}
        clause = Clause(rule, store)
        # Errors should quote the original rule, not the rewritten one.
        clause.statement = guarded.origin
        self._whole = Join(clause, meter, Shape(clause.head, unless_in=self.relation))
        self._joins = SeededJoins(clause, meter, clause.head, self.relation)
        self._grouping = Grouping(rule, clause, meter) if rule.head.aggregates else None
        self.triggers = clause.matches
        if self._grouping:
            # A group is complete when it is first demanded, so only new guard rows trigger the rule.
            steps = clause.steps[1:]
            self.triggers = clause.matches[:1]
            shape = Shape(clause.head, self.triggers[0].slots, every_row=True)
            self._members = Join(clause, meter, shape, steps)

    def fire(self) -> Iterator[Row]:
        delta, self.delta = self.delta, {}
        if self._grouping:
            return self._fold(self._grouping, delta.get(self.triggers[0], ()))
        for match, rows in delta.items():
            if len(rows) == len(match.relation.rows):
                # Every derivation uses one of these rows, so the other joins would only repeat this one.
                return self._joins[match].rows(rows)
        if not delta:
            return self._whole.rows()
        return chain.from_iterable(self._joins[match].rows(rows) for match, rows in delta.items())

    def _fold(self, grouping: Grouping, demanded: Collection[Row]) -> Iterator[Row]:
        rows = map(grouping.fold, grouping.split(self._members.rows(demanded)).values())
        return (row for row in rows if row not in self.relation.rows)


def _saturate(tasks: list[_Task], meter: Meter) -> None:
    """Run to a fixpoint, always firing the first task with new rows. The goal's tasks start the run."""
    readers: dict[Relation, list[tuple[int, Match]]] = defaultdict(list)
    for number, task in enumerate(tasks):
        for match in task.triggers:
            readers[match.relation].append((number, match))
    queue = [number for number, task in enumerate(tasks) if isinstance(task.origin, Goal)]
    unstarted = set(queue)
    rounds = [0] * len(tasks)
    while queue:
        current = heappop(queue)
        unstarted.discard(current)
        task = tasks[current]
        new_rows: Rows = meter.collect(task.fire(), task.origin)
        if not new_rows:
            continue
        meter.facts += len(new_rows)
        meter.check_facts(meter.facts, task.origin)
        rounds[current] += 1
        if rounds[current] > meter.rounds:
            meter.count_round(task.origin)
        task.relation.add(new_rows)
        for number, match in readers[task.relation]:
            if number not in unstarted:
                if not tasks[number].delta:
                    heappush(queue, number)
                tasks[number].delta.setdefault(match, []).extend(new_rows)
