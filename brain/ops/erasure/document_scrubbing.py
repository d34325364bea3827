"""Removes forgotten claims, citations, phrases and links from a page, note or summary."""

import re
from collections.abc import Callable, Container

from brain.errors import FormatError
from brain.formats import attributes, layout, markup
from brain.formats.blocks import Block
from brain.formats.claim import Claim, format_definition
from brain.formats.document import Document
from brain.formats.encoding import Encoding, split_lines
from brain.formats.phrases import MARK, Phrases
from brain.formats.tombstones import claim_texts, is_from_removed_text
from brain.gate.forgotten import GENERATED_FIELDS
from brain.ops.erasure.scrubber import BARE_MARK, Scrubber
from brain.write.closings import without_reason

_GENERATED_FIELD = re.compile(rf"(?:{'|'.join(GENERATED_FIELDS)}):")


def scrub_document(scrubber: Scrubber, path: str, data: bytes, unwanted: Container[str] = ()) -> bytes | None:
    """The scrubbed file, or None if nothing is left of it. `unwanted` are further claim ids to remove."""
    document = _scrub_marks(scrubber.tombstones.phrases, Document(path, data))
    survivors = {
        id(block): surviving_claim(scrubber, block.claim, unwanted)
        for block in document.blocks
        if block.claim and block.claim.id
    }
    scrubber.dropped.update(
        (block.claim.id, block.claim)
        for block in document.blocks
        if block.claim and block.claim.id and not survivors[id(block)]
    )
    if layout.is_summary(path) and scrubber.is_forgotten(layout.transcript_of(path)):
        return None
    cited = {citation.path for citation in document.definitions().values() if citation}
    cited |= {layout.transcript_of(path)} if layout.is_summary(path) else set()
    lost = [
        text
        for transcript in cited
        for text in scrubber.old_texts.get(scrubber.tombstones.scrub_path(transcript), ())
    ]
    dead_labels = {
        label
        for label, citation in document.definitions().items()
        if citation and not scrubber.citation(citation)
    }
    # Work on the blocks' raw text: a file that does not parse cannot be edited, but must be scrubbed too.
    lines = {
        id(block): _scrub_block(scrubber, path, block, dead_labels, survivors) for block in document.blocks
    }
    for block in document.blocks:
        successor = block.claim.by if block.claim else None
        if successor and (
            successor in scrubber.tombstones.claims or successor in unwanted or dead_labels & {*block.labels}
        ):
            lines[id(block)] = without_reason(lines[id(block)])
    if any(lines[id(block)] != block.raw for block in document.blocks):
        document = _rebuild(document, lines)
        if None in survivors.values() and not layout.is_summary(path) and _is_empty(document):
            return None
    return _scrub_front_matter(scrubber, document, lost)


def _scrub_marks(phrases: Phrases, document: Document) -> Document:
    """A claim must not be lost because the code that it names was renamed to something forgotten."""
    lines = {id(block): block.raw for block in document.blocks}
    for block in document.blocks if phrases else ():
        old = block.claim.mark if block.claim else None
        if old and (new := old.without_names(phrases.found_in)) != old:
            raw = block.raw.replace(old.reason or "", new.reason or "")
            for (key, before), after in zip(old.attributes().items(), new.attributes().values(), strict=True):
                pair = after and f" {attributes.format_pair(key, after)}"
                raw = raw.replace(f" {attributes.format_pair(key, before)}", pair)
            lines[id(block)] = block.raw if phrases.found_in(raw) else raw
    is_changed = any(lines[id(block)] != block.raw for block in document.blocks)
    return _rebuild(document, lines) if is_changed else document


def surviving_claim(scrubber: Scrubber, claim: Claim, unwanted: Container[str] = ()) -> Claim | None:
    """The claim, or None if it must be removed."""
    tombstones = scrubber.tombstones
    if claim.id in tombstones.claims or claim.id in unwanted:
        return None
    if tombstones.phrases and tombstones.phrases.found_in(*claim_texts(claim)):
        return None
    return claim if not claim.citations or any(map(scrubber.citation, claim.citations)) else None


def _scrub_block(
    scrubber: Scrubber, path: str, block: Block, dead_labels: set[int], survivors: dict[int, Claim | None]
) -> str:
    if block.citation:
        citation = scrubber.citation(block.citation)
        if citation is None or citation == block.citation:
            return block.raw if citation else ""
        return format_definition(block.labels[0], citation, path) + block.raw[len(block.raw.rstrip()) :]
    raw, phrases = block.raw, scrubber.tombstones.phrases
    if dead_labels.intersection(block.labels):
        labels = "|".join(map(str, dead_labels.intersection(block.labels)))
        raw = re.sub(rf" ?\[(?i:cite):(?:{labels})\]", "", raw)
    if id(block) in survivors:
        return raw if survivors[id(block)] else ""
    raw = "".join(line for line in split_lines(raw) if not scrubber.has_removed_claim(line))
    if block.kind == "links" and any(
        _links_to_forgotten_session(scrubber, link) for link in markup.links(raw)
    ):
        raw = _without_links(raw, lambda link: _links_to_forgotten_session(scrubber, link))
    if not phrases.found_in(raw):
        return raw
    if block.kind == "links":
        return _without_links(raw, lambda link: phrases.found_in(link.target, link.anchor, link.label))
    # Drop the whole line of a claim whose comment is damaged, so that no part of the claim survives.
    raw = "".join(line for line in split_lines(raw) if not ("<!-- c:" in line and phrases.found_in(line)))
    return phrases.scrub(
        markup.replace(raw, "link", lambda link: MARK if phrases.found_in(link[0]) else link[0])
    )


