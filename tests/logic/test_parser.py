import copy
from dataclasses import FrozenInstanceError
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from brain.logic.checks import check
from brain.logic.diagnostics import RuleError
from brain.logic.parser import MAX_DEPTH, parse_fact, parse_goal, parse_program
from brain.logic.syntax import (
    AGGREGATES,
    OPPOSITES,
    PRECEDENCE,
    Aggregate,
    Arithmetic,
    Atom,
    Comparison,
    Constant,
    Constraint,
    Head,
    Minus,
    Negation,
    Program,
    Rule,
    Signature,
    Single,
    Variable,
    Wildcard,
)
from brain.logic.terms import Fact, Symbol

X, Y = Variable("X"), Variable("Y")


def parse(text):
    return parse_program(text, "test.dl")


def test_every_kind_of_statement():
    program = parse(
        """
        #single works_at/2.  % one employer at a time
        due(tax, 2026-04-15).
        late(X) :- due(X, Y), Y < 2026-06-01, not done(X, _).
        trips(X, count(Y)) :- flew(X, Y).
        next(1 + 2).
        :- viable, not_viable.
        """
    )
    late = (
        Atom("due", (X, Y)),
        Comparison(Y, "<", Constant(date(2026, 6, 1))),
        Negation(Atom("done", (X, Wildcard()))),
    )
    assert program == Program(
        "test.dl",
        facts=(Fact("due", (Symbol("tax"), date(2026, 4, 15))),),
        rules=(
            Rule(Head("late", (X,)), late),
            Rule(Head("trips", (X, Aggregate("count", Y))), (Atom("flew", (X, Y)),)),
            Rule(Head("next", (Arithmetic(Constant(1), "+", Constant(2)),))),
        ),
        constraints=(Constraint((Atom("viable"), Atom("not_viable"))),),
        singles=(Single(Signature("works_at", 2)),),
    )
    check([program])


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("", ""),
        ("p(X):-q(X),X==1,X<>2.", "p(X) :- q(X), X = 1, X != 2."),
        ("p :- q; r().", "p :- q, r."),
        ("p :- q(X), not X < 1, not a = X.", "p :- q(X), X >= 1, a != X."),
        ("p :- q(X), 1 < X <= 9.", "p :- q(X), 1 < X, X <= 9."),
        ("p(((X-1)-(2-X))*(-(3))) :- q(X).", "p((X - 1 - (2 - X)) * -3) :- q(X)."),
        ("p(1+(2*3), -X*2, -(X*2), 7\\2) :- q(X).", "p(1 + 2 * 3, -X * 2, -(X * 2), 7 \\ 2) :- q(X)."),
        ("p(2026-06-01-2026-05-01, 2026 - 6 - 1).", "p(2026-06-01 - 2026-05-01, 2026 - 6 - 1)."),
        ("p(X) :- X=1.q(1.5).", "q(1.5).\np(X) :- X = 1."),
        ("count(sum) :- min(max).", "count(sum) :- min(max)."),
        ("\ufeffp. % one\r\nq. % two\rr. % three", "p.\nq.\nr."),
        ("p. %* q. %* nested *% r.\n *% s. %**%", "p.\ns."),
        ("#show. #show p/1. #show X : p(X). #show (X, 1) : p(X). #show f(X) : p(X). q.", "q."),
    ],
)
def test_canonical_spelling(text, canonical):
    assert str(parse(text)).strip() == canonical


def test_a_goal_lists_its_variables_in_order():
    goal = parse_goal("?- age(Who, N), not retired(Who, _), Left = 67 - N.")
    assert goal.variables == ("Who", "N", "Left")
    assert parse_goal(str(goal)) == goal


def test_nodes_are_frozen_and_carry_positions_that_are_not_compared():
    (rule,) = parse("\ufeff%* a\r\n b *% 東京(X) :-\r\n\tq(X), not r(X + 1).").rules
    negation = rule.body[1]
    assert rule.position == ("test.dl", 2, 7)
    assert negation.position == ("test.dl", 3, 8)
    assert negation.atom.args[0].right.position == ("test.dl", 3, 18)
    assert {rule} == set(parse(str(rule)).rules)
    with pytest.raises(FrozenInstanceError):
        rule.body = ()


@pytest.mark.parametrize(
    "term",
    [
        "X" + " + X" * MAX_DEPTH,
        "-" * MAX_DEPTH + "X",
        "X - (" * MAX_DEPTH + "X" + ")" * MAX_DEPTH,
        "(" * MAX_DEPTH + "X" + ")" * MAX_DEPTH,
    ],
    ids=["chain", "minus", "right", "parentheses"],
)
def test_the_deepest_terms_allowed_can_be_checked_printed_and_copied(term):
    program = parse(f"p({term}) :- q(X).")
    check([program])
    assert {parse(str(program))} == {copy.deepcopy(program)}


names = st.sampled_from(["p", "q", "count", "東京"])
variables = st.sampled_from([X, Y, Variable("_Ж")])
numbers = st.one_of(st.integers(), st.decimals(-99, 99, places=2), st.dates()).map(Constant)
arithmetic = st.recursive(
    variables | numbers | st.just(Wildcard()),
    lambda inner: (
        st.builds(Arithmetic, inner, st.sampled_from(list(PRECEDENCE)), inner)
        | inner.filter(lambda term: not isinstance(term, Constant)).map(Minus)
    ),
    max_leaves=6,
)
terms = arithmetic | (names.map(Symbol) | st.text(max_size=4)).map(Constant)
atoms = st.builds(Atom, names, st.lists(terms, max_size=2).map(tuple))
literals = atoms | atoms.map(Negation) | st.builds(Comparison, terms, st.sampled_from(list(OPPOSITES)), terms)
aggregates = st.builds(Aggregate, st.sampled_from(AGGREGATES), variables)
heads = st.builds(Head, names, st.lists(terms | aggregates, max_size=3).map(tuple))


@given(st.builds(Rule, heads, st.lists(literals, min_size=1, max_size=3).map(tuple)))
def test_a_printed_rule_reads_back(rule):
    assert parse(str(rule)).rules == (rule,)


PIECES = 'p q( X _ ( ) , . :- not = < + - \\ 1 0.5 2026-06-01 " "a" count( #single #show / %* *% % ; { é “'


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*PIECES.split(), " ", "\n"]) | st.text(max_size=1), max_size=12).map("".join)
)
def test_any_text_reads_back_or_gets_a_diagnostic(text):
    for read, source in [(parse_fact, f"p({text})"), (parse_goal, text), (parse, f"{text}.")]:
        try:
            parsed = read(source)
        except RuleError as error:
            assert error.line >= 1
            assert 1 <= error.column <= len(source) + 1
        else:
            assert read(str(parsed)) == parsed
