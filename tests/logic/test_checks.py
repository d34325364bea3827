import pytest
from hypothesis import given
from hypothesis import strategies as st

from brain.logic.checks import bound_variables, check, goal_warnings, warnings
from brain.logic.diagnostics import RuleError
from brain.logic.parser import parse_goal, parse_program
from brain.logic.strata import stratify


def programs(*texts):
    return [parse_program(text, f"{number}.dl") for number, text in enumerate(texts, 1)]


def outline(*texts):
    return [(sorted(map(str, s.relations)), len(s.rules), s.recursive) for s in stratify(programs(*texts))]


@pytest.mark.parametrize(
    ("goal", "bound"),
    [
        ("Z = Y * 2, X + 1 = Y, p(X)", "XYZ"),
        ("p(X, Y + 1), not q(Z), W < X", "X"),
        ("X = X, Y = _, Z = 1", "Z"),
    ],
)
def test_what_a_body_binds(goal, bound):
    assert bound_variables(parse_goal(goal).body) == set(bound)


def test_strata_come_in_dependency_order_across_files():
    assert outline(
        "total(count(X)) :- lone(X). lone(X) :- node(X), not even(X), not odd(X).",
        "even(Y) :- odd(X), next(X, Y). odd(Y) :- even(X), next(X, Y). even(X) :- zero(X). zero(0).",
    ) == [(["even/1", "odd/1"], 3, True), (["lone/1"], 1, False), (["total/1"], 1, False)]


def test_another_arity_is_another_relation():
    assert outline("p(X) :- q(X), not p(X, _). p(X, Y) :- p(Y, X).") == [
        (["p/2"], 1, True),
        (["p/1"], 1, False),
    ]


def test_a_cycle_through_two_files_is_blamed_on_the_negation():
    with pytest.raises(RuleError, match=r"^2\.dl:1:6: negation in a cycle: q/0 -> not p/0 -> q/0\."):
        check(programs("p :- q.", "q :- not p."))


def test_a_chain_may_be_longer_than_the_recursion_limit():
    chain = "".join(f"p{n} :- p{n + 1}.\n" for n in range(3000))
    assert outline(chain) == [([f"p{n}/0"], 1, False) for n in reversed(range(3000))]
    with pytest.raises(RuleError, match=r"p3000/0 -> not p0/0 .* \(2991 more\) .* -> p3000/0"):
        check(programs(chain, "p3000 :- not p0."))


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6), st.sampled_from(["", "", "", "not"]))))
def test_strata_agree_with_plain_reachability(edges):
    reach = {(a, b) for a, b, _ in edges}
    for via in range(7):
        reach |= {(a, b) for a in range(7) for b in range(7) if {(a, via), (via, b)} <= reach}
    source = programs("".join(f"p{a} :- {sign} p{b}." for a, b, sign in edges))
    if any(sign and (b, a) in reach for a, b, sign in edges):
        with pytest.raises(RuleError, match="negation in a cycle"):
            stratify(source)
        return
    strata = stratify(source)
    place = {int(name[1:]): index for index, stratum in enumerate(strata) for name, _ in stratum.relations}
    assert set(place) == {a for a, _, _ in edges}
    for a in place:
        assert strata[place[a]].recursive == ((a, a) in reach)
        for b in place.keys() - {a}:
            assert (place[a] == place[b]) == ({(a, b), (b, a)} <= reach)
            assert (a, b) not in reach or place[b] <= place[a]


@pytest.mark.parametrize(
    ("text", "position", "message", "remedy"),
    [
        ("p(X) :-\n  depend_on(X, _).", (2, 3), "nothing defines depend_on/2", "Did you mean depends_on/2?"),
        (":- not depends_on(a).", (1, 8), "nothing defines depends_on/1", "Did you mean depends_on/2?"),
        ("p :- own(a, b). owns(a, b). owns(a).", (1, 6), "nothing defines own/2", "Did you mean owns/2?"),
        ("p :- rains.", (1, 6), "nothing defines rains/0", "Add a fact or a rule for it."),
        ("#single depends_on/3.", (1, 1), "`#single` names depends_on/3", "Did you mean depends_on/2?"),
        ("#single depend_on/2.", (1, 1), "`#single` names depend_on/2", "Did you mean depends_on/2?"),
    ],
)
def test_warnings(text, position, message, remedy):
    (warning,) = warnings(programs(text), [("depends_on", 2)])
    assert (warning.file, warning.line, warning.column) == ("1.dl", *position)
    assert warning.message.startswith(message)
    assert warning.remedy == remedy


def test_facts_rules_declarations_and_known_relations_all_define():
    source = programs("p :- a, b, c(_), d(_).", "a. b :- a. #single c/1. #single unused/2.")
    assert warnings(source, [("d", 1)]) == []


def test_a_misspelt_goal():
    (warning,) = goal_warnings(parse_goal("p, work_at(X, Y)"), programs("p."), [("works_at", 2)])
    assert (
        str(warning) == "<goal>:1:4: nothing defines work_at/2, so it is never true. Did you mean works_at/2?"
    )
