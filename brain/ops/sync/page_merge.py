"""Merges pages that one side moved, that collide on a path, or that both sides made for one subject."""

import contextlib
import posixpath
from dataclasses import dataclass

from brain.errors import BrainError
from brain.formats import layout
from brain.formats.document import Document
from brain.ops.pages import naming, relinking, restructure
from brain.ops.sync.file_merge import merge_documents
from brain.ops.sync.sides import Side, Sides
from brain.wiki import pages
from brain.wiki.tree import Tree


@dataclass(frozen=True, slots=True)
class MovedPageEdit:
    """One side's edit to a page that the other side renamed, or merged into another page."""

    new_path: str
    base: Document
    edited: Document


def take_moved_page_edits(sides: Sides) -> list[MovedPageEdit]:
    """Remove such edits from their side, so that they do not bring the old file back."""
    edits = []
    for path in sorted(filter(layout.is_page, sides.ours.changed & sides.theirs.changed)):
        for mover, editor in ((sides.ours, sides.theirs), (sides.theirs, sides.ours)):
            if mover.read(path) is not None:
                continue
            base, edited = sides.base.document(path), editor.document(path)
            intact = edited and edited.to_bytes() == editor.read(path)
            if base and edited and intact and (target := _successor(mover, base)):
                edits.append(MovedPageEdit(target, base, edited))
                editor.write(path, sides.base.read(path))
    return edits


def _successor(side: Side, page: Document) -> str | None:
    ids, name = {claim.id for claim in page.claims()}, layout.name_key(page.title)
    ranked = [
        (name in _names(other), len(ids.intersection(claim.id for claim in other.claims())), path)
        for path in filter(layout.is_page, side.changed)
        if (other := side.document(path))
    ]
    named, shared, path = max(ranked, default=(False, 0, ""))
    return path if named or shared * 2 > len(ids) else None


def _names(page: Document) -> set[str]:
    return set(map(layout.name_key, (page.title, *page.aliases)))


def apply_moved_page_edit(tree: Tree, edit: MovedPageEdit) -> None:
    target = tree.parsed(edit.new_path)
    if target is None or target.problems:
        tree.write(edit.edited.path, edit.edited.to_bytes())
        return
    merged = merge_documents(tree, edit.new_path, edit.base, edit.edited, target)
    tree.write(edit.new_path, merged)
    if page := tree.parsed(edit.new_path):
        naming.move_deletions(tree, edit.base.path, page)


def rename_colliding_pages(tree: Tree, sides: Sides) -> None:
    """Move our new page to another file if theirs, on another subject, has the same path."""
    taken = {layout.name_key(path): path for path in sides.theirs.changed if layout.is_page(path)}
    for path in sorted(filter(layout.is_page, sides.ours.changed)):
        their_path = taken.get(layout.name_key(path))
        if their_path is None or sides.base.read(path) is not None:
            continue
        ours, theirs = sides.ours.document(path), sides.theirs.document(their_path)
        if ours and theirs and (their_path != path or not _is_same_subject(ours, theirs)):
            salt = layout.short_hash(ours.front.text("project") or ours.title)
            target = posixpath.join(posixpath.dirname(path), f"{ours.name}-{salt}.md")
            if sides.ours.read(target) is None:
                _move_page(tree, sides.ours, ours, target)


def _move_page(tree: Tree, side: Side, page: Document, target: str) -> None:
    """The tree is still our side's, so its links to this name mean our page."""
    links = relinking.inbound(tree, page)
    data = side.read(page.path)
    side.write(page.path, None)
    side.write(target, data)
    tree.write(page.path, None)
    tree.write(target, data)
    for path in relinking.redirect(tree, links, target)[0]:
        side.write(path, tree.read(path))


def _is_same_subject(page: Document, other: Document) -> bool:
    projects = {document.front.text("project") for document in (page, other)}
    return bool(_names(page) & _names(other)) and len(projects - {None}) < 2


def merge_duplicate_pages(tree: Tree, sides: Sides) -> None:
    """Merge a page that we made into the one that they made, or renamed, for the same subject."""

    def is_new(side: Side, other: Side, path: str) -> bool:
        return path in side.changed and sides.base.read(path) is None and other.read(path) is None

    for path in sorted(filter(layout.is_page, sides.ours.changed)):
        ours = tree.parsed(path) if is_new(sides.ours, sides.theirs, path) else None
        if ours is None:
            continue
        ids = {claim.id for claim in ours.claims()}
        for other in sorted({match for name in _names(ours) for match in pages.by_name(tree, name)} - {path}):
            theirs = tree.parsed(other) if is_new(sides.theirs, sides.ours, other) else None
            if theirs is None or not _is_same_subject(ours, theirs):
                continue
            # A shared alias is not enough: two people can have one nickname. That is left as a conflict.
            same_title = layout.name_key(ours.title) == layout.name_key(theirs.title)
            if same_title or ids.intersection(claim.id for claim in theirs.claims()):
                # Pages that cannot be merged both stay, and their shared name is a conflict.
                with contextlib.suppress(BrainError):
                    restructure.merge_pages(tree, path, other)
                break
