from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from brain.logic.lexer import MAX_DIGITS, is_symbol
from brain.logic.parser import parse_fact
from brain.logic.terms import Fact, Symbol

names = st.text(st.characters(categories=["Ll", "Lo"]), min_size=1, max_size=6).filter(is_symbol)
decimals = st.builds(lambda n, places: Decimal(f"{n}e-{places}"), st.integers(), st.integers(1, 40))
values = st.one_of(names.map(Symbol), st.text(), st.integers(), decimals, st.dates())


@given(st.builds(Fact, names, st.lists(values, max_size=5).map(tuple)))
def test_a_fact_reads_back_with_its_types_and_spelling(fact):
    parsed = parse_fact(str(fact))
    assert parsed == fact
    assert [type(arg) for arg in parsed.args] == [type(arg) for arg in fact.args]
    assert str(parsed) == str(fact)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("acme", Symbol("acme")),
        ('"acme"', "acme"),
        ('""', ""),
        ("0", 0),
        ("-12", -12),
        ("-0.50", Decimal("-0.50")),
        ("9" * MAX_DIGITS, 10**MAX_DIGITS - 1),
        ("2024-02-29", date(2024, 2, 29)),
        (r'"\u003cb\u003e \ud83d\ude00 \"\\\n"', '<b> 😀 "\\\n'),
        ('"50% %* of :- it."', "50% %* of :- it."),
        ("count", Symbol("count")),
    ],
)
def test_values(text, value):
    (parsed,) = parse_fact(f"p({text})").args
    assert (parsed, type(parsed)) == (value, type(value))


@pytest.mark.parametrize("text", ["rains", "rains.", "rains()", "\ufeff rains .\r\n"])
def test_an_atom_without_arguments(text):
    assert parse_fact(text) == Fact("rains")


@pytest.mark.parametrize(
    "name", ["москва", "東京", "हिन्दी", "น้ำ", "می\u200cخواهم", "서울", "_x", "x'", "nota", "iPhone15"]
)
def test_symbols_in_any_script(name):
    assert is_symbol(name)
    assert parse_fact(f"{name}({name})") == Fact(name, (Symbol(name),))


@pytest.mark.parametrize("name", ["", "not", "Ann", "Москва", "_", "_X", "3d", "a-b", "a b", " a", "😀"])
def test_what_is_not_a_symbol(name):
    assert not is_symbol(name)


def test_both_spellings_of_an_accent_are_one_symbol_but_strings_stay_as_written():
    assert parse_fact('p(cafe\u0301, "cafe\u0301")').args == (Symbol("caf\u00e9"), "cafe\u0301")
