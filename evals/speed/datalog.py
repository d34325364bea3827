"""Benchmark the Datalog engine against clingo and SQLite. Times are CPU times; ratios are from one run.

Each workload has synthetic facts, and the same program written for all three systems.
"""

import gc
import random
import sqlite3
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from brain.errors import BrainError, UsageError
from brain.logic.demand import answer
from brain.logic.engine import Engine
from brain.logic.parser import parse_goal, parse_program
from brain.logic.syntax import Atom, Constant, Goal, Program, Signature
from brain.logic.terms import Fact, Symbol, Value
from brain.progress import Progress, track
from evals.speed.timing import timed

_T = TypeVar("_T")
_Plain = tuple[int | str, ...]
_Tables = dict[Signature, set[_Plain]]

_BATCH_RUNS = 3
_RETRACTIONS = 12
_RETRACTIONS_IN_MEMORY = 300
_PROOFS = 50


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


@dataclass(frozen=True, slots=True)
class BatchRow:
    """The best of three runs. Each system starts from its own form of the facts, already in memory."""

    workload: str
    base_facts: int
    derived_facts: int
    engine_seconds: float
    clingo_seconds: float
    """Grounding only, excluding the time to parse the facts."""
    sqlite_seconds: float
    times_clingo: float
    times_sqlite: float


@dataclass(frozen=True, slots=True)
class UpdateRow:
    """Random base facts are retracted and restored. The time includes building any index needed."""

    workload: str
    updates: int
    """How many updates changed a derived fact. The medians are over these."""
    median_update_ms: float
    median_speedup: float
    """The time of a full recomputation divided by that of the median update."""
    worst_retraction: float
    """As a multiple of a recomputation. Includes retracting a tenth, then half, of the base facts."""


@dataclass(frozen=True, slots=True)
class ReadRow:
    workload: str
    lookup_us: float
    """The median `query` of one true fact."""
    holds_us: float
    why_us_a_node: float
    why_in_lookups: float
    demand_seconds: float
    """The time to answer a bound goal from scratch, loading and deriving only what it needs."""


@dataclass(frozen=True, slots=True)
class Report:
    batch: tuple[BatchRow, ...]
    updates: tuple[UpdateRow, ...]
    reads: tuple[ReadRow, ...]


def measure(scale: float, seed: int, progress: Progress) -> Report:
    """At a scale of 1 the graphs have 1,000 nodes and the memory 100,000 facts. Fails on any disagreement."""
    if not 0 < scale <= 1.5:
        raise UsageError(f"The scale is {scale}. Give one above 0 and up to 1.5, to stay within the limits.")
    batch, updates, reads = [], [], []
    for workload in track(workloads(scale, seed), "Timing Datalog", progress):
        rng, program = random.Random(seed), parse_program(workload.rules, workload.name)
        row, seconds, engine = _batch(workload, program)
        batch.append(row)
        updates.append(_updates(workload, program, seconds, rng))
        reads.append(_reads(workload, program, engine, rng))
    return Report(tuple(batch), tuple(updates), tuple(reads))


def _batch(workload: Workload, program: Program) -> tuple[BatchRow, float, Engine]:
    derived = {rule.head.signature for rule in program.rules}
    engine_times, clingo_times, sqlite_times = [], [], []
    for run in range(1, _BATCH_RUNS + 1):
        compared = derived if run == _BATCH_RUNS else set()
        seconds, by_clingo = _run_clingo(workload, compared)
        clingo_times.append(seconds)
        seconds, by_sqlite = _run_sqlite(workload, compared)
        sqlite_times.append(seconds)
        gc.collect()
        seconds, engine = _timed(partial(_evaluate, program, workload.facts))
        engine_times.append(seconds)
    facts = engine.facts()
    tables = {signature: {_plain(fact.args) for fact in facts.of(signature)} for signature in derived}
    _require_agreement(workload, "clingo", tables == by_clingo)
    _require_agreement(workload, "SQLite", tables == by_sqlite)
    best = min(engine_times)
    row = BatchRow(
        workload.name,
        len(workload.facts),
        sum(map(len, tables.values())),
        round(best, 3),
        round(min(clingo_times), 3),
        round(min(sqlite_times), 3),
        _ratio(best, min(clingo_times)),
        _ratio(best, min(sqlite_times)),
    )
    return row, best, engine


def _evaluate(program: Program, facts: Iterable[Fact]) -> Engine:
    engine = Engine([program], facts)
    # The engine defers garbage collection while it works, so charge it for the pending one.
    gc.collect(0)
    return engine


def _run_clingo(workload: Workload, wanted: set[Signature]) -> tuple[float, _Tables]:
    try:
        import clingo
    except ImportError:
        raise BrainError("This benchmark needs clingo. Run `pip install clingo`.") from None

    def plain(symbol: Any) -> _Plain:
        number = clingo.SymbolType.Number
        return tuple(term.number if term.type == number else term.name for term in symbol.arguments)

    control = clingo.Control(logger=lambda *_: None)
    control.add(workload.clingo + "".join(f"{fact}." for fact in workload.facts))
    seconds, _ = _timed(control.ground)
    atoms = control.symbolic_atoms
    return seconds, {
        signature: {plain(atom.symbol) for atom in atoms.by_signature(*signature) if atom.is_fact}
        for signature in wanted
    }


