"""Split, normalise and stem words for comparison, and shorten text for display."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tantivy import TextAnalyzer

# Thai, Han and kana have no spaces, and Hangul attaches its particles, so these are split into bigrams.
_UNSPACED = "\u0e01-\u0e3a\u0e40-\u0e4e\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
# Compiled on first use: its Unicode ranges take longer than all the other imports of a fast command.
_WORD = rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+)"
# Keep the breve of й: it is a separate letter that distinguishes Russian endings.
_ACCENTS = re.compile("(?!(?<=и)\u0306)[\u0300-\u036f]")
PUNCTUATION = {code: " " for code in range(128) if not chr(code).isalnum()}


@cache
def _word_pattern() -> re.Pattern[str]:
    return re.compile(_WORD)


def fold_space(text: str) -> str:
    """Collapse each run of white space to one space, and strip the ends."""
    return " ".join(text.split())


def fold(text: str) -> str:
    """Remove case and accents."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold())))


def words(text: str) -> list[str]:
    """The folded words of a text, in order."""
    result: list[str] = []
    for run, word in _word_pattern().findall(fold(text)):
        if word:
            result.append(word)
        else:
            result.extend(run[index : index + 2] for index in range(max(len(run) - 1, 1)))
    return result


def plain_words(text: str) -> list[str]:
    """Like `words`, but ASCII text is split without compiling the pattern."""
    return text.lower().translate(PUNCTUATION).split() if text.isascii() else words(text)


@cache
def _stemmer(language: str) -> "TextAnalyzer":
    from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

    return TextAnalyzerBuilder(Tokenizer.raw()).filter(Filter.stemmer(language)).build()


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    """The Snowball stem of a folded word: Russian for Cyrillic, otherwise English."""
    russian = "\u0400" <= word[:1] <= "\u04ff"
    result = next(iter(_stemmer("russian" if russian else "english").analyze(word)), word)
    # Snowball strips the е of музей as part of the ending but keeps that of музея. Make them agree.
    return result[:-1] if russian and len(result) > 3 and result.endswith("\u0435") else result


def stems(text: str) -> list[str]:
    return [stem(word) for word in words(text)]


def clip(text: str, limit: int) -> str:
    """One line of at most `limit` characters, cut at a word boundary if possible."""
    text = fold_space(text)
    if len(text) <= limit:
        return text
    head = text[: limit - 1]
    if " " in head[limit // 2 :]:
        head = head.rpartition(" ")[0]
    return head.rstrip(" ,;:") + "…"


def clip_context(before: str, after: str, limit: int) -> tuple[str, str]:
    """Cut the text on each side of a quote to the whole words within `limit` characters of it."""
    if len(before) > limit:
        before = f"…{before[-limit:].split(' ', 1)[-1]}"
    if len(after) > limit:
        after = f"{after[:limit].rsplit(' ', 1)[0]}…"
    return before, after


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """A number with its noun: "1 page", "2 pages"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def excerpt(text: str, query: str, limit: int) -> str:
    """Like `clip`, but starting shortly before the longest query word that occurs in the text."""
    text = fold_space(text)
    lower = text.lower()
    offsets = (lower.find(term) for term in sorted(stems(query), key=len, reverse=True))
    offset = next((position for position in offsets if position >= 0), 0)
    if len(text) <= limit or offset < limit * 2 // 3:
        return clip(text, limit)
    start = offset - limit // 4
    return "…" + clip(text[max(text.find(" ", start, offset) + 1, start) :], limit - 1)
