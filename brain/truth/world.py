"""`World`: the facts and rules of a tree at one moment, loaded lazily as queries need them."""

import math
import time
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime
from functools import cached_property

from brain.formats.claim import Claim
from brain.formats.times import start_of
from brain.logic import demand
from brain.logic.checks import check
from brain.logic.diagnostics import Position
from brain.logic.engine import Engine
from brain.logic.parser import parse_fact
from brain.logic.syntax import Atom, Constant, Goal, Head, Program, Rule, Signature
from brain.logic.terms import Fact, Value
from brain.truth import timeline
from brain.truth.conditions import Conditional, conditionals
from brain.truth.entities import Entities
from brain.truth.timeline import Span
from brain.wiki import claims, rules
from brain.wiki.scoped import origins_of
from brain.wiki.tree import Tree

TODAY = Signature("today", 1)
CODE_GONE, CODE_RENAMED = Signature("code_gone", 2), Signature("code_renamed", 3)
CODE_RELATIONS = (CODE_GONE, CODE_RENAMED)
"""Their facts come from the marks on claims, closed ones included: closing a claim brings no code back."""
SINCE, UNTIL = "_since", "_until"

_ENGINE_CACHE_SIZE = 8


def date_of(moment: float) -> date:
    return datetime.fromtimestamp(moment, UTC).date()


