"""A page, note or summary without what is forgotten."""

import re
from collections.abc import Callable, Container

from brain.errors import FormatError
from brain.formats import layout, markup
from brain.formats.blocks import Block
from brain.formats.claim import Claim, format_definition
from brain.formats.document import Document
from brain.formats.encoding import Encoding, split_lines
from brain.formats.phrases import MARK
from brain.formats.tombstones import claim_texts, is_from_removed_text
from brain.gate.forgotten import GENERATED_FIELDS
from brain.ops.forgetting.scrubbing import BARE_MARK, Scrubber
from brain.write.closings import without_reason

_OWN_FIELD = re.compile(rf"(?:{'|'.join(GENERATED_FIELDS)}):")


def scrubbed(scrubber: Scrubber, path: str, data: bytes, doomed: Container[str] = ()) -> bytes | None:
    """None if nothing is left of it. `doomed` are further claims to take out."""
    document = Document(path, data)
    fates = {
        id(block): fate(scrubber, block.claim, doomed)
        for block in document.blocks
        if block.claim and block.claim.id
    }
    scrubber.dropped.update(
        (block.claim.id, block.claim)
        for block in document.blocks
        if block.claim and block.claim.id and not fates[id(block)]
    )
    if layout.is_summary(path) and scrubber.is_gone(layout.transcript_of(path)):
        return None
    cited = {citation.path for citation in document.definitions().values() if citation}
    cited |= {layout.transcript_of(path)} if layout.is_summary(path) else set()
    lost = [text for each in cited for text in scrubber.lost.get(scrubber.barrier.path(each), ())]
    dead = {label for label, each in document.definitions().items() if each and not scrubber.citation(each)}
    # Blocks are cut out of the text: a file that does not parse cannot be edited, and must lose them too.
    lines = {id(block): _kept(scrubber, path, block, dead, fates) for block in document.blocks}
    for block in document.blocks:
        successor = block.claim.by if block.claim else None
        if successor and (
            successor in scrubber.barrier.claims or successor in doomed or dead & {*block.labels}
        ):
            lines[id(block)] = without_reason(lines[id(block)])
    if any(lines[id(block)] != block.raw for block in document.blocks):
        document = _tidied(document, lines)
        if None in fates.values() and not layout.is_summary(path) and _is_bare(document):
            return None
    return _with_front_scrubbed(scrubber, document, lost)


def fate(scrubber: Scrubber, claim: Claim, doomed: Container[str] = ()) -> Claim | None:
    """The claim, unless it goes."""
    barrier = scrubber.barrier
    if claim.id in barrier.claims or claim.id in doomed:
        return None
    if barrier.phrases and barrier.phrases.found_in(*claim_texts(claim)):
        return None
    return claim if not claim.citations or any(map(scrubber.citation, claim.citations)) else None


def _kept(scrubber: Scrubber, path: str, block: Block, dead: set[int], fates: dict[int, Claim | None]) -> str:
    if block.citation:
        citation = scrubber.citation(block.citation)
        if citation is None or citation == block.citation:
            return block.raw if citation else ""
        return format_definition(block.labels[0], citation, path) + block.raw[len(block.raw.rstrip()) :]
    raw, phrases = block.raw, scrubber.barrier.phrases
    if dead.intersection(block.labels):
        labels = "|".join(map(str, dead.intersection(block.labels)))
        raw = re.sub(rf" ?\[(?i:cite):(?:{labels})\]", "", raw)
    if id(block) in fates:
        return raw if fates[id(block)] else ""
    raw = "".join(line for line in split_lines(raw) if not scrubber.is_lost_claim(line))
    if block.kind == "links" and any(_leads_to_gone(scrubber, link) for link in markup.links(raw)):
        raw = _without_links(raw, lambda link: _leads_to_gone(scrubber, link))
    if not phrases.found_in(raw):
        return raw
    if block.kind == "links":
        return _without_links(raw, lambda link: phrases.found_in(link.target, link.anchor, link.label))
    # What is left of a claim whose comment is damaged must not keep it half alive.
    raw = "".join(line for line in split_lines(raw) if not ("<!-- c:" in line and phrases.found_in(line)))
    return phrases.scrub(
        markup.replace(raw, "link", lambda link: MARK if phrases.found_in(link[0]) else link[0])
    )


def _leads_to_gone(scrubber: Scrubber, link: markup.Link) -> bool:
    path = f"{link.target}.md"
    return layout.is_transcript(path) and scrubber.is_gone(path)


def _without_links(raw: str, goes: Callable[[markup.Link], bool]) -> str:
    rest = markup.replace(raw, "link", lambda link: "" if goes(markup.links(link[0])[0]) else link[0])
    return rest if markup.links(rest) else ""


