"""Find and scrub a forgotten phrase, given only its salted hash and word count.

A phrase is a sequence of words, ignoring case, accents and punctuation. Its hash starts with a 16-bit sum of
its words' salted values. A running sum gives that checksum for every window of a text, so SHA-256 is computed
for only one window in 65,536.
"""

import hashlib
import html
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate, compress, count, repeat
from operator import and_, sub
from urllib.parse import unquote

from brain.text.words import fold

MARK = "[forgotten]"
CLIP = re.compile(r"\n\[… \d+ characters clipped …\]\n")
"""The marker that replaces the middle of a long tool output."""

_SUM_MASK = 0xFFFF
_MAX_CACHED_WORDS = 200_000
# Scripts without spaces, and Hangul, whose particles attach to words: each character counts as a word.
_UNSPACED = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3\u3041-\u3096\u30a1-\u30fa\u30fc"
    "\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9d\U00020000-\U000323af"
)
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_ASCII_GAPS = bytes(code if code > 127 or chr(code).isalnum() else 32 for code in range(256))
_ESCAPE = re.compile(
    r"&#?\w{1,32};|(?:%[0-9A-Fa-f]{2})+|(?:\\u[0-9A-Fa-f]{4})+|\\[nrt]|[\xad\u200b-\u200d\u2060\ufeff]"
)

