"""Checks that the numbers in a statement appear in its evidence."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from brain.gate.grounding.dates import supports_year
from brain.gate.grounding.inputs import Fault
from brain.gate.grounding.names import identifiers
from brain.gate.grounding.parsing import ParsedText
from brain.gate.grounding.people import People
from brain.gate.grounding.sources import EvidenceSet
from brain.text.english import FUNCTION_WORDS, root
from brain.text.numbers import find_numbers

_IMPLIED = {"couple": 2, "pair": 2, "both": 2, "twins": 2, "once": 1, "single": 1, "decade": 10, "noon": 12}
_TIME_UNITS = ("second", "minut", "hour", "day", "week", "month", "year")
_A_SECOND = re.compile(r"(?:\d|\bone|\bper)[ -]second$")
_NEXT_WORD = re.compile(r"[ -]?([^\W\d_]+)")


@dataclass(frozen=True, slots=True)
class _Quantity:
    value: Decimal
    unit: str | None
    """The root of the next word, if that could be the thing counted."""
    text: str
    start: int


@lru_cache(maxsize=512)
def _quantities(text: str) -> tuple[_Quantity, ...]:
    quantities = []
    for number in find_numbers(text):
        if _A_SECOND.search(text, max(number.start - 5, 0), number.end):
            continue
        following = _NEXT_WORD.match(text, number.end)
        word = following[1].lower() if following else ""
        unit = root(word) if word and word not in FUNCTION_WORDS else None
        quantities.append(_Quantity(number.value, unit, text[number.start : number.end], number.start))
    return tuple(quantities)


def supports_number(value: Decimal, evidence: EvidenceSet) -> bool:
    for source in evidence.sources:
        for quantity in _quantities(source.text):
            afternoon = quantity.unit == "pm" and quantity.value + 12 == value
            if quantity.value == value or afternoon:
                return True
        if any(_IMPLIED.get(word.folded) == value for word in source.parsed.words):
            return True
    # A version supports its prefixes: 3.11.7 supports 3.11, and v18 supports 18.
    return re.search(rf"(?<![\w.])(?:v{value}(?!\d)|{value}\.\d+\.\d)", evidence.folded) is not None or (
        "." in str(value)
        and re.search(rf"(?<![\d.]){re.escape(str(value))}(?!\d)", evidence.folded) is not None
    )


def check_numbers(claim: ParsedText, evidence: EvidenceSet, people: People) -> Iterator[Fault]:
    spans = [(date.start, date.end) for date in claim.dates if date.kind != "duration"]
    spans += [match.span() for match in re.finditer(r"(?<=\d):00\b", claim.text)]  # 15:00 for 3pm
    if "(1) " in claim.text:  # the items of a list
        spans += [match.span() for match in re.finditer(r"\(\d\) ", claim.text)]
    spans += [match.span() for match in identifiers(claim.text)]
    spans += [
        (claim.words[mention.first].start, claim.words[mention.last - 1].end)
        for mention in people.mentions(claim.words)
    ]
    for quantity in _quantities(claim.text):
        checked_elsewhere = any(start <= quantity.start < end for start, end in spans)
        if checked_elsewhere:
            continue
        if not _is_supported(quantity, evidence):
            # Small numbers in words are often not counts: "the two hooks", "one of them".
            compound = claim.text.startswith("-", quantity.start + len(quantity.text))  # "third-party"
            small = quantity.value <= (3 if compound else 2)
            loose = quantity.text.isalpha() and small and quantity.unit not in _TIME_UNITS
            yield unsupported_number(quantity.text, heuristic=loose)
        elif _is_coincidental(quantity, claim, evidence):
            yield unsupported_number(quantity.text, heuristic=True)


def _is_coincidental(quantity: _Quantity, claim: ParsedText, evidence: EvidenceSet) -> bool:
    """Whether the number appears only far from the quote. A long turn has most small numbers somewhere."""
    evidence_quantities = (other for source in evidence.sources for other in _quantities(source.text))
    if any(
        other.value == quantity.value and other.unit == quantity.unit is not None
        for other in evidence_quantities
    ):
        return False
    if quantity.text.isalpha() and quantity.unit in evidence.cited_roots:
        return False  # "three phases" may be the writer's count of them
    near = evidence.narrowed_to(claim)
    if not any(source.first_hand for source in near.cited):
        near.sources = near.cited
    return not _is_supported(quantity, near)


def _is_supported(quantity: _Quantity, evidence: EvidenceSet) -> bool:
    evidence_quantities = [other for source in evidence.sources for other in _quantities(source.text)]
    same_unit = {
        other.value for other in evidence_quantities if quantity.unit and other.unit == quantity.unit
    }
    if quantity.value in same_unit:
        return True
    if quantity.text.lower() in ("one", "first"):  # as often a pronoun or an adverb as a count
        return not same_unit and (quantity.unit not in _TIME_UNITS or quantity.unit in evidence.roots)
    same_value = {other.unit for other in evidence_quantities if other.value == quantity.value}
    if same_value and None not in same_value:
        counts_something_else = bool(same_unit)
        other_time_unit = quantity.unit in _TIME_UNITS and same_value <= set(_TIME_UNITS)
        if counts_something_else or other_time_unit:
            return False
    return supports_number(quantity.value, evidence) or (
        re.fullmatch(r"\d{4}", quantity.text) is not None and supports_year(int(quantity.value), evidence)
    )


def unsupported_number(text: str, heuristic: bool = False) -> Fault:
    return Fault(
        "unsupported-number",
        f"The evidence does not give the number {text} for this.",
        "Use the number as it was said, cite a turn that gives it, or leave it out. Do not count or convert.",
        heuristic,
    )