def _run_sqlite(workload: Workload, wanted: set[Signature]) -> tuple[float, _Tables]:
    tables = {signature: list(map(_plain, rows)) for signature, rows in _by_relation(workload.facts).items()}
    with closing(sqlite3.connect(":memory:")) as database:
        started = time.process_time()
        for (name, arity), rows in tables.items():
            database.execute(f'CREATE TABLE "{name}" ({", ".join("abc"[:arity])})')
            database.executemany(f'INSERT INTO "{name}" VALUES ({", ".join("?" * arity)})', rows)
        database.executescript(workload.sql)
        seconds = time.process_time() - started
        return seconds, {
            signature: set(database.execute(f'SELECT * FROM "{signature.name}"')) for signature in wanted
        }


def _updates(workload: Workload, program: Program, recomputation: float, rng: random.Random) -> UpdateRow:
    """Take each update's best time over as many runs as the recomputation, each on a new engine."""
    facts = workload.facts
    singles = rng.sample(
        facts, min(len(facts), _RETRACTIONS_IN_MEMORY if workload.name == "memory" else _RETRACTIONS)
    )
    cuts = [[fact] for fact in singles] + [rng.sample(facts, len(facts) // share) for share in (10, 2)]
    runs = [list(_cut_and_restore(workload, program, cuts)) for _ in range(_BATCH_RUNS)]
    changing, retractions = [], []
    for cut, timings in zip(cuts, zip(*runs, strict=True), strict=True):
        removal, addition, changed = map(min, zip(*timings, strict=True))
        retractions.append(removal)
        if len(cut) == 1 and changed > 1:
            changing += [removal, addition]
    median = statistics.median(changing or retractions)
    return UpdateRow(
        workload.name,
        len(changing),
        round(median * 1e3, 3),
        _ratio(recomputation, median),
        _ratio(max(retractions), recomputation),
    )


def _cut_and_restore(
    workload: Workload, program: Program, cuts: list[list[Fact]]
) -> Iterator[tuple[float, float, int]]:
    """For each cut: the time to retract it, the time to add it back, and how many facts it changed."""
    gc.collect()
    engine = _evaluate(program, workload.facts)
    before = engine.facts()
    for cut in cuts:
        removal, retracted = _timed(partial(engine.update, remove=cut))
        addition, restored = _timed(partial(engine.update, add=cut))
        _require_agreement(workload, "its own retraction", len(restored.added) == len(retracted.removed))
        yield removal, addition, len(retracted.added) + len(retracted.removed)
    _require_agreement(workload, "its state before the updates", engine.facts() == before)


def _reads(workload: Workload, program: Program, engine: Engine, rng: random.Random) -> ReadRow:
    facts = engine.facts()
    heads = sorted({rule.head.signature for rule in program.rules})
    derived = [fact for signature in heads for fact in facts.of(signature)]
    lookups, holds, nodes = [], [], []
    for fact in rng.choices(derived, k=_PROOFS):
        ground = Goal((Atom(fact.relation, tuple(map(Constant, fact.args))),))
        lookups.append(_timed(partial(engine.query, ground))[0])
        holds.append(_timed(partial(engine.holds, fact))[0])
        seconds, proof = _timed(partial(engine.why, fact))
        nodes.append(seconds / sum(1 for _ in proof.walk()) if proof else float("inf"))
    goal, stored = parse_goal(workload.goal), _by_relation(workload.facts)
    demand, answers = _timed(lambda: answer([program], lambda signature: stored.get(signature, ()), goal))
    _require_agreement(workload, "demand-driven evaluation", answers == engine.query(goal))
    lookup, holds_time, node = (statistics.median(times) * 1e6 for times in (lookups, holds, nodes))
    return ReadRow(
        workload.name,
        round(lookup, 1),
        round(holds_time, 1),
        round(node, 1),
        _ratio(node, lookup),
        round(demand, 3),
    )


def _by_relation(facts: Iterable[Fact]) -> dict[Signature, list[tuple[Value, ...]]]:
    rows = defaultdict(list)
    for fact in facts:
        rows[Signature(fact.relation, len(fact.args))].append(fact.args)
    return dict(rows)


def _plain(values: tuple[Value, ...]) -> _Plain:
    return tuple(value if isinstance(value, int) else str(value) for value in values)


def _require_agreement(workload: Workload, other: str, same: bool) -> None:
    if not same:
        raise BrainError(
            f"On the {workload.name} workload, the engine disagrees with {other}. This is a bug."
        )


def _timed(action: Callable[[], _T]) -> tuple[float, _T]:
    return timed(action, time.process_time)


def _ratio(numerator: float, denominator: float) -> float:
    """A coarse clock can read zero."""
    return round(numerator / max(denominator, 1e-9), 2)
