"""The terms by which a text is indexed and a question is asked."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING

from brain.text.english import FUNCTION_WORDS, MONTHS, WEEKDAYS, root, word_set
from brain.text.words import words

# What is left of "I'm" and "they've" once the apostrophe has cut them.
_MINOR = (FUNCTION_WORDS - {"own"}) | word_set("s t m d ll re ve")
_PUNCTUATION = {code: " " for code in range(128) if not chr(code).isalnum()}
_CODE_MARK = re.compile(r"[a-z0-9](?:[A-Z]|[-_][A-Za-z0-9]|\+\+|#)|[A-Z](?:_|\+\+|#|[A-Z][a-z]{2})")
_IDENTIFIER = re.compile(r"[A-Za-z0-9]+(?:[-_]+[A-Za-z0-9]+)*(?:\+\+|#(?!\w))?")
_HUMP = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_LONGEST_IDENTIFIER = 80
_COMPOUND = re.compile(r"\w+(?:[-./]\w+)*", re.ASCII)
_JOINED = re.compile(r"\w[-./_]\w|[a-z0-9][A-Z]", re.ASCII)
_VERSION_MARK = re.compile(r"\bv(?=\d+\.\d)")
_HYPHENATED = re.compile(r"[A-Za-z][a-z]*(?:[-/][A-Za-z][a-z]*)+|(?:[A-Za-z]\.)+[A-Za-z]")

if TYPE_CHECKING:
    from brain.text.dates import DateMention

FIRST_PERSON_WORDS = word_set(
    "i my we our ich mein meine wir je mon nous yo mi mis eu meu minha я мой моя мы 我 私"
)

_TIME_WORDS = {*MONTHS, *WEEKDAYS} | word_set("""
    jan feb mar apr jun jul aug sep sept oct nov dec mon tue tues wed thu thur thurs fri sat sun
    spring summer autumn fall winter yesterday today tonight tomorrow morning afternoon evening night
    day days weekend weekends week weeks fortnight month months quarter year years decade decades
""")
_DATE_NUMBER = re.compile(r"(?:19|20|21)\d\d$|\d\d?(?:st|nd|rd|th)$")


def plain_words(text: str) -> list[str]:
    return text.lower().translate(_PUNCTUATION).split() if text.isascii() else words(text)


def analyse(text: str) -> tuple[list[str], list[str]]:
    """The roots that carry a text's meaning, and the minor terms that find it only when nothing else can.

    Minor are function words, and the single characters of scripts that are otherwise indexed in pairs.
    """
    found = plain_words(text)
    main = [root(word) for word in found if word not in _MINOR]
    minor = [word for word in found if word in _MINOR]
    if _CODE_MARK.search(text):
        for token in filter(_CODE_MARK.search, text.split()):
            for name in _IDENTIFIER.findall(token):
                main += _other_spellings(name)
    if not text.isascii():
        minor += (char for word in found if is_wide(word) for char in word)
    return main, minor


@lru_cache(maxsize=20_000)
def _other_spellings(name: str) -> tuple[str, ...]:
    """`parse_args` whole and `parseArgs` in parts, so that each finds the other; `C++` apart from `C`."""
    if len(name) > _LONGEST_IDENTIFIER:
        return ()
    if name.endswith(("+", "#")):
        return (name.lower(),)
    pieces = re.split(r"[-_]+", name)
    whole = ["".join(pieces)] if len(pieces) > 1 else []
    humps = [hump for piece in pieces if _CODE_MARK.search(piece) for hump in _HUMP.findall(piece)]
    return tuple(root(word) for word in map(str.lower, whole + humps) if word not in _MINOR)


def exact_terms(text: str) -> list[str]:
    """The identifiers, versions and paths of a text, as they are spelt but for case."""
    tokens = filter(_JOINED.search, text.split())
    return [term for token in tokens for name in _COMPOUND.findall(token) for term in _spelt(name)]


def identifiers(query: str) -> list[tuple[str, ...]]:
    """For each identifier of a query, the exact terms of any text that has it. `well-known` is none."""
    names = (name for name in _COMPOUND.findall(query) if not _HYPHENATED.fullmatch(name))
    return [terms for name in dict.fromkeys(names) if (terms := _spelt(name))]


def name_parts(name: str) -> list[str]:
    """The roots of the words that an identifier, or the end of a path, is made of."""
    return analyse(" ".join(_HUMP.findall(name.rstrip("/").rpartition("/")[2])))[0]


@lru_cache(maxsize=20_000)
def _spelt(name: str) -> tuple[str, ...]:
    """Its compound parts, and each run of two or three parts, so that the end of a path finds the whole."""
    if not _JOINED.search(name):
        return ()
    parts = re.split(r"([./])", _VERSION_MARK.sub("", name))
    alone = [part for part in parts[::2] if _JOINED.search(part)]
    runs = ["".join(parts[at : at + size]) for size in (3, 5) for at in range(0, len(parts) - size + 1, 2)]
    return tuple(term.lower() for term in (*alone, *runs) if len(term) <= _LONGEST_IDENTIFIER)


def is_wide(word: str) -> bool:
    return unicodedata.east_asian_width(word[0]) == "W"


def name_term(name: str) -> str:
    """A whole name as one term."""
    return " ".join(plain_words(name))


def family_prefix(term: str) -> str | None:
    """What the inflections of a word are likely to share, in languages that have no stemmer here."""
    return (
        term[: max(4, min(len(term) - 2, 6))] if len(term) > 3 and not any(map(str.isdigit, term)) else None
    )


def project_terms(project: str) -> list[str]:
    """A project's whole name, then each shorter ending of it: `acme/shop` is also found as `shop`."""
    parts = project.encode(errors="replace").decode().casefold().replace("\\", "/").strip("/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def may_have_dates(words: Iterable[str]) -> bool:
    return any(word in _TIME_WORDS or (word[0] <= "9" and _DATE_NUMBER.match(word)) for word in words)


def dates_in(text: str, words: Iterable[str], today: date | None) -> list["DateMention"]:
    """The date grammar is slow to load and to run, so only a text with one of its words is given to it."""
    if not may_have_dates(words):
        return []
    from brain.text.dates import find_dates

    return find_dates(text, today)


def is_question(text: str) -> bool:
    return "?" in text or "？" in text