# These letters have no Unicode decomposition, so `fold` keeps them. Stored hashes depend on `fold`, so text
# is searched both with and without this mapping.
_WITHOUT_STROKES = str.maketrans(
    {"ł": "l", "ø": "o", "đ": "d", "ð": "d", "ħ": "h", "ŧ": "t", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)

Span = tuple[int, int]


@cache
def _word_pattern() -> re.Pattern[str]:
    return re.compile(rf"[{_UNSPACED}][\u3099\u309a\uff9e\uff9f]?|(?:[^\W_{_UNSPACED}]+|[{_MARKS}])+")


def _split(text: str) -> list[str]:
    """Like `_word_pattern().findall`, but runs that slower regex only on pieces that are not ASCII."""
    pieces = text.encode(errors="replace").translate(_ASCII_GAPS).decode().split()
    if text.isascii():
        return pieces
    return [
        word for piece in pieces for word in ((piece,) if piece.isascii() else _word_pattern().findall(piece))
    ]


def words_of(text: str) -> list[str]:
    return [fold(word) for word in _split(text)]


def _strip_strokes(word: str) -> str:
    return word if word.isascii() else fold(word).translate(_WITHOUT_STROKES)


def digest(salt: str, text: str) -> str:
    return hashlib.sha256(f"{salt}\n{text}".encode(errors="replace")).hexdigest()[:32]


def phrase_hash(salt: str, words: Sequence[str]) -> str:
    total = sum(map(_WordValues(salt).__getitem__, words)) & _SUM_MASK
    return f"{total:04x}{digest(salt, ' '.join(words))}"


def phrase_variants(phrase: str) -> list[list[str]]:
    """The phrase's words, and variants: unescaped, split at capitals, joined, and without strokes."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", phrase)
    variants = [words_of(form) for form in (phrase, _decode_escapes(phrase), spaced)]
    # A shorter joined form could be another word, as "the rapist" is.
    if len(variants[0]) <= 4 and len(joined := "".join(variants[0])) >= 10:
        variants.append(words_of(joined))
    variants += [list(map(_strip_strokes, form)) for form in variants]
    return [list(form) for form in dict.fromkeys(map(tuple, variants)) if form]


def _decode_escape(escape: re.Match[str]) -> str:
    source = escape[0]
    if source.startswith("\\u"):
        return bytes.fromhex(source.replace("\\u", "")).decode("utf-16-be", errors="replace")
    if source[0] == "&":
        return html.unescape(source)
    return unquote(source) if source[0] == "%" else " " if source[0] == "\\" else ""


def _decode_escapes(text: str) -> str:
    plain = text.isascii() and "&" not in text and "%" not in text and "\\" not in text
    return text if plain else _ESCAPE.sub(_decode_escape, text)


def _source_spans(text: str) -> list[Span]:
    """For each character of the unescaped text, its span in the original."""
    spans: list[Span] = []
    done = 0
    for escape in _ESCAPE.finditer(text):
        spans += ((offset, offset + 1) for offset in range(done, escape.start()))
        spans += repeat(escape.span(), len(_decode_escape(escape)))
        done = escape.end()
    return spans + [(offset, offset + 1) for offset in range(done, len(text))]


def _exclude_clips(text: str, spans: list[Span]) -> Iterator[Span]:
    """Trim spans so that a clip marker survives. A clipped fragment is hashed together with the marker."""
    clips = [clip.span() for clip in CLIP.finditer(text)] if spans else []
    for span in spans:
        start, end = span
        for first, last in clips:
            if start < first < end < last:
                end = first
            elif first < start < last < end:
                start = last
        yield start, end


class _WordValues(dict[str, int]):
    def __init__(self, salt: str) -> None:
        self._salt = salt

    def __missing__(self, word: str) -> int:
        if len(self) > _MAX_CACHED_WORDS:
            self.clear()
        value = self[word] = int(digest(self._salt, fold(word))[:4], 16)
        return value


class Phrases:
    """A set of forgotten phrases."""

    def __init__(self, hashed: Iterable[tuple[str, int, str]]) -> None:
        """`hashed` gives each phrase's salt, word count and hash."""
        self._hashes: set[str] = set()
        self._sums: dict[str, dict[int, set[int]]] = {}
        for salt, length, full_hash in hashed:
            self._hashes.add(full_hash[4:])
            self._sums.setdefault(salt, {}).setdefault(length, set()).add(int(full_hash[:4], 16))
        self._values = {salt: _WordValues(salt) for salt in self._sums}

    def __bool__(self) -> bool:
        return bool(self._hashes)

    def _word_ranges(self, text: str) -> Iterator[Span]:
        """Yield each occurrence as a range of word indexes."""
        words = _split(text)
        yield from self._match_words(words)
        if not text.isascii() and any(
            _strip_strokes(word) != fold(word) for word in set(words) if not word.isascii()
        ):
            yield from self._match_words(list(map(_strip_strokes, words)))

    def _match_words(self, words: list[str]) -> Iterator[Span]:
        for salt, by_length in self._sums.items():
            totals = list(accumulate(map(self._values[salt].__getitem__, words), initial=0))
            for length, wanted in by_length.items():
                sums = map(and_, map(sub, totals[length:], totals), repeat(_SUM_MASK))
                for start in compress(count(), map(wanted.__contains__, sums)):
                    if digest(salt, " ".join(map(fold, words[start : start + length]))) in self._hashes:
                        yield start, start + length

    def found_in(self, *texts: str | None) -> bool:
        views = (view for text in texts if text for view in {text, _decode_escapes(text)})
        return bool(self) and any(any(self._word_ranges(view)) for view in views)

    def _literal_spans(self, text: str) -> list[Span]:
        runs = list(self._word_ranges(text))
        words = [word.span() for word in _word_pattern().finditer(text)] if runs else []
        return [(words[start][0], words[end - 1][1]) for start, end in runs]

    def spans(self, text: str) -> list[Span]:
        """The character spans of all occurrences, in order. They may overlap."""
        spans = self._literal_spans(text)
        if (decoded := _decode_escapes(text)) != text and (escaped := self._literal_spans(decoded)):
            origins = _source_spans(text)
            spans += [(origins[start][0], origins[end - 1][1]) for start, end in escaped]
        return sorted(spans)

    def scrub(self, text: str, mark: str = MARK) -> str:
        parts, done = [], 0
        for start, end in sorted(_exclude_clips(text, self.spans(text))) if self else ():
            if start >= done:
                parts += [text[done:start], mark]
            done = max(done, end)
        return "".join((*parts, text[done:]))
