"""Words as Brain compares them."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tantivy import TextAnalyzer

# Thai, Han, kana and Hangul are written without spaces (or with glued particles), so they are cut into pairs.
_UNSPACED = "\u0e01-\u0e3a\u0e40-\u0e4e\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
# Compiled when first used: its ranges take longer than the rest of a quick command's imports.
_WORD = rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+)"
# The breve of й is no accent: й is a letter of its own, and Russian endings are told apart by it.
_ACCENTS = re.compile("(?!(?<=и)\u0306)[\u0300-\u036f]")


@cache
def _word_pattern() -> re.Pattern[str]:
    return re.compile(_WORD)


def fold_space(text: str) -> str:
    return " ".join(text.split())


def fold(text: str) -> str:
    """Without case and accents."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold())))


def words(text: str) -> list[str]:
    """The folded words of a text, in order."""
    found: list[str] = []
    for run, word in _word_pattern().findall(fold(text)):
        if word:
            found.append(word)
        else:
            found.extend(run[index : index + 2] for index in range(max(len(run) - 1, 1)))
    return found


@cache
def _stemmer(language: str) -> "TextAnalyzer":
    from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

    return TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stemmer(language)).build()


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    """The Snowball stem of a folded word: Russian for Cyrillic, otherwise English."""
    russian = "\u0400" <= word[:1] <= "\u04ff"
    found = next(iter(_stemmer("russian" if russian else "english").analyze(word)), word)
    # Snowball takes the vowel of музей for part of the ending, but leaves that of музея.
    return found[:-1] if russian and len(found) > 3 and found.endswith("\u0435") else found


def stems(text: str) -> list[str]:
    return [stem(word) for word in words(text)]


def clip(text: str, limit: int) -> str:
    """One line of at most `limit` characters, cut between words where it can be."""
    text = fold_space(text)
    if len(text) <= limit:
        return text
    head = text[: limit - 1]
    if " " in head[limit // 2 :]:
        head = head.rpartition(" ")[0]
    return head.rstrip(" ,;:") + "…"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def excerpt(text: str, query: str, limit: int) -> str:
    """As `clip`, but starting shortly before the query's longest word that the text has."""
    text = fold_space(text)
    lower = text.lower()
    places = (lower.find(term) for term in sorted(stems(query), key=len, reverse=True))
    place = next((each for each in places if each >= 0), 0)
    if len(text) <= limit or place < limit * 2 // 3:
        return clip(text, limit)
    start = place - limit // 4
    return "…" + clip(text[max(text.find(" ", start, place) + 1, start) :], limit - 1)
