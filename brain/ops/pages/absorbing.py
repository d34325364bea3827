"""Moving all that one page holds into another: its fields, and its blocks section by section."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, product

from brain.errors import FormatError
from brain.formats import blocks, markup
from brain.formats.blocks import SPACER, Block
from brain.formats.document import Document
from brain.formats.encoding import Encoding, split_lines
from brain.formats.frontmatter import FrontMatter
from brain.text.words import fold

_NAMES = ("title", "aliases", "alias")
_DATES = {"created": min, "updated": max}
_REFERENCE = re.compile(r" {0,3}\[([^\]]+)\]:")
_LINE_END = re.compile(r"\r\n|\r|\n")


def absorb(page: Document, other: Document) -> list[str]:
    """Add the other page's content, less its names. Gives the keys under which rival fields were kept."""
    _refuse_rival_references(page, other)
    newline = Encoding.read(page.to_bytes())[0].newline
    renamed = _take_fields(page, other, newline)
    numbers = _take_definitions(page, other)
    blocks = [_adopted(block, numbers, newline) for block in other.blocks]
    for heading, body in _sections(blocks):
        _take_section(page, other, heading, body, newline)
    for block in blocks:
        if block.kind == "definition" and block.citation is None:
            page.insert(len(page.blocks), block)
    return renamed


def _refuse_rival_references(page: Document, other: Document) -> None:
    """Of two definitions of `[1]` or `[^1]` in a file only one counts, so the other's uses would change."""

    def references(document: Document) -> dict[str, str]:
        text = (block.raw for block in document.blocks if block.kind == "text")
        return {fold(match[1]): raw.strip() for raw in text if (match := _REFERENCE.match(raw))}

    ours = references(page)
    for label, definition in references(other).items():
        if ours.get(label, definition) != definition:
            raise FormatError(
                f"{other.path} and {page.path} both define [{label}]. Rename one of the two, then try again."
            )


def _take_fields(page: Document, other: Document, newline: str) -> list[str]:
    lines = [_LINE_END.sub(newline, line) for line in split_lines(other.front.raw)]
    left, renamed = dict(enumerate(lines, 1)), []
    for key, value in other.front.fields.items():
        held = page.front.fields.get(key)
        if key in _NAMES or held == value or (key == "type" and held):
            continue
        if key in _DATES and isinstance(held, str) and isinstance(value, str):
            page.set_field(key, _DATES[key](held, value))
            continue
        entry, name = "".join(left.pop(number, "") for number in other.front.lines_of(key)), key
        while name in page.front.fields:
            name += "-merged"
        entry = re.sub(re.escape(key), r"\g<0>" + name.removeprefix(key), entry, count=1, flags=re.IGNORECASE)
        page.copy_field(Document(other.path, f"---{newline}{entry}---{newline}".encode()), name)
        if page.front.fields.get(name) != value:
            raise FormatError(
                f"{other.path}: the field `{key}` cannot be moved. Write it as one `key: value` line."
            )
        renamed += [name] if name != key else []
    if comments := [line.lstrip() for line in left.values() if line.lstrip().startswith("#")]:
        if not page.front.raw:
            page.set_field("title", page.title)
        *fields, closing = split_lines(page.front.raw)
        page.front = FrontMatter.parse("".join((*fields, *comments, closing)))
    return renamed


def _take_definitions(page: Document, other: Document) -> dict[int, int]:
    """The page's number for each of the other's. One that cites no turn must not gain a meaning."""
    cited = sorted((label, each) for label, each in other.definitions().items() if each)
    numbers = {label: page.label_for(citation) for label, citation in cited}
    rest = {label for block in other.blocks for label in block.labels}.difference(numbers)
    return numbers | dict(zip(sorted(rest), count(page.unused_label())))


def _adopted(block: Block, numbers: Mapping[int, int], newline: str) -> Block:
    labels = tuple(numbers[label] for label in block.labels)

    def renumbered(source: str) -> str:
        """Its first citations; any others are in its code."""
        left = iter(labels)
        return markup.replace(source, "cite", lambda match: f"{match[0][:6]}{next(left, match['label'])}]")

    raw = _LINE_END.sub(newline, renumbered(block.raw)).removesuffix(newline) + newline
    return replace(block, raw=raw, prose=renumbered(block.prose), labels=labels, line=0)


def _sections(blocks: Sequence[Block]) -> Iterator[tuple[Block | None, list[Block]]]:
    """Each outermost heading with all that is under it, less citations' definitions."""
    heading: Block | None = None
    body: list[Block] = []
    for block in blocks:
        if block.level > 1 and (heading is None or block.level <= heading.level):
            yield heading, body
            heading, body = block, []
        elif block.kind != "definition":
            body.append(block)
    yield heading, body


def _take_section(
    page: Document, other: Document, heading: Block | None, body: list[Block], newline: str
) -> None:
    name = markup.plain(heading.prose) if heading else None
    listed = {block.raw.strip() for section, block in page.sectioned() if section == name}
    body = [block for block in body if not (block.kind == "links" and block.raw.strip() in listed)]
    size = len(page.blocks)
    index = page.end_of(name)
    if heading and len(page.blocks) > size:
        # The section is new here, so its heading comes as it was written.
        index -= 1
        del page.blocks[index]
        body.insert(0, heading)
    elif heading and markup.unescape(heading.prose) != name:
        body.insert(0, heading)
    shown = [place for place, block in enumerate(body) if block.kind != "blank"]
    if shown and not _insert(page, index, body[shown[0] : shown[-1] + 1], newline):
        raise FormatError(
            f"{other.path}: the text {f'under {name!r}' if name else 'at its start'} would read differently "
            f"in {page.path}. Close any open code fence or HTML in the two, then try again."
        )


def _insert(page: Document, index: int, run: list[Block], newline: str) -> bool:
    """Insert blocks together, set off in the plainest way in which every block reads as it did."""
    head, tail = page.blocks[:index], page.blocks[index:]
    blank, spacer = Block("blank", newline), Block("spacer", SPACER + newline)
    joins = bool(head) and (head[-1].kind == "blank" or _continues(head[-1], run[0]))
    lead = [] if joins else [blank]
    trail = [blank] if tail and tail[0].kind != "blank" else []
    for before, after in product((lead, [blank, spacer, blank]), (trail, [blank, spacer, *trail])):
        page.blocks = [*head, *before, *run, *after, *tail]
        read = Document(page.path, page.to_bytes())
        if not read.problems and blocks.same_structure(page.blocks, read.blocks):
            return True
    page.blocks = [*head, *tail]
    return False


def _continues(last: Block, first: Block) -> bool:
    return first.prefix == "- " and (last.kind == "heading" or last.prefix == "- ")