def _tidied(old: Document, lines: dict[int, str]) -> Document:
    """With the blocks' new texts, and without the definitions and headings that served only what went."""
    blocks = old.blocks
    citing = [block for block in blocks if block.kind != "definition"]
    was_used = {label for block in citing for label in block.labels}
    unused = was_used - {label for block in citing if lines[id(block)] for label in block.labels}
    for block in blocks:
        if block.kind == "definition" and block.labels[0] in unused:
            lines[id(block)] = ""
    for index, block in reversed(list(enumerate(blocks))):
        if block.level > 1 and old.heads_anything(index):
            shown = (b for b in blocks[index + 1 :] if lines[id(b)].strip() and b.kind != "definition")
            if (below := next(shown, None)) is None or 0 < below.level <= block.level:
                lines[id(block)] = ""
    body = _closed_up(blocks, lines)
    return Document(old.path, Encoding.read(old.to_bytes())[0].encode(old.front.raw + body))


def _closed_up(blocks: list[Block], lines: dict[int, str]) -> str:
    """The blocks' new texts, without the second blank line that a block leaves where it went."""
    parts: list[str] = []
    cut = False
    for block in blocks:
        text = lines[id(block)]
        if text and not (cut and block.kind == "blank" and parts and not parts[-1].strip()):
            parts.append(text)
        cut = not text or (cut and block.kind == "blank")
    while cut and parts and not parts[-1].strip():
        parts.pop()
    return "".join(parts)


def _is_bare(document: Document) -> bool:
    """Whether it has neither a claim nor anything that only a person would have written."""
    own = {*GENERATED_FIELDS, "title", "aliases", "project"}
    empty = all(block.kind not in ("claim", "text") for block in document.blocks)
    return empty and not document.problems and own.issuperset(document.front.fields)


def _with_front_scrubbed(scrubber: Scrubber, document: Document, lost: list[str]) -> bytes:
    phrases, front = scrubber.barrier.phrases, document.front
    encoding, text = Encoding.read(document.to_bytes())
    if not (lost or phrases.found_in(front.raw)):
        return document.to_bytes()
    body = text[len(front.raw) :]
    try:
        aliases = [
            alias
            for alias in front.texts("aliases")
            if not (phrases.found_in(alias) or is_from_removed_text(alias, lost, [body, document.title]))
        ]
        if len(aliases) < len(front.texts("aliases")):
            front = front.with_field("aliases", aliases or None, encoding.newline)
        if layout.is_summary(document.path):
            left = scrubber.left.get(scrubber.barrier.path(layout.transcript_of(document.path)), {})
            if is_from_removed_text(front.text("title"), lost, left.values()):
                front = front.with_field("title", MARK, encoding.newline)
        for key in front.fields.keys() - GENERATED_FIELDS:
            if (value := front.text(key)) and phrases.found_in(value):
                new = scrubber.barrier.name(value) if key == "session" else phrases.scrub(value)
                front = front.with_field(key, new, encoding.newline)
    except FormatError:
        front = document.front
    pieces = re.split(rf"(?m)(^{_OWN_FIELD.pattern}.*)", front.raw)
    head = "".join(piece if odd % 2 else phrases.scrub(piece, BARE_MARK) for odd, piece in enumerate(pieces))
    return encoding.encode(head + body)


def unlinked(path: str, data: bytes, is_dead: Callable[[str], bool]) -> bytes:
    """Links to pages that have gone leave lists of links, and become plain words elsewhere."""
    document = Document(path, data)

    def plain(found: re.Match[str]) -> str:
        link = markup.links(found[0])[0]
        return markup.escape_inline(link.label or link.target) if is_dead(link.target) else found[0]

    def kept(block: Block) -> str:
        if not any(is_dead(link.target) for link in markup.links(block.prose)):
            return block.raw
        if block.kind == "links":
            return _without_links(block.raw, lambda link: is_dead(link.target))
        return markup.replace(block.raw, "link", plain) if block.claim and block.claim.id else block.raw

    lines = {id(block): kept(block) for block in document.blocks}
    changed = any(lines[id(block)] != block.raw for block in document.blocks)
    return _tidied(document, lines).to_bytes() if changed else data


def without_aliases(path: str, data: bytes, keys: Container[str]) -> bytes:
    """`keys` are as `layout.name_key` gives them."""
    document = Document(path, data)
    kept = [alias for alias in document.aliases if layout.name_key(alias) not in keys]
    if document.problems or len(kept) == len(document.aliases):
        return data
    document.set_field("aliases", kept or None)
    return document.to_bytes()


def names_of(path: str, data: bytes) -> set[str]:
    document = Document(path, data)
    return {document.name, document.title, *document.aliases}
