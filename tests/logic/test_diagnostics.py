"""In each case `▸` marks where the diagnostic must point."""

import pickle

import pytest

from brain.errors import FormatError
from brain.logic.checks import check, check_goal
from brain.logic.diagnostics import RuleError
from brain.logic.parser import parse_fact, parse_goal, parse_program

TOKENS = [
    ("p.\n▸%* open", "comment is never closed"),
    ("▸%* 50% off *%\np.", "lone `%`"),
    ('p(▸"open).\nq("a").', "string is never closed"),
    (r'p("C:▸\Users").', "escape is not valid"),
    (r'p("a\n▸\u12").', "escape is not valid"),
    (r'p(▸"\ud800").', "surrogate"),
    ("p(▸“a”).", "straight double quotes"),
    ("p(ab▸\u200b).", "<U+200B>"),
    ("p(▸'a').", "double quotes"),
    ("p(▸\x00).", "<U+0000>"),
    ("p(▸_1).", "is not a name"),
    ("p(▸٣).", "is not a name"),
    ("p(▸1e5).", "neither a number nor a name"),
    ("p(▸007).", "starts with a zero"),
    ("p(2026-▸06).", "write a date in full"),
    (f"p(▸{'9' * 101}).", "at most 100 digits"),
    (f"p(▸0.{'9' * 5000}).", "at most 100 digits"),
    ("p(▸2026-02-30).", "is not a date"),
    ("p(▸2026-6-1).", "YYYY-MM-DD"),
    ("p(▸2026-06-01T09:00).", "without a time"),
]
GRAMMAR = [
    ("p(a)▸\n\n% no dot\n", "expected `.`, found the end"),
    ("p(a)\r\n▸q(b).", "expected `.`, found `q`"),
    ("p(a ▸b).", "expected `,` or `)`"),
    ("p(a,▸).", "expected a value"),
    ("p((1 ▸2)).", "expected `)`"),
    ("▸Likes(a).", "expected a relation's name"),
    ("▸not p.", "expected a relation's name"),
    ("p :- ▸Likes(a).", "is a variable, not a relation"),
    ("p :- q, ▸.", "expected a condition"),
    ("p :- X▸.", "expected a comparison"),
    ("p :- ▸age(a) > 3.", "has no value"),
    ("leads(nadia, ▸japan-sprint).", "Join the words of a name with `_`"),
    ('p(1 + ▸"a").', "neither a number nor a date"),
    ("p(▸-2026-06-01).", "has no negative"),
    ("p :- q(X), ▸not 1 < X < 3.", "cannot be negated"),
    ("p(▸count(_)) :- q(_).", "takes one named variable"),
    ("p(▸sum(X, Y)) :- q(X, Y).", "takes one named variable"),
    ("p(▸sum(X) + 1) :- q(X).", "whole argument of a rule's head"),
    ("p(N) :- q(X), N = ▸count(X).", "whole argument of a rule's head"),
    ("p :- q(X), ▸count(X) > 2.", "whole argument of a rule's head"),
    ("#single ▸P/2.", "#single works_at/2."),
    ("#single p▸.", "expected `/`"),
    ("#single p/▸1.5.", "expected the number of arguments"),
    ("#single p/▸-1.", "expected the number of arguments"),
    ("#show p/1\n▸q(a).", "expected `.`"),
]
LIMITS = [
    (f"p({'(' * 50}▸{'(' * 5000}", "nests at most 50 deep"),
    (f"p({'-' * 50}▸{'-' * 5000}1).", "nests at most 50 deep"),
    (f"p(1{'+1' * 50}▸{'+1' * 5000}).", "nests at most 50 deep"),
    (f"p(▸-(1{'+1' * 50})).", "nests at most 50 deep"),
    (f"p :- {'q, ' * 100}▸q, q.", "at most 100 conditions"),
]
ONLY_IN_CLINGO = [
    ("▸{ p }.", "choice rules"),
    ("1 ▸{ p; q } 1.", "choice rules"),
    ("p(▸f(a)).", "function terms"),
    ("p(▸(a, b)).", "tuples"),
    ("p(1▸..3).", "intervals"),
    ("p ▸; q.", "disjunctions"),
    ("p ▸| q.", "disjunctions"),
    ("p(a▸;b).", "pools"),
    ("p :- q(X) ▸: r(X).", "conditional literals"),
    ("▸:~ p. [1]", "weak constraints"),
    ("▸-p.", "classical negation"),
    ("p :- ▸-q.", "classical negation"),
    ("p :- ▸not not q.", "`not not`"),
    ("p(2 ▸** 3).", "powers"),
    ("p(2 ▸& 3).", "bit operations"),
    ("p(2 ▸^ 3).", "bit operations"),
    ("p(▸~3).", "bit operations"),
    ("p(▸@f(1)).", "external functions"),
    ("p(N) :- N = ▸#count { X : q(X) }.", "Aggregate in a head"),
    ("▸#script (python)\nprint('\"')\n#end.", "`#script` is not supported"),
    ('▸#include "other.dl".', "all rule files are read together"),
    ("▸#const n = 3.", "`#const` is not supported"),
]
MEANING = [
    ("person(▸Nadia).", "A fact holds no variables"),
    ("p(X, ▸Y) :- q(X).", "`Y` is unsafe"),
    ("p(count(▸Y)) :- q(X).", "`Y` is unsafe"),
    ("p(X) :- q(X),\n  not r(X, ▸Y).", "write `_`"),
    ("p(X) :- ▸X < 3.", "`X` is unsafe"),
    ("p(X) :- X = ▸Y + 1.", "`Y` is unsafe"),
    ("p :- X = ▸Y, Y = X.", "`Y` is unsafe"),
    ("p(X) :- q(▸X + 1).", "not solved backwards"),
    (":- not p(▸X).", "`X` is unsafe"),
    ("p(▸_) :- q(_).", "`_` has no value"),
    ("p :- q(X), X < ▸_.", "`_` has no value"),
    ("p :- not q(▸_ + 1).", "`_` has no value"),
    ("p :- ▸not p.", "negation in a cycle: p/0 -> not p/0."),
    ("a(X) :- b(X).\nb(X) :- d(X), ▸not c(X).\nc(X) :- a(X).", "b/1 -> not c/1 -> a/1 -> b/1."),
    ("n(▸count(X)) :- m(X).\nm(X) :- n(X).", "an aggregate in a cycle: n/1 -> m/1 -> n/1."),
    ("p.\n▸#single p/0.", "needs a last argument"),
]


