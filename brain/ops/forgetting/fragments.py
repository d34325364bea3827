"""What clipping a tool's output has left of a phrase."""

import re
from collections.abc import Iterator, Sequence

from brain.formats import layout
from brain.formats.encoding import Encoding
from brain.formats.phrases import CLIP, MARK, words_of
from brain.store.git import decode_path
from brain.wiki.tree import Tree

_CLIP_LINE = re.compile(CLIP.pattern.replace(r"\n", ""))
_SHORTEST = 3


def of(tree: Tree, spellings: Sequence[Sequence[str]]) -> Iterator[list[str]]:
    """Each fragment's words together with those of the clip beside it, so that they match nowhere else."""
    phrases = [" ".join(words) for words in spellings]
    reach = 100 + 4 * max(map(len, phrases), default=0)
    for data in _transcript_versions(tree) if spellings else ():
        text = Encoding.read(data)[1]
        for clip in _CLIP_LINE.finditer(text):
            before = words_of(text[max(clip.start() - reach, 0) : clip.start()].rpartition(MARK)[2])
            after = words_of(text[clip.end() : clip.end() + reach].partition(MARK)[0])
            for size in range(1, max(map(len, spellings), default=0) + 1):
                head, tail = before[-size:], after[:size]
                if _is_telling(head) and any(each[:-1].startswith(" ".join(head)) for each in phrases):
                    yield head + words_of(clip[0])
                if _is_telling(tail) and any(each[1:].endswith(" ".join(tail)) for each in phrases):
                    yield words_of(clip[0]) + tail


def _is_telling(words: Sequence[str]) -> bool:
    return len("".join(words).encode(errors="replace")) >= _SHORTEST


def _transcript_versions(tree: Tree) -> Iterator[bytes]:
    """Every version of every transcript: an undone import is only in the history."""
    yield from (data or b"" for path, data in tree.change.items() if layout.is_transcript(path))
    listing = tree.git.run("rev-list", "--objects", "--all", "--reflog", "--missing=allow-any")
    for blob, _, path in (row.partition(" ") for row in decode_path(listing).split("\n")):
        if layout.is_transcript(path):
            yield tree.git.blob(blob) or b""
