"""Stratification: the order in which rules are evaluated."""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from brain.logic.diagnostics import RuleError
from brain.logic.syntax import Negation, Program, Rule, Signature, atoms

_Graph = dict[Signature, list[Signature]]
_LONGEST_CYCLE_SHOWN = 12


@dataclass(frozen=True, slots=True)
class Stratum:
    """Mutually dependent relations, with their rules in source order.

    Anything that these rules negate or aggregate over is in an earlier stratum, or has no rules.
    """

    relations: frozenset[Signature]
    rules: tuple[Rule, ...]
    recursive: bool


def stratify(programs: Sequence[Program]) -> tuple[Stratum, ...]:
    """Group the rules into strata, dependencies first. Raises on negation or aggregation in a cycle."""
    rules = [rule for program in programs for rule in program.rules]
    graph = _dependencies(rules)
    groups = [frozenset(component) for component in _components(graph)]
    group_of = {relation: group for group in groups for relation in group}
    rules_of: dict[frozenset[Signature], list[Rule]] = {group: [] for group in groups}
    for rule in rules:
        group = group_of[rule.head.signature]
        _check_recursion(rule, group, graph)
        rules_of[group].append(rule)
    return tuple(
        Stratum(
            group, tuple(rules_of[group]), any(not group.isdisjoint(graph[relation]) for relation in group)
        )
        for group in groups
    )


def _dependencies(rules: list[Rule]) -> _Graph:
    graph: _Graph = {rule.head.signature: [] for rule in rules}
    for rule in rules:
        graph[rule.head.signature] += (atom.signature for atom in atoms(rule.body) if atom.signature in graph)
    return graph


def _check_recursion(rule: Rule, group: frozenset[Signature], graph: _Graph) -> None:
    head = rule.head.signature
    for literal in rule.body:
        if isinstance(literal, Negation) and literal.atom.signature in group:
            cycle = _cycle(graph, literal.atom.signature, head)
            raise RuleError(
                literal.position,
                f"negation in a cycle: {head} -> not {cycle}",
                f"Negate a relation that does not depend on {head}.",
            )
    if aggregates := rule.head.aggregates:
        for atom in atoms(rule.body):
            if atom.signature in group:
                raise RuleError(
                    aggregates[0].position,
                    f"an aggregate in a cycle: {head} -> {_cycle(graph, atom.signature, head)}",
                    "Derive the rows in one relation, and aggregate them in another that it does not read.",
                )


def _cycle(graph: _Graph, start: Signature, head: Signature) -> str:
    steps = [str(relation) for relation in _shortest_path(graph, start, head)]
    if len(steps) > _LONGEST_CYCLE_SHOWN:
        shown = _LONGEST_CYCLE_SHOWN // 2 - 1
        steps[shown:-shown] = [f"({len(steps) - 2 * shown} more)"]
    return " -> ".join(steps)


# Graph algorithms. They are iterative, so a long chain of rules cannot overflow the stack.

N = TypeVar("N", bound=Hashable)


def _components(graph: Mapping[N, Iterable[N]]) -> Iterator[list[N]]:
    """Yield strongly connected components, dependencies first (Tarjan). Every node must be a key."""
    # A node's number is its index in `pending`; `low` holds only the nodes that are still pending.
    pending: list[N] = []
    low: dict[N, int] = {}
    seen: set[N] = set()
    walk: list[tuple[N, int, Iterator[N]]] = []

    def enter(node: N) -> None:
        seen.add(node)
        low[node] = len(pending)
        walk.append((node, len(pending), iter(graph[node])))
        pending.append(node)

    for root in graph:
        if root not in seen:
            enter(root)
        while walk:
            node, number, targets = walk[-1]
            for target in targets:
                if target not in seen:
                    enter(target)
                    break
                low[node] = min(low[node], low.get(target, number))
            else:
                walk.pop()
                if low[node] < number:
                    parent = walk[-1][0]
                    low[parent] = min(low[parent], low[node])
                    continue
                component = pending[number:]
                del pending[number:]
                for member in component:
                    del low[member]
                yield component


def _shortest_path(graph: Mapping[N, Iterable[N]], start: N, goal: N) -> list[N]:
    """Return the nodes from `start` to `goal` inclusive. Such a path must exist."""
    previous = {start: start}
    queue = deque([start])
    while goal not in previous:
        node = queue.popleft()
        for target in graph[node]:
            if target not in previous:
                previous[target] = node
                queue.append(target)
    path = [goal]
    while path[-1] != start:
        path.append(previous[path[-1]])
    return path[::-1]
