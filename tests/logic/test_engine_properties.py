"""Random programs, checked against clingo, against recomputation and by a proof checker."""

import math
import random
from dataclasses import replace

import clingo
import pytest
from seeding import seeded

from brain.logic import model
from brain.logic.demand import answer
from brain.logic.engine import Engine
from brain.logic.parser import parse_fact, parse_goal, parse_program
from brain.logic.syntax import Aggregate, Atom, Comparison, Constant, Goal, Negation, Variable, Wildcard
from brain.logic.terms import Fact

NUMBERS = ["-1", "0", "1", "2", "3"]
VALUES = [*NUMBERS[1:4], "a", "b", '"a"']


class RandomProgram:
    """A program with relations in levels.

    A rule reads its own level, and negates or aggregates lower ones.
    """

    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        # clingo rewrites `X + 0` to X even where X is no number, so only numeric worlds calculate.
        self.numeric = seed % 3 > 0
        self.values = NUMBERS if self.numeric else VALUES
        self.levels = [
            [(f"r{level}{letter}", rng.choice([0, 1, 1, 2, 2, 2, 2, 3])) for letter in "ab"]
            for level in range(4)
        ]
        self.relations = [relation for level in self.levels for relation in level]
        rules = [
            self.rule(relation, level)
            for level in range(1, 4)
            for relation in self.levels[level]
            for _ in range(rng.randint(1, 3))
        ]
        constraints = [f":- {self.body(self.relations, self.relations)[0]}." for _ in range(2)]
        self.program = parse_program("\n".join([*rules, *constraints, f"{self.fact()}."]), "random.dl")
        self.facts = list(dict.fromkeys(self.fact() for _ in range(rng.choice([20, 60, 120]))))

    def fact(self):
        name, arity = self.random.choice(self.levels[0] * 8 + self.relations)
        return parse_fact(call(name, self.random.choices(self.values, k=arity)))

    def goal(self):
        return parse_goal(self.body(self.relations, self.relations)[0])

    def term(self, names):
        rng = self.random
        if not names or rng.random() < 0.15:
            return rng.choice(self.values)
        if self.numeric and rng.random() < 0.15:
            # The remainder keeps recursion finite.
            return f"({rng.choice(names)} {rng.choice('+-*/')} {rng.choice(names + NUMBERS)}) \\ 4"
        return rng.choice(names)

    def body(self, positive, negative):
        rng = self.random
        atoms = [
            (name, [rng.choice([*"XXYYZZ_", rng.choice(self.values)]) for _ in range(arity)])
            for name, arity in rng.choices(positive, k=rng.choice([1, 2, 2, 3]))
        ]
        names = sorted({arg for _, args in atoms for arg in args} & set("XYZ"))
        if rng.random() < 0.2:
            name, arity = rng.choice(positive)
            atoms.append((name, [self.term(names) for _ in range(arity)]))
        literals = [call(*atom) for atom in atoms]
        if rng.random() < 0.25:
            literals.append(f"W = {self.term(names)}")
            names.append("W")
        if rng.random() < 0.3:
            operator = rng.choice(["=", "!=", "!=", "<", "<=", ">", ">="])
            literals.append(f"{self.term(names)} {operator} {self.term(names)}")
        while rng.random() < 0.3:
            name, arity = rng.choice(negative)
            args = ["_" if rng.random() < 0.2 else self.term(names) for _ in range(arity)]
            literals.append(f"not {call(name, args)}")
        rng.shuffle(literals)
        return ", ".join(literals), names

    def rule(self, relation, level):
        rng = self.random
        lower = [other for below in self.levels[:level] for other in below]
        aggregating = rng.random() < 0.25
        body, names = self.body(lower if aggregating else lower + self.levels[level] * level, lower)
        args = [self.term(names) for _ in range(relation[1])]
        for _ in range(rng.choice([1, 1, 2]) if aggregating and names and args else 0):
            function = rng.choice(["count", "sum", "min", "max"])
            args[rng.randrange(len(args))] = f"{function}({rng.choice(names)})"
        return f"{call(relation[0], args)} :- {body}."

    def step(self):
        """Change the base facts, and return those added and removed."""
        remove = self.random.sample(self.facts, min(len(self.facts), self.random.randint(0, 3)))
        remove += [self.fact() for _ in range(self.random.randint(0, 1))]
        add = [self.fact() for _ in range(self.random.randint(0, 4))]
        self.facts = list(dict.fromkeys([*(fact for fact in self.facts if fact not in remove), *add]))
        return add, remove


def call(name, args):
    return f"{name}({', '.join(map(str, args))})" if args else name


def named_wildcards(body):
    """Return the body with a variable for each `_` in a positive atom, and all of its variables."""
    fresh = (Variable(f"Any{number}") for number in range(100))
    body = tuple(
        Atom(literal.relation, tuple(next(fresh) if arg == Wildcard() else arg for arg in literal.args))
        if isinstance(literal, Atom)
        else literal
        for literal in body
    )
    return Goal(body), Goal(body).variables


