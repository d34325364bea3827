"""Conservation of what a person wrote: their paragraphs, headings and front matter."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from brain.errors import Finding
from brain.formats.blocks import Block
from brain.formats.document import Document
from brain.gate import form
from brain.gate.edits import Edit
from brain.store import history
from brain.wiki.tree import Tree

_BOOKKEEPING_FIELDS = ("created", "updated", "through")
_REMEDY = "Put it back exactly as it was. To disagree with it, add a cited claim."

_Lines = Callable[[], set[int]]
"""The lines of the old file that a person wrote. Git is asked only if they are needed."""


def changes(tree: Tree, edit: Edit, old: Document) -> Iterator[Finding]:
    persons_lines = cache(lambda: history.hand_written_lines(tree.git, tree.commit, edit.path))
    for line, what in (
        *_in_body(tree, edit, old, persons_lines),
        *_in_front_matter(old, edit.new, persons_lines),
    ):
        yield Finding(edit.path, line, "persons-text", f"A person wrote {what}.", _REMEDY)


def _in_body(tree: Tree, edit: Edit, old: Document, persons_lines: _Lines) -> Iterator[tuple[int, str]]:
    def is_brains_pointer(block: Block) -> bool:
        return form.is_pointer(tree.base, edit.path, block.prose) and block.line not in persons_lines()

    theirs = [block for block in _uncited(old) if not is_brains_pointer(block)]
    used = {label for block in theirs for label in block.labels}

    def is_theirs(block: Block) -> bool:
        if block.kind == "definition":
            return block.labels[0] in used
        if block.kind in ("heading", "links"):
            # Brain writes these too, without ids, so only Git can tell whose they are.
            return block.line in persons_lines()
        return not (block.claim and block.claim.id) and not is_brains_pointer(block)

    if lost := list(filter(is_theirs, edit.removed)):
        yield from ((block.line, repr(block.raw.strip()[:60])) for block in lost)
    elif edit.new and not _in_order(theirs, _uncited(edit.new)):
        yield theirs[0].line, "these paragraphs in another order"


def _in_front_matter(old: Document, new: Document | None, persons_lines: _Lines) -> Iterator[tuple[int, str]]:
    fields = new.front.fields if new else {}
    for key, value in old.front.fields.items():
        kept = fields.get(key) == value or (new and key == "aliases" and {*old.aliases} <= {*new.aliases})
        if kept or key in _BOOKKEEPING_FIELDS:
            continue
        if persons_lines().intersection(lines := old.front.lines_of(key)):
            yield lines.start, f"the field `{key}`"
    if new:
        for line, text in enumerate(old.front.raw.splitlines(), 1):
            if text.lstrip().startswith("#") and text not in new.front.raw:
                yield line, "this comment"


def _uncited(document: Document) -> list[Block]:
    return [
        block for block in document.blocks if block.kind == "text" or (block.claim and not block.claim.id)
    ]


def _in_order(old: Sequence[Block], new: Sequence[Block]) -> bool:
    remaining = (block.raw.split() for block in new)
    return all(block.raw.split() in remaining for block in old)
