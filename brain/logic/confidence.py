"""The confidence of a fact: the product of the weights along a proof, and the best across proofs."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count

from brain.errors import UsageError
from brain.logic.model import Model
from brain.logic.proofs import Node, premises_of
from brain.logic.syntax import Rule
from brain.logic.terms import Fact

Weight = Callable[[Fact | Rule], float]

# Keeping a derivation costs far more than looking at a row.
_STEPS_A_DERIVATION = 40


@dataclass(slots=True)
class _Derivation:
    """`product` covers the rule and the premises that are settled; `waiting` counts the rest."""

    conclusion: Node
    product: float
    waiting: int


def best_confidence(model: Model, goal: Node, weight: Weight) -> float:
    """No weight is above 1, so facts can be settled from the surest down, as in a shortest-path search."""
    ready, uses = _derivations(model, goal, weight)
    tiebreak = count()
    queue = sorted((-each.product, next(tiebreak), each.conclusion) for each in ready)
    settled = set()
    while True:
        negated, _, node = heappop(queue)
        if node == goal:
            return -negated
        if node in settled:
            continue
        settled.add(node)
        for derivation in uses[node]:
            derivation.product *= -negated
            derivation.waiting -= 1
            if derivation.waiting == 0:
                heappush(queue, (-derivation.product, next(tiebreak), derivation.conclusion))


def _derivations(
    model: Model, goal: Node, weight: Weight
) -> tuple[list[_Derivation], dict[Node, list[_Derivation]]]:
    """All that could be part of a proof: those without premises, and the others under each premise."""
    ready: list[_Derivation] = []
    uses: dict[Node, list[_Derivation]] = defaultdict(list, {goal: []})
    stack = [goal]
    while stack:
        relation, row = node = stack.pop()
        if model.is_base(relation, row):
            ready.append(_Derivation(node, _weigh(relation.fact(row), weight), 0))
        for deriver in model.derivers_of.get(relation, ()):
            for instances in deriver.derivations(row):
                model.meter.spend(_STEPS_A_DERIVATION, deriver.rule)
                premises = premises_of(deriver, instances)
                derivation = _Derivation(node, _weigh(deriver.rule, weight), len(premises))
                if not premises:
                    ready.append(derivation)
                for premise in premises:
                    if premise not in uses:
                        stack.append(premise)
                    uses[premise].append(derivation)
    return ready, uses


def _weigh(thing: Fact | Rule, weight: Weight) -> float:
    value = float(weight(thing))
    if not 0 <= value <= 1:
        raise UsageError(f"The weight of `{thing}` is {value}. Give a number from 0 to 1.")
    return value