def for_clingo(rule, number):
    """An aggregate in the head becomes a relation of body rows, and clingo's aggregates over it."""
    if not rule.head.aggregates:
        return str(rule)
    body, names = named_wildcards(rule.body)
    group = [arg for arg in rule.head.args if not isinstance(arg, Aggregate)]
    keys = [f"K{at}" for at in range(len(group))]
    member = call(f"aux{number}", [*keys, *names])
    head, conditions, next_key = [], [call(f"aux{number}", keys + ["_"] * len(names))], iter(keys)
    for at, arg in enumerate(rule.head.args):
        head.append(f"A{at}" if isinstance(arg, Aggregate) else next(next_key))
        if isinstance(arg, Aggregate):
            conditions.append(f"A{at} = #{arg.function} {{ {arg.variable}, {', '.join(names)} : {member} }}")
    rows = f"{call(f'aux{number}', [*group, *names])} :- {body}."
    return f"{rows} {call(rule.head.relation, head)} :- {', '.join(conditions)}."


def clingo_facts(case, extra=""):
    rules = [for_clingo(rule, number) for number, rule in enumerate(case.program.rules)]
    control = clingo.Control(logger=lambda *_: None)
    control.add("\n".join([*rules, *(f"{fact}." for fact in (*case.facts, *case.program.facts)), extra]))
    control.ground()
    with control.solve(yield_=True) as models:
        (atoms,) = [model.symbols(atoms=True) for model in models]
    return {parse_fact(str(atom)) for atom in atoms if not atom.name.startswith("aux")}


@seeded(75)
def test_facts_violations_and_answers_agree_with_clingo(seed):
    case = RandomProgram(seed)
    engine, goal = Engine([case.program], case.facts), case.goal()
    actual = set(engine.facts()) | {Fact("goal", tuple(row.values())) for row in engine.query(goal)}
    extra = [f"{call('goal', goal.variables)} :- {goal}."]
    for number, constraint in enumerate(case.program.constraints):
        names = Goal(constraint.body).variables
        extra.append(f"{call(f'broken{number}', names)} {constraint}")
        actual |= {
            Fact(f"broken{number}", tuple(violation.bindings[name] for name in names))
            for violation in engine.violations()
            if violation.constraint is constraint
        }
    assert actual == clingo_facts(case, "\n".join(extra))


@pytest.mark.parametrize("incremental_rows", [0, 3, 10**9], ids=["rebuilding", "mixed", "incremental"])
@seeded(18)
def test_every_update_equals_recomputation(seed, incremental_rows, monkeypatch):
    monkeypatch.setattr(model, "_ALWAYS_INCREMENTAL_ROWS", incremental_rows)
    case = RandomProgram(seed)
    engine = Engine([case.program], case.facts)
    before = set(engine.facts())
    for _ in range(12):
        delta = engine.update(*case.step())
        after = set(Engine([case.program], case.facts).facts())
        assert set(engine.facts()) == after
        assert (set(delta.added), set(delta.removed)) == (after - before, before - after)
        before = after


GRAPH = """
    path(X, Y) :- edge(X, Y).
    path(X, Z) :- {}.
    odd(X, Y) :- edge(X, Y).  odd(X, Z) :- even(X, Y), edge(Y, Z).
    even(X, Z) :- odd(X, Y), edge(Y, Z), not path(Z, Z).
    reach(X, count(Y), max(Y)) :- path(X, Y), not even(X, Y).
"""


@pytest.mark.parametrize(
    "body", ["path(X, Y), edge(Y, Z)", "edge(X, Y), path(Y, Z)", "path(X, Y), path(Y, Z)"]
)
@seeded()
def test_cyclic_graphs_under_updates(seed, body):
    rng, program = random.Random(seed), parse_program(GRAPH.format(body), "graph.dl")
    engine, facts = Engine([program]), []
    for _ in range(60):
        remove = rng.sample(facts, 2) if len(facts) > 12 else []
        add = [Fact(rng.choice(["edge"] * 6 + ["path"]), (rng.randrange(9), rng.randrange(9)))]
        facts = list(dict.fromkeys([*(fact for fact in facts if fact not in remove), *add]))
        engine.update(add, remove)
        true = set(engine.facts())
        assert true == set(Engine([program], facts).facts())
        assert {leaf.fact for fact in true for leaf in engine.why(fact).walk() if not leaf.rule} == set(facts)
    goal = parse_goal(f"reach({rng.randrange(9)}, N, M)")
    assert answer([program], source_of(facts), goal) == engine.query(goal)


def source_of(facts):
    return lambda signature: [fact.args for fact in facts if (fact.relation, len(fact.args)) == signature]


