"""Splitting a long turn into passages, and detecting pasted logs and code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

DIALOGUE_CHARACTERS = 500
OUTPUT_CHARACTERS = 2000
"""Target sizes. A passage is from half to one and a half times its target."""

# Where to cut, best first. A heading, or a line that ends in a colon, stays with what follows it.
_BREAKS = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"\n(?=#{1,6} )",
        r"^[^#\n].*(?<!:)(?<!\*\*)\n\n+",
        r"^[^#\n].*(?<!:)(?<!\*\*)\n(?=\S)",
        r"[.!?]\s+|[。！？]",
        r"\n",
        r"\s",
    )
]
_FENCE = re.compile(r"^ *```", re.MULTILINE)
_INLINE_CODE = re.compile(r"`[^`\n]+`")
_PLAIN_WORD = re.compile(r"(?<!\S)[(\"'*_]{0,3}((?:[^\x00-\x7f]|[A-Za-z'-])+)[)\"'*_.,:;!?]{0,4}(?!\S)")
_MIN_PROSE_SHARE = 0.5
_MIN_PASTE_CHARACTERS = 80


class Piece(NamedTuple):
    text: str
    line: int
    """How many lines of the turn precede the passage."""
    is_pasted: bool
    """Mostly code, a log or a listing."""


def split(text: str, size: int) -> Iterator[tuple[str, int]]:
    """Yield each passage and the number of lines before it. Only whitespace is dropped."""
    start = line = 0
    while start < len(text):
        end = len(text) if len(text) - start <= size * 3 // 2 else _best_break(text, start, size)
        piece = text[start:end]
        if piece.strip():
            blank = piece[: len(piece) - len(piece.lstrip())].count("\n")
            yield piece.strip(), line + blank
        start, line = end, line + piece.count("\n")


def _best_break(text: str, start: int, size: int) -> int:
    window = text[start : min(start + size * 3 // 2, len(text) - size // 4)]
    for pattern in _BREAKS:
        if ends := [match.end() for match in pattern.finditer(window) if match.end() >= size // 2]:
            return start + min(ends, key=lambda end: abs(end - size))
    return start + size


def split_dialogue(text: str) -> Iterator[Piece]:
    fenced = False
    for piece, line in split(text, DIALOGUE_CHARACTERS):
        parts = _FENCE.split(piece)
        outside = " ".join(parts[fenced::2])
        fenced ^= len(parts) % 2 == 0
        # Inline code counts as a word of prose.
        plain = sum(map(len, _PLAIN_WORD.findall(_INLINE_CODE.sub("name", outside))))
        size = sum(map(len, _INLINE_CODE.sub("name", piece).split()))
        yield Piece(piece, line, size >= _MIN_PASTE_CHARACTERS and plain < size * _MIN_PROSE_SHARE)
