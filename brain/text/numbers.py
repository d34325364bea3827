"""Find numbers in text, written in digits or in English words."""

import re
from dataclasses import dataclass
from decimal import Decimal

from brain.text.english import lower_case


def _numbered(names: str, first: int, step: int = 1) -> dict[str, int]:
    return {name: first + index * step for index, name in enumerate(names.split())}


_UNITS = _numbered("one two three four five six seven eight nine", 1)
_TEENS = _numbered("ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen", 10)
_TENS = _numbered("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_ORDINALS = {
    **_numbered("first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth", 1),
    **_numbered("thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth", 13),
    "thirtieth": 30,
}
_VALUES = {"zero": 0, "twice": 2, "thrice": 3, **_UNITS, **_TEENS, **_TENS, **_ORDINALS}

_SCALE = "|".join(_SCALES)
_SMALL = rf"(?:(?:{'|'.join(_TENS)})[- ](?:{'|'.join([*_UNITS, *list(_ORDINALS)[:9]])})|{'|'.join(_VALUES)})"
IN_WORDS = rf"(?:{_SMALL}|{_SCALE})\b(?: (?:{_SCALE})\b(?: (?:and )?{_SMALL}\b)?)*"
"""A pattern, without groups, for one number in words."""

_NUMBER = (
    r"(?<![\d_a-z])(?<!\d\.)(?P<digits>\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?)(?!\.?\d)"
    rf"(?:(?P<thousands>k)\b|(?:st|nd|rd|th)\b| (?P<scale>{_SCALE})\b)?|\b(?P<words>{IN_WORDS})"
)


@dataclass(frozen=True, slots=True)
class Number:
    value: Decimal
    start: int
    end: int


def find_numbers(text: str) -> list[Number]:
    """Every number, ignoring signs. Digits in an identifier or a version (utf8, 1.2.3) are skipped."""
    return [Number(_value(match), *match.span()) for match in re.finditer(_NUMBER, text, re.IGNORECASE)]


def _value(match: re.Match[str]) -> Decimal:
    if match["words"]:
        return Decimal(_from_words(match["words"]))
    scale = 1000 if match["thousands"] else _SCALES.get(lower_case(match["scale"] or ""), 1)
    value = Decimal(match["digits"].replace(",", ""))
    return value if scale == 1 else value * scale


def _from_words(phrase: str) -> int:
    total = group = 0
    for word in re.split("[- ]", lower_case(phrase)):
        scale = _SCALES.get(word)
        if scale is None:
            group += _VALUES.get(word, 0)
        elif scale < 1000:
            group = (group or 1) * scale
        else:
            total, group = total + (group or 1) * scale, 0
    return total + group
