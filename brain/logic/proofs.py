"""Proofs and confidence of true facts. Nothing here recurses: a proof can be thousands of steps deep."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count

from brain.errors import UsageError
from brain.logic.clauses import Test, bound_atom
from brain.logic.derivers import Deriver, PlainRule
from brain.logic.model import Model
from brain.logic.relations import Relation, Row
from brain.logic.syntax import Atom, Comparison, Rule
from brain.logic.terms import Fact

Node = tuple[Relation, Row]


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Proof:
    """A derivation of a fact. Subproofs are shared, so read a large one with `walk`, not as a tree."""

    fact: Fact
    rule: Rule | None = None
    """None for a base fact."""
    premises: tuple["Proof", ...] = ()
    """One for each positive atom of the body. For an aggregate, the distinct premises of `rows`."""
    absent: tuple[Atom, ...] = ()
    """The negated atoms, whose arguments are constants or `_`."""
    comparisons: tuple[Comparison, ...] = ()
    """The body's comparisons, with values in place of variables."""
    rows: tuple["Proof", ...] = ()
    """For an aggregate, a proof for each aggregated body row, with this same fact and rule."""

    def walk(self) -> Iterator["Proof"]:
        """Yield this proof and each one reachable through `premises`, once, depth first."""
        seen, stack = set(), [self]
        while stack:
            proof = stack.pop()
            if id(proof) not in seen:
                seen.add(id(proof))
                yield proof
                stack += reversed(proof.premises)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Proof):
            return NotImplemented
        seen, stack = set(), [(self, other)]
        while stack:
            left, right = stack.pop()
            if (id(left), id(right)) not in seen:
                seen.add((id(left), id(right)))
                if left._shallow_key() != right._shallow_key():
                    return False
                stack += zip(left.premises + left.rows, right.premises + right.rows, strict=True)
        return True

    def __hash__(self) -> int:
        return hash(self.fact)

    def __repr__(self) -> str:
        if self.rule is None:
            return f"<Proof of {self.fact}, a base fact>"
        return f"<Proof of {self.fact} from [{', '.join(str(proof.fact) for proof in self.premises)}]>"

    def _shallow_key(self) -> tuple[object, ...]:
        return self.fact, self.rule, self.absent, self.comparisons, len(self.premises), len(self.rows)


def prove(model: Model, goal: Node) -> Proof:
    """Build a proof. Each step uses lower ranks or strata, so it never backtracks or meets a cycle."""
    proofs: dict[Node, Proof] = {}
    chosen: dict[Node, tuple[Deriver, list[Row], list[Node]]] = {}
    stack = [goal]
    while stack:
        node = stack.pop()
        if node in proofs:
            continue
        if node in chosen:
            proofs[node] = _conclude(node, *chosen.pop(node), proofs)
        elif model.is_base(*node):
            proofs[node] = Proof(node[0].fact(node[1]))
        else:
            deriver, instances = _support(model, *node)
            premises = premises_of(deriver, instances)
            chosen[node] = deriver, instances, premises
            stack.append(node)
            stack += premises
    return proofs[goal]


def premises_of(deriver: Deriver, instances: list[Row]) -> list[Node]:
    nodes = [(match.relation, match.row(cells)) for cells in instances for match in deriver.clause.matches]
    return nodes if isinstance(deriver, PlainRule) else list(dict.fromkeys(nodes))


def _support(model: Model, relation: Relation, row: Row) -> tuple[Deriver, list[Row]]:
    for deriver in model.derivers_of[relation]:
        if instances := deriver.support(row, relation.rows[row]):
            return deriver, instances
    raise AssertionError(f"{relation.fact(row)} is held without a derivation from lower ranks")


def _conclude(
    node: Node, deriver: Deriver, instances: list[Row], premises: list[Node], proofs: dict[Node, Proof]
) -> Proof:
    fact = node[0].fact(node[1])
    subproofs = tuple([proofs[premise] for premise in premises])
    if isinstance(deriver, PlainRule):
        return _instance(fact, deriver, instances[0], subproofs)
    matches = deriver.clause.matches
    rows = tuple(
        _instance(fact, deriver, cells, tuple(proofs[match.relation, match.row(cells)] for match in matches))
        for cells in instances
    )
    absent = tuple(dict.fromkeys(atom for row in rows for atom in row.absent))
    return Proof(fact, deriver.rule, subproofs, absent, rows=rows)


def _instance(fact: Fact, deriver: Deriver, instance: Row, premises: tuple[Proof, ...]) -> Proof:
    clause = deriver.clause
    if len(clause.steps) == len(premises):
        return Proof(fact, deriver.rule, premises)
    cells = dict(enumerate(instance))
    written = (step.source for step in clause.steps if isinstance(step, Test))
    return Proof(
        fact,
        deriver.rule,
        premises,
        tuple(bound_atom(step, cells) for step in clause.absences),
        tuple(clause.bound_comparison(source, cells) for source in written if isinstance(source, Comparison)),
    )


# A fact's confidence: the product of the weights in a proof, maximised over all proofs.

Weight = Callable[[Fact | Rule], float]

# Storing a derivation costs far more than reading a row.
_STEPS_PER_DERIVATION = 40


@dataclass(slots=True)
class _Derivation:
    """`product` covers the rule and the settled premises; `waiting` counts the unsettled ones."""

    conclusion: Node
    product: float
    waiting: int


def best_confidence(model: Model, goal: Node, weight: Weight) -> float:
    """Settle facts from the most confident down, as in Dijkstra's algorithm. No weight exceeds 1."""
    ready, uses = _derivations(model, goal, weight)
    tiebreak = count()
    queue = sorted((-derivation.product, next(tiebreak), derivation.conclusion) for derivation in ready)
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
    """Collect the derivations that could prove the goal: those without premises, and the rest by premise."""
    ready: list[_Derivation] = []
    uses: dict[Node, list[_Derivation]] = defaultdict(list, {goal: []})
    stack = [goal]
    while stack:
        relation, row = node = stack.pop()
        if model.is_base(relation, row):
            ready.append(_Derivation(node, _weigh(relation.fact(row), weight), 0))
        for deriver in model.derivers_of.get(relation, ()):
            for instances in deriver.derivations(row):
                model.meter.spend(_STEPS_PER_DERIVATION, deriver.rule)
                premises = premises_of(deriver, instances)
                derivation = _Derivation(node, _weigh(deriver.rule, weight), len(premises))
                if not premises:
                    ready.append(derivation)
                for premise in premises:
                    if premise not in uses:
                        stack.append(premise)
                    uses[premise].append(derivation)
    return ready, uses


def _weigh(fact_or_rule: Fact | Rule, weight: Weight) -> float:
    value = float(weight(fact_or_rule))
    if not 0 <= value <= 1:
        raise UsageError(f"The weight of `{fact_or_rule}` is {value}. Give a number from 0 to 1.")
    return value
