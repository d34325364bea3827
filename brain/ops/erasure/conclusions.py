"""Finds the claims that were concluded from a forgotten claim, and so may repeat its text."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set

from brain.formats.claim import Claim
from brain.logic.diagnostics import RuleError
from brain.logic.syntax import Aggregate, Atom, Constant, Rule, Signature, Term, Variable, signature_of
from brain.logic.terms import Fact, Value
from brain.store.catalog_tables import load_arguments
from brain.truth.world import CODE_RELATIONS, TODAY, World, base_relation
from brain.wiki import claims
from brain.wiki.claims import StoredClaim
from brain.wiki.tree import Tree

_Row = tuple[Value, ...]
_Pattern = tuple[Value | None, ...]
"""An atom's arguments. None matches any value."""
_Bindings = dict[str, Value]


def find_conclusions(tree: Tree, logged: Set[str], removed: Mapping[str, Claim]) -> dict[str, StoredClaim]:
    """`logged` are the ids in the deletion log, and `removed` the claims just taken out of files."""
    query = "SELECT id FROM {db}.claims WHERE {seen} AND conditional = 1"
    ids = sorted({claim_id for (claim_id,) in tree.rows(query)})
    conditional = list(filter(None, (claims.get(tree, claim_id) for claim_id in ids)))
    if not conditional:
        return {}
    gone = {claim_id for claim_id in (*logged, *removed) if claims.get(tree, claim_id) is None}
    conclusions = [stored for stored in conditional if gone.intersection(stored.claim.premises)]
    # The text of a cited claim, or of a person's, does not come from its proof.
    uncited = [
        stored
        for stored in conditional
        if stored.claim.when and not (stored.claim.citations or stored.claim.by_hand)
    ]
    lost_facts = [fact for claim_id in gone.intersection(removed) for fact in removed[claim_id].facts]
    if lost_facts and uncited:
        with contextlib.suppress(RuleError):
            conclusions += _without_proof(tree, uncited, lost_facts)
    return {stored.id: stored for stored in conclusions}


def _without_proof(
    tree: Tree, conditional: list[StoredClaim], lost_facts: list[str]
) -> Iterator[StoredClaim]:
    """The claims whose `when=` has no proof now, and could have had one through a lost fact."""
    before, world = World(tree.base), World(tree)
    atoms = {stored.id: world.fact(stored.claim.when or "") for stored in conditional}
    engine = world.engine(set(map(signature_of, atoms.values())))
    # A page that gave an entity its aliases may have gone with the claim, so names are read both ways.
    searches = [
        (state, _PremiseSearch(world, state, map(state.fact, lost_facts))) for state in (world, before)
    ]
    for stored in conditional:
        if not engine.holds(atoms[stored.id]) and any(
            search.reaches_lost_fact(state.fact(stored.claim.when or "")) for state, search in searches
        ):
            yield stored


class _PremiseSearch:
    """Searches backwards from an atom, through the rules, for the facts that a proof of it could have used.

    The conclusion may have been closed long ago, so no present proof shows its premises. The search therefore
    counts every fact that any claim states, closed or not, and ignores negations and comparisons.
    """

    def __init__(self, world: World, source_of_names: World, lost: Iterable[Fact]) -> None:
        """Facts come from `world`; rules and the names of entities from `source_of_names`."""
        self._tree, self._entities = world.tree, source_of_names.entities
        self._lost: defaultdict[Signature, list[_Row]] = defaultdict(list)
        for fact in lost:
            self._lost[signature_of(fact)].append(fact.args)
        self._rules: defaultdict[Signature, list[Rule]] = defaultdict(list)
        for rule in (rule for program in source_of_names.programs for rule in program.rules):
            self._rules[rule.head.signature].append(rule)
        self._in_rule_files = {
            signature_of(fact) for program in source_of_names.programs for fact in program.facts
        }
        self._indexes: dict[tuple[Signature, tuple[int, ...]], dict[_Pattern, list[_Row]]] = {}

    def reaches_lost_fact(self, atom: Fact) -> bool:
        pending: list[tuple[Signature, _Pattern]] = [(signature_of(atom), atom.args)]
        seen = set(pending)
        while pending:
            signature, pattern = pending.pop()
            if any(_matches(pattern, row) for row in self._lost[signature]):
                return True
            premises = {goal for rule in self._rules[signature] for goal in self._premises(rule, pattern)}
            if untimed := base_relation(signature):
                premises.add((untimed, pattern[:-1]))
            pending += premises - seen
            seen |= premises
        return False

    def _premises(self, rule: Rule, goal: _Pattern) -> Iterator[tuple[Signature, _Pattern]]:
        """The rule's positive atoms, bound as far as the goal and the claims' facts bind them."""
        atoms = [literal for literal in rule.body if isinstance(literal, Atom)]
        solutions = list(_unify(rule.head.args, goal, {}))
        for atom in filter(self._comes_only_from_claims, atoms):
            solutions = [
                extended
                for bindings in solutions
                for row in self._rows(atom.signature, _bind(atom, bindings))
                for extended in _unify(atom.args, row, bindings)
            ]
        return ((atom.signature, _bind(atom, bindings)) for bindings in solutions for atom in atoms)

    def _comes_only_from_claims(self, atom: Atom) -> bool:
        signature = atom.signature
        is_clock = signature in (TODAY, *CODE_RELATIONS) or base_relation(signature)
        return not (is_clock or self._rules[signature] or signature in self._in_rule_files)

    def _rows(self, signature: Signature, pattern: _Pattern) -> list[_Row]:
        bound = tuple(position for position, value in enumerate(pattern) if value is not None)
        if (signature, bound) not in self._indexes:
            query = "SELECT DISTINCT args FROM {db}.facts WHERE {seen} AND relation = ? AND arity = ?"
            stored = (args for (args,) in self._tree.rows(query, *signature))
            index = self._indexes[signature, bound] = {}
            for row in (*load_arguments(stored, self._entities.symbol), *self._lost[signature]):
                index.setdefault(tuple(row[position] for position in bound), []).append(row)
        return self._indexes[signature, bound].get(tuple(pattern[position] for position in bound), [])


def _matches(pattern: _Pattern, row: _Row) -> bool:
    return all(wanted is None or wanted == value for wanted, value in zip(pattern, row, strict=True))


def _bind(atom: Atom, bindings: _Bindings) -> _Pattern:
    def value(term: Term) -> Value | None:
        if isinstance(term, Variable):
            return bindings.get(term.name)
        return term.value if isinstance(term, Constant) else None

    return tuple(map(value, atom.args))


def _unify(terms: Sequence[Term | Aggregate], values: _Pattern, bindings: _Bindings) -> Iterator[_Bindings]:
    """Yields the extended bindings, or nothing on a mismatch. Arithmetic and aggregates match anything."""
    extended = dict(bindings)
    for term, value in zip(terms, values, strict=True):
        if value is None:
            continue
        if isinstance(term, Variable) and extended.setdefault(term.name, value) != value:
            return
        if isinstance(term, Constant) and term.value != value:
            return
    yield extended
