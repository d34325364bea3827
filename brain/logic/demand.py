"""Answering one goal without evaluating everything, and finding what a question can depend on."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from heapq import heappop, heappush
from itertools import chain

from brain.logic.aggregates import Grouping
from brain.logic.answers import solutions
from brain.logic.checks import check, check_goal
from brain.logic.clauses import Clause, Match
from brain.logic.codegen import Shape
from brain.logic.joins import Join, SeededJoins
from brain.logic.limits import DEFAULT_LIMITS, Limits, Meter
from brain.logic.magic import Guarded, rewrite
from brain.logic.relations import Relation, Rows, Store, rows_of
from brain.logic.strata import stratify
from brain.logic.syntax import Body, Goal, Program, Signature, atoms, signature_of
from brain.logic.terms import Value
from brain.logic.values import Row, encode_row

Source = Callable[[Signature], Iterable[tuple[Value, ...]]]


def answer(
    programs: Sequence[Program], source: Source, goal: Goal, limits: Limits = DEFAULT_LIMITS
) -> list[dict[str, Value]]:
    """What `Engine.query` would give. `source` is asked once for each relation that the goal can reach."""
    check(programs)
    check_goal(goal)
    needed = relevant(programs, reads(goal.body))
    programs = sliced(programs, needed)
    store, meter = Store(), Meter(limits)
    with meter.operation():
        stated = rows_of(fact for program in programs for fact in program.facts)
        for signature in sorted(needed):
            rows = dict.fromkeys(map(encode_row, source(signature)), 0)
            rows.update(stated.get(signature, {}))
            store[signature].replace(rows)
        _saturate([_Task(each, store, meter) for each in rewrite(stratify(programs), goal, store)], meter)
        return solutions(goal, store, meter)


def reads(body: Body) -> set[Signature]:
    """The relations that a goal's or a constraint's body names."""
    return {atom.signature for atom in atoms(body)}


def relevant(programs: Sequence[Program], signatures: Iterable[Signature]) -> set[Signature]:
    """These relations, and all that their rules read, however indirectly."""
    read: dict[Signature, set[Signature]] = defaultdict(set)
    for program in programs:
        for rule in program.rules:
            read[rule.head.signature] |= reads(rule.body)
    found = set(signatures)
    waiting = list(found)
    while waiting:
        new = read[waiting.pop()] - found
        found |= new
        waiting += new
    return found


def sliced(programs: Sequence[Program], signatures: Iterable[Signature]) -> list[Program]:
    """The very statements that decide these relations, and the constraints that read nothing else."""
    needed = relevant(programs, signatures)
    return [
        replace(
            program,
            facts=tuple(fact for fact in program.facts if signature_of(fact) in needed),
            rules=tuple(rule for rule in program.rules if rule.head.signature in needed),
            constraints=tuple(each for each in program.constraints if reads(each.body) <= needed),
            singles=tuple(single for single in program.singles if single.signature in needed),
        )
        for program in programs
    ]


class _Task:
    """A guarded rule, and the new rows that it has yet to see."""

    def __init__(self, guarded: Guarded, store: Store, meter: Meter) -> None:
        rule = guarded.rule
        self.origin = guarded.origin
        self.relation = store[rule.head.signature]
        self.unseen: dict[Match, list[Row]] = {}
        clause = Clause(rule, store)
        # An error names the rule as its author wrote it.
        clause.statement = guarded.origin
        self._whole = Join(clause, meter, Shape(clause.head, unless_in=self.relation))
        self._joins = SeededJoins(clause, meter, clause.head, self.relation)
        self._grouping = Grouping(rule, clause, meter) if rule.head.aggregates else None
        self.triggers = clause.matches
        if self._grouping:
            # A group is complete when it is first asked for, so only the guard brings news.
            steps = clause.steps[1:]
            self.triggers = clause.matches[:1]
            shape = Shape(clause.head, self.triggers[0].slots, every_row=True)
            self._members = Join(clause, meter, shape, steps)

    def fire(self) -> Iterator[Row]:
        unseen, self.unseen = self.unseen, {}
        if self._grouping:
            return self._fold(self._grouping, unseen.get(self.triggers[0], ()))
        for match, rows in unseen.items():
            if len(rows) == len(match.relation.rows):
                # Every derivation uses one of these rows, so the other joins would only repeat this one.
                return self._joins[match].rows(rows)
        if not unseen:
            return self._whole.rows()
        return chain.from_iterable(self._joins[match].rows(rows) for match, rows in unseen.items())

    def _fold(self, grouping: Grouping, asked: Collection[Row]) -> Iterator[Row]:
        rows = map(grouping.fold, grouping.split(self._members.rows(asked)).values())
        return (row for row in rows if row not in self.relation.rows)


def _saturate(tasks: list[_Task], meter: Meter) -> None:
    """Always fires the first task that has news. The goal's own have no guard, and start with none."""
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
        found: Rows = meter.collect(task.fire(), task.origin)
        if not found:
            continue
        meter.facts += len(found)
        meter.check_facts(meter.facts, task.origin)
        rounds[current] += 1
        if rounds[current] > meter.rounds:
            meter.count_round(task.origin)
        task.relation.add(found)
        for number, match in readers[task.relation]:
            if number not in unstarted:
                if not tasks[number].unseen:
                    heappush(queue, number)
                tasks[number].unseen.setdefault(match, []).extend(found)
