"""A page, note or summary, editable by claim. What is not edited keeps its bytes."""

import posixpath
import re
from collections.abc import Container, Iterator, Mapping

from brain.errors import FormatError
from brain.formats import blocks, frontmatter, markup
from brain.formats.blocks import Block
from brain.formats.citation import Citation, spell_definition
from brain.formats.claim import Claim
from brain.formats.claim_syntax import spell_claim
from brain.text.words import fold

HISTORY = "History"
RELATED = "Related"
_LAST_SECTIONS = (fold(HISTORY), fold(RELATED))
_ITEM = re.compile(r"(?:[-*+]|\d+[.)])\s+$")


class Document:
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
        parts = [part for part in (self.front.raw, *(block.raw for block in self.blocks)) if part]
        ended = [
            part if part.endswith(("\n", "\r")) else part + self._encoding.newline for part in parts[:-1]
        ]
        return self._encoding.encode("".join((*ended, *parts[-1:])))

    # Reading

    @property
    def name(self) -> str:
        return posixpath.basename(self.path).removesuffix(".md")

    @property
    def title(self) -> str:
        return self.front.text("title") or self.name

    @property
    def aliases(self) -> tuple[str, ...]:
        return self.front.texts("aliases") or self.front.texts("alias")

    def claims(self) -> list[Claim]:
        """The claims that have an id. A cited block without one is a person's, or has not landed."""
        return [block.claim for block in self.blocks if block.claim and block.claim.id]

    def index_of(self, claim_id: str) -> int | None:
        return next(
            (i for i, block in enumerate(self.blocks) if block.claim and block.claim.id == claim_id), None
        )

    def claim(self, claim_id: str) -> Claim | None:
        index = self.index_of(claim_id)
        return None if index is None else self.blocks[index].claim

    def sectioned(self) -> Iterator[tuple[str | None, Block]]:
        """Each block with the heading that it stands under. A first-level heading is the title."""
        section = None
        for block in self.blocks:
            if block.level > 1:
                section = markup.plain(block.prose)
            yield section, block

    def heads_anything(self, index: int) -> bool:
        """Whether the block is a heading with something under it."""
        below = next(
            (block for block in self.blocks[index + 1 :] if block.kind not in ("blank", "definition")), None
        )
        level = self.blocks[index].level
        return bool(level and below and not 0 < below.level <= level)

    def definitions(self) -> dict[int, Citation | None]:
        return {
            block.labels[0]: block.citation for block in reversed(self.blocks) if block.kind == "definition"
        }

    # Editing

    def set_field(self, key: str, value: frontmatter.Field) -> None:
        self._require_sound()
        self.front = self.front.with_field(key, value, self._encoding.newline)

    def copy_field(self, other: "Document", key: str) -> None:
        self.front = self.front.with_field_of(other.front, key, self._encoding.newline)

    def add(self, claim: Claim, section: str | None = None, *, paragraph: bool = False) -> None:
        """Add a claim at the end of a section, which is made if need be; None is the part before any."""
        block = self.claim_block(claim, "" if paragraph else "- ")
        self.insert(self.end_of(section), block)

    def add_link(self, link: str, section: str = RELATED) -> None:
        self.insert(self.end_of(section), Block("links", self._line(f"- {link}"), prose=link, prefix="- "))

    def replace_at(self, index: int, claim: Claim) -> None:
        old = self.blocks[index]
        self.blocks[index] = self.claim_block(claim, old.prefix)
        self.drop_unused(old.labels)

    def replace(self, claim: Claim) -> None:
        """Bring every copy of the claim in this file up to date."""
        for index, block in enumerate(list(self.blocks)):
            if block.claim and block.claim.id == claim.id and block.claim != claim:
                self.replace_at(self.position_of(block, index), claim)

    def remove(self, claim_id: str) -> None:
        while (index := self.index_of(claim_id)) is not None:
            self.remove_at(index)

    def remove_at(self, index: int) -> None:
        self._require_sound()
        labels = self.blocks[index].labels
        self._delete(index)
        self.drop_unused(labels)

    def empty_sections(self) -> list[Block]:
        return [
            block
            for index, block in enumerate(self.blocks)
            if block.level > 1 and not self.heads_anything(index)
        ]

    def drop_empty_sections(self, keep: Container[str]) -> None:
        for heading in self.empty_sections():
            if heading.prose not in keep:
                self.remove_at(self.position_of(heading))

    def claim_block(self, claim: Claim, prefix: str) -> Block:
        """The claim as this file would write it. Defines whichever of its citations are new here."""
        self._require_sound()
        labels = tuple(self._label_for(citation) for citation in claim.citations)
        prose = spell_claim(claim, labels)
        lines = [prose]
        if claim.code is not None:
            prefix, fence = prefix or "- ", markup.fence_for(claim.code)
            lines += [fence + claim.language, *claim.code.split("\n"), fence]
        indent = re.sub(r"[^\s>]", " ", prefix)
        raw = self._line(prefix + lines[0]) + "".join(self._line(indent + line) for line in lines[1:])
        return Block("claim", raw, prose=prose, prefix=prefix, claim=claim, labels=labels)

    def insert(self, index: int, block: Block) -> None:
        """Insert a block, with the blank lines that keep it apart from its neighbours."""
        self._require_sound()
        before = self.blocks[index - 1] if index else None
        after = self.blocks[index] if index < len(self.blocks) else None
        new = [block]
        if _needs_gap(before, block) if before else self.front.raw:
            new.insert(0, Block("blank", self._line("")))
        if after and _needs_gap(block, after):
            new.append(Block("blank", self._line("")))
        self.blocks[index:index] = new

    def end_of(self, section: str | None) -> int:
        """Where a block goes to come last in a section. Makes the section if it is missing."""
        headings = [
            (i, fold(markup.plain(block.prose))) for i, block in enumerate(self.blocks) if block.level > 1
        ]
        if section is None:
            return self._back_from(headings[0][0] if headings else len(self.blocks))
        names = [name for _, name in headings]
        if fold(section) in names:
            following = headings[names.index(fold(section)) + 1 :]
            return self._back_from(following[0][0] if following else len(self.blocks))
        # New sections go before History, and both before Related.
        later = (
            _LAST_SECTIONS[_LAST_SECTIONS.index(fold(section)) :] if fold(section) in _LAST_SECTIONS else None
        )
        place = next((i for i, name in headings if name in (later or _LAST_SECTIONS)), len(self.blocks))
        prose = markup.escape(section)
        heading = Block("heading", self._line(f"## {prose}"), prose=prose, level=2)
        self.insert(self._back_from(place), heading)
        return self.position_of(heading) + 1

    def _back_from(self, index: int) -> int:
        while index and self.blocks[index - 1].kind in ("blank", "definition"):
            index -= 1
        return index

    def position_of(self, block: Block, likely: int = 0) -> int:
        if likely < len(self.blocks) and self.blocks[likely] is block:
            return likely
        return next(index for index, other in enumerate(self.blocks) if other is block)

    def _label_for(self, citation: Citation) -> int:
        definitions = self.definitions()
        for label, defined in definitions.items():
            if defined == citation:
                return label
        # Past every number in use, so that a person's undefined citation never gains a meaning.
        label = max((label for block in self.blocks for label in block.labels), default=0) + 1
        raw = self._line(spell_definition(label, citation, self.path))
        self.insert(len(self.blocks), Block("definition", raw, labels=(label,), citation=citation))
        return label

    def drop_unused(self, labels: tuple[int, ...]) -> None:
        unused = set(labels).difference(
            *(block.labels for block in self.blocks if block.kind != "definition")
        )
        for block in [b for b in self.blocks if b.kind == "definition" and b.labels[0] in unused]:
            self._delete(self.position_of(block))

    def _delete(self, index: int) -> None:
        del self.blocks[index]
        before = self.blocks[index - 1] if index else None
        after = self.blocks[index] if index < len(self.blocks) else None
        if before and before.kind == "blank" and (after is None or after.kind == "blank"):
            del self.blocks[index - 1]
        elif before and after and _needs_gap(before, after):
            self.blocks.insert(index, Block("blank", self._line("")))

    def _line(self, text: str) -> str:
        return text + self._encoding.newline

    def _require_sound(self) -> None:
        if self.problems:
            problem = self.problems[0]
            raise FormatError(
                f"{self.path}:{problem.line}: {problem.message}. Mend that line, then try again."
            )


def _needs_gap(first: Block, second: Block) -> bool:
    if "blank" in (first.kind, second.kind) or first.kind == second.kind == "definition":
        return False
    return not (_ITEM.search(second.prefix) and (first.kind == "heading" or _ITEM.search(first.prefix)))
