"""Cutting a long turn into passages, and telling sentences from pasted logs and code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

DIALOGUE_CHARACTERS = 500
OUTPUT_CHARACTERS = 2000
"""A passage has from half to one and a half times its size."""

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
_LEAST_PROSE = 0.5
_SHORTEST_PASTE = 80


class Piece(NamedTuple):
    text: str
    line: int
    """The lines of the turn that come before it."""
    is_pasted: bool
    """Mostly code, a log or a listing."""


def split(text: str, size: int) -> Iterator[tuple[str, int]]:
    """Each passage, and the number of lines before it. Only white space is lost between them."""
    start = line = 0
    while start < len(text):
        end = len(text) if len(text) - start <= size * 3 // 2 else _break(text, start, size)
        piece = text[start:end]
        if piece.strip():
            blank = piece[: len(piece) - len(piece.lstrip())].count("\n")
            yield piece.strip(), line + blank
        start, line = end, line + piece.count("\n")


def _break(text: str, start: int, size: int) -> int:
    window = text[start : min(start + size * 3 // 2, len(text) - size // 4)]
    for pattern in _BREAKS:
        if ends := [found.end() for found in pattern.finditer(window) if found.end() >= size // 2]:
            return start + min(ends, key=lambda end: abs(end - size))
    return start + size


def split_dialogue(text: str) -> Iterator[Piece]:
    fenced = False
    for piece, line in split(text, DIALOGUE_CHARACTERS):
        parts = _FENCE.split(piece)
        outside = " ".join(parts[fenced::2])
        fenced ^= len(parts) % 2 == 0
        # A name in backticks belongs to its sentence.
        plain = sum(map(len, _PLAIN_WORD.findall(_INLINE_CODE.sub("name", outside))))
        size = sum(map(len, _INLINE_CODE.sub("name", piece).split()))
        yield Piece(piece, line, size >= _SHORTEST_PASTE and plain < size * _LEAST_PROSE)
