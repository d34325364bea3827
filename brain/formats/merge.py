"""Three-way merge of one file by claim rather than by line, and detection of Git's conflict markers."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import count

from brain.errors import FormatError
from brain.formats import deletions, layout, markup
from brain.formats.blocks import Block
from brain.formats.claim import Claim
from brain.formats.document import Document
from brain.formats.encoding import Encoding
from brain.formats.outdated import UNMARKED, merge_marks

_Key = tuple[object, int]


def merge_file(path: str, base: bytes | None, ours: bytes | None, theirs: bytes | None) -> bytes | None:
    """Apply to `ours` the changes from `base` to `theirs`, without ever writing a conflict marker.

    Where both sides changed the same thing, ours wins. All of ours is kept if either side does not parse or
    the two cannot be combined.
    """
    if ours == base:
        return theirs
    if theirs in (base, ours):
        return ours
    try:
        if path == layout.DELETIONS:
            return _merge_log(base, ours, theirs)
        return _merge_document(path, base, ours, theirs) if layout.holds_claims(path) else ours
    except FormatError:
        return ours


def _merge_log(base: bytes | None, ours: bytes | None, theirs: bytes | None) -> bytes:
    old, other = set(deletions.parse(base)), deletions.parse(theirs)
    return deletions.amend(ours, [entry for entry in other if entry not in old], old.difference(other))


def _merge_document(path: str, base: bytes | None, ours: bytes | None, theirs: bytes | None) -> bytes | None:
    old, other = Document(path, base or b""), Document(path, theirs or b"")
    # If we deleted the file, restore it with only the blocks that they added.
    mine = Document(path, other.front.raw.encode() if ours is None else ours)
    if mine.problems or other.problems:
        return ours
    if ours is not None and theirs is not None:
        _merge_fields(old, mine, other)
    _merge_blocks(old, mine, other)
    return None if ours is None and not mine.blocks else mine.to_bytes()


def _merge_fields(base: Document, ours: Document, theirs: Document) -> None:
    for key in dict.fromkeys((*theirs.front.fields, *base.front.fields)):
        old, mine, other = (document.front.fields.get(key) for document in (base, ours, theirs))
        if other in (old, mine):
            continue
        later = _sort_key(other) > _sort_key(mine)
        earlier = other is not None and not later
        if mine == old or (key in ("updated", "through") and later) or (key == "created" and earlier):
            ours.copy_field(theirs, key)
        elif key == "aliases":
            removed = set(base.aliases) - (set(ours.aliases) & set(theirs.aliases))
            aliases = dict.fromkeys((*ours.aliases, *theirs.aliases))
            ours.set_field(key, [alias for alias in aliases if alias not in removed])


def _sort_key(value: object) -> tuple[int, str]:
    return (len(value), value) if isinstance(value, str) else (0, "")


def keyed_blocks(document: Document) -> dict[_Key, tuple[str | None, Block]]:
    """Map each block's identity to its section and block.

    The identity is the claim id or else the text, plus an occurrence number.
    """
    seen: Counter[object] = Counter()
    keyed: dict[_Key, tuple[str | None, Block]] = {}
    definitions = document.definitions()
    for section, block in document.blocks_with_sections():
        if block.kind not in ("blank", "spacer", "definition"):
            # Each side numbers its citations differently, so compare their targets.
            name = (block.claim.id if block.claim else None) or (
                _renumber_cites(block.raw, [0] * len(block.labels)).strip().replace("\r\n", "\n"),
                *map(definitions.get, block.labels),
            )
            seen[name] += 1
            keyed[name, seen[name]] = section, block
    return keyed


def _renumber_cites(source: str, labels: list[int]) -> str:
    """Renumber the first `len(labels)` citations. Any later ones are inside the claim's code block."""
    remaining = iter(labels)

    def renumbered(match: re.Match[str]) -> str:
        return f"[cite:{next(remaining, match['label'])}]"

    return markup.replace(source, "cite", renumbered) if labels else source


def _position(document: Document, key: _Key) -> int | None:
    entry = keyed_blocks(document).get(key)
    return document.position_of(entry[1]) if entry else None


def _unmarked(block: Block) -> Claim | None:
    """A new mark is no edit, so it does not save a claim that the other side removed."""
    return block.claim and replace(block.claim, mark=UNMARKED)