def _links_to_forgotten_session(scrubber: Scrubber, link: markup.Link) -> bool:
    path = f"{link.target}.md"
    return layout.is_transcript(path) and scrubber.is_forgotten(path)


def _without_links(raw: str, is_unwanted: Callable[[markup.Link], bool]) -> str:
    rest = markup.replace(raw, "link", lambda link: "" if is_unwanted(markup.links(link[0])[0]) else link[0])
    return rest if markup.links(rest) else ""


def _rebuild(old: Document, lines: dict[int, str]) -> Document:
    """The document with its blocks' new texts, and without definitions and headings that are now unused."""
    blocks = old.blocks
    citing = [block for block in blocks if block.kind != "definition"]
    was_used = {label for block in citing for label in block.labels}
    unused = was_used - {label for block in citing if lines[id(block)] for label in block.labels}
    for block in blocks:
        if block.kind == "definition" and block.labels[0] in unused:
            lines[id(block)] = ""
    for index, block in reversed(list(enumerate(blocks))):
        if block.level > 1 and old.has_content_under(index):
            shown = (
                later
                for later in blocks[index + 1 :]
                if lines[id(later)].strip() and later.kind != "definition"
            )
            if (below := next(shown, None)) is None or 0 < below.level <= block.level:
                lines[id(block)] = ""
    body = _join_blocks(blocks, lines)
    return Document(old.path, Encoding.read(old.to_bytes())[0].encode(old.front.raw + body))


def _join_blocks(blocks: list[Block], lines: dict[int, str]) -> str:
    """Join the blocks' new texts, without the extra blank line that a removed block leaves."""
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


def _is_empty(document: Document) -> bool:
    """Whether the document has no claim, and nothing that only a person would have written."""
    generated = {*GENERATED_FIELDS, "title", "aliases", "project"}
    empty = all(block.kind not in ("claim", "text") for block in document.blocks)
    return empty and not document.problems and generated.issuperset(document.front.fields)


def _scrub_front_matter(scrubber: Scrubber, document: Document, lost: list[str]) -> bytes:
    phrases, front = scrubber.tombstones.phrases, document.front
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
            remaining = scrubber.remaining_texts.get(
                scrubber.tombstones.scrub_path(layout.transcript_of(document.path)), {}
            )
            if is_from_removed_text(front.text("title"), lost, remaining.values()):
                front = front.with_field("title", MARK, encoding.newline)
        for key in front.fields.keys() - GENERATED_FIELDS:
            if (value := front.text(key)) and phrases.found_in(value):
                new = scrubber.tombstones.scrub_name(value) if key == "session" else phrases.scrub(value)
                front = front.with_field(key, new, encoding.newline)
    except FormatError:
        front = document.front
    pieces = re.split(rf"(?m)(^{_GENERATED_FIELD.pattern}.*)", front.raw)
    head = "".join(piece if odd % 2 else phrases.scrub(piece, BARE_MARK) for odd, piece in enumerate(pieces))
    return encoding.encode(head + body)


def remove_dead_links(path: str, data: bytes, is_dead: Callable[[str], bool]) -> bytes:
    """Drop links to deleted pages from lists of links, and turn those in claims into plain text."""
    document = Document(path, data)

    def plain(match: re.Match[str]) -> str:
        link = markup.links(match[0])[0]
        return markup.escape_inline(link.label or link.target) if is_dead(link.target) else match[0]

    def new_text(block: Block) -> str:
        if not any(is_dead(link.target) for link in markup.links(block.prose)):
            return block.raw
        if block.kind == "links":
            return _without_links(block.raw, lambda link: is_dead(link.target))
        return markup.replace(block.raw, "link", plain) if block.claim and block.claim.id else block.raw

    lines = {id(block): new_text(block) for block in document.blocks}
    changed = any(lines[id(block)] != block.raw for block in document.blocks)
    return _rebuild(document, lines).to_bytes() if changed else data


def without_aliases(path: str, data: bytes, keys: Container[str]) -> bytes:
    """Remove the aliases whose `layout.name_key` is among `keys`."""
    document = Document(path, data)
    kept = [alias for alias in document.aliases if layout.name_key(alias) not in keys]
    if document.problems or len(kept) == len(document.aliases):
        return data
    document.set_field("aliases", kept or None)
    return document.to_bytes()


def page_names(path: str, data: bytes) -> set[str]:
    document = Document(path, data)
    return {document.name, document.title, *document.aliases}