class World:
    def __init__(
        self, tree: Tree, moment: float | None = None, doubted: frozenset[str] = frozenset()
    ) -> None:
        """The facts of the `doubted` claims are left out."""
        self.tree = tree
        self._doubted = doubted
        self.moment = time.time() if moment is None else moment
        self.claim_of: dict[int, str] = {}
        """Maps `id(rule)` to a claim id, for the rules that are compiled from conditional claims."""
        self._spans: dict[Signature, list[Span]] = {}
        self._edges: dict[Signature, list[float]] = {}
        self._engines: OrderedDict[frozenset[Signature], Engine] | None = None

    def at(self, moment: float) -> "World":
        """Return the same tree at another moment, sharing the caches that do not depend on time."""
        other = World(self.tree, moment, self._doubted)
        other._spans = self._spans
        other.entities, other.conditionals, other._rule_files = (
            self.entities,
            self.conditionals,
            self._rule_files,
        )
        return other

    def reuse_caches(self, earlier: "World | None") -> None:
        """Start caching engines, and reuse the caches of `earlier`, which must have identical files."""
        self._engines = OrderedDict()
        if earlier is None:
            return
        self._spans, self._edges = earlier._spans, earlier._edges
        shared = ["entities", "conditionals", "_rule_files", "singles", "stated"]
        if earlier._engines is not None and earlier._is_valid_at(self.moment):
            # Proofs refer to rules by identity, so the compiled rules must be shared with the engines.
            self._engines, self.claim_of = earlier._engines, earlier.claim_of
            shared += ["programs", "signatures"]
        vars(self).update({name: vars(earlier)[name] for name in shared if name in vars(earlier)})

    def _is_valid_at(self, moment: float) -> bool:
        """Whether the engines are valid at `moment`: same day, and no span starts or ends in between."""
        for signature in self._spans.keys() - self._edges.keys():
            self._edges[signature] = sorted(
                {edge for span in self._spans[signature] for edge in (span.start, span.end)}
            )
        bounds = sorted(
            start_of(bound).timestamp()
            for conditional in vars(self).get("conditionals", {}).values()
            for bound in (conditional.claim.since, conditional.claim.until)
            if bound
        )
        return date_of(moment) == date_of(self.moment) and all(
            bisect_right(edges, moment) == bisect_right(edges, self.moment)
            for edges in (bounds, *self._edges.values())
        )

    @cached_property
    def entities(self) -> Entities:
        return Entities(self.tree)

    @cached_property
    def conditionals(self) -> dict[str, Conditional]:
        return conditionals(self.tree)

    @cached_property
    def _rule_files(self) -> list[Program]:
        return [self.entities.canonicalize(program) for program in rules.programs(self.tree)]

    @cached_property
    def singles(self) -> set[Signature]:
        return {single.signature for program in self._rule_files for single in program.singles}

    @cached_property
    def programs(self) -> list[Program]:
        compiled = (
            rule
            for claim_id, conditional in self.conditionals.items()
            if claim_id not in self._doubted
            for rule in self._compile(claim_id, conditional)
        )
        return [*self._rule_files, Program("claims", rules=tuple(compiled))]

    def _compile(self, claim_id: str, conditional: Conditional) -> Iterator[Rule]:
        """Turn each fact of a conditional claim into a rule whose body is the claim's conditions."""
        if not (conditional.atoms and conditional.possible and self._is_in_force(conditional.claim)):
            return
        position = Position(conditional.file, 1, 1)
        body = tuple(
            Atom(atom.relation, tuple(map(Constant, atom.args)), position=position)
            for atom in map(self.fact, conditional.atoms)
        )
        for fact in map(self.fact, conditional.claim.facts):
            rule = Rule(Head(fact.relation, tuple(map(Constant, fact.args))), body, position=position)
            self.claim_of[id(rule)] = claim_id
            yield rule

    def _is_in_force(self, claim: Claim) -> bool:
        start = start_of(claim.since).timestamp() if claim.since else -math.inf
        return start <= self.moment < (start_of(claim.until).timestamp() if claim.until else math.inf)

    def fact(self, text: str) -> Fact:
        return self.entities.fact(parse_fact(text))

    @cached_property
    def stated(self) -> set[Signature]:
        """The relations that appear in the facts of some claim."""
        return {
            Signature(*row)
            for row in self.tree.rows("SELECT DISTINCT relation, arity FROM {db}.facts WHERE {seen}")
        }

    def spans(self, signature: Signature) -> list[Span]:
        if signature not in self._spans:
            derived = (claim_id for claim_id, conditional in self.conditionals.items() if conditional.atoms)
            single = signature in self.singles
            self._spans[signature] = timeline.spans(
                self.tree, self.entities, signature, single=single, without=derived
            )
        return self._spans[signature]

    def stated_rows(self, signature: Signature) -> Iterator[tuple[tuple[Value, ...], str | None]]:
        """Yield the rows of a relation that hold without any rule, each with the id of its claim."""
        now = self.moment
        spans = (span for span in self.spans(signature) if span.claim not in self._doubted)
        yield from ((span.args, span.claim) for span in spans if span.start <= now < span.end)
        if signature in CODE_RELATIONS:
            yield from ((args, None) for args in self._code_rows(signature))
        if signature == TODAY:
            yield (date_of(now),), None
        if timed := base_relation(signature):
            for span in self.spans(timed):
                edge = span.start if signature.name.endswith(SINCE) else span.end
                if span.start <= now and -math.inf < edge <= now:
                    yield (*span.args, date_of(edge)), span.claim

    def _code_rows(self, signature: Signature) -> Iterator[tuple[str, ...]]:
        query = "SELECT DISTINCT id, name, new_name FROM {db}.marks WHERE {seen} AND name NOT NULL"
        for claim_id, name, new_name in sorted(self.tree.rows(query)):
            stored = claims.get(self.tree, claim_id)
            dates = (gone.date for gone in stored.claim.mark.gone if gone.name == name) if stored else ()
            if min(dates, default="") <= str(date_of(self.moment)) and (new_name or signature == CODE_GONE):
                for project in {
                    name for origin in origins_of(self.tree, claim_id) for name in origin.projects
                }:
                    yield (project, name, new_name)[: signature.arity]

    def rows(self, signature: Signature) -> Iterator[tuple[Value, ...]]:
        return (args for args, _ in self.stated_rows(signature))

    def answer(self, goal: Goal) -> list[dict[str, Value]]:
        goal = self.entities.canonicalize(goal)
        if self._engines is not None:
            needed = frozenset(demand.dependencies_of(self.programs, demand.relations_in(goal.body)))
            derived = any(
                rule.head.signature in needed for program in self.programs for rule in program.rules
            )
            # Deriving whole relations can cost far more than answering a single goal on demand.
            if needed in self._engines or not derived:
                check(self.programs)
                return self.engine(needed).query(goal)
        return demand.answer(self.programs, self.rows, goal)

    @cached_property
    def signatures(self) -> set[Signature]:
        """Every relation that a claim, rule or constraint names."""
        signatures = set(self.stated)
        for program in self.programs:
            signatures |= program.defines.union(*map(demand.relations_in, program.bodies))
        return signatures

    @property
    def constrained(self) -> set[Signature]:
        """The relations that some constraint reads."""
        constraints = (rule for program in self.programs for rule in program.constraints)
        return {signature for rule in constraints for signature in demand.relations_in(rule.body)}

    @property
    def base_signatures(self) -> set[Signature]:
        """The relations that can have facts without any rule."""
        return {
            *self.stated,
            *(signature for signature in self.signatures if base_relation(signature) in self.stated),
            TODAY,
            *CODE_RELATIONS,
        }

    def base_facts(self, signatures: Iterable[Signature]) -> list[Fact]:
        return [
            Fact(signature.name, args) for signature in sorted(signatures) for args in self.rows(signature)
        ]

    def engine(self, wanted: Iterable[Signature]) -> Engine:
        """Return a shared engine with only the rules and facts that `wanted` needs. Do not modify it."""
        needed = frozenset(demand.dependencies_of(self.programs, wanted))
        engines = OrderedDict() if self._engines is None else self._engines
        if needed not in engines:
            engines[needed] = Engine(demand.slice_programs(self.programs, needed), self.base_facts(needed))
        engines.move_to_end(needed)
        if len(engines) > _ENGINE_CACHE_SIZE:
            engines.popitem(last=False)
        return engines[needed]


def is_time_relation(signature: Signature) -> bool:
    """Whether this is `today` or a `_since` or `_until` relation, through which rules read the time."""
    return signature == TODAY or base_relation(signature) is not None


def base_relation(signature: Signature) -> Signature | None:
    """Return `works_at/2` for `works_at_since/3` and `works_at_until/3`, and None for other relations."""
    name, _, _ = signature.name.rpartition("_")
    if name and signature.arity and signature.name.endswith((SINCE, UNTIL)):
        return Signature(name, signature.arity - 1)
    return None