@seeded(45)
def test_demand_equals_materialisation(seed):
    case = RandomProgram(seed)
    engine = Engine([case.program], case.facts)
    goals = [case.goal() for _ in range(4)]
    true = sorted(engine.facts(), key=str)
    for fact in case.random.choices(true, k=6):
        args = (case.random.choice([Constant(arg), Variable(f"V{at}")]) for at, arg in enumerate(fact.args))
        goals.append(Goal((Atom(fact.relation, tuple(args)),)))
    for goal in goals:
        assert answer([case.program], source_of(case.facts), goal) == engine.query(goal), str(goal)


def check_instance(proof, engine):
    """Check that the rule derives the head from this step's premises, and that its negations hold."""
    body = proof.rule.body
    atoms = [literal for literal in body if isinstance(literal, Atom)]
    assert [item.relation for item in atoms] == [item.fact.relation for item in proof.premises]
    assert len(proof.absent) == sum(isinstance(literal, Negation) for literal in body)
    assert len(proof.comparisons) == sum(isinstance(literal, Comparison) for literal in body)
    equations = [
        Comparison(arg, "=", Constant(value))
        for atom, premise in [*zip(atoms, proof.premises, strict=True), (proof.rule.head, proof)]
        for arg, value in zip(atom.args, premise.fact.args, strict=True)
        if not isinstance(arg, Wildcard | Aggregate)
    ]
    checks = [literal for literal in body if not isinstance(literal, Atom)]
    assert engine.query(Goal((*equations, *checks, *proof.comparisons, *map(Negation, proof.absent))))


@seeded(30)
def test_every_proof_checks_after_updates(seed):
    case = RandomProgram(seed)
    engine = Engine([case.program], case.facts)
    for _ in range(6):
        engine.update(*case.step())
    for fact in engine.facts():
        proof = engine.why(fact)
        assert proof.fact == fact
        assert all(engine.holds(step.fact) for step in proof.walk())
        assert all(step.fact != fact for premise in proof.premises for step in premise.walk())
        if proof.rule is None:
            assert fact in (*case.facts, *case.program.facts)
            continue
        assert any(proof.rule is rule for rule in case.program.rules)
        for instance in proof.rows or [proof]:
            check_instance(instance, engine)
        for arg, value in zip(proof.rule.head.args, fact.args, strict=True):
            if isinstance(arg, Aggregate) and arg.function == "count":
                assert len(set(proof.rows)) == value


@seeded(30)
def test_every_reason_for_a_false_fact_is_true(seed):
    case = RandomProgram(seed)
    engine = Engine([case.program], case.facts)
    for name, arity in case.relations * 2:
        fact = parse_fact(call(name, case.random.choices(case.values, k=arity)))
        reason = engine.why_not(fact)
        assert (reason is None) == engine.holds(fact)
        failures = list(reason.failures) if reason else []
        for failure in failures:
            failures += failure.cause.failures if failure.cause else ()
            if failure.kind in ("denied", "value"):
                assert engine.holds(failure.fact)
            elif failure.kind == "undefined":
                assert not engine.query(parse_goal(f"V = {failure.condition}"))
            elif not Goal((failure.condition,)).variables:
                assert not engine.query(Goal((failure.condition,)))


def slow_confidences(case, engine, weight):
    """Compute confidences naively: apply every derivation until no value rises."""
    best = {fact: weight(fact) for fact in (*case.facts, *case.program.facts)}
    derivations = []
    for rule in case.program.rules:
        body, _ = named_wildcards(rule.body)
        atoms = [rule.head, *(literal for literal in body.body if isinstance(literal, Atom))]
        named = [
            Comparison(Variable(f"C{number}_{at}"), "=", arg)
            for number, atom in enumerate(atoms)
            for at, arg in enumerate(atom.args)
        ]
        for row in engine.query(Goal((*body.body, *named))):
            facts = [
                Fact(atom.relation, tuple(row[f"C{number}_{at}"] for at in range(len(atom.args))))
                for number, atom in enumerate(atoms)
            ]
            derivations.append((rule, facts[0], facts[1:]))
    before = None
    while before != best:
        before = dict(best)
        for rule, head, premises in derivations:
            product = weight(rule) * math.prod(best.get(premise, 0) for premise in premises)
            best[head] = max(best.get(head, 0), product)
    return best


@seeded(15)
def test_confidence_is_the_best_product(seed):
    case = RandomProgram(seed)
    plain = tuple(rule for rule in case.program.rules if not rule.head.aggregates)
    case.program = replace(case.program, rules=plain)
    engine = Engine([case.program], case.facts)

    def weight(fact_or_rule):
        return random.Random(str(fact_or_rule)).choice([1, 0.9, 0.5, 0.3])

    expected = slow_confidences(case, engine, weight)
    assert {fact: engine.confidence(fact, weight) for fact in engine.facts()} == pytest.approx(expected)
