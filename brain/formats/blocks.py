"""Cutting a page, note or summary into blocks. Their `raw` texts, joined, are the file."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Literal

from brain.errors import FormatError
from brain.formats import markup
from brain.formats.citation import Citation, read_definition
from brain.formats.claim import Claim
from brain.formats.claim_syntax import cite_labels, read_claim
from brain.formats.encoding import Encoding
from brain.formats.frontmatter import FrontMatter

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

Kind = Literal["claim", "text", "heading", "links", "definition", "blank"]

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_ENDS_CLAIM = re.compile(r"<!--\s*c:.*-->\s*$")
_CITE_LABEL = re.compile(r"cite:(\d{1,9})", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Block:
    kind: Kind
    raw: str
    line: int = 0
    """Where it started when the file was read; 0 for a block added since."""
    prose: str = ""
    """The inline Markdown in which links and citations count. Code has none."""
    prefix: str = ""
    """What stands before the prose on its first line, such as `- `."""
    claim: Claim | None = None
    labels: tuple[int, ...] = ()
    """The citation numbers that it uses or, in a definition, defines."""
    citation: Citation | None = None
    level: int = 0
    """A heading's depth."""


@dataclass(frozen=True, slots=True)
class Problem:
    """A place where the file does not parse. Brain reads around it and does not write to the file."""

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

    parser = MarkdownIt("commonmark", {"inline_definitions": True})
    return parser.enable("table").disable(["inline", "text_join"])


@lru_cache(maxsize=512)
def parse(path: str, data: bytes) -> Parsed:
    encoding, text = Encoding.read(data)
    front = FrontMatter.parse(text)
    reader = _Reader(path, text[len(front.raw) :], front.raw.count("\n") + 1)
    if encoding.bad_line:
        reader.problems.append(Problem(encoding.bad_line, "bad-encoding", "the file is not UTF-8"))
    if front.error:
        line, cause = front.error
        reader.problems.append(Problem(line, "bad-front-matter", f"the front matter is not YAML: {cause}"))
    blocks = tuple(reader.blocks())
    return Parsed(encoding, front, blocks, tuple(reader.problems))


class _Reader:
    def __init__(self, path: str, body: str, first_line: int) -> None:
        self.lines: list[str] = _LINE.findall(body)
        self.first_line = first_line
        self.tokens = _block_parser().parse(body)
        self.path = path
        self.problems: list[Problem] = []
        self.definitions = self._definitions()

    def _definitions(self) -> Mapping[int, Citation | None]:
        found: dict[int, Citation | None] = {}
        for token in self.tokens:
            if (label := _cite_label(token)) is not None and label not in found:
                found[label] = read_definition(token.meta["url"], token.meta["title"], self.path)
        return found

    def blocks(self) -> Iterator[Block]:
        done = 0
        for start, end, block in self._leaves():
            end = min(end, len(self.lines))
            if done <= start < end:
                yield from self._gap(done, start)
                yield replace(block, raw="".join(self.lines[start:end]), line=self.first_line + start)
                done = end
        yield from self._gap(done, len(self.lines))

    def _gap(self, start: int, end: int) -> Iterator[Block]:
        for index in range(start, end):
            yield Block(
                "text" if self.lines[index].strip() else "blank", self.lines[index], self.first_line + index
            )

    def _leaves(self) -> Iterator[tuple[int, int, Block]]:
        for index, token in enumerate(self.tokens):
            if token.map is None:
                continue
            start, end = token.map
            if token.type == "paragraph_open":
                yield from self._paragraph(
                    start, self.tokens[index + 1].content, self.tokens[index + 3 : index + 4]
                )
            elif token.type == "heading_open":
                prose = self.tokens[index + 1].content
                labels = tuple(cite_labels(prose))
                yield start, end, Block("heading", "", prose=prose, labels=labels, level=int(token.tag[1]))
            elif (label := _cite_label(token)) is not None:
                citation = read_definition(token.meta["url"], token.meta["title"], self.path)
                yield start, end, Block("definition", "", labels=(label,), citation=citation)
            elif token.type == "table_open":
                prose = "".join(self.lines[start:end])
                yield start, end, Block("text", "", prose=prose, labels=tuple(cite_labels(prose)))
            elif token.type in ("fence", "code_block", "html_block", "definition"):
                yield start, end, Block("text", "")

    def _paragraph(
        self, start: int, content: str, following: Sequence["Token"]
    ) -> Iterator[tuple[int, int, Block]]:
        """A claim's comment ends its block, so a line typed right under a claim is not part of it."""
        lines, first = content.split("\n"), 0
        for index, line in enumerate(lines, 1):
            if index < len(lines) and not _ENDS_CLAIM.search(line):
                continue
            block, end = self._prose(start + first, "\n".join(lines[first:index])), start + index
            fence = following[0] if following and index == len(lines) else None
            if block.claim and block.prefix and fence and fence.type == "fence" and fence.level and fence.map:
                claim = replace(
                    block.claim, code=fence.content.removesuffix("\n"), language=fence.info.strip()
                )
                block, end = replace(block, claim=claim), fence.map[1]
            yield start + first, end, block
            first = index

    def _prose(self, index: int, prose: str) -> Block:
        raw = self.lines[index]
        prefix = raw[: max(raw.rfind(prose.partition("\n")[0].strip()), 0)]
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