def _merge_blocks(base: Document, ours: Document, theirs: Document) -> None:
    old, mine, other = keyed_blocks(base), keyed_blocks(ours), keyed_blocks(theirs)
    # Go backwards, so that removing a duplicate does not renumber those still to be visited.
    for key in reversed(old):
        removed = key not in other and key in mine and _unmarked(mine[key][1]) == _unmarked(old[key][1])
        if removed and (index := _position(ours, key)) is not None and not ours.has_content_under(index):
            ours.remove_at(index)
    earlier: list[_Key] = []
    for key, (section, block) in other.items():
        before = old[key][1].claim if key in old else None
        index = _position(ours, key)
        if index is None:
            if key not in old:
                _place(ours, _import_block(ours, theirs, block), earlier)
        elif (current := ours.blocks[index].claim) and current.id and block.claim:
            claim = merge_claim(before, current, block.claim)
            # Blocks that share an id are identified by their order, which a move would change.
            repeated = (key[0], 2) in mine
            if key in old and key in mine and mine[key][0] == old[key][0] != section and not repeated:
                # Leave the claim in place if moving it would change how the text around it parses.
                with suppress(FormatError), ours.editing():
                    ours.remove_at(index)
                    if claim == block.claim:
                        _place(ours, _import_block(ours, theirs, block), earlier)
                    else:
                        _place(ours, ours.claim_block(claim, block.prefix), earlier)
                    current = claim
            if claim != current:
                ours.replace_at(index, claim)
        earlier.append(key)


def merge_claim(base: Claim | None, ours: Claim, theirs: Claim) -> Claim:
    """Merge one claim: citations are combined, closed wins, and our text wins if both sides reworded it."""
    if theirs == base:
        return ours
    if ours == base:
        return theirs
    if base is None:
        return replace(ours.merged_with(theirs), mark=merge_marks(UNMARKED, ours.mark, theirs.mark))
    claim = theirs.merged_with(ours) if ours.content == base.content else ours.merged_with(theirs)
    return replace(
        claim,
        project=(theirs if ours.project == base.project else ours).project,
        confidence=(theirs if ours.confidence == base.confidence else ours).confidence,
        extra=(theirs if ours.extra == base.extra else ours).extra,
        pinned=(theirs if ours.pinned == base.pinned else ours).pinned,
        mark=merge_marks(base.mark, ours.mark, theirs.mark),
        by_hand=ours.by_hand or theirs.by_hand,
    )


def _import_block(ours: Document, theirs: Document, block: Block) -> Block:
    """Their block as written, renumbered to use our citation labels."""
    definitions = theirs.definitions()
    cited = {label: citation for label in block.labels if (citation := definitions.get(label))}
    numbers = {label: ours.label_for(citation) for label, citation in cited.items()}
    # A label that cites no turn must not pick up one of our definitions.
    others = [label for label in dict.fromkeys(block.labels) if label not in cited]
    numbers.update(zip(others, count(ours.unused_label())))
    for definition in theirs.blocks:
        if definition.kind == "definition" and definition.labels[0] in others:
            ours.insert(len(ours.blocks), _with_labels(definition, numbers))
    return _with_labels(block, numbers)


def _with_labels(block: Block, numbers: dict[int, int]) -> Block:
    labels = [numbers[label] for label in block.labels]
    raw, prose = _renumber_cites(block.raw, labels), _renumber_cites(block.prose, labels)
    return replace(block, raw=raw, prose=prose, labels=tuple(labels), line=0, depth=None)


def _place(document: Document, block: Block, earlier: list[_Key]) -> None:
    """Insert a block after its nearest predecessor from the other side, or failing that at the end."""
    positions = (_position(document, key) for key in reversed(earlier))
    index = next((position + 1 for position in positions if position is not None), 0)
    if block.kind == "heading":
        # Keep the blocks that we added to the previous section in that section.
        while index < len(document.blocks) and document.blocks[index].kind not in ("heading", "definition"):
            index += 1
        while index and document.blocks[index - 1].kind == "blank":
            index -= 1
    try:
        document.insert(index, block)
    except FormatError:
        # The block is unclosed, or is indented under a list item that our side lacks.
        margin = block.prefix.removesuffix(block.prefix.lstrip())
        raw = re.sub(rf"(?m)^{margin}", "", block.raw)
        document.insert(len(document.blocks), replace(block, raw=raw, prefix=block.prefix[len(margin) :]))


_FENCE = re.compile(r"`{3,}|~{3,}")
_MARKERS = ("<<<<<<< ", "=======", ">>>>>>> ")


def conflict_lines(data: bytes) -> list[int]:
    """The line number at which each Git conflict starts. Markers inside a code fence are ignored."""
    starts, fence, start, expected = [], "", 0, 0
    for number, line in enumerate(Encoding.read(data)[1].split("\n"), 1):
        if fence:
            fence = "" if line.startswith(fence) else fence
        elif line.startswith(_MARKERS[expected]):
            start, expected = start or number, expected + 1
            if expected == len(_MARKERS):
                starts.append(start)
                start = expected = 0
        elif not expected and (opening := _FENCE.match(line)):
            fence = opening[0]
    return starts
