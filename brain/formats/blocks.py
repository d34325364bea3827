"""Split a page, note or summary into Markdown blocks, and work out the spacing when blocks are edited.

The front matter and the blocks' `raw` texts, concatenated, give back the file exactly.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Literal

from brain.errors import FormatError
from brain.formats import markup
from brain.formats.claim import ID_PATTERN, Citation, Claim, read_definition
from brain.formats.claim_syntax import block_id, cite_labels, read_claim
from brain.formats.encoding import Encoding, split_lines, storable
from brain.formats.frontmatter import FrontMatter

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

Kind = Literal["claim", "text", "heading", "links", "definition", "blank", "spacer"]

SPACER = "<!-- -->"
"""An invisible block that stops a hand-written block from merging with a new neighbour."""

_OPENS_COMMENT = re.compile(r"<!--\s*c:")
_HAS_ID = re.compile(rf"<!--\s*c:{ID_PATTERN}\b")
_CITE_LABEL = re.compile(rf"(?i:cite):({markup.LABEL_PATTERN})")


@dataclass(frozen=True, slots=True)
class Block:
    kind: Kind
    raw: str
    line: int = 0
    """The block's first line when the file was read; 0 for a block added since."""
    prose: str = ""
    """The inline Markdown that is searched for links and citations. Empty for code."""
    prefix: str = ""
    """The text before the prose on the first line, such as `- `."""
    claim: Claim | None = None
    labels: tuple[int, ...] = ()
    """The citation numbers that the block uses or, for a definition, defines."""
    citation: Citation | None = None
    level: int = 0
    """A heading's level."""
    depth: int | None = None
    """Nesting depth in lists and quotes; None if unknown or if the block continues a paragraph."""
    fenced: bool = False
    unclosed: bool = False
    """True for a code fence or HTML block that is never closed, and so would swallow appended text."""


@dataclass(frozen=True, slots=True)
class Problem:
    """A parse error. Brain reads the rest of the file but refuses to edit it."""

    line: int
    code: str
    message: str


@dataclass(frozen=True, slots=True)
class Parsed:
    encoding: Encoding
    front: FrontMatter
    blocks: tuple[Block, ...]
    problems: tuple[Problem, ...]


@cache
def _block_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"inline_definitions": True, "maxNesting": 100})
    return parser.enable("table").disable(["inline", "text_join"])


# A large Dream parses each changed file several times, before and after. All versions must fit.
@lru_cache(maxsize=2048)
def parse(path: str, data: bytes) -> Parsed:
    encoding, text = Encoding.read(data)
    front = FrontMatter.parse(text)
    reader = _Reader(path, text[len(front.raw) :], len(split_lines(front.raw)) + 1)
    if encoding.bad_line:
        reader.problems.append(Problem(encoding.bad_line, "bad-encoding", "the file is not UTF-8"))
    if front.error:
        line, cause = front.error
        reader.problems.append(Problem(line, "bad-front-matter", f"the front matter is not YAML: {cause}"))
    blocks = tuple(reader.blocks())
    problems = reader.problems or filter(None, map(_hidden_claim, blocks))
    return Parsed(encoding, front, blocks, tuple(problems))


def parse_block(raw: str) -> Block:
    """Parse text that must be exactly one block. Raises `FormatError` otherwise."""
    reader = _Reader("", raw, 0)
    blocks = list(reader.blocks())
    if reader.problems:
        raise FormatError(reader.problems[0].message)
    if len(blocks) != 1:
        raise FormatError("it is not one paragraph")
    return blocks[0]


def _hidden_claim(block: Block) -> Problem | None:
    """Report a claim that a typo has made part of another block. It would otherwise count as deleted."""
    if block.kind not in ("text", "heading") or (block.fenced and not block.unclosed):
        return None
    for offset, line in enumerate(split_lines(block.raw) if "c:" in block.raw else ()):
        if _HAS_ID.search(markup.without_code(line)):
            message = f"a claim is inside the code, HTML, table or heading that starts on line {block.line}"
            return Problem(block.line + offset, "bad-claim", message)
    return None


