"""Pages across a merge: one that moved on one side, two subjects in one file, and two pages for one."""

import contextlib
import posixpath
from dataclasses import dataclass

from brain.errors import BrainError
from brain.formats import layout
from brain.formats.document import Document
from brain.ops.pages import naming, relinking, restructure
from brain.ops.syncing.files import merge_documents
from brain.ops.syncing.sides import Side, Sides
from brain.wiki import pages
from brain.wiki.tree import Tree


@dataclass(frozen=True, slots=True)
class Stray:
    """What one side did to a page that the other has renamed, or merged into another."""

    home: str
    base: Document
    edited: Document


def take_strays(sides: Sides) -> list[Stray]:
    """Take such edits out of their side, so that they do not bring the old file back."""
    strays = []
    for path in sorted(filter(layout.is_page, sides.ours.changed & sides.theirs.changed)):
        for mover, editor in ((sides.ours, sides.theirs), (sides.theirs, sides.ours)):
            if mover.read(path) is not None:
                continue
            base, edited = sides.base.document(path), editor.document(path)
            intact = edited and edited.to_bytes() == editor.read(path)
            if base and edited and intact and (home := _successor(mover, base)):
                strays.append(Stray(home, base, edited))
                editor.write(path, sides.base.read(path))
    return strays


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


def bring_home(tree: Tree, stray: Stray) -> None:
    home = tree.parsed(stray.home)
    if home is None or home.problems:
        tree.write(stray.edited.path, stray.edited.to_bytes())
        return
    merged = merge_documents(tree, stray.home, stray.base, stray.edited, home)
    tree.write(stray.home, merged)
    if page := tree.parsed(stray.home):
        naming.move_deletions(tree, stray.base.path, page)


def tell_apart(tree: Tree, sides: Sides) -> None:
    """Give our new page another file if theirs, on another subject, took the same one."""
    taken = {layout.name_key(path): path for path in sides.theirs.changed if layout.is_page(path)}
    for path in sorted(filter(layout.is_page, sides.ours.changed)):
        rival = taken.get(layout.name_key(path))
        if rival is None or sides.base.read(path) is not None:
            continue
        ours, theirs = sides.ours.document(path), sides.theirs.document(rival)
        if ours and theirs and (rival != path or not _one_subject(ours, theirs)):
            salt = layout.short_hash(ours.front.text("project") or ours.title)
            home = posixpath.join(posixpath.dirname(path), f"{ours.name}-{salt}.md")
            if sides.ours.read(home) is None:
                _relink(tree, sides.ours, ours, home)


def _relink(tree: Tree, side: Side, page: Document, home: str) -> None:
    """The tree is still our side's, so its links are those that mean our page."""
    links = relinking.inbound(tree, page)
    data = side.read(page.path)
    side.write(page.path, None)
    side.write(home, data)
    tree.write(page.path, None)
    tree.write(home, data)
    for path in relinking.redirect(tree, links, home)[0]:
        side.write(path, tree.read(path))


def _one_subject(one: Document, other: Document) -> bool:
    projects = {each.front.text("project") for each in (one, other)}
    return bool(_names(one) & _names(other)) and len(projects - {None}) < 2


def fuse_doubles(tree: Tree, sides: Sides) -> None:
    """Merge a page that we made into the one that they made, or renamed, for the same subject."""

    def is_new(side: Side, other: Side, path: str) -> bool:
        return path in side.changed and sides.base.read(path) is None and other.read(path) is None

    for path in sorted(filter(layout.is_page, sides.ours.changed)):
        ours = tree.parsed(path) if is_new(sides.ours, sides.theirs, path) else None
        if ours is None:
            continue
        ids = {claim.id for claim in ours.claims()}
        for other in sorted({each for name in _names(ours) for each in pages.by_name(tree, name)} - {path}):
            theirs = tree.parsed(other) if is_new(sides.theirs, sides.ours, other) else None
            if theirs is None or not _one_subject(ours, theirs):
                continue
            # Two people can share a nickname. That is for the conflict queue.
            titled = layout.name_key(ours.title) == layout.name_key(theirs.title)
            if titled or ids.intersection(claim.id for claim in theirs.claims()):
                # Pages that cannot be merged both stay, and their shared name is a conflict.
                with contextlib.suppress(BrainError):
                    restructure.merge_pages(tree, path, other)
                break
