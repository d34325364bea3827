"""Why a fact is true. Nothing here recurses, since a proof can be thousands of steps deep."""

from collections.abc import Iterator
from dataclasses import dataclass

from brain.logic.clauses import Test, bound_atom
from brain.logic.derivers import Deriver, PlainRule
from brain.logic.model import Model
from brain.logic.relations import Relation
from brain.logic.syntax import Atom, Comparison, Rule
from brain.logic.terms import Fact
from brain.logic.values import Row

Node = tuple[Relation, Row]


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Proof:
    """A fact that is needed twice has one `Proof`, so read a large one with `walk`, not as a tree."""

    fact: Fact
    rule: Rule | None = None
    """None for a base fact."""
    premises: tuple["Proof", ...] = ()
    """One for each positive atom of the body. For an aggregate, each premise of `rows`, once."""
    absent: tuple[Atom, ...] = ()
    """The negated atoms, whose arguments are constants or `_`."""
    comparisons: tuple[Comparison, ...] = ()
    """With values in place of variables."""
    rows: tuple["Proof", ...] = ()
    """For an aggregate, each row of the body that it was taken over, under this same fact and rule."""

    def walk(self) -> Iterator["Proof"]:
        """This proof and all those beneath it through `premises`, each once, depth first."""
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
                if left._surface() != right._surface():
                    return False
                stack += zip(left.premises + left.rows, right.premises + right.rows, strict=True)
        return True

    def __hash__(self) -> int:
        return hash(self.fact)

    def __repr__(self) -> str:
        if self.rule is None:
            return f"<Proof of {self.fact}, a base fact>"
        return f"<Proof of {self.fact} from [{', '.join(str(each.fact) for each in self.premises)}]>"

    def _surface(self) -> tuple[object, ...]:
        return self.fact, self.rule, self.absent, self.comparisons, len(self.premises), len(self.rows)


def prove(model: Model, goal: Node) -> Proof:
    """Each step rests on lower ranks or lower strata, so the search never backtracks or meets a cycle."""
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
    beneath = tuple([proofs[premise] for premise in premises])
    if isinstance(deriver, PlainRule):
        return _instance(fact, deriver, instances[0], beneath)
    matches = deriver.clause.matches
    rows = tuple(
        _instance(fact, deriver, cells, tuple(proofs[each.relation, each.row(cells)] for each in matches))
        for cells in instances
    )
    absent = tuple(dict.fromkeys(atom for row in rows for atom in row.absent))
    return Proof(fact, deriver.rule, beneath, absent, rows=rows)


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
        tuple(clause.bound_comparison(each, cells) for each in written if isinstance(each, Comparison)),
    )
