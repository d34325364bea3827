"""Text analysis for indexing and queries: terms, identifiers, and quick checks for dates and questions."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from brain.text.english import FUNCTION_WORDS, MONTHS, WEEKDAYS, root, word_set
from brain.text.words import PUNCTUATION, plain_words

# Function words, and the endings of contractions such as "I'm" and "they've".
_MINOR = (FUNCTION_WORDS - {"own"}) | word_set("s t m d ll re ve")
# Turns the characters that no term has into spaces.
_SEPARATORS = bytes(32 if code in PUNCTUATION and chr(code) not in "_-./+#" else code for code in range(256))
_CODE_MARK = re.compile(r"[a-z0-9](?:[A-Z]|[-_][A-Za-z0-9]|\+\+|#)|[A-Z](?:_|\+\+|#|[A-Z][a-z]{2})")
_IDENTIFIER = re.compile(r"[A-Za-z0-9]+(?:[-_]+[A-Za-z0-9]+)*(?:\+\+|#(?!\w))?")
_CAMEL_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_MAX_IDENTIFIER_CHARACTERS = 80
_MAX_TOKENS = 100_000
_LONGEST_TOKEN_KEPT = 200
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


def analyse(text: str) -> tuple[list[str], list[str]]:
    """Return a text's main terms (word roots) and its minor terms, which match only as a last resort.

    Minor terms are function words, and single characters of scripts that are otherwise indexed in pairs.
    """
    terms = index_terms(text)
    return terms.main.split(), terms.minor.split()


class IndexTerms(NamedTuple):
    """A text's terms for each field of the index. Every term is followed by one space."""

    main: str
    minor: str
    exact: str
    """The identifiers, versions and paths, lower-cased but otherwise exact."""


def index_terms(text: str) -> IndexTerms:
    """Most tokens are repeats, so each is analysed once."""
    # The arrow follows each line number in a file that Claude Code has read.
    tokens = text.replace("→", " ").encode(errors="replace").translate(_SEPARATORS).split()
    columns = zip(*map(_TOKENS.__getitem__, tokens or [b""]), strict=True)
    roots, spellings, minor, exact = map("".join, columns)
    return IndexTerms(roots + spellings, minor, exact)


class _Tokens(dict[bytes, tuple[str, str, str, str]]):
    def __missing__(self, key: bytes) -> tuple[str, str, str, str]:
        token = key.decode()
        roots = spellings = minor = exact = ""
        is_ascii = token.isascii()
        for word in plain_words(token):
            if word in _MINOR:
                minor += f"{word} "
            else:
                roots += f"{root(word)} "
            if not is_ascii and is_wide(word):
                minor += f"{' '.join(word)} "
        if _CODE_MARK.search(token):
            spellings = "".join(map(_other_spellings, _IDENTIFIER.findall(token)))
        if _JOINED.search(token):
            exact = "".join(
                [f"{term} " for name in _COMPOUND.findall(token) for term in _identifier_terms(name)]
            )
        if len(self) > _MAX_TOKENS:
            self.clear()
        terms = roots, spellings, minor, exact
        if len(token) <= _LONGEST_TOKEN_KEPT:
            self[key] = terms
        return terms


_TOKENS = _Tokens()


@lru_cache(maxsize=20_000)
def _other_spellings(name: str) -> str:
    """Extra terms, so that `parse_args` and `parseArgs` match each other and `C++` differs from `C`."""
    if len(name) > _MAX_IDENTIFIER_CHARACTERS:
        return ""
    if name.endswith(("+", "#")):
        return f"{name.lower()} "
    pieces = re.split(r"[-_]+", name)
    whole = ["".join(pieces)] if len(pieces) > 1 else []
    camel_parts = [
        part for piece in pieces if _CODE_MARK.search(piece) for part in _CAMEL_PART.findall(piece)
    ]
    return "".join(f"{root(word)} " for word in map(str.lower, whole + camel_parts) if word not in _MINOR)


def identifiers(query: str) -> list[tuple[str, ...]]:
    """The exact terms of each identifier in a query. Hyphenated words, like `well-known`, do not count."""
    names = (name for name in _COMPOUND.findall(query) if not _HYPHENATED.fullmatch(name))
    return [terms for name in dict.fromkeys(names) if (terms := _identifier_terms(name))]


def name_parts(name: str) -> list[str]:
    """The word roots in an identifier, or in the last component of a path."""
    return analyse(" ".join(_CAMEL_PART.findall(name.rstrip("/").rpartition("/")[2])))[0]


@lru_cache(maxsize=20_000)
def _identifier_terms(name: str) -> tuple[str, ...]:
    """The compound parts, and each run of two or three parts, so that a path's suffix matches it."""
    if not _JOINED.search(name):
        return ()
    parts = re.split(r"([./])", _VERSION_MARK.sub("", name))
    alone = [part for part in parts[::2] if _JOINED.search(part)]
    runs = ["".join(parts[at : at + size]) for size in (3, 5) for at in range(0, len(parts) - size + 1, 2)]
    return tuple(term.lower() for term in (*alone, *runs) if len(term) <= _MAX_IDENTIFIER_CHARACTERS)


def is_wide(word: str) -> bool:
    return unicodedata.east_asian_width(word[0]) == "W"


def name_term(name: str) -> str:
    """A whole name as one term."""
    return " ".join(plain_words(name))


def family_prefix(term: str) -> str | None:
    """The prefix that a word's inflections probably share, for languages without a stemmer."""
    return (
        term[: max(4, min(len(term) - 2, 6))] if len(term) > 3 and not any(map(str.isdigit, term)) else None
    )


def project_terms(project: str) -> list[str]:
    """A project's full name, then each shorter suffix, so that `shop` matches `acme/shop`."""
    parts = project.encode(errors="replace").decode().casefold().replace("\\", "/").strip("/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def may_have_dates(words: Iterable[str]) -> bool:
    return any(word in _TIME_WORDS or (word[0] <= "9" and _DATE_NUMBER.match(word)) for word in words)


def dates_in(text: str, words: Iterable[str], today: date | None) -> list["DateMention"]:
    """Find dates. The date grammar is slow to load and run, so it is skipped if no word suggests a date."""
    if not may_have_dates(words):
        return []
    from brain.text.dates import find_dates

    return find_dates(text, today)


def is_question(text: str) -> bool:
    return "?" in text or "？" in text
