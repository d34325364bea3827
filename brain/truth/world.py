"""The facts and rules of a tree at one moment, loaded only as far as a question needs them."""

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
from brain.wiki import rules
from brain.wiki.tree import Tree

TODAY = Signature("today", 1)
SINCE, UNTIL = "_since", "_until"

_ENGINES_KEPT = 8


def date_of(moment: float) -> date:
    return datetime.fromtimestamp(moment, UTC).date()


class World:
    def __init__(self, tree: Tree, moment: float | None = None) -> None:
        self.tree = tree
        self.moment = time.time() if moment is None else moment
        self.claim_of: dict[int, str] = {}
        """For each rule that a conditional claim's fact compiles to, by `id`, that claim."""
        self._spans: dict[Signature, list[Span]] = {}
        self._edges: dict[Signature, list[float]] = {}
        self._engines: OrderedDict[frozenset[Signature], Engine] | None = None

    def at(self, moment: float) -> "World":
        """The same tree at another moment. What does not depend on the moment is shared."""
        other = World(self.tree, moment)
        other._spans = self._spans
        other.entities, other.conditionals, other._files = self.entities, self.conditionals, self._files
        return other

    def take_over(self, earlier: "World | None") -> None:
        """Keep engines from now on, and start from the work of a world of the very same files."""
        self._engines = OrderedDict()
        if earlier is None:
            return
        self._spans, self._edges = earlier._spans, earlier._edges
        shared = ["entities", "conditionals", "_files", "singles", "stated"]
        if earlier._engines is not None and earlier._holds_at(self.moment):
            # A proof names its rules by identity, so the compiled ones go with the engines.
            self._engines, self.claim_of = earlier._engines, earlier.claim_of
            shared += ["programs", "signatures"]
        vars(self).update({name: vars(earlier)[name] for name in shared if name in vars(earlier)})

    def _holds_at(self, moment: float) -> bool:
        """Whether it is the same day, and nothing loaded so far begins or ends between the two moments."""
        for signature in self._spans.keys() - self._edges.keys():
            self._edges[signature] = sorted(
                {edge for span in self._spans[signature] for edge in (span.start, span.end)}
            )
        bounds = sorted(
            start_of(bound).timestamp()
            for each in vars(self).get("conditionals", {}).values()
            for bound in (each.claim.since, each.claim.until)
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
    def _files(self) -> list[Program]:
        return [self.entities.within(program) for program in rules.programs(self.tree)]

    @cached_property
    def singles(self) -> set[Signature]:
        return {single.signature for program in self._files for single in program.singles}

    @cached_property
    def programs(self) -> list[Program]:
        compiled = (
            rule for claim_id, each in self.conditionals.items() for rule in self._compile(claim_id, each)
        )
        return [*self._files, Program("claims", rules=tuple(compiled))]

    def _compile(self, claim_id: str, each: Conditional) -> Iterator[Rule]:
        if not (each.atoms and each.possible and self._is_in_force(each.claim)):
            return
        position = Position(each.file, 1, 1)
        body = tuple(
            Atom(atom.relation, tuple(map(Constant, atom.args)), position=position)
            for atom in map(self.fact, each.atoms)
        )
        for fact in map(self.fact, each.claim.facts):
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
        """The relations that some claim has a fact of."""
        return {
            Signature(*row)
            for row in self.tree.rows("SELECT DISTINCT relation, arity FROM {db}.facts WHERE {seen}")
        }

    def spans(self, signature: Signature) -> list[Span]:
        if signature not in self._spans:
            derived = (claim_id for claim_id, each in self.conditionals.items() if each.atoms)
            single = signature in self.singles
            self._spans[signature] = timeline.spans(
                self.tree, self.entities, signature, single=single, without=derived
            )
        return self._spans[signature]

    def stating(self, signature: Signature) -> Iterator[tuple[tuple[Value, ...], str | None]]:
        """Each row of a relation that no rule is needed for, with the claim that gives it."""
        now = self.moment
        yield from ((span.args, span.claim) for span in self.spans(signature) if span.start <= now < span.end)
        if signature == TODAY:
            yield (date_of(now),), None
        if timed := base_relation(signature):
            for span in self.spans(timed):
                edge = span.start if signature.name.endswith(SINCE) else span.end
                if span.start <= now and -math.inf < edge <= now:
                    yield (*span.args, date_of(edge)), span.claim

    def rows(self, signature: Signature) -> Iterator[tuple[Value, ...]]:
        return (args for args, _ in self.stating(signature))

    def answer(self, goal: Goal) -> list[dict[str, Value]]:
        goal = self.entities.within(goal)
        if self._engines is not None:
            needed = frozenset(demand.dependencies_of(self.programs, demand.relations_in(goal.body)))
            derived = any(rule.head.signature in needed for each in self.programs for rule in each.rules)
            # To derive everything for the sake of one goal can cost far more than that goal does.
            if needed in self._engines or not derived:
                check(self.programs)
                return self.engine(needed).query(goal)
        return demand.answer(self.programs, self.rows, goal)

    @cached_property
    def signatures(self) -> set[Signature]:
        """Every relation that a claim, rule or constraint names."""
        found = set(self.stated)
        for program in self.programs:
            found |= program.defines.union(*map(demand.relations_in, program.bodies))
        return found

    @property
    def given(self) -> set[Signature]:
        """The relations that can have facts without any rule."""
        return {
            *self.stated,
            *(each for each in self.signatures if base_relation(each) in self.stated),
            TODAY,
        }

    def base_facts(self, signatures: Iterable[Signature]) -> list[Fact]:
        return [Fact(each.name, args) for each in sorted(signatures) for args in self.rows(each)]

    def engine(self, wanted: Iterable[Signature]) -> Engine:
        """An engine that knows all about these relations, and as little else as it can. Do not update it."""
        needed = frozenset(demand.dependencies_of(self.programs, wanted))
        kept = OrderedDict() if self._engines is None else self._engines
        if needed not in kept:
            kept[needed] = Engine(demand.slice_programs(self.programs, needed), self.base_facts(needed))
        kept.move_to_end(needed)
        if len(kept) > _ENGINES_KEPT:
            kept.popitem(last=False)
        return kept[needed]


def is_time_relation(signature: Signature) -> bool:
    """Whether it is one of the relations through which rules read the time."""
    return signature == TODAY or base_relation(signature) is not None


def base_relation(signature: Signature) -> Signature | None:
    """`works_at/2`, for `works_at_since/3` and `works_at_until/3`."""
    name, _, _ = signature.name.rpartition("_")
    if name and signature.arity and signature.name.endswith((SINCE, UNTIL)):
        return Signature(name, signature.arity - 1)
    return None
