from decimal import Decimal

import pytest

from brain.text.numbers import find_numbers


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("$1,200.50 and 3.", ["1200.5", "3"]),
        ("twenty-one or Fourteen", ["21", "14"]),
        ("two hundred and five thousand", ["205000"]),
        ("a dozen, twice, the 3rd, the fifth", ["12", "2", "3", "5"]),
        ("40k, 1.5 million, 30ms", ["40000", "1500000", "30"]),
        ("one two", ["1", "2"]),
        ("utf8 1.2.3 someone often", []),
        ("买了3本书", ["3"]),
    ],
)
def test_numbers(text, values):
    assert [number.value for number in find_numbers(text)] == list(map(Decimal, values))
