"""Cheap signs of what a text is: a question, something told, something with a date."""

import re
from collections.abc import Iterable
from datetime import date
from typing import TYPE_CHECKING

from brain.text.english import MONTHS, WEEKDAYS, word_set

if TYPE_CHECKING:
    from brain.text.dates import DateMention

FIRST_PERSON = word_set(
    "i my we our ich mein meine wir je mon nous yo mi mis eu meu minha я мой моя мы 我 私"
)

_TIME_WORDS = {*MONTHS, *WEEKDAYS} | word_set("""
    jan feb mar apr jun jul aug sep sept oct nov dec mon tue tues wed thu thur thurs fri sat sun
    spring summer autumn fall winter yesterday today tonight tomorrow morning afternoon evening night
    day days weekend weekends week weeks fortnight month months quarter year years decade decades
""")
_DATE_NUMBER = re.compile(r"(?:19|20|21)\d\d$|\d\d?(?:st|nd|rd|th)$")


def may_have_dates(words: Iterable[str]) -> bool:
    return any(word in _TIME_WORDS or (word[0] <= "9" and _DATE_NUMBER.match(word)) for word in words)


def dates_in(text: str, words: Iterable[str], today: date | None) -> list["DateMention"]:
    """The date grammar is slow to load and to run, so only a text with one of its words is given to it."""
    if not may_have_dates(words):
        return []
    from brain.text.dates import find_dates

    return find_dates(text, today)


def asks(text: str) -> bool:
    return "?" in text or "？" in text
