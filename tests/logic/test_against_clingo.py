"""Brain's syntax is a subset of clingo's, so clingo is the oracle for meaning and for rule safety."""

import itertools
import re

import clingo
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from brain.logic.checks import check
from brain.logic.diagnostics import RuleError
from brain.logic.parser import parse_goal, parse_program
from brain.logic.syntax import Arithmetic, Minus


def model(text):
    """Return clingo's atoms for a stratified program, or None if clingo rejects the text."""
    control = clingo.Control(logger=lambda *_: None)
    try:
        control.add(text)
        control.ground()
    except RuntimeError:
        return None
    return {str(atom.symbol) for atom in control.symbolic_atoms if atom.is_fact}


@pytest.mark.parametrize(
    "text",
    [
        "a. %* b. %* c. *% d. *% e.",
        "a. %* b % *% c.\n *% d.",
        "a. %%* b.\nc.",
        "q(1). q(2). q(3). p(X) :- q(X); not X < 2; X <> 3.",
        "q(1). q(2). q(3). p(X) :- q(X), 1 < X < 3.",
        "q(a'). p(_X, X') :- q(_X), X' == _X, not r(_, _X). _s() :- q(_).",
        r'p("a\"b\\c\n%").',
    ],
)
def test_clingo_reads_the_canonical_spelling_as_it_reads_the_source(text):
    expected = model(text)
    assert expected
    assert model(str(parse_program(text, "a.dl"))) == expected


def bracketed(term):
    if isinstance(term, Arithmetic):
        return f"({bracketed(term.left)} {term.operator} {bracketed(term.right)})"
    return f"(-{bracketed(term.operand)})" if isinstance(term, Minus) else f"({term})"


expressions = st.recursive(
    st.sampled_from("123579"),
    lambda inner: (
        st.tuples(inner, st.sampled_from("+-*/\\"), inner).map(" ".join)
        | inner.map("-{}".format)
        | inner.map("({})".format)
    ),
    max_leaves=7,
)


@given(expressions)
def test_operators_group_as_in_clingo(text):
    (term,) = parse_goal(f"p({text})").body[0].args
    expected = model(f"p({text}).")
    assert expected is not None
    assert model(f"p({bracketed(term)}).") == expected


variables = st.sampled_from("XYZ")
arguments = variables | st.sampled_from("_1")
# Products of variables, because clingo solves linear equations and Brain does not.
sides = variables | st.just("1") | st.builds("{} * {}".format, variables, variables)
atoms = st.builds("q({}, {})".format, arguments, arguments | sides)
comparisons = st.tuples(sides, st.sampled_from(["=", "=", "!="]), sides).map(" ".join)
bodies = st.lists(atoms | atoms.map("not {}".format) | comparisons, min_size=1, max_size=4).map(", ".join)


def with_distinct_products(text):
    """clingo gives a repeated term one value, and so solves `1 = X * Y, Y = X * Y`. Brain solves nothing."""
    numbers = itertools.count(1)
    return re.sub(r"\w \* \w", lambda product: f"{product[0]} + {next(numbers)}", text)


@settings(max_examples=300)
@given(st.builds("p({}) :- {}.".format, sides, bodies))
@example("p(1) :- q(X, X), 1 = Y * X, Y = Y * X.")
def test_a_rule_is_safe_exactly_when_clingo_finds_it_so(text):
    program = parse_program(text, "a.dl")
    if model(with_distinct_products(text)) is None:
        with pytest.raises(RuleError, match="unsafe"):
            check([program])
    else:
        check([program])
