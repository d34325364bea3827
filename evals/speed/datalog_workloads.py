"""Synthetic programs and facts for the Datalog benchmark, each written for Brain, clingo and SQLite."""

import random
from dataclasses import dataclass

from brain.logic.terms import Fact, Symbol


@dataclass(frozen=True, slots=True)
class Workload:
    name: str
    rules: str
    clingo: str
    sql: str
    """Creates a table for each derived relation. A base relation's table has the columns a, b, c."""
    facts: tuple[Fact, ...]
    goal: str
    """A goal with a bound argument."""


_CLOSURE = "path(X, Y) :- edge(X, Y). path(X, Z) :- path(X, Y), edge(Y, Z)."
_CLOSURE_SQL = """
    CREATE INDEX edge_a ON edge(a, b);
    CREATE TABLE path AS WITH RECURSIVE p(a, b) AS (
        SELECT a, b FROM edge UNION SELECT p.a, edge.b FROM p JOIN edge ON edge.a = p.b) SELECT * FROM p;
"""

_GENERATION = """
    same(X, Y) :- parent(X, P), parent(Y, P), X != Y.
    same(X, Y) :- parent(X, P), same(P, Q), parent(Y, Q).
"""
_GENERATION_SQL = """
    CREATE INDEX parent_b ON parent(b, a);
    CREATE TABLE same AS WITH RECURSIVE s(a, b) AS (
        SELECT x.a, y.a FROM parent x JOIN parent y ON x.b = y.b AND x.a != y.a
        UNION SELECT x.a, y.a FROM s JOIN parent x ON x.b = s.a JOIN parent y ON y.b = s.b) SELECT * FROM s;
"""

_MEMORY = """
    employed(P, O) :- works_at(P, O), not left(P, O).
    works_in(P, C) :- employed(P, O), based_in(O, C).
    commutes(P) :- works_in(P, C), lives_in(P, H), C != H.
    needs(A, B) :- depends_on(A, B).
    needs(A, C) :- needs(A, B), depends_on(B, C).
    at_risk(A) :- vulnerable(A), not patched(A).
    at_risk(A) :- needs(A, B), vulnerable(B), not patched(B).
    warn(P, A) :- maintains(P, A), at_risk(A), employed(P, _).
    suggest(P, T) :- likes(P, T), not dislikes(P, T).
    big_spender(P) :- spent(P, Total), Total > 300.
"""
_MEMORY_AGGREGATES = """
    spent(P, sum(Amount)) :- bought(P, _, Amount).
    headcount(O, count(P)) :- employed(P, O).
"""
_MEMORY_AGGREGATES_CLINGO = """
    buyer(P) :- bought(P, _, _).
    spent(P, Total) :- buyer(P), Total = #sum { Amount, Item : bought(P, Item, Amount) }.
    employer(O) :- employed(_, O).
    headcount(O, N) :- employer(O), N = #count { P : employed(P, O) }.
"""
_MEMORY_SQL = """
    CREATE INDEX depends_on_a ON depends_on(a, b);
    CREATE TABLE employed AS SELECT a, b FROM works_at EXCEPT SELECT a, b FROM "left";
    CREATE TABLE works_in AS SELECT DISTINCT e.a, o.b FROM employed e JOIN based_in o ON o.a = e.b;
    CREATE TABLE commutes AS SELECT DISTINCT w.a FROM works_in w JOIN lives_in h ON h.a = w.a AND h.b != w.b;
    CREATE TABLE needs AS WITH RECURSIVE n(a, b) AS (
        SELECT a, b FROM depends_on UNION SELECT n.a, d.b FROM n JOIN depends_on d ON d.a = n.b)
        SELECT * FROM n;
    CREATE TABLE at_risk AS WITH open(a) AS (SELECT a FROM vulnerable EXCEPT SELECT a FROM patched)
        SELECT a FROM open UNION SELECT a FROM needs WHERE b IN open;
    CREATE TABLE warn AS SELECT a, b FROM maintains WHERE b IN at_risk AND a IN (SELECT a FROM employed);
    CREATE TABLE suggest AS SELECT a, b FROM likes EXCEPT SELECT a, b FROM dislikes;
    CREATE TABLE spent AS SELECT a, sum(c) AS b FROM bought GROUP BY a;
    CREATE TABLE big_spender AS SELECT a FROM spent WHERE b > 300;
    CREATE TABLE headcount AS SELECT b AS a, count(*) AS b FROM employed GROUP BY 1;
"""


def workloads(scale: float, seed: int) -> list[Workload]:
    """`scale` multiplies the number of base facts. At 1, the graphs have 1,000 nodes."""
    rng = random.Random(seed)
    nodes = max(10, round(1000 * scale))
    return [_chain(nodes), _graph(nodes, rng), _generation(nodes, rng), _memory(100 * nodes, rng)]


def _chain(nodes: int) -> Workload:
    edges = tuple(Fact("edge", (node, node + 1)) for node in range(nodes - 1))
    return Workload("chain", _CLOSURE, _CLOSURE, _CLOSURE_SQL, edges, "path(0, Y)")


def _graph(nodes: int, rng: random.Random) -> Workload:
    """With two edges per node, most nodes lie on cycles."""
    edges = tuple(Fact("edge", divmod(pair, nodes)) for pair in rng.sample(range(nodes * nodes), 2 * nodes))
    return Workload("random graph", _CLOSURE, _CLOSURE, _CLOSURE_SQL, edges, f"path({edges[0].args[0]}, Y)")


def _generation(nodes: int, rng: random.Random) -> Workload:
    parents = tuple(Fact("parent", (node, rng.randrange(node))) for node in range(1, nodes))
    goal = f"same({nodes - 1}, Y)"
    return Workload("same generation", _GENERATION, _GENERATION, _GENERATION_SQL, parents, goal)


def _memory(size: int, rng: random.Random) -> Workload:
    def random_symbol(kind: str, count: int) -> Symbol:
        return Symbol(f"{kind}{rng.randrange(count)}")

    facts: list[Fact] = []
    people, firms, packages = size // 10, size // 100, size // 10
    for firm in range(firms):
        facts.append(Fact("based_in", (Symbol(f"firm{firm}"), random_symbol("city", 50))))
    for number in range(packages):
        package, family = Symbol(f"package{number}"), number - number % 20
        for other in rng.sample(range(family, number), min(number - family, rng.randint(1, 2))):
            facts.append(Fact("depends_on", (package, Symbol(f"package{other}"))))
        facts.append(Fact("maintains", (random_symbol("person", people), package)))
        facts += [
            Fact(name, (package,)) for name in ("vulnerable", "patched")[: rng.choice([0] * 8 + [1, 2])]
        ]
    for number in range(people):
        person, job, topic = (
            Symbol(f"person{number}"),
            random_symbol("firm", firms),
            random_symbol("topic", 500),
        )
        facts += [Fact("works_at", (person, job)), Fact("lives_in", (person, random_symbol("city", 50)))]
        facts.append(Fact("likes", (person, topic)))
        if rng.random() < 0.2:
            facts += [Fact("left", (person, job)), Fact("dislikes", (person, topic))]
    for item in range(size - len(facts)):
        facts.append(
            Fact("bought", (random_symbol("person", people), Symbol(f"item{item}"), rng.randint(1, 200)))
        )
    rules, clingo = _MEMORY + _MEMORY_AGGREGATES, _MEMORY + _MEMORY_AGGREGATES_CLINGO
    return Workload(
        "memory", rules, clingo, _MEMORY_SQL, tuple(facts), "works_in(person1, C), spent(person1, S)"
    )
