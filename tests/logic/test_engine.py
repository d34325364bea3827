import gc
import re
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

from brain.errors import UsageError
from brain.logic import joins
from brain.logic.demand import answer, dependencies_of, slice_programs
from brain.logic.diagnostics import RuleError
from brain.logic.engine import Engine, LimitError, Limits
from brain.logic.parser import parse_fact, parse_goal, parse_program
from brain.logic.syntax import Rule, Signature
from brain.logic.terms import Fact, format_value

CLOSURE = "path(X, Y) :- edge(X, Y). path(X, Z) :- path(X, Y), edge(Y, Z)."


def program(text):
    return parse_program(text, "rules.dl")


def facts(text):
    return program(text).facts


def engine_of(rules, base="", **limits):
    return Engine([program(rules)], facts(base), Limits(**limits))


def ask(engine, goal):
    return [", ".join(map(format_value, row.values())) for row in engine.query(parse_goal(goal))]


def sorted_text(items):
    return sorted(map(str, items))


def chain(length):
    return [Fact("edge", (node, node + 1)) for node in range(length)]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("-7 / 2", "-3"),
        ("-7 \\ 2", "-1"),
        ("7 \\ -2", "1"),
        ("7 / 2.0", "3.5"),
        ("7 * 1.0 / 2", "3.5"),
        ("0.1 + 0.2", "0.3"),
        ("2.50 * 2", "5"),
        ("-7.5 \\ 2", "-1.5"),
        ("1 / 3.0", "0." + "3" * 28),
        ("1234567890123456789012345678901234567890.5 / 2", "617283945061728394506172839450617283945.25"),
        ("2026-03-01 - 2026-02-01", "28"),
        ("2026-02-28 + 1", "2026-03-01"),
        ("1 + 2026-02-28", "2026-03-01"),
        ("2026-03-01 - 1", "2026-02-28"),
        ("1 / 0", None),
        ("1.5 \\ 0", None),
        ("1 / 0 + 1", None),
        ("2026-01-01 + 2026-01-01", None),
        ("2026-01-01 + 0.5", None),
        ("2026-01-01 * 2", None),
        ("1 - 2026-01-01", None),
        ("9999-12-31 + 1", None),
        ("2026-01-01 + 99999999999999999999", None),
    ],
)
def test_arithmetic(expression, value):
    assert ask(engine_of(f"p({expression})."), "p(X)") == ([value] if value else [])


def test_undefined_arithmetic_fails_the_instance_even_under_negation():
    engine = engine_of("p(X) :- q(X), not r(X + 1). s(X) :- q(X), X * 2 != 0.", 'q(1). q(a). q("b").')
    assert ask(engine, "p(X)") == ask(engine, "s(X)") == ["1"]


def test_equal_numbers_are_one_value_however_they_are_written():
    engine = engine_of("half(X / 2) :- p(X).", "p(1.0). p(1). p(4.50).")
    assert ask(engine, "p(X)") == ["1", "4.5"]
    assert ask(engine, "half(X)") == ["0", "2.25"]
    assert sorted_text(engine.update(remove=facts("p(1.00).")).removed) == ["half(0)", "p(1)"]


def test_values_are_ordered_across_types():
    engine = engine_of("least(min(X), max(X)) :- p(X).", 'p("a"). p(b). p(a). p(2020-01-01). p(10). p(9.5).')
    assert ask(engine, "p(X)") == ["9.5", "10", "2020-01-01", "a", "b", '"a"']
    assert ask(engine, "p(X), X > 10, X <= b") == ["2020-01-01", "a", "b"]
    assert ask(engine, "least(X, Y)") == ['9.5, "a"']


@pytest.mark.parametrize("value", [1.5, True, None, Decimal("NaN"), (1,)])
def test_other_types_are_refused(value):
    engine = engine_of("")
    with pytest.raises(UsageError, match="cannot hold"):
        engine.update(add=[Fact("p", (1,)), Fact("p", (value,))])
    assert not engine.facts()


def test_aggregates_are_over_distinct_body_rows():
    engine = engine_of(
        "total(sum(N), count(N)) :- bought(_, N, _). span(min(D), max(D)) :- bought(_, _, D).",
        " ".join(f"bought(i{at}, {n}, 2026-01-0{at + 1})." for at, n in enumerate([4, 4, 3, 3, 2])),
    )
    assert ask(engine, "total(S, N)") == ["16, 5"]
    assert engine.query(parse_goal("span(A, B)")) == [{"A": date(2026, 1, 1), "B": date(2026, 1, 5)}]
    engine.update(add=facts("bought(x, 0.25, 2026-01-02)."), remove=facts("bought(i4, 2, 2026-01-05)."))
    assert ask(engine, "total(S, N), span(_, B)") == ["14.25, 5, 2026-01-04"]
    proof = engine.why(parse_fact("total(14.25, 5)"))
    assert [row.premises for row in proof.rows] == [(premise,) for premise in proof.premises]
    assert len(proof.rows) == 5


