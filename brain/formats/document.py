"""Edit a page, note or summary claim by claim, preserving the bytes of everything else."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from brain.errors import FormatError
from brain.formats import blocks, frontmatter, layout, markup
from brain.formats.blocks import Block
from brain.formats.claim import Citation, Claim, format_definition
from brain.formats.claim_syntax import block_id, format_claim
from brain.formats.encoding import storable, text_lines
from brain.text.words import fold, fold_space

HISTORY = "History"
RELATED = "Related"
_LAST_SECTIONS = (fold(HISTORY), fold(RELATED))
_INVISIBLE = ("blank", "spacer", "definition")


class Document:
    """A parsed Markdown file.

    An edit either parses back as intended, or raises `FormatError` and changes nothing.
    """

    def __init__(self, path: str, data: bytes) -> None:
        parsed = blocks.parse(path, data)
        self.path = path
        self.front = parsed.front
        self.blocks = list(parsed.blocks)
        self.problems = parsed.problems
        self._encoding = parsed.encoding

    @classmethod
    def new(cls, path: str, fields: Mapping[str, frontmatter.Field]) -> "Document":
        return cls(path, frontmatter.render(fields).encode())

    def to_bytes(self) -> bytes:
        return self._encode(self.blocks)

    def _encode(self, body: Sequence[Block]) -> bytes:
        parts = (self.front.raw, *(block.raw for block in body))
        return self._encoding.encode(blocks.join_blocks(parts, self._encoding.newline))

    # Reading

    @property
    def name(self) -> str:
        return layout.name_of(self.path)

    @property
    def title(self) -> str:
        return self.front.text("title") or self.name

    @property
    def aliases(self) -> tuple[str, ...]:
        return self.front.texts("aliases") or self.front.texts("alias")

    def claims(self) -> list[Claim]:
        """The claims that have an id. A cited block without an id is hand-written or not yet committed."""
        return [block.claim for block in self.blocks if block.claim and block.claim.id]

    def index_of(self, claim_id: str) -> int | None:
        return next(
            (i for i, block in enumerate(self.blocks) if block.claim and block.claim.id == claim_id), None
        )

    def claim(self, claim_id: str) -> Claim | None:
        index = self.index_of(claim_id)
        return None if index is None else self.blocks[index].claim

    def blocks_with_sections(self) -> Iterator[tuple[str | None, Block]]:
        """Yield each block with its section's heading. A level-one heading is the title, not a section."""
        section = None
        for block in self.blocks:
            if block.level > 1:
                section = markup.plain(block.prose)
            yield section, block

    def has_content_under(self, index: int) -> bool:
        """Whether the block at `index` is a heading with content under it."""
        below = next((block for block in self.blocks[index + 1 :] if block.kind not in _INVISIBLE), None)
        level = self.blocks[index].level
        return bool(level and below and not 0 < below.level <= level)

    def definitions(self) -> dict[int, Citation | None]:
        return {
            block.labels[0]: block.citation for block in reversed(self.blocks) if block.kind == "definition"
        }

    # Editing

    def set_field(self, key: str, value: frontmatter.Field) -> None:
        with self.editing():
            self.front = self.front.with_field(key, value, self._encoding.newline)

    def copy_field(self, other: "Document", key: str) -> None:
        with self.editing():
            self.front = self.front.with_field_of(other.front, key, self._encoding.newline)

    def add(self, claim: Claim, section: str | None = None, *, paragraph: bool = False) -> None:
        """Append a claim to a section, creating the section if needed.

        None means before the first section.
        """
        with self.editing():
            block = self.claim_block(claim, "" if paragraph else "- ")
            self.insert(self.end_of(section), block)

    def add_link(self, link: str, section: str = RELATED) -> None:
        with self.editing():
            block = blocks.parse_block(self._line(f"- {link}"))
            if block.kind != "links":
                raise FormatError(f"{link[:60]!r} is not a wikilink.")
            self.insert(self.end_of(section), block)

    def add_text(self, prose: str, section: str | None = None) -> None:
        """Append a paragraph that is not a claim."""
        with self.editing():
            self.insert(self.end_of(section), blocks.parse_block(self._line(prose)))

    def replace_at(self, index: int, claim: Claim) -> None:
        with self.editing():
            old = self.blocks[index]
            new = self.claim_block(claim, old.prefix, block_id(old.prose))
            new = replace(new, depth=old.depth) if new.prefix == old.prefix else new
            self._adopt_layout(
                blocks.replacement_layouts(self.blocks, index, new, self._encoding.newline), index
            )
            self.drop_unused(old.labels)

    def replace(self, claim: Claim) -> None:
        """Update every copy of the claim in this file."""
        for index, block in enumerate(list(self.blocks)):
            if block.claim and block.claim.id == claim.id and block.claim != claim:
                self.replace_at(self.position_of(block, index), claim)

    def remove(self, claim_id: str) -> None:
        while (index := self.index_of(claim_id)) is not None:
            self.remove_at(index)

    def remove_at(self, index: int) -> None:
        with self.editing():
            labels = self.blocks[index].labels
            self._delete(index)
            self.drop_unused(labels)

    def empty_sections(self) -> list[Block]:
        return [
            block
            for index, block in enumerate(self.blocks)
            if block.level > 1 and not self.has_content_under(index)
        ]

    def drop_empty_sections(self, keep: Container[str]) -> None:
        for heading in self.empty_sections():
            if heading.prose not in keep:
                self.remove_at(self.position_of(heading))

    def claim_block(self, claim: Claim, prefix: str, anchor: str = "") -> Block:
        """Build the block for a claim, and add definitions for the citations that are new to this file."""
        with self.editing():
            citations = tuple(
                dict.fromkeys(replace(cited, quote=storable(cited.quote)) for cited in claim.citations)
            )
            labels = tuple(map(self.label_for, citations))
            lines = [format_claim(claim, labels) + anchor]
            if claim.code is not None:
                prefix, fence = prefix or "- ", markup.fence_for(claim.code)
                lines += [fence + claim.language, *text_lines(claim.code), fence]
            parsed = blocks.parse_block(self._indented(lines, "- "))
            if not parsed.claim or (parsed.claim.id, parsed.labels, parsed.prose) != (
                claim.id,
                labels,
                lines[0],
            ):
                raise FormatError(f"{claim.text[:60]!r} would not read back as a claim. Escape its markup.")
            return replace(
                parsed,
                raw=self._indented(lines, prefix),
                prefix=prefix,
                claim=replace(parsed.claim, citations=citations),
                depth={"": 0, "- ": 2}.get(prefix),
            )

    def _indented(self, lines: Sequence[str], prefix: str) -> str:
        indent = blocks.indent_under(prefix)
        return self._line(prefix + lines[0]) + "".join(self._line(indent + line) for line in lines[1:])

    def insert(self, index: int, block: Block) -> None:
        """Insert a block, with the blank lines that separate it from its neighbours."""
        with self.editing():
            if index == len(self.blocks) and index and self.blocks[-1].unclosed:
                index = self._append_index()
            # At the very start of a file, U+FEFF would be read as its byte-order mark.
            newline, gap_first = self._encoding.newline, bool(self.front.raw) or block.raw[:1] == "\ufeff"
            self._adopt_layout(
                blocks.insertion_layouts(self.blocks, index, block, newline, gap_first=gap_first), index
            )

    def _append_index(self) -> int:
        """The last index at which a block can be inserted: before trailing blanks and any unclosed block."""
        index = len(self.blocks)
        while index and (self.blocks[index - 1].kind == "blank" or self.blocks[index - 1].unclosed):
            index -= 1
        return index

    def end_of(self, section: str | None) -> int:
        """The index at which to append a block to a section. Creates the section if it is missing."""
        headings = [
            (i, fold(markup.plain(block.prose))) for i, block in enumerate(self.blocks) if block.level > 1
        ]
        if section is None:
            return self._skip_back(headings[0][0] if headings else len(self.blocks))
        section = fold_space(storable(section))
        names = [name for _, name in headings]
        if fold(section) in names:
            following = headings[names.index(fold(section)) + 1 :]
            return self._skip_back(following[0][0] if following else len(self.blocks))
        # New sections go before History, and both before Related.
        later = (fold(RELATED),) if fold(section) == fold(RELATED) else _LAST_SECTIONS
        place = next((i for i, name in headings if name in later), len(self.blocks))
        prose = markup.escape(section)
        heading = Block("heading", self._line(f"## {prose}"), prose=prose, level=2, depth=0)
        self.insert(self._skip_back(place), heading)
        return self.position_of(heading) + 1

    def _skip_back(self, index: int) -> int:
        index = min(index, self._append_index())
        while index and self.blocks[index - 1].kind in ("blank", "definition"):
            index -= 1
        return index

    def position_of(self, block: Block, likely: int = 0) -> int:
        if likely < len(self.blocks) and self.blocks[likely] is block:
            return likely
        return next(index for index, other in enumerate(self.blocks) if other is block)

    def label_for(self, citation: Citation) -> int:
        """The citation's number in this file. Adds a definition if the citation is new."""
        for label, defined in self.definitions().items():
            if defined == citation:
                return label
        label = self.unused_label()
        raw = self._line(format_definition(label, citation, self.path))
        self.insert(
            self._append_index(), Block("definition", raw, labels=(label,), citation=citation, depth=0)
        )
        return label

    def unused_label(self) -> int:
        """A number above all those in use, so that a hand-written undefined citation never gains a target."""
        return max((label for block in self.blocks for label in block.labels), default=0) + 1

    def drop_unused(self, labels: tuple[int, ...]) -> None:
        unused = set(labels).difference(
            *(block.labels for block in self.blocks if block.kind != "definition")
        )
        for block in [b for b in self.blocks if b.kind == "definition" and b.labels[0] in unused]:
            self._delete(self.position_of(block))

    def _delete(self, index: int) -> None:
        self._adopt_layout(blocks.removal_layouts(self.blocks, index, self._encoding.newline), index)

    def _adopt_layout(self, candidates: Iterable[list[Block]], index: int) -> None:
        """Use the first candidate that parses back as intended.

        Only hand-written Markdown needs the check.
        """
        for body in candidates:
            if all(map(blocks.is_plain, (*self.blocks, *body))) or self._reads_back(body):
                self.blocks = body
                return
        line = next((block.line for block in reversed(self.blocks[: index + 1]) if block.line), 1)
        raise FormatError(
            f"an edit near line {line} would change how the text around it reads. "
            "Put blank lines between the blocks there and remove stray indentation, then try again."
        )

    def _reads_back(self, body: Sequence[Block]) -> bool:
        parsed = blocks.parse(self.path, self._encode(body))
        same_front = parsed.front.raw.rstrip() == self.front.raw.rstrip()
        return same_front and not parsed.problems and blocks.same_structure(body, parsed.blocks)

    def _line(self, text: str) -> str:
        return text + self._encoding.newline

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Group edits atomically: if any raises `FormatError`, all are rolled back."""
        if self.problems:
            problem = self.problems[0]
            raise FormatError(
                f"{self.path}:{problem.line}: {problem.message}. Fix that line, then try again."
            )
        before = self.front, list(self.blocks)
        try:
            yield
        except FormatError as error:
            self.front, self.blocks = before
            raise FormatError(f"{self.path}: {str(error).removeprefix(f'{self.path}: ')}") from None
