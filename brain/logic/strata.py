"""The order in which rules are evaluated."""

from collections.abc import Sequence
from dataclasses import dataclass

from brain.logic.diagnostics import RuleError
from brain.logic.graphs import components, shortest_path
from brain.logic.syntax import Negation, Program, Rule, Signature, atoms

_Graph = dict[Signature, list[Signature]]
_LONGEST_CYCLE_SHOWN = 12


@dataclass(frozen=True, slots=True)
class Stratum:
    """Relations that depend on each other, with all their rules in source order.

    Whatever these rules negate or aggregate over is in an earlier stratum, or has no rules.
    """

    relations: frozenset[Signature]
    rules: tuple[Rule, ...]
    recursive: bool


def stratify(programs: Sequence[Program]) -> tuple[Stratum, ...]:
    """Every relation that has a rule, each after those it reads. Constraints may be tested after the last."""
    rules = [rule for program in programs for rule in program.rules]
    graph = _dependencies(rules)
    groups = [frozenset(component) for component in components(graph)]
    group_of = {relation: group for group in groups for relation in group}
    rules_of: dict[frozenset[Signature], list[Rule]] = {group: [] for group in groups}
    for rule in rules:
        group = group_of[rule.head.signature]
        _check_recursion(rule, group, graph)
        rules_of[group].append(rule)
    return tuple(
        Stratum(group, tuple(rules_of[group]), any(not group.isdisjoint(graph[each]) for each in group))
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
    steps = [str(relation) for relation in shortest_path(graph, start, head)]
    if len(steps) > _LONGEST_CYCLE_SHOWN:
        kept = _LONGEST_CYCLE_SHOWN // 2 - 1
        steps[kept:-kept] = [f"({len(steps) - 2 * kept} more)"]
    return " -> ".join(steps)
