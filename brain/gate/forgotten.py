"""Checks that no change restores forgotten content or removes its tombstone from the deletion log."""

from collections.abc import Iterator
from dataclasses import replace

from brain.errors import Finding
from brain.formats import layout
from brain.formats.blocks import Block
from brain.formats.deletions import mask_name
from brain.formats.document import Document
from brain.formats.encoding import Encoding
from brain.formats.lazy_turns import unchanged_turns
from brain.formats.session import Session
from brain.formats.tombstones import claim_texts
from brain.gate.edits import Edit
from brain.wiki.tree import Tree

GENERATED_FIELDS = ("created", "updated", "through", "type", "engine")
"""Front matter that Brain generates. These values never count as a match for a forgotten phrase."""


def _finding(path: str, line: int, what: str, claim: str | None = None) -> Finding:
    return Finding(path, line, "deleted", f"{what} was forgotten.", "Leave it out.", claim)


def check_file(tree: Tree, path: str) -> Iterator[Finding]:
    if path == layout.DELETIONS:
        yield from _check_tombstones_kept(tree)
    elif tree.tombstones.phrases and (data := tree.read(path)) is not None:
        if tree.tombstones.scrub_path(path) != path and tree.base.read(path) is None:
            yield _finding(path, 1, "A phrase in this name")
        if layout.is_rules(path):
            old, new = (Encoding.read(content or b"")[1] for content in (tree.base.read(path), data))
            if len(tree.tombstones.phrases.spans(new)) > len(tree.tombstones.phrases.spans(old)):
                yield _finding(path, 1, "A phrase in these rules")


def _check_tombstones_kept(tree: Tree) -> Iterator[Finding]:
    """Refuse to remove or alter a tombstone. Only masking its session id is allowed."""
    before, after = (
        {
            replace(entry, session=entry.session and mask_name(entry.session))
            for entry in version.tombstones.entries
        }
        for version in (tree.base, tree)
    )
    if before - after:
        message = "This would take something forgotten off the deletion log."
        yield Finding(layout.DELETIONS, 1, "deleted", message, "Keep every `forgotten` entry.")


def check_session(tree: Tree, path: str, old: Session | None, new: Session) -> Iterator[Finding]:
    tombstones = tree.tombstones
    if not tombstones:
        return
    if old is None and tombstones.blocks(new):
        yield _finding(path, 1, "This session")
        return
    labels = {new.id, new.title, new.project, new.source_id, *new.project_aliases}
    labels -= {old.id, old.title, old.project, old.source_id, *old.project_aliases} if old else set()
    written = (
        turn
        for turn in new.turns[unchanged_turns(old, new) :]
        if not (old and (was := old.turn(turn.number)) and was.text == turn.text)
    )
    if tombstones.phrases.found_in(*labels) or any(
        tombstones.scrub_turn(new.id, turn) != turn for turn in written
    ):
        yield _finding(path, 1, "Some of this text")


def check_document(tree: Tree, edit: Edit) -> Iterator[Finding]:
    tombstones = tree.tombstones
    if not tombstones or edit.new is None:
        return
    if tombstones.phrases.found_in(*(_fields(edit.new) - _fields(edit.old))):
        yield _finding(edit.path, 1, "A phrase in the front matter")
    for block in edit.written:
        claim = block.claim
        if claim and claim.id in tombstones.claims:
            yield _finding(edit.path, block.line, "This claim", claim.id)
        elif tombstones.phrases and tombstones.phrases.found_in(*_block_texts(block)):
            yield _finding(edit.path, block.line, "A phrase here", claim.id if claim else None)


def _fields(document: Document | None) -> set[str]:
    fields = document.front.fields if document else {}
    return {str(value) for key, value in fields.items() if key not in GENERATED_FIELDS}


def _block_texts(block: Block) -> tuple[str | None, ...]:
    if block.claim:
        return (*claim_texts(block.claim), *(citation.quote for citation in block.claim.citations))
    return (block.citation.quote,) if block.citation else (block.raw,)
