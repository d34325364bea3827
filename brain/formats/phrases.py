"""Finding a forgotten phrase in a text from its salted hash and word count alone.

A phrase is its words, without case, accents or whatever stands between them. Its hash opens with a 16-bit
sum of its words' salted values. A running sum gives that for every stretch of a text at once, so SHA-256 is
computed for only one stretch in 65,536.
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
"""Stands for the middle of a tool's long output."""

_SUM_MASK = 0xFFFF
_WORDS_HELD = 200_000
# Scripts without spaces, and Hangul with its glued particles: each character counts as a word.
_UNSPACED = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3\u3041-\u3096\u30a1-\u30fa\u30fc"
    "\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9d\U00020000-\U000323af"
)
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_ASCII_GAPS = bytes(code if code > 127 or chr(code).isalnum() else 32 for code in range(256))
_ESCAPE = re.compile(
    r"&#?\w{1,32};|(?:%[0-9A-Fa-f]{2})+|(?:\\u[0-9A-Fa-f]{4})+|\\[nrt]|[\xad\u200b-\u200d\u2060\ufeff]"
)

# Unicode does not part these from their strokes, so `fold` keeps them. Stored hashes rest on `fold`, so a
# text is searched both with and without them.
_UNSTROKED = str.maketrans(
    {"ł": "l", "ø": "o", "đ": "d", "ð": "d", "ħ": "h", "ŧ": "t", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)

Span = tuple[int, int]


@cache
def _word() -> re.Pattern[str]:
    return re.compile(rf"[{_UNSPACED}][\u3099\u309a\uff9e\uff9f]?|(?:[^\W_{_UNSPACED}]+|[{_MARKS}])+")


def _split(text: str) -> list[str]:
    """As `_word().findall`, which is several times slower and so gets only what is not ASCII."""
    pieces = text.encode(errors="replace").translate(_ASCII_GAPS).decode().split()
    if text.isascii():
        return pieces
    return [word for piece in pieces for word in ((piece,) if piece.isascii() else _word().findall(piece))]


def words_of(text: str) -> list[str]:
    return [fold(word) for word in _split(text)]


def _unstroked(word: str) -> str:
    return word if word.isascii() else fold(word).translate(_UNSTROKED)


def digest(salt: str, text: str) -> str:
    return hashlib.sha256(f"{salt}\n{text}".encode(errors="replace")).hexdigest()[:32]


def phrase_hash(salt: str, words: Sequence[str]) -> str:
    total = sum(map(_Values(salt).__getitem__, words)) & _SUM_MASK
    return f"{total:04x}{digest(salt, ' '.join(words))}"


def phrase_variants(phrase: str) -> list[list[str]]:
    """The phrase's words; also with its escapes read, parted at capitals, run together, and unstroked."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", phrase)
    found = [words_of(each) for each in (phrase, _decoded(phrase), parted)]
    # Shorter ones would spell other words, as "the rapist" does.
    if len(found[0]) <= 4 and len(joined := "".join(found[0])) >= 10:
        found.append(words_of(joined))
    found += [list(map(_unstroked, each)) for each in found]
    return [list(each) for each in dict.fromkeys(map(tuple, found)) if each]


def _meaning(escape: re.Match[str]) -> str:
    spelt = escape[0]
    if spelt.startswith("\\u"):
        return bytes.fromhex(spelt.replace("\\u", "")).decode("utf-16-be", errors="replace")
    if spelt[0] == "&":
        return html.unescape(spelt)
    return unquote(spelt) if spelt[0] == "%" else " " if spelt[0] == "\\" else ""


def _decoded(text: str) -> str:
    plain = text.isascii() and "&" not in text and "%" not in text and "\\" not in text
    return text if plain else _ESCAPE.sub(_meaning, text)


def _origins(text: str) -> list[Span]:
    """For each character of the decoded text, where it is spelt."""
    found: list[Span] = []
    done = 0
    for escape in _ESCAPE.finditer(text):
        found += ((place, place + 1) for place in range(done, escape.start()))
        found += repeat(escape.span(), len(_meaning(escape)))
        done = escape.end()
    return found + [(place, place + 1) for place in range(done, len(text))]


def _beside_clips(text: str, places: list[Span]) -> Iterator[Span]:
    """A clipped fragment is known by its words and the clip's together. The clip itself stays."""
    clips = [clip.span() for clip in CLIP.finditer(text)] if places else []
    for place in places:
        start, end = place
        for first, last in clips:
            if start < first < end < last:
                end = first
            elif first < start < last < end:
                start = last
        yield start, end


class _Values(dict[str, int]):
    def __init__(self, salt: str) -> None:
        self._salt = salt

    def __missing__(self, word: str) -> int:
        if len(self) > _WORDS_HELD:
            self.clear()
        value = self[word] = int(digest(self._salt, fold(word))[:4], 16)
        return value


class Phrases:
    def __init__(self, hashed: Iterable[tuple[str, int, str]]) -> None:
        """Each phrase's salt, word count and hash."""
        self._hashes: set[str] = set()
        self._sums: dict[str, dict[int, set[int]]] = {}
        for salt, length, whole in hashed:
            self._hashes.add(whole[4:])
            self._sums.setdefault(salt, {}).setdefault(length, set()).add(int(whole[:4], 16))
        self._values = {salt: _Values(salt) for salt in self._sums}

    def __bool__(self) -> bool:
        return bool(self._hashes)

    def _runs(self, text: str) -> Iterator[Span]:
        """The phrases in a text, as numbers of words."""
        words = _split(text)
        yield from self._runs_among(words)
        if not text.isascii() and any(
            _unstroked(word) != fold(word) for word in set(words) if not word.isascii()
        ):
            yield from self._runs_among(list(map(_unstroked, words)))

    def _runs_among(self, words: list[str]) -> Iterator[Span]:
        for salt, by_length in self._sums.items():
            totals = list(accumulate(map(self._values[salt].__getitem__, words), initial=0))
            for length, wanted in by_length.items():
                sums = map(and_, map(sub, totals[length:], totals), repeat(_SUM_MASK))
                for start in compress(count(), map(wanted.__contains__, sums)):
                    if digest(salt, " ".join(map(fold, words[start : start + length]))) in self._hashes:
                        yield start, start + length

    def found_in(self, *texts: str | None) -> bool:
        views = (view for text in texts if text for view in {text, _decoded(text)})
        return bool(self) and any(any(self._runs(view)) for view in views)

    def _places(self, text: str) -> list[Span]:
        runs = list(self._runs(text))
        words = [word.span() for word in _word().finditer(text)] if runs else []
        return [(words[start][0], words[end - 1][1]) for start, end in runs]

    def places(self, text: str) -> list[Span]:
        """Where the phrases stand, in order. Two may overlap."""
        found = self._places(text)
        if (decoded := _decoded(text)) != text and (hidden := self._places(decoded)):
            origins = _origins(text)
            found += [(origins[start][0], origins[end - 1][1]) for start, end in hidden]
        return sorted(found)

    def scrub(self, text: str, mark: str = MARK) -> str:
        parts, done = [], 0
        for start, end in sorted(_beside_clips(text, self.places(text))) if self else ():
            if start >= done:
                parts += [text[done:start], mark]
            done = max(done, end)
        return "".join((*parts, text[done:]))