class _Reader:
    def __init__(self, path: str, body: str, first_line: int) -> None:
        self.lines = split_lines(body)
        self.first_line = first_line
        # markdown-it can run off the end of a last line that has no line end.
        self.tokens = _block_parser().parse(body if body.endswith(("\n", "\r")) else body + "\n")
        self.path = path
        self.problems: list[Problem] = []
        self.definitions = self._definitions()

    def _definitions(self) -> Mapping[int, Citation | None]:
        citations: dict[int, Citation | None] = {}
        for token in self.tokens:
            if (label := _cite_label(token)) is not None and label not in citations:
                citations[label] = read_definition(token.meta["url"], token.meta["title"], self.path)
        return citations

    def blocks(self) -> Iterator[Block]:
        done = 0
        for start, end, block in self._leaves():
            end = min(end, len(self.lines))
            if done <= start < end:
                yield from self._gap_blocks(done, start)
                yield replace(block, raw="".join(self.lines[start:end]), line=self.first_line + start)
                done = end
        yield from self._gap_blocks(done, len(self.lines))

    def _gap_blocks(self, start: int, end: int) -> Iterator[Block]:
        for index in range(start, end):
            line = self.lines[index]
            yield Block("text" if line.strip(" \t\r\n") else "blank", line, self.first_line + index)

    def _leaves(self) -> Iterator[tuple[int, int, Block]]:
        for index, token in enumerate(self.tokens):
            if token.type == "paragraph_open":
                yield from self._paragraph(token, self.tokens[index + 1], self.tokens[index + 3 : index + 4])
            elif token.map and (block := self._non_paragraph(index, *token.map)):
                yield token.map[0], token.map[1], replace(block, depth=token.level)

    def _non_paragraph(self, index: int, start: int, end: int) -> Block | None:
        token, raw = self.tokens[index], "".join(self.lines[start:end])
        if token.type == "heading_open":
            prose = self.tokens[index + 1].content
            block = Block("text", "", prose=prose, labels=tuple(cite_labels(prose)))
            # A heading inside a list or a quote does not start a section.
            return block if token.level else replace(block, kind="heading", level=int(token.tag[1]))
        if (label := _cite_label(token)) is not None:
            citation = read_definition(token.meta["url"], token.meta["title"], self.path)
            return Block("definition", "", labels=(label,), citation=citation)
        if token.type == "table_open":
            return Block("text", "", prose=raw, labels=tuple(cite_labels(raw)))
        if token.type == "html_block" and token.content.strip() == SPACER:
            return Block("spacer", "")
        if token.type in ("fence", "html_block"):
            unclosed = token is self.tokens[-1] and len(_block_parser().parse(f"{raw}\n\n\n# next\n")) == 1
            return Block("text", "", fenced=token.type == "fence", unclosed=unclosed)
        return Block("text", "") if token.type in ("code_block", "definition") else None

    def _paragraph(
        self, opening: "Token", inline: "Token", following: Sequence["Token"]
    ) -> Iterator[tuple[int, int, Block]]:
        """Split a paragraph after each claim comment, so that a line typed under a claim stays separate."""
        assert opening.map
        lines, first, start = inline.content.split("\n"), 0, opening.map[0]
        # Some versions of markdown-it drop leading lines that hold only such spaces as U+00A0.
        while start + len(lines) < opening.map[1] and lines[0].strip() not in storable(self.lines[start]):
            start += 1
        for index, line in enumerate(lines if inline.content else (), 1):
            closed = line.rstrip().removesuffix(block_id(line)).endswith("-->")
            if index < len(lines) and not (closed and _OPENS_COMMENT.search(line)):
                continue
            block, end = self._prose_block(start + first, "\n".join(lines[first:index])), start + index
            fence = following[0] if following and index == len(lines) else None
            if block.claim and block.prefix and fence and fence.type == "fence" and fence.level and fence.map:
                # An unclosed fence includes the blank lines before the next block.
                is_open = fence.map[1] - fence.map[0] == fence.content.count("\n") + 1
                code = fence.content.rstrip() if is_open else fence.content.removesuffix("\n")
                claim = replace(block.claim, code=code, language=fence.info.strip())
                block, end = replace(block, claim=claim), fence.map[1]
            yield start + first, end, replace(block, depth=None if first else opening.level)
            first = index

    def _prose_block(self, index: int, prose: str) -> Block:
        raw = self.lines[index]
        prefix = raw[: max(storable(raw).rfind(prose.partition("\n")[0].strip(" \t")), 0)]
        try:
            claim = read_claim(prose, self.definitions)
        except FormatError as error:
            self.problems.append(
                Problem(self.first_line + index, "bad-claim", f"a claim does not parse: {error}")
            )
            claim = None
        kind: Kind = "claim" if claim else "links" if _only_links(prose) else "text"
        return Block(kind, "", prose=prose, prefix=prefix, claim=claim, labels=tuple(cite_labels(prose)))


def _cite_label(token: "Token") -> int | None:
    match = _CITE_LABEL.fullmatch(token.meta["label"]) if token.type == "definition" else None
    return int(match[1]) if match else None


