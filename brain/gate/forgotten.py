"""Conservation of what was forgotten: no change brings it back, and none takes it off the deletion log."""

from collections.abc import Iterator
from dataclasses import replace

from brain.errors import Finding
from brain.formats import layout
from brain.formats.blocks import Block
from brain.formats.deletions import mask_name
from brain.formats.document import Document
from brain.formats.encoding import Encoding
from brain.formats.session import Session
from brain.formats.tombstones import claim_texts
from brain.gate.edits import Edit
from brain.wiki.tree import Tree

GENERATED_FIELDS = ("created", "updated", "through", "type", "engine")
"""Front matter that code keeps. A phrase that happens to be such a value is not that phrase."""


def _finding(path: str, line: int, what: str, claim: str | None = None) -> Finding:
    return Finding(path, line, "deleted", f"{what} was forgotten.", "Leave it out.", claim)


def check_file(tree: Tree, path: str) -> Iterator[Finding]:
    if path == layout.DELETIONS:
        yield from _lifted(tree)
    elif tree.barrier.phrases and (data := tree.read(path)) is not None:
        if tree.barrier.path(path) != path and tree.base.read(path) is None:
            yield _finding(path, 1, "A phrase in this name")
        if layout.is_rules(path):
            old, new = (Encoding.read(each or b"")[1] for each in (tree.base.read(path), data))
            if len(tree.barrier.phrases.places(new)) > len(tree.barrier.phrases.places(old)):
                yield _finding(path, 1, "A phrase in these rules")


def _lifted(tree: Tree) -> Iterator[Finding]:
    """An entry may only have its session's id masked."""
    before, after = (
        {replace(entry, session=entry.session and mask_name(entry.session)) for entry in each.barrier.entries}
        for each in (tree.base, tree)
    )
    if before - after:
        message = "This would take something forgotten off the deletion log."
        yield Finding(layout.DELETIONS, 1, "deleted", message, "Keep every `forgotten` entry.")


def check_session(tree: Tree, path: str, old: Session | None, new: Session) -> Iterator[Finding]:
    barrier = tree.barrier
    if not barrier:
        return
    if old is None and barrier.bars(new):
        yield _finding(path, 1, "This session")
        return
    labels = {new.id, new.title, new.project, new.source_id, *new.project_aliases}
    labels -= {old.id, old.title, old.project, old.source_id, *old.project_aliases} if old else set()
    written = (
        turn for turn in new.turns if not (old and (was := old.turn(turn.number)) and was.text == turn.text)
    )
    if barrier.phrases.found_in(*labels) or any(barrier.turn(new.id, turn) != turn for turn in written):
        yield _finding(path, 1, "Some of this text")


def check_document(tree: Tree, edit: Edit) -> Iterator[Finding]:
    barrier = tree.barrier
    if not barrier or edit.new is None:
        return
    if barrier.phrases.found_in(*(_fields(edit.new) - _fields(edit.old))):
        yield _finding(edit.path, 1, "A phrase in the front matter")
    for block in edit.written:
        claim = block.claim
        if claim and claim.id in barrier.claims:
            yield _finding(edit.path, block.line, "This claim", claim.id)
        elif barrier.phrases and barrier.phrases.found_in(*_said_in(block)):
            yield _finding(edit.path, block.line, "A phrase here", claim.id if claim else None)


def _fields(document: Document | None) -> set[str]:
    fields = document.front.fields if document else {}
    return {str(value) for key, value in fields.items() if key not in GENERATED_FIELDS}


def _said_in(block: Block) -> tuple[str | None, ...]:
    if block.claim:
        return (*claim_texts(block.claim), *(citation.quote for citation in block.claim.citations))
    return (block.citation.quote,) if block.citation else (block.raw,)
