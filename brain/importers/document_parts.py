"""Cutting a document into turns. Each cut depends only on the text near it, so an edit changes few turns."""

import re
from collections.abc import Iterator

LONGEST_PART = 2000
_SHORTEST_CUT = 200
_SHORT = 40
_FENCE = re.compile(r"[ \t]*(`{3,}(?=[^`]*$)|~{3,})")
_HEADING = re.compile(r"#{1,6}[ \t]")
_BOUNDS = ("\n", ". ", "。", " ")


def parts(text: str) -> Iterator[str]:
    """One paragraph, list or code block a part. A heading or a short line goes with what follows it."""
    held: list[str] = []
    size = 0
    for block in _blocks(text):
        opens_section = _HEADING.match(block) and not all(map(_is_heading, held))
        if held and (opens_section or size > LONGEST_PART):
            yield from _pieces("\n\n".join(held))
            held, size = [], 0
        held.append(block)
        size += len(block) + 2
        if len(block) > _SHORT and not _is_heading(block) and not block.endswith(":"):
            yield from _pieces("\n\n".join(held))
            held, size = [], 0
    if held:
        yield from _pieces("\n\n".join(held))


def _is_heading(block: str) -> bool:
    return "\n" not in block and bool(_HEADING.match(block))


def _blocks(text: str) -> Iterator[str]:
    lines: list[str] = []
    fence = ""
    for line in map(str.rstrip, text.split("\n")):
        if lines and not fence and (not line or _HEADING.match(line)):
            yield "\n".join(lines)
            lines = []
        mark = _FENCE.match(line)
        if mark and not fence:
            fence = mark[1]
        elif mark and mark[1].startswith(fence) and mark.end() == len(line):
            fence = ""
        if line or fence:
            lines.append(line)
    if lines:
        yield "\n".join(lines).rstrip()


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > LONGEST_PART:
        end = start + LONGEST_PART
        cuts = (
            at + len(bound) for bound in _BOUNDS if (at := text.rfind(bound, start + _SHORTEST_CUT, end)) >= 0
        )
        end = next(cuts, end)
        yield text[start:end]
        start = end
    yield text[start:]