def test_other_support_survives_and_mutual_support_does_not():
    engine = engine_of("a :- b. b :- a. a :- x. a :- y. calm :- not a.", "x. y.")
    assert sorted_text(engine.update(remove=facts("x.")).removed) == ["x"]
    delta = engine.update(remove=facts("y."))
    assert (sorted_text(delta.added), sorted_text(delta.removed)) == (["calm"], ["a", "b", "y"])


def test_program_facts_cannot_be_removed_and_adding_wins_over_removing():
    engine = engine_of("p.", "q.")
    delta = engine.update(add=facts("q."), remove=facts("p. q."))
    assert not delta.added and not delta.removed
    assert engine.facts() == set(facts("p. q."))


def test_a_large_deletion_gives_the_exact_change():
    engine = Engine([program(CLOSURE)], chain(100))
    delta = engine.update(remove=[Fact("edge", (49, 50))])
    paths = {Fact("path", (start, end)) for start in range(50) for end in range(50, 101)}
    assert delta.removed == paths | {Fact("edge", (49, 50))}
    assert engine.update(add=[Fact("edge", (49, 50))]).added == delta.removed


def test_goals():
    engine = engine_of("", "p(1). p(2). q(2).")
    assert engine.query(parse_goal("p(1)")) == engine.query(parse_goal("p(_), not r")) == [{}]
    assert engine.query(parse_goal("p(3)")) == []
    assert engine.query(parse_goal("p(X), not q(X), Y = X + 1")) == [{"X": 1, "Y": 2}]
    with pytest.raises(RuleError, match="unsafe"):
        engine.query(parse_goal("not p(X)"))


def test_a_violation_names_its_facts():
    (violation,) = engine_of(":- a(X), b(X, _), not c(X).", "a(1). a(2). b(2, z).").violations()
    assert violation.bindings == {"X": 2}
    assert sorted_text(violation.facts + violation.absent) == ["a(2)", "b(2, z)", "c(2)"]


def test_the_longest_body_and_deepest_term_compile():
    body = ", ".join(f"edge(X{at}, X{at + 1})" for at in range(100))
    engine = Engine([program(f"far(X0, X100{' + 1' * 50}) :- {body}.")], chain(101))
    assert ask(engine, "far(A, B)") == ["0, 150", "1, 151"]
    assert len(engine.why(parse_fact("far(0, 150)")).premises) == 100
    assert sorted_text(engine.update(remove=chain(1)).removed) == ["edge(0, 1)", "far(0, 150)"]


def test_no_text_of_a_rule_is_compiled(monkeypatch):
    sources, compiled = [], joins._compiled
    monkeypatch.setattr(joins, "_compiled", lambda source: sources.append(source) or compiled(source))
    rules = 'zebra(Zebra, "zebra") :- zebra1(Zebra), not zebra2(Zebra, zebra), Zebra < 987654 + 1.'
    assert engine_of(rules, "zebra1(1).").why(parse_fact('zebra(1, "zebra")'))
    assert sources
    assert not any("zebra" in source.lower() or "987654" in source for source in sources)


RUNAWAYS = [
    ("n(X + 1) :- n(X).", {"rounds": 50}, "50 rounds"),
    ("n(X + 1) :- n(X).", {"facts": 50}, "50 derived facts"),
    ("n(X * X) :- n(X).", {}, "100 digits"),
    ("n(X * 0.37) :- n(X).", {}, "100 digits"),
    ("n(A) :- n(A), m(B), m(C), m(D), m(E), B + C + D + E < A.", {"work": 10_000}, "10,000 steps"),
]


@pytest.mark.parametrize(("rule", "limits", "message"), RUNAWAYS)
def test_a_runaway_is_named_and_the_engine_stays_usable(rule, limits, message):
    rules = f"seen(X) :- n(X), X < 3. any :- m(_).\n{rule}"
    base = " ".join(f"m({number})." for number in range(30))
    engine = engine_of(rules, base, **limits)
    before = engine.facts()
    with pytest.raises(LimitError, match=message) as raised:
        engine.update(add=facts("n(2)."), remove=facts("m(0)."))
    assert raised.value.line == 2
    assert rule in str(raised.value)
    assert engine.facts() == before
    assert len(engine.update(remove=facts(base)).removed) == 31
    assert gc.isenabled()
    with pytest.raises(LimitError, match=message) as raised:
        answer([program(f"{rules} n(2). {base}")], lambda _: (), parse_goal("n(X)"), Limits(**limits))
    assert rule in str(raised.value)


def test_a_proof_shows_negations_and_comparisons_as_bound():
    rules = program("late(T) :- due(T, D), D + 1 < 2026-06-01, not done(T, _).")
    engine = Engine([rules], facts("due(tax, 2026-04-15)."))
    proof = engine.why(parse_fact("late(tax)"))
    assert proof.rule is rules.rules[0]
    assert sorted_text(proof.absent + proof.comparisons) == ["2026-04-15 + 1 < 2026-06-01", "done(tax, _)"]
    assert engine.why(parse_fact("late(rent)")) is None