def assert_diagnosed(read, marked, words, file):
    lines_before = marked[: marked.index("▸")].split("\n")
    with pytest.raises(RuleError) as caught:
        read(marked.replace("▸", ""))
    error = caught.value
    assert (error.file, error.line, error.column) == (file, len(lines_before), len(lines_before[-1]) + 1)
    assert words in str(error)
    assert error.remedy
    assert len(str(error)) < 300


@pytest.mark.parametrize(
    ("marked", "words"), TOKENS + GRAMMAR + LIMITS + ONLY_IN_CLINGO, ids=lambda s: s[:30]
)
def test_syntax(marked, words):
    assert_diagnosed(lambda text: parse_program(text, "a.dl"), marked, words, "a.dl")


@pytest.mark.parametrize(("marked", "words"), MEANING)
def test_programs_that_parse_but_make_no_sense(marked, words):
    program = parse_program(marked.replace("▸", ""), "a.dl")
    assert_diagnosed(lambda _: check([program]), marked, words, "a.dl")


@pytest.mark.parametrize(
    ("marked", "words"),
    [
        ("▸", "expected a relation's name"),
        ("likes(▸Nadia, tea)", "cannot hold the variable `Nadia`"),
        ("likes(nadia, ▸_)", "cannot hold the variable `_`"),
        ("paid(▸1 + 2)", "cannot hold arithmetic"),
        ("p(a). ▸q(b).", "expected the end of the fact"),
        ("p(a) ▸:- q(b)", "expected the end of the fact"),
    ],
)
def test_facts(marked, words):
    assert_diagnosed(parse_fact, marked, words, "<fact>")


@pytest.mark.parametrize(
    ("marked", "words"),
    [
        ("▸", "expected a condition"),
        ("p(X) ▸q(X)", "expected the end of the goal"),
        ("p(X), not q(▸Y)", "`Y` is unsafe"),
    ],
)
def test_goals(marked, words):
    assert_diagnosed(lambda text: check_goal(parse_goal(text)), marked, words, "<goal>")


def test_an_error_reads_as_one_line_and_survives_a_trip_between_processes():
    with pytest.raises(FormatError) as caught:
        parse_program("p :- not not q.", "a.dl")
    assert (
        str(pickle.loads(pickle.dumps(caught.value))) == "a.dl:1:6: `not not` is not supported. Remove both."
    )