def _only_links(prose: str) -> bool:
    if "[[" not in prose:
        return False
    rest = markup.replace(prose, "link", lambda match: "")
    return rest != prose and not rest.strip(" \n,;·.")


_ITEM = re.compile(r"[-*+.)]\s")
_MARGIN = re.compile(r"[ \t>]*")


def join_blocks(parts: Iterable[str], newline: str) -> str:
    """Concatenate the parts, starting each on a new line."""
    text: list[str] = []
    for part in filter(None, parts):
        if text and not text[-1].endswith(("\n", "\r")):
            text.append(newline)
        if text and text[-1].endswith("\r") and part.startswith("\n"):
            text.append("\n")  # Otherwise CR and LF would combine into one line end.
        text.append(part)
    return "".join(text)


def insertion_layouts(
    blocks: Sequence[Block], index: int, block: Block, newline: str, *, gap_first: bool
) -> Iterator[list[Block]]:
    """Yield the possible block lists after inserting a block, simplest spacing first."""
    blank, spacer = Block("blank", newline), Block("spacer", SPACER + newline)
    lead = [blank] if (_needs_gap(blocks[index - 1], block) if index else gap_first) else []
    trail = [blank] if index < len(blocks) and _needs_gap(block, blocks[index]) else []
    for before in (lead, [*lead, spacer]):
        for after in (trail, [spacer, *trail]):
            yield [*blocks[:index], *before, block, *after, *blocks[index:]]


def removal_layouts(blocks: Sequence[Block], index: int, newline: str) -> Iterator[list[Block]]:
    """Yield the possible block lists after removing a block, simplest spacing first."""
    head, tail = list(blocks[:index]), blocks[index + 1 :]
    if not _has_children(blocks[index], tail):
        if head and head[-1].kind == "blank" and (not tail or tail[0].kind == "blank"):
            yield [*head[:-1], *tail]
        elif head and tail and _needs_gap(head[-1], tail[0]):
            yield [*head, Block("blank", newline), *tail]
        yield [*head, *tail]
    yield [*head, Block("spacer", blocks[index].prefix + SPACER + newline), *tail]


def replacement_layouts(
    blocks: Sequence[Block], index: int, block: Block, newline: str
) -> Iterator[list[Block]]:
    """Yield the possible block lists after replacing a block, simplest spacing first."""
    for after in ([], [Block("spacer", indent_under(block.prefix) + SPACER + newline)]):
        yield [*blocks[:index], block, *after, *blocks[index + 1 :]]


def indent_under(prefix: str) -> str:
    """The indentation that keeps a following line inside the list item or quote that `prefix` opens."""
    return re.sub(r"[^\s>]", " ", prefix)


def is_plain(block: Block) -> bool:
    """Whether the block has a shape that Brain writes. Blank lines are enough to separate such blocks."""
    if block.kind in ("claim", "links"):
        return (block.prefix, block.depth) in (("", 0), ("- ", 2))
    return block.kind == "blank" or (block.kind != "text" and block.depth == 0 and block.raw[0] in "#[")


def same_structure(written: Sequence[Block], parsed: Sequence[Block]) -> bool:
    """Whether the blocks parsed back from a file match the blocks that were written."""
    written, parsed = ([block for block in blocks if block.kind != "blank"] for blocks in (written, parsed))
    return len(written) == len(parsed) and all(
        (left.kind, left.raw.rstrip(), left.labels) == (right.kind, right.raw.rstrip(), right.labels)
        and left.prose.split() == right.prose.split()
        and (left.depth is None or right.depth is None or left.depth == right.depth)
        for left, right in zip(written, parsed, strict=True)
    )


def _margin(block: Block) -> int:
    margin = _MARGIN.match(block.raw)
    return len(margin[0].expandtabs(4)) if margin else 0


def _has_children(block: Block, following: Sequence[Block]) -> bool:
    """Whether a list item has nested items, which its removal would move under the previous item."""
    below = next((other for other in following if other.kind != "blank"), None)
    return bool(below and _ITEM.search(block.prefix) and _margin(below) >= _margin(block) + 2)


def _needs_gap(first: Block, second: Block) -> bool:
    if "blank" in (first.kind, second.kind) or first.kind == second.kind == "definition":
        return False
    if ">" in (first.raw.strip(), second.raw.strip()) and first.raw[0] == second.raw[0]:
        return False  # the blank line of a quote
    return not (_ITEM.search(second.prefix) and (first.kind == "heading" or _ITEM.search(first.prefix)))
