"""Putting blocks next to each other so that each still reads as what it was."""

import re
from collections.abc import Iterable, Iterator, Sequence

from brain.formats.blocks import SPACER, Block

_ITEM = re.compile(r"[-*+.)]\s")
_MARGIN = re.compile(r"[ \t>]*")


def joined(parts: Iterable[str], newline: str) -> str:
    """The parts as one text, each starting a line."""
    text: list[str] = []
    for part in filter(None, parts):
        if text and not text[-1].endswith(("\n", "\r")):
            text.append(newline)
        if text and text[-1].endswith("\r") and part.startswith("\n"):
            text.append("\n")  # or the two would be one line end
        text.append(part)
    return "".join(text)


def with_block(
    blocks: Sequence[Block], index: int, block: Block, newline: str, *, gap_first: bool
) -> Iterator[list[Block]]:
    """The ways to insert a block, plainest first."""
    blank, spacer = Block("blank", newline), Block("spacer", SPACER + newline)
    lead = [blank] if (_needs_gap(blocks[index - 1], block) if index else gap_first) else []
    trail = [blank] if index < len(blocks) and _needs_gap(block, blocks[index]) else []
    for before in (lead, [*lead, spacer]):
        for after in (trail, [spacer, *trail]):
            yield [*blocks[:index], *before, block, *after, *blocks[index:]]


def without_block(blocks: Sequence[Block], index: int, newline: str) -> Iterator[list[Block]]:
    """The ways to take a block out, plainest first."""
    head, tail = list(blocks[:index]), blocks[index + 1 :]
    if not _has_children(blocks[index], tail):
        if head and head[-1].kind == "blank" and (not tail or tail[0].kind == "blank"):
            yield [*head[:-1], *tail]
        elif head and tail and _needs_gap(head[-1], tail[0]):
            yield [*head, Block("blank", newline), *tail]
        yield [*head, *tail]
    yield [*head, Block("spacer", blocks[index].prefix + SPACER + newline), *tail]


def with_replacement(
    blocks: Sequence[Block], index: int, block: Block, newline: str
) -> Iterator[list[Block]]:
    for after in ([], [Block("spacer", indent_under(block.prefix) + SPACER + newline)]):
        yield [*blocks[:index], block, *after, *blocks[index + 1 :]]


def indent_under(prefix: str) -> str:
    """What keeps a further line inside the list item or quote that this prefix opens."""
    return re.sub(r"[^\s>]", " ", prefix)


def is_plain(block: Block) -> bool:
    """Whether a block has a shape that Brain writes. Blank lines alone keep such blocks apart."""
    if block.kind in ("claim", "links"):
        return (block.prefix, block.depth) in (("", 0), ("- ", 2))
    return block.kind == "blank" or (block.kind != "text" and block.depth == 0 and block.raw[0] in "#[")


def read_alike(meant: Sequence[Block], read: Sequence[Block]) -> bool:
    meant, read = ([block for block in each if block.kind != "blank"] for each in (meant, read))
    return len(meant) == len(read) and all(
        (one.kind, one.raw.rstrip(), one.labels) == (other.kind, other.raw.rstrip(), other.labels)
        and one.prose.split() == other.prose.split()
        and (one.depth is None or other.depth is None or one.depth == other.depth)
        for one, other in zip(meant, read, strict=True)
    )


def _margin(block: Block) -> int:
    margin = _MARGIN.match(block.raw)
    return len(margin[0].expandtabs(4)) if margin else 0


def _has_children(block: Block, following: Sequence[Block]) -> bool:
    """Without their list item, its children would pass to the item before."""
    below = next((other for other in following if other.kind != "blank"), None)
    return bool(below and _ITEM.search(block.prefix) and _margin(below) >= _margin(block) + 2)


def _needs_gap(first: Block, second: Block) -> bool:
    if "blank" in (first.kind, second.kind) or first.kind == second.kind == "definition":
        return False
    if ">" in (first.raw.strip(), second.raw.strip()) and first.raw[0] == second.raw[0]:
        return False  # the blank line of a quote
    return not (_ITEM.search(second.prefix) and (first.kind == "heading" or _ITEM.search(first.prefix)))