def test_a_deep_proof_shares_its_subproofs():
    engine = Engine([program("at(0). at(Y) :- at(X), at(X), edge(X, Y).")], chain(3000))
    proof = engine.why(Fact("at", (3000,)))
    assert proof.premises[0] is proof.premises[1]
    assert len(list(proof.walk())) == 6001
    assert proof == engine.why(Fact("at", (3000,))) != engine.why(Fact("at", (2999,)))
    assert repr(proof) == "<Proof of at(3000) from [at(2999), at(2999), edge(2999, 3000)]>"
    assert engine.confidence(Fact("at", (3000,)), lambda _: 1) == 1


def test_a_proof_takes_the_short_way():
    engine = Engine([program(CLOSURE)], [*chain(20), Fact("edge", (0, 19))])
    assert len(list(engine.why(Fact("path", (0, 20))).walk())) == 4


@pytest.mark.parametrize(
    ("fact", "kind", "text"),
    [
        ("lead(a)", "denied", "it needs not out(a, _), but out(a, why) holds"),
        ("lead(b)", "comparison", "1 > 2 is false"),
        ("lead(c)", "missing", "score(c, N) is missing"),
        ("total(5)", "value", "it gives total(4)"),
        ("inverse(0, 1)", "undefined", "1 / 0 has no value"),
        ("inverse(1, 2)", "comparison", "2 = 1 / 1 is false"),
    ],
)
def test_why_not(fact, kind, text):
    engine = engine_of(
        "lead(C) :- score(C, N), N > 2, not out(C, _). total(sum(N)) :- score(_, N)."
        "inverse(X, 1 / X) :- n(X).",
        "score(a, 3). score(b, 1). out(a, why). n(0). n(1).",
    )
    (failure,) = engine.why_not(parse_fact(fact)).failures
    assert (failure.kind, str(failure)) == (kind, text)


def test_why_not_follows_missing_premises_to_a_depth():
    engine = engine_of("a(X) :- p(X, Y), b(Y). b(Y) :- c(Y, Z), q(Z). c(1, 1) :- q(1).", "p(1, 2).")
    (failure,) = engine.why_not(parse_fact("a(1)")).failures
    assert failure.bindings == {"X": 1, "Y": 2}
    assert str(failure.cause.failures[0].cause) == "c(2, Z): no fact states it, and no rule could give it"
    assert engine.why_not(parse_fact("a(1)"), depth=1).failures[0].cause is None
    assert engine.why_not(parse_fact("p(1, 2)")) is None


def test_confidence():
    engine = engine_of("c :- a, b. c :- d. c :- e. e :- c. n(count(X)) :- i(X).", "a. b. d. i(1). i(2).")
    weights = {"a": 0.9, "b": 0.8, "d": 0.5, "i": 0.5}

    def weight(fact_or_rule):
        return 0.5 if isinstance(fact_or_rule, Rule) else weights[fact_or_rule.relation]

    assert engine.confidence(Fact("c"), weight) == pytest.approx(0.36)
    assert engine.confidence(Fact("n", (2,)), weight) == 0.125
    assert engine.confidence(Fact("z"), weight) == 0
    with pytest.raises(UsageError, match="from 0 to 1"):
        engine.confidence(Fact("c"), lambda _: 2)


def test_demand_loads_and_derives_only_what_a_bound_goal_needs():
    rules = program(
        f"{CLOSURE} other(X) :- unread(X). ahead(X, count(Y)) :- path(X, Y), not stuck(Y)."
        "stuck(Y) :- edge(_, Y), not path(Y, 1000)."
    )
    asked = []

    def source(signature):
        asked.append(signature.name)
        return [fact.args for fact in chain(1000)] if signature.name == "edge" else []

    # The whole closure has half a million facts.
    assert answer([rules], source, parse_goal("ahead(990, N)"), Limits(facts=15_000)) == [{"N": 9}]
    assert asked == ["ahead", "edge", "path", "stuck"]


def test_demand_does_not_run_away_where_evaluation_would_not():
    rules = program("p(X) :- Y = X + 1, p(Y), n(X). p(X) :- p(X + 1), n(X). p(3). n(1). n(2).")
    assert answer([rules], lambda _: (), parse_goal("p(1)"), Limits(facts=100)) == [{}]


def test_slicing_keeps_only_the_relevant_statements():
    rules = program("a :- b, not c. b :- d. z :- a. d. y. :- a, d. :- z.")
    assert {signature.name for signature in dependencies_of([rules], [Signature("a", 0)])} == set("abcd")
    (part,) = slice_programs([rules], [Signature("a", 0)])
    assert str(part) == "d.\na :- b, not c.\nb :- d.\n:- a, d.\n"
    assert part.rules[0] is rules.rules[0]


def test_the_examples_in_the_reference_run():
    page = (Path(__file__).resolve().parents[2] / "docs/reasoning.md").read_text("utf-8")
    rules = "".join(re.findall(r"```prolog\n(.*?)```", page, re.DOTALL))
    assert ask(engine_of(rules), "works_at(P, O)") == ["nadia, acme"]
