"""Three-way merge of one file, by claim rather than by line. It never leaves a conflict marker."""

from collections import Counter
from dataclasses import replace

from brain.formats import layout
from brain.formats.blocks import Block
from brain.formats.claim import Claim
from brain.formats.document import Document

_Key = tuple[str, int]


def merge_file(path: str, base: bytes | None, ours: bytes | None, theirs: bytes | None) -> bytes | None:
    """Apply to `ours` what `theirs` changed since `base`. Where both changed one thing, ours stands."""
    if ours == base:
        return theirs
    if theirs in (base, ours) or ours is None or not layout.holds_claims(path):
        return ours
    mine, other = Document(path, ours), Document(path, theirs or b"")
    if mine.problems or other.problems:
        return ours
    old = Document(path, base or b"")
    if theirs is not None:
        _merge_fields(old, mine, other)
    _merge_blocks(old, mine, other)
    return mine.to_bytes()


def _merge_fields(base: Document, ours: Document, theirs: Document) -> None:
    for key in dict.fromkeys((*theirs.front.fields, *base.front.fields)):
        old, mine, other = (document.front.fields.get(key) for document in (base, ours, theirs))
        if other in (old, mine):
            continue
        if mine == old or (key in ("updated", "through") and _order(other) > _order(mine)):
            ours.copy_field(theirs, key)
        elif key == "aliases":
            ours.set_field(key, list(dict.fromkeys((*ours.aliases, *theirs.aliases))))


def _order(value: object) -> tuple[int, str]:
    return len(str(value)), str(value)


def _keyed(document: Document) -> dict[_Key, tuple[str | None, Block]]:
    """Blocks by identity: a claim's id, or else its text and which repeat of that text it is."""
    seen: Counter[str] = Counter()
    keyed: dict[_Key, tuple[str | None, Block]] = {}
    for section, block in document.sectioned():
        if block.kind not in ("blank", "definition"):
            name = block.claim.id if block.claim and block.claim.id else block.raw.strip()
            seen[name] += 1
            keyed[name, seen[name]] = section, block
    return keyed


def _position(document: Document, key: _Key) -> int | None:
    found = _keyed(document).get(key)
    return next(index for index, block in enumerate(document.blocks) if block is found[1]) if found else None


def _merge_blocks(base: Document, ours: Document, theirs: Document) -> None:
    old, mine, other = _keyed(base), _keyed(ours), _keyed(theirs)
    # Last first, so that taking out a repeat does not renumber the ones still to come.
    for key in reversed(old):
        gone = key not in other and key in mine and mine[key][1].claim == old[key][1].claim
        if gone and (index := _position(ours, key)) is not None and not ours.heads_anything(index):
            ours.remove_at(index)
    earlier: list[_Key] = []
    for key, (section, block) in other.items():
        before = old[key][1].claim if key in old else None
        index = _position(ours, key)
        if index is None:
            if key not in old:
                _place(ours, block, earlier)
        elif (held := ours.blocks[index].claim) and block.claim:
            claim = _merged(before, held, block.claim)
            if key in old and mine[key][0] == old[key][0] != section:
                ours.remove_at(index)
                _place(ours, replace(block, claim=claim), earlier)
            elif claim != held:
                ours.replace_at(index, claim)
        earlier.append(key)


def _merged(base: Claim | None, ours: Claim, theirs: Claim) -> Claim:
    if theirs == base:
        return ours
    if ours == base:
        return theirs
    return theirs.united(ours) if base and ours.content == base.content else ours.united(theirs)


def _place(document: Document, block: Block, earlier: list[_Key]) -> None:
    """Put a block after the nearest one that came before it on the other side."""
    if block.claim:
        block = document.claim_block(block.claim, block.prefix)
    positions = (_position(document, key) for key in reversed(earlier))
    index = next((position + 1 for position in positions if position is not None), 0)
    if block.kind == "heading":
        # What our side added to the section before stays in that section.
        while index < len(document.blocks) and document.blocks[index].kind not in ("heading", "definition"):
            index += 1
        while index and document.blocks[index - 1].kind == "blank":
            index -= 1
    document.insert(index, block)
